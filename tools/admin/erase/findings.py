"""What an erasure would take, gathered before anything is changed."""

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, TypeVarTuple, cast

import msgspec

from memkit.projections.evidence.locator import record_digest
from memkit.projections.formats.model import Entry
from memkit.projections.learned import records as learned
from memkit.store.erasure.erasing import Redactions
from memkit.store.erasure.filler import Range, fill, merged
from memkit.store.erasure.marks import AllMarks
from memkit.store.errors import Damaged, UsageError
from memkit.store.progress import Progress
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.erase.versions import Version, versions_of

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_CITED = re.compile(rb'"memkit:[a-z-]+:([0-9a-f]{24}):')


@dataclass
class Findings:
    store: Store
    progress: Progress
    # What earlier looks at the store found in the files and blobs that they read. See `once`.
    memory: dict[Hashable, Any] = field(default_factory=dict)
    cuts: dict[str, Redactions] = field(default_factory=dict)
    # The transcripts that lose something, and the digests of their messages that do.
    files: dict[Version, set[str]] = field(default_factory=dict)
    whole_files: set[Version] = field(default_factory=set)
    # Blobs that stay, because something that is not being erased holds the same bytes.
    shared: set[str] = field(default_factory=set)
    # Locators whose quotations go, besides those of the messages that were found.
    cited: set[str] = field(default_factory=set)
    # For each erased locator of which a pin might quote an untouched stretch, what is left of its text.
    remains: dict[str, str] = field(default_factory=dict)
    coincidences: int = 0

    def once(self, key: Hashable, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Do the work, unless an earlier look did. The key must name all that its result depends on."""
        if key not in self.memory:
            self.memory[key] = work(*arguments)
        return cast(T, self.memory[key])

    def redactions_in(self, space: Space) -> Redactions:
        return self.cuts.setdefault(space.name, Redactions())

    def cut(self, space: Space, blob: str, ranges: Iterable[Range]) -> None:
        if ranges := list(ranges):
            self.redactions_in(space).ranges.setdefault(blob, []).extend(ranges)

    def take_whole(self, space: Space, blobs: Iterable[str]) -> None:
        erasures = space.erasures()
        if blobs := [blob for blob in blobs if not erasures.is_whole(blob)]:
            self.redactions_in(space).whole.update(blobs)

    def take_records(self, space: Space, records: Iterable[Record]) -> None:
        """Erase the blobs of these records, except those that another record needs."""
        taken = {record.id: record for record in records}
        blobs = {blob for record in taken.values() for blob in record.blobs}
        if not blobs:
            return
        erasures = space.erasures()
        # A record whose first blob is gone was erased earlier, and needs no other.
        others = (r for r in space.records() if r.id not in taken and r.blobs)
        needed = {blob for r in others if not erasures.is_whole(r.blobs[0]) for blob in r.blobs}
        self.shared |= blobs & needed
        self.take_whole(space, blobs - needed)

    def read_after(self, space: Space, blob: str, shape: type[T]) -> T:
        space.read_as(blob, shape)
        ranges = self.cuts.get(space.name, Redactions()).ranges.get(blob, ())
        return msgspec.json.decode(fill(space.read(blob), ranges), type=shape)

    @cached_property
    def versions(self) -> list[Version]:
        return versions_of(self.store.history)

    def each_version(self, step: str) -> Iterator[Version]:
        return self.progress.each(step, self.versions)

    @cached_property
    def earlier(self) -> AllMarks:
        return self.store.history.erasures().marks

    @cached_property
    def cited_digests(self) -> set[str]:
        """Of the transcript records that an event or a learned memory cites."""
        digests: set[str] = set()
        for space in (space for space in self.store.spaces() if space is not self.store.history):
            for record in space.records():
                digests.update(self.once(("cites", record.id), _cited_by, space, record))
        return digests

    def digests_of(self, entry: Entry) -> Iterator[str]:
        """The digest of a record's bytes now, and before each earlier erasure."""
        return self.earlier.lineage(record_digest(entry.raw).hex())

    def mark_locators(self, *, keep_readable: bool) -> None:
        """Work out which messages the ranges in the history change, whichever file they were found in."""
        by_blob = self.cuts.get(self.store.history.name, Redactions()).ranges
        for version in self.each_version("Marking transcripts"):
            ranges = merged(
                Range(chunk.offset + r.start, chunk.offset + min(r.end, chunk.length), r.filler)
                for chunk in version.chunks
                for r in by_blob.get(chunk.blob, ())
            )
            if ranges and version not in self.whole_files:
                key = ("changes", version.id, *ranges)
                changes = self.once(key, self._changes, version, sorted(ranges), keep_readable)
                marks = self.redactions_in(version.space).marks
                self.files.setdefault(version, set()).update(changes.messages)
                marks.digests |= changes.digests
                marks.locators += changes.remains
                self.remains |= changes.remains if keep_readable else {}

    def _changes(self, version: Version, ranges: list[Range], keep_readable: bool) -> "_Changes":
        changes, reader = _Changes(set(), {}, {}), version.reader()
        for entry in version.entries():
            first = max(0, bisect_right(ranges, entry.offset, key=lambda r: r.start) - 1)
            last = bisect_right(ranges, entry.offset + len(entry.raw), key=lambda r: r.start)
            own = (
                Range(max(0, r.start - entry.offset), r.end - entry.offset, r.filler)
                for r in ranges[first:last]
            )
            masked = fill(entry.raw, own)
            if masked == entry.raw or reader is None:
                continue
            digests = list(self.digests_of(entry))
            changes.digests[record_digest(masked).hex()] = digests[0]
            before, after = reader.reread(entry.raw), reader.reread(masked)
            if keep_readable and before and not _keeps_its_shape(before, after):
                raise UsageError(
                    "that text is part of the structure of transcripts, so erasing it would damage other "
                    "messages. Nothing was changed. Give a longer text."
                )
            left = {text.part: text.text for text in after.texts} if after else {}
            for text in before.texts if before else ():
                if left.get(text.part) != text.text:
                    changes.messages.add(digests[-1])
                    changes.remains.update((f"{d}:{text.part}", left.get(text.part, "")) for d in digests)
        return changes


class _Changes(NamedTuple):
    messages: set[str]
    # Each record's digest afterwards, and before.
    digests: dict[str, str]
    # Each locator that is erased, and what is left of its text.
    remains: dict[str, str]


def _keeps_its_shape(before: Entry, after: Entry | None) -> bool:
    """Whether a record still parses alike. Its id and folder may be erased, but must remain as fields."""

    def fields(entry: Entry) -> object:
        return entry.time_ms, entry.parent is None, entry.folder is None, entry.id.encode() in entry.raw

    if after is None or fields(before) != fields(after):
        return False
    return {text.part for text in before.texts} <= {text.part for text in after.texts}


def _cited_by(space: Space, record: Record) -> list[str]:
    try:
        is_memory = record.kind == learned.REVISION and record.blobs
        text = space.read(record.blobs[0]) if is_memory else record.line
    except Damaged:
        return []
    return [digest.decode() for digest in _CITED.findall(text)]
