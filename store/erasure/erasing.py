"""Carrying out an erasure: plan, records and replacements, removals, caches. Each step can be repeated."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from memkit.store.blobs import BLOB_BYTES_MAX, hash_of
from memkit.store.chains import stranded
from memkit.store.disk import TEMPORARY_PREFIX
from memkit.store.erasure.filler import Range, fill, merged
from memkit.store.erasure.marks import Marks
from memkit.store.erasure.records import KIND, PLANS_FOLDER, Edit, Erasure, Plan, Step, plan_names, read_plan
from memkit.store.errors import Busy, Damaged, MemkitError
from memkit.store.record import Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store

# Keeps a record far below the longest line of a log.
_RECORD_RANGES_MAX = 20_000

# Deletes the caches of a space, which the store knows nothing about.
Discard = Callable[[Store, Space], None]


class Redactions(msgspec.Struct):
    """What to erase from one space: whole blobs and ranges, by the names that records give the blobs."""

    whole: set[str] = set()
    ranges: dict[str, list[Range]] = {}
    marks: Marks = msgspec.field(default_factory=Marks)


def erase(store: Store, work: Sequence[tuple[Writer, Redactions]], discard: Discard) -> None:
    """Erase from spaces whose locks the caller holds. Once begun, it is finished even after a crash."""
    for writer, cuts in work:
        require_no_stranded(writer.space, cuts)
    steps = steps_for((writer.space, cuts) for writer, cuts in work)
    begin(store, Plan(work[0][0].actor, steps), [writer for writer, _ in work], discard)


def hide(writer: Writer, cuts: Redactions) -> None:
    """Record an erasure that nobody has agreed to here. Like one from elsewhere, it deletes nothing yet."""
    for step in steps_for([(writer.space, cuts)]):
        for edit in step.erasure.edits:
            if edit.replacement:
                writer.put(fill(writer.space.read(edit.blob), edit.ranges))
        _record(writer, [step], set())


def steps_for(work: Iterable[tuple[Space, Redactions]]) -> list[Step]:
    """A backup's spaces may be given, so that its blobs are erased before they are merged in."""
    plan_id = os.urandom(8).hex()
    return [step for space, cuts in work for step in _steps(space, cuts, plan_id)]


def require_no_stranded(space: Space, cuts: Redactions) -> None:
    """Raises if lost records left blobs, which may hold the text but may also be someone's only copy."""
    if blobs := stranded(space, cuts.marks.given_up):
        raise Damaged(
            f"the log of {space.name} has lost records, and the blobs that they left ({len(blobs):,}) may be "
            "the only copy of their text. Run `memkit fsck`."
        )


def hidden_blobs(space: Space) -> set[str]:
    """The blobs whose erased text is hidden from readers, but still on this disk."""
    return {name for file, name in space.erasures().outdated.items() if space.blobs.has(file)}


def waiting(space: Space) -> list[Record]:
    """The erasures from elsewhere that hide those blobs."""
    hidden = hidden_blobs(space)
    return [r for r, erasure in space.erasures().records if any(e.blob in hidden for e in erasure.edits)]


def confirm(store: Store, writer: Writer, records: Iterable[Record], discard: Discard) -> None:
    """Delete the text that these adopted erasures hide."""
    blobs = sorted({edit.blob for record in records for edit in record.data_as(Erasure).edits})
    begin(store, Plan(writer.actor, [], {writer.space.name: blobs}), [writer], discard)


def finish(store: Store, discard: Discard, wait_s: float | None = None) -> None:
    """Finish interrupted erasures. Their text stays hidden where that is not possible yet."""
    for name in plan_names(store.disk, store.path):
        with suppress(Busy, Damaged):
            plan = read_plan(store.disk, store.path, name)
            if plan is None or store.is_read_only():
                continue
            spaces = {step.space for step in plan.steps} | set(plan.confirmed)
            with store.write_all(plan.actor, spaces, wait_s) as writers:
                if name in plan_names(store.disk, store.path):
                    _carry_out(store, name, plan, list(writers.values()), discard)


def _steps(space: Space, cuts: Redactions, plan_id: str) -> Iterator[Step]:
    marks = None if cuts.marks == Marks() else cuts.marks
    if len(msgspec.json.encode(marks)) > BLOB_BYTES_MAX:
        raise MemkitError("that is too much to erase at once, so nothing was changed. Erase it in parts.")
    edits: list[Edit] = []
    weight = 0
    for name in sorted(cuts.whole | set(cuts.ranges)):
        if weight >= _RECORD_RANGES_MAX:
            yield Step(space.name, Erasure(edits, plan_id), None)
            edits, weight = [], 0
        edits.append(edit_of(space, name, None if name in cuts.whole else cuts.ranges[name]))
        weight += 1 + len(edits[-1].ranges)
    yield Step(space.name, Erasure(edits, plan_id), marks)


def edit_of(space: Space, name: str, ranges: list[Range] | None) -> Edit:
    try:
        content = space.read(name)
    except Damaged:
        # The text may be anywhere in the damaged file, so all of it goes.
        return Edit(name, 0)
    fate = space.erasures().fate(name)
    if ranges is None or (fate and fate.whole):
        return Edit(name, len(content))
    ranges = merged(ranges + (fate.ranges if fate else []))
    return Edit(name, len(content), ranges, hash_of(fill(content, ranges)))


def begin(store: Store, plan: Plan, writers: list[Writer], discard: Discard) -> None:
    content = msgspec.json.encode(plan)
    for writer in writers:
        writer.commit()
    store.disk.make_folder(store.path / PLANS_FOLDER)
    store.disk.flush(store.path)
    # Staged in a space, where the next writer clears it if this one dies.
    staged = writers[0].space.blobs.staging / f"{TEMPORARY_PREFIX}plan"
    store.disk.create(staged, content)
    store.disk.flush(staged)
    store.disk.rename(staged, store.path / PLANS_FOLDER / hash_of(content))
    _carry_out(store, hash_of(content), plan, writers, discard)


def _carry_out(store: Store, name: str, plan: Plan, writers: list[Writer], discard: Discard) -> None:
    store.disk.flush(store.path / PLANS_FOLDER)
    for writer in writers:
        space = writer.space
        # Caches go first, which frees room on a full disk. One that is rebuilt meanwhile obeys the plan.
        discard(store, space)
        steps = [step for step in plan.steps if step.space == space.name]
        blobs = {edit.blob for step in steps for edit in step.erasure.edits}
        blobs.update(plan.confirmed.get(space.name, ()))
        _record(writer, steps, blobs)
        _remove_unneeded(space, blobs)
    _flush_caches(store)
    store.disk.remove(store.path / PLANS_FOLDER / name)


def _record(writer: Writer, steps: list[Step], blobs: set[str]) -> None:
    space = writer.space
    erasures = space.erasures()
    for name in sorted(blobs):
        if not erasures.is_whole(name):
            with suppress(Damaged):
                writer.restore(name, space.read(name))
    for step in steps:
        if step.erasure.key not in erasures.recorded:
            marks = [writer.put(msgspec.json.encode(step.marks))] if step.marks else []
            writer.commit_rule(KIND, marks, step.erasure)
    writer.commit()


def _remove_unneeded(space: Space, cleared: set[str]) -> None:
    """Remove the outdated files of these blobs, and files that no record, even a lost one, needs."""
    erasures, disk = space.erasures(), space.disk
    names = {name for record in space.records() for name in record.all_blobs}
    needed = {name for name in names if not erasures.touches(name)}
    needed.update(stranded(space))
    for name in names.union(erasures.outdated.values()):
        if fate := erasures.fate(name):
            needed.update(fate.current, () if name in cleared else fate.outdated)
    folders = [space.blobs.folder / prefix for prefix in disk.names(space.blobs.folder)]
    folders = [folder for folder in folders if folder.is_dir()]
    for folder in folders:
        for file in disk.names(folder):
            if file not in needed:
                disk.remove(folder / file)
    disk.flush(*folders, space.blobs.staging)


def _flush_caches(store: Store) -> None:
    """Power loss must not bring a deleted cache back once the plan is gone."""
    for name in store.disk.names(store.cache_path):
        with suppress(FileNotFoundError):
            store.disk.flush(store.cache_path / name)
