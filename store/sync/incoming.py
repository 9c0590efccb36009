"""Obeying erasures that were made elsewhere. They hide their text at once; deleting it may need a yes."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from memkit.store import document
from memkit.store.blobs import hash_of
from memkit.store.erasure import erasing
from memkit.store.erasure import records as erasure
from memkit.store.erasure.filler import FILLER, Range, merged
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.erasure.masking import mask_again
from memkit.store.erasure.records import Edit, Erasure
from memkit.store.errors import Damaged
from memkit.store.record import Actor
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.store.sync.run import Run

# One person's slip must not wipe every copy. Past this many blobs, deletion waits for confirmation.
UNASKED_BLOBS_MAX = 10
_RECORD_EDITS_MAX = 100


def hidden_blobs(space: Space) -> set[str]:
    """Blobs whose erased text is hidden, and still on this disk."""
    outdated = space.erasures().outdated
    return {name for file, name in outdated.items() if space.disk.stat(space.blobs.path(file))}


def obey(run: Run, store: Store, actor: Actor, discard: erasing.Discard) -> None:
    space = run.space
    _hide_repeats(run, actor)
    _hide_items(run, actor)
    if not hidden_blobs(space):
        return
    with space.write(actor) as writer:
        hidden = hidden_blobs(space)
        if 0 < len(hidden) <= UNASKED_BLOBS_MAX:
            erasing.confirm(store, writer, erasing.waiting(space), discard)
            run.report.blobs_erased += len(hidden)
            return
        # Concurrent erasures of one blob leave a file that others can take only once a record names it.
        for name in sorted(hidden):
            if (fate := space.recent_erasures().fate(name)) and not fate.whole and not fate.current:
                with suppress(Damaged):
                    writer.restore(name, space.read(name))


def _hide_repeats(run: Run, actor: Actor) -> None:
    """Erase the same strings from records that the eraser never saw, such as a pin made while offline."""
    space, progress = run.space, run.ledger.progress
    holders = [holder for alike in space.erasures().marks.holders.values() for holder in alike]
    if not holders:
        return
    key = hash_of("".join(sorted(set(map(repr, holders)))).encode())
    goes_on = progress.screened_for == key and space.log.holds(progress.screened)
    cursor = dict(progress.screened) if goes_on else {}
    names = {name for r in space.log.since(cursor) if run.accepts(r) for name in r.all_blobs}
    marks = AllMarks([Marks(holders=holders)])
    names.update(progress.unscreened)
    progress.unscreened = [name for name in sorted(names) if not space.is_sound(name)]
    found = [name for name in sorted(names) if _masked(space, marks, name)]
    for start in range(0, len(found), _RECORD_EDITS_MAX):
        with space.write(actor) as writer:
            edits = []
            for name in found[start : start + _RECORD_EDITS_MAX]:
                if masked := _masked(space, marks, name):
                    fate = space.recent_erasures().fate(name)
                    ranges = [*_differences(space.read(name), masked), *(fate.ranges if fate else [])]
                    edits.append(Edit(name, len(masked), merged(ranges), writer.put(masked)))
            if edits:
                writer.commit_rule(erasure.KIND, [], Erasure(edits))
    progress.screened, progress.screened_for = cursor, key
    run.ledger.save()


def _hide_items(run: Run, actor: Actor) -> None:
    """Erase the titles of versions that the eraser never saw, such as an approval of the erased text."""
    space, progress, erasures = run.space, run.ledger.progress, run.space.erasures()
    if not erasures:
        return
    goes_on = progress.versions_screened_for == erasures.stamp and space.log.holds(progress.versions_screened)
    cursor = dict(progress.versions_screened) if goes_on else {}
    versions = (r for r in space.log.since(cursor) if r.kind == document.KIND and len(r.blobs) == 2)
    items = {r.blobs[0] for r in versions if run.accepts(r) and erasures.is_whole(r.blobs[1])}
    edits = []
    for name in sorted(name for name in items if not erasures.is_whole(name)):
        with suppress(Damaged):
            edits.append(Edit(name, len(space.read(name))))
    for start in range(0, len(edits), _RECORD_EDITS_MAX):
        with space.write(actor) as writer:
            writer.commit_rule(erasure.KIND, [], Erasure(edits[start : start + _RECORD_EDITS_MAX]))
    progress.versions_screened, progress.versions_screened_for = cursor, erasures.stamp
    run.ledger.save()


def _masked(space: Space, marks: AllMarks, name: str) -> bytes | None:
    """The blob with marked strings filled, if it holds any."""
    try:
        content = space.read(name)
    except Damaged:
        return None
    # The newline keeps a last line from passing for one that is still being written.
    masked = b"".join(mask_again(marks, [content + b"\n"]))[:-1]
    return None if masked == content else masked


def _differences(content: bytes, masked: bytes) -> Iterator[Range]:
    start = 0
    for byte, run in groupby(masked):
        end = start + len(list(run))
        if content[start:end] != masked[start:end]:
            yield Range(start, end) if chr(byte) == FILLER else Range(start, end, "9")
        start = end
