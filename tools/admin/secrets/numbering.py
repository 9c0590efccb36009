"""Giving each secret its number: the order in which it was first stored, so that later text changes none."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec

from memkit.projections.evidence.view import View
from memkit.projections.learned import records as learned
from memkit.projections.rules import KEPT_NUMBER
from memkit.projections.secrets import find_secrets
from memkit.projections.secrets.copies import identity
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.progress import Progress
from memkit.store.record import Hash, Record
from memkit.store.snapshot import Chunk
from memkit.store.store import Store
from memkit.tools.admin.secrets.scanning import Scanner, Sighting

_KINDS_BY_PLACE = ("credential", "password", "url-password", "authorization", "cookie")
_LEARNED_KINDS = (learned.REVISION, learned.PROPOSAL, learned.REVIEW)


class KeptNumber(msgspec.Struct, frozen=True):
    """The data of a `secret.number` rule: this place takes up a number, even once its secret is erased."""

    record: Hash
    offset: snapshots.Count


class Copy(NamedTuple):
    # A strand of the evidence, or the name of a learned memory.
    holder: int | str
    sighting: Sighting


@dataclass
class Numbered:
    number: int
    # Where it took its number, and where any copy that a capture cut short took one.
    places: list[KeptNumber]
    copies: list[Copy] = field(default_factory=list)

    @cached_property
    def kind(self) -> str:
        """The most specific kind of any copy: `github-token` rather than `credential`."""
        kinds = [copy.sighting.kind for copy in self.copies]
        return next((kind for kind in kinds if kind not in _KINDS_BY_PLACE), kinds[0])


class Census(NamedTuple):
    # In order of number. A number that is missing was erased.
    secrets: list[Numbered]
    scanned_bytes: int
    is_damaged: bool


def take_census(store: Store, view: View, progress: Progress) -> Census:
    """Reads every archived byte, of removed roots and replaced versions too, and all of learned memory."""
    scanner, history = Scanner(find_secrets), list(view.space.records())
    # By the record that stored it, then by offset.
    copies: dict[str, dict[int, dict[int | str, Sighting]]] = defaultdict(lambda: defaultdict(dict))
    stored_by, ends = _arrivals(history)
    for strand, chunk, sightings in scan_archive(view, scanner, ends, progress):
        for sighting in sightings:
            record_id = stored_by.get(
                (view.strand(strand).key, chunk.offset, chunk.blob), view.strand(strand).record
            )
            copies[record_id][sighting.offset][strand] = sighting
    memories = list(store.space("learned").records())
    for record in (record for record in memories if record.kind in _LEARNED_KINDS and record.blobs):
        memory, candidate = record.data.get("memory"), record.data.get("candidate")
        name = f"memkit-memory:{memory}" if memory else f"memkit-skill-candidate:{candidate}"
        for sighting in scanner.in_blob(store.space("learned"), record.blobs[0]):
            copies[record.id][sighting.offset][name] = sighting
    for rule in (record for record in history if record.kind == KEPT_NUMBER):
        with suppress(Damaged):
            kept = rule.data_as(KeptNumber)
            copies[kept.record].setdefault(kept.offset, {})
    counter = _Counter()
    # The two logs are interleaved by wall time, and each keeps its own order.
    for record in heapq.merge(history, memories, key=lambda record: record.time):
        for offset, found in sorted(copies.pop(record.id, {}).items()):
            counter.add(KeptNumber(record.id, offset), [Copy(*copy) for copy in found.items()])
    return Census(counter.secrets(), _archived_bytes(view), scanner.is_damaged)


def scan_archive(
    view: View, scanner: Scanner, ends: dict[str, set[int]], progress: Progress
) -> Iterator[tuple[int, Chunk, list[Sighting]]]:
    """Each chunk of each strand. `ends` has the sizes at which each file was captured."""
    with progress.step("Reading transcripts", _archived_bytes(view), in_bytes=True) as advance:
        for strand, key in ((strand.id, strand.key) for strand in view.all_strands()):
            chunks = view.chunks_of(strand)
            for chunk, sightings in scanner.in_file(view.space, chunks, ends.get(key, set())):
                advance(chunk.length)
                yield strand, chunk, sightings


def _archived_bytes(view: View) -> int:
    return sum(strand.size for strand in view.all_strands())


def _arrivals(history: list[Record]) -> tuple[dict[tuple[str, int, str], str], dict[str, set[int]]]:
    stored_by: dict[tuple[str, int, str], str] = {}
    ends: dict[str, set[int]] = defaultdict(set)
    for record in (record for record in history if record.kind == snapshots.KIND):
        with suppress(Damaged):
            snapshot = snapshots.snapshot_of(record)
            ends[snapshot.source].add(snapshot.size)
            for chunk in snapshots.new_chunks(record, snapshot):
                stored_by.setdefault((snapshot.source, chunk.offset, chunk.blob), record.id)
    return stored_by, ends


class _Counter:
    def __init__(self) -> None:
        self._last = 0
        self._by_identity: dict[str, Numbered] = {}
        # What was last seen at each offset of each strand.
        self._seen_at: dict[tuple[int | str, int], tuple[str, Copy]] = {}

    def add(self, place: KeptNumber, copies: list[Copy]) -> None:
        self._last += not copies
        for copy in copies:
            own, at = identity(copy.sighting.spelling), (copy.holder, copy.sighting.offset)
            earlier = self._seen_at.get(at) if isinstance(copy.holder, int) else None
            if earlier and earlier[0] == own:
                continue
            self._seen_at[at] = own, copy
            fragment = self._withdraw(*earlier) if earlier else None
            if own not in self._by_identity and fragment:
                self._by_identity[own] = fragment
            elif own not in self._by_identity:
                self._last += 1
                self._by_identity[own] = Numbered(self._last, [place])
            elif fragment:
                self._by_identity[own].places += fragment.places
            self._by_identity[own].copies.append(copy)

    def secrets(self) -> list[Numbered]:
        return sorted(self._by_identity.values(), key=lambda secret: secret.number)

    def _withdraw(self, cut_short: str, copy: Copy) -> Numbered | None:
        """Drop a copy that a capture cut short. If it was the only one, the whole secret gets its number."""
        secret = self._by_identity[cut_short]
        secret.copies.remove(copy)
        return None if secret.copies else self._by_identity.pop(cut_short)
