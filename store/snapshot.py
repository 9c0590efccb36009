"""Snapshots: the exact bytes of a file, as what was kept of its parent plus new chunks."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from memkit.store.blobs import BLOB_BYTES_MAX, hash_of
from memkit.store.errors import Damaged
from memkit.store.machines import on_machine, ownership
from memkit.store.record import Hash, Record
from memkit.store.space import Space, Writer

KIND = "snapshot"

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class Project(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a working directory belonged to when it was captured; worktrees vanish."""

    # The repository's main working tree; outside git, the folder itself.
    folder: str
    # The repository's normalised origin, else its root commit. None outside git.
    identity: str | None = None


class Source(msgspec.Struct, omit_defaults=True):
    """Where a snapshot's bytes came from. Its paths are text, so this is a blob."""

    origin: str
    # The root that was searched, and the file below it. Bytes that are not UTF-8 are written `%XX`,
    # and so is a `%` that precedes two hex digits.
    root: str
    path: str
    # The name inside a zip, or the session inside a database.
    member: str = ""
    # For a folder that a client moves old files to: the root that they came from.
    main_root: str = ""
    automatic: bool = False
    # Each working directory that the file names, and its project; the first is the file's own.
    projects: list[tuple[str, Project]] = []

    @property
    def key(self) -> str:
        return source_key(self.origin, self.root, self.path, self.member)

    def on(self, machine: str) -> "Source":
        """With roots that say whose they are."""
        if not machine:
            return self
        root, main_root = on_machine(machine, self.root), on_machine(machine, self.main_root)
        return msgspec.structs.replace(self, root=root, main_root=main_root)


def source_key(origin: str, root: str, path: str, member: str = "") -> str:
    return hash_of("\0".join((origin, root, path, member)).encode())[:32]


class Snapshot(msgspec.Struct, omit_defaults=True):
    """A snapshot record's data. Its blobs are the `Source`, then one chunk for each length."""

    source: str
    parent: Hash | None
    # How many of the parent's bytes come before the new chunks.
    kept: Count
    lengths: list[Annotated[int, msgspec.Meta(ge=0, le=BLOB_BYTES_MAX)]]
    # BLAKE3 of the whole content, by which a later capture tells an append from a rewrite.
    digest: Hash
    modified_ms: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    # The file's size, times and inode when it was read. Empty while more of it is still to come.
    fingerprint: str = ""

    @property
    def size(self) -> int:
        return self.kept + sum(self.lengths)


class Chunk(NamedTuple):
    """`length` bytes of the content, from the start of a blob."""

    offset: int
    length: int
    blob: str


def add_snapshot(writer: Writer, source: Source, snapshot: Snapshot, chunks: list[str]) -> None:
    writer.add(KIND, [writer.put_json(source, anew=True), *chunks], snapshot)


def snapshot_of(record: Record) -> Snapshot:
    snapshot = record.data_as(Snapshot)
    if len(record.blobs) != len(snapshot.lengths) + 1:
        raise Damaged(f"snapshot record {record.id[:12]} is malformed: its chunks and lengths differ")
    if snapshot.kept and snapshot.parent is None:
        raise Damaged(f"snapshot record {record.id[:12]} is malformed: it keeps bytes of no parent")
    return snapshot


def source_of(space: Space, record: Record) -> Source:
    return space.read_as(record.blobs[0], Source)


def new_chunks(record: Record, snapshot: Snapshot) -> list[Chunk]:
    chunks, offset = [], snapshot.kept
    for length, blob in zip(snapshot.lengths, record.blobs[1:], strict=True):
        chunks.append(Chunk(offset, length, blob))
        offset += length
    return chunks


def kept_chunks(chunks: list[Chunk], kept: int) -> list[Chunk]:
    return [c._replace(length=min(c.length, kept - c.offset)) for c in chunks if c.offset < kept]


def read_chunks(space: Space, chunks: list[Chunk], start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """The hash-checked bytes from `start` to `end`, or to the last chunk."""
    position = start
    for chunk in chunks[max(0, bisect_right(chunks, start, key=lambda c: c.offset) - 1) :]:
        stop = chunk.offset + chunk.length if end is None else min(end, chunk.offset + chunk.length)
        if chunk.offset > position or position == end:
            break
        if stop > position:
            yield space.read(chunk.blob)[position - chunk.offset : stop - chunk.offset]
            position = stop
    wanted = end if end is not None else chunks[-1].offset + chunks[-1].length if chunks else 0
    if position < wanted:
        raise Damaged(f"the snapshot that held byte {position} of this file is lost. Run `memkit fsck`.")


def chunks_from_log(space: Space, record: Record) -> list[Chunk]:
    """All of a snapshot's chunks, by reading the whole log. What a lost ancestor added is left out."""
    key = record.data.get("source")
    earlier = [r for r in space.records() if r.kind == KIND and r.data.get("source") == key]
    by_id = {r.id: r for r in earlier}
    lineage, owner = [record], ownership(space).owner
    while (snapshot := snapshot_of(lineage[-1])).kept:
        before = (r for r in reversed(earlier) if r.order < lineage[-1].order and owner(r) == owner(record))
        parent = by_id.get(snapshot.parent or "") or next(before, None)
        if parent is None or parent.order >= lineage[-1].order:
            break
        lineage.append(parent)
    chunks: list[Chunk] = []
    for ancestor in reversed(lineage):
        snapshot = snapshot_of(ancestor)
        chunks = kept_chunks(chunks, snapshot.kept) + new_chunks(ancestor, snapshot)
    return chunks


def path_text(path: str) -> str:
    if path.isascii() and "%" not in path:
        return path
    text = os.fsencode(re.sub("%(?=[0-9A-Fa-f]{2})", "%25", path)).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda found: f"%{ord(found[0]) - 0xDC00:02X}", text)


def path_from_text(text: str) -> str:
    return os.fsdecode(re.sub(rb"%([0-9A-Fa-f]{2})", lambda m: bytes([int(m[1], 16)]), text.encode()))


def reader_path(path: str, member: str = "") -> str:
    """The name of the content itself: with its member, or without the extension of its compression."""
    return f"{path}/{member}" if member else path.removesuffix(".zst").removesuffix(".gz")
