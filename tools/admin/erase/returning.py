"""Keeping erased text from coming back in records that the eraser never had, from another machine."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from memkit.projections.erased import clear_caches
from memkit.projections.rules import Rules
from memkit.store import cache_files, snapshot
from memkit.store.erasure import erasing
from memkit.store.erasure.marks import Marks, Words
from memkit.store.erasure.words import find_words
from memkit.store.errors import Damaged
from memkit.store.log import Cursor
from memkit.store.machines import ID_DIGITS, ownership
from memkit.store.progress import Progress
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import PRIVATE_SPACES, Store
from memkit.store.sync import incoming, receipts
from memkit.tools.admin.erase.by_text import search_blobs, search_version
from memkit.tools.admin.erase.derived import find_repeats
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.targets import Excluded, Target, needles_of


def tell_other_machines(findings: Findings, target: Target) -> None:
    """Add to an erasure what they need to go on with it. It needs the locks."""
    store = findings.store
    for name in (name for name in PRIVATE_SPACES if name in findings.cuts and store.machine()):
        marks = findings.cuts[name].marks
        marks.seen = _chain_ends(store)
        marks.words = [needle.words for needle in needles_of(target)]
        marks.exclusions = [target.key] if isinstance(target, Excluded) else []


class _Searched(msgspec.Struct):
    """How far each space has been searched, and for which erasures. Losing it costs only time."""

    erasures: set[str]
    cursors: dict[str, Cursor] = {}


class _Erasure(NamedTuple):
    record: Record
    marks: Marks
    # When each machine took it.
    takers: dict[str, str]


class Screen:
    """Made before anything is fetched, and run between each fetching and sending."""

    def __init__(self, store: Store, actor: Actor, progress: Progress) -> None:
        self._store, self._actor, self._progress = store, actor, progress
        self._spaces = [store.space(name) for name in PRIVATE_SPACES]
        self._path = cache_files.cache_root(store) / "sync-history.searched"
        searched = cache_files.load(self._path, _Searched)
        if searched is None or not all(s.log.holds(searched.cursors.get(s.name, {})) for s in self._spaces):
            searched = _Searched(
                {e.record.id for e in self._erasures() if store.machine() in e.takers or not e.record.machine}
            )
            # Saved now, since a store that was restored is about to fetch receipts that it has not earned.
            cache_files.save(self._path, searched)
        self._searched = searched
        self.blobs_erased = 0

    def has_new_erasures(self) -> bool:
        return any(r.id not in self._searched.erasures for s in self._spaces for r, _ in receipts.taken(s))

    def run(self) -> None:
        cursors = {space.name: space.log.end() for space in self._spaces}
        if cursors == self._searched.cursors:
            return
        erasures = list(self._erasures())
        known = {erasure.record.id for erasure in erasures}
        if suspects := {
            e.record.id: ids for e in erasures if _can_recur(e.marks) and (ids := self._suspects(e))
        }:
            marks = [erasure.marks for erasure in erasures if erasure.record.id in suspects]
            known |= self._hide(marks, set[str]().union(*suspects.values()))
        self._searched = _Searched(known, cursors)
        cache_files.save(self._path, self._searched)

    def _erasures(self) -> Iterator[_Erasure]:
        for space in self._spaces:
            for record, takers in receipts.taken(space):
                with suppress(Damaged):
                    marks = space.read_as(record.blobs[0], Marks) if record.blobs else Marks()
                    yield _Erasure(record, marks, takers)

    def _suspects(self, erasure: _Erasure) -> set[str]:
        """The ids of the records that nobody has searched for it yet."""
        is_new, me = erasure.record.id not in self._searched.erasures, self._store.machine()
        suspects = set[str]()
        for space in self._spaces:
            owner = ownership(space).owner
            for record in space.log.since({} if is_new else dict(self._searched.cursors.get(space.name, {}))):
                machine = owner(record)
                if not erasure.record.machine and machine == owner(erasure.record):
                    continue
                taken_at = erasure.takers.get(machine)
                # A machine searches its own records before it gives a receipt, and masks what it captures
                # afterwards. But its store may have been put back to an earlier state meanwhile.
                if taken_at is None or (machine == me and (is_new or record.time < taken_at)):
                    suspects.update(() if record.is_rule else [record.id])
        return suspects and suspects - _chains_to(self._spaces, erasure.marks.seen)

    def _hide(self, marks: list[Marks], suspects: set[str]) -> set[str]:
        """Returns the ids of the erasures that it wrote."""
        store, findings = self._store, Findings(self._store, self._progress)
        cleared = {r.id for space in store.spaces() for r in space.records()} - suspects
        seen = _chain_ends(store)
        _find_excluded(findings, {key for own in marks for key in own.exclusions}, suspects)
        _find_words(findings, {words for own in marks for words in own.words}, suspects)
        # A file is searched if any of its snapshots is, and is known by its last.
        grown = {v.id for v in findings.versions if any(record.id in suspects for record in v.records)}
        find_repeats(findings, marks, cleared - grown)
        written = set()
        for name, cuts in findings.cuts.items():
            space = store.space(name)
            cuts.marks.seen = seen if name in PRIVATE_SPACES else []
            with space.write(self._actor) as writer:
                before = {rule.id for rule in space.rules()}
                erasing.hide(writer, cuts)
                written |= {rule.id for rule in space.rules()} - before
            self.blobs_erased += incoming.delete_if_few(store, space, self._actor, clear_caches)
        return written


def _can_recur(marks: Marks) -> bool:
    return bool(marks.holders or marks.copies or marks.words or marks.exclusions)


def _find_excluded(findings: Findings, keys: set[str], suspects: set[str]) -> None:
    for rule in Rules(findings.store.history).exclusions() if keys else ():
        target, unseen = Excluded(rule), [v for v in findings.versions if v.id in suspects]
        if target.key in keys and target.touches_any(findings, unseen):
            findings.memory.pop("belonging", None)
            with suppress(Damaged):
                target.find(findings)


def _find_words(findings: Findings, sought: set[Words], suspects: set[str]) -> None:
    """Once a text has been found by its hash, it is known, and is erased like any other."""
    for version in findings.each_version("Looking for erased words") if sought else ():
        if any(record.id in suspects for record in version.records):
            with suppress(Damaged):
                for text in find_words(sought, version.blocks()):
                    search_version(findings, Needle(text), version)
    for space in map(findings.store.space, PRIVATE_SPACES) if sought else ():
        for record in (record for record in space.records() if record.id in suspects):
            with suppress(Damaged):
                blobs = (record.actor, *record.blobs[: 1 if record.kind == snapshot.KIND else None])
                if texts := find_words(sought, map(space.read, blobs)):
                    search_blobs(findings, tuple(map(Needle, texts)), space, [record])


def _chain_ends(store: Store) -> list[str]:
    """Names every record of the private spaces whose chain is here from its beginning."""
    whole, followed = set[str](), set[str | None]()
    for record in (record for name in PRIVATE_SPACES for record in store.space(name).records()):
        if not record.is_rule and (record.prev is None or record.prev in whole):
            whole.add(record.id)
            followed.add(record.prev)
    return sorted(name[:ID_DIGITS] for name in whole - followed)


def _chains_to(spaces: list[Space], ends: list[str]) -> set[str]:
    wanted, found = set(ends), set()
    for record in (record for space in spaces if ends for record in space.log.newest_first()):
        if record.id[:ID_DIGITS] in wanted:
            found.add(record.id)
            wanted.add((record.prev or "")[:ID_DIGITS])
    return found
