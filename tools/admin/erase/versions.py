"""Every state in which a file was ever archived, read straight from the log."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.formats.model import Entry, Reader
from memkit.projections.formats.registry import origin_named
from memkit.store import snapshot as snapshots
from memkit.store.blobs import BLOB_BYTES_MAX
from memkit.store.erasure.filler import Range
from memkit.store.errors import Damaged
from memkit.store.machines import on_machine, ownership
from memkit.store.record import Record
from memkit.store.snapshot import Chunk, Snapshot, Source
from memkit.store.space import Space
from memkit.tools.admin.erase.needle import looks_like_json


@dataclass(eq=False)
class Version:
    """A run of snapshots in which a file only grew."""

    space: Space
    key: str
    records: list[Record]
    last: Snapshot
    chunks: list[Chunk]
    # The bytes before this are those of an earlier version.
    kept: int
    # Empty for this machine. Equal paths have one `key` on all machines, and a `file` on each.
    machine: str = ""

    @property
    def id(self) -> str:
        """Changes when the file grows."""
        return self.records[-1].id

    @property
    def file(self) -> str:
        return on_machine(self.machine, self.key)

    @cached_property
    def source(self) -> Source:
        """With no origin if it is lost, in which case the bytes are searched but not parsed."""
        for record in reversed(self.records):
            with suppress(Damaged):
                return snapshots.source_of(self.space, record).on(self.machine)
        return Source("", "", "")

    @cached_property
    def workplaces(self) -> Workplaces:
        return Workplaces(self.source, lambda: next(self.blocks(), b""))

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """What a lost snapshot held, or a blob that was given up, reads as blank, so that offsets hold."""
        for chunk in self.chunks[self._chunk_at(start) :]:
            if chunk.offset > start:
                yield b"\n".rjust(chunk.offset - start)
            content = self.space.read(chunk.blob)[: chunk.length].ljust(chunk.length)
            yield content[max(0, start - chunk.offset) :]
            start = chunk.offset + chunk.length

    def line_start(self, offset: int) -> int:
        for chunk in reversed(self.chunks[: self._chunk_at(offset - 1) + 1] if offset else []):
            newline = self.space.read(chunk.blob).rfind(b"\n", 0, min(chunk.length, offset - chunk.offset))
            if newline >= 0:
                return chunk.offset + newline + 1
        return 0

    @property
    def is_side_file(self) -> bool:
        source = self.source
        return origin_named(source.origin).is_side_file(snapshots.reader_path(source.path, source.member))

    def is_json(self) -> bool:
        is_transcript = bool(self.source.origin) and not self.is_side_file
        return is_transcript or looks_like_json(next(self.blocks(), b""))

    def reader(self) -> Reader | None:
        source = self.source
        path = snapshots.reader_path(source.path, source.member)
        return origin_named(source.origin).reader(path)

    def entries(self) -> Iterator[Entry]:
        if reader := self.reader():
            yield from (item for item in reader.scan(self.blocks()) if isinstance(item, Entry) and item.texts)

    def in_blobs(self, ranges: Iterable[Range]) -> Iterator[tuple[Chunk, Range]]:
        """Ranges of the file, as ranges of its chunks' blobs."""
        for start, end, filler in ranges:
            for index in range(self._chunk_at(start), self._chunk_at(end - 1) + 1):
                chunk = self.chunks[index]
                part = Range(max(0, start - chunk.offset), min(chunk.length, end - chunk.offset), filler)
                if part.start < part.end:
                    yield chunk, part

    def _chunk_at(self, offset: int) -> int:
        return max(0, bisect_right(self.chunks, offset, key=lambda chunk: chunk.offset) - 1)


def _bounded(snapshot: Snapshot, parent: Version | None) -> Snapshot:
    """What is missing is read as blanks, so a malformed record must not claim terabytes of it."""
    kept_max = (parent.last.size if parent else 0) + BLOB_BYTES_MAX
    lengths = [min(length, BLOB_BYTES_MAX) for length in snapshot.lengths]
    return replace(snapshot, kept=min(snapshot.kept, kept_max), lengths=lengths)


def versions_of(space: Space) -> list[Version]:
    erased, owners = space.erasures().marks.snapshots, ownership(space)
    versions: list[Version] = []
    by_record: dict[str, Version] = {}
    latest: dict[str, Version] = {}
    for record in space.records():
        if record.kind != snapshots.KIND or record.id in erased:
            continue
        with suppress(Damaged):
            snapshot = snapshots.snapshot_of(record)
            machine, file = owners.other(record), owners.file_key(record)
            parent = by_record.get(snapshot.parent or "") or latest.get(file)
            snapshot = _bounded(snapshot, parent)
            chunks = snapshots.new_chunks(record, snapshot)
            continued = (machine, snapshot.parent, snapshot.kept)
            if parent and (parent.machine, parent.id, parent.last.size) == continued:
                version = parent
                version.records.append(record)
                version.chunks += chunks
                version.last = snapshot
            else:
                kept = snapshots.kept_chunks(parent.chunks, snapshot.kept) if parent else []
                version = Version(
                    space, snapshot.source, [record], snapshot, kept + chunks, snapshot.kept, machine
                )
                versions.append(version)
            by_record[record.id] = latest[file] = version
    return versions
