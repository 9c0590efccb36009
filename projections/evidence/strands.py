"""A file's snapshots as strands, and a strand's bytes."""

import sqlite3
from collections.abc import Iterator

import msgspec

from memkit.projections.evidence.tree import Tree
from memkit.store.errors import Damaged
from memkit.store.machines import machine_of
from memkit.store.record import Record
from memkit.store.snapshot import Chunk
from memkit.store.space import Space


class Strand(msgspec.Struct):
    id: int
    key: str
    # The hash of its `Source` blob, and its latest snapshot.
    source: str
    record: str
    size: int
    digest: str
    modified_ms: int
    # No later snapshot rewrote the file; its capture was not interrupted.
    is_latest: bool
    is_whole: bool
    path: str
    # The positions of its first and latest snapshots.
    began: str
    position: str
    packed_tree: bytes | None

    @property
    def machine(self) -> str:
        """Empty for a file of this machine."""
        return machine_of(self.key)

    def tree(self) -> Tree:
        return Tree.unpack(self.packed_tree)


def position_of(record: Record) -> str:
    """A text that sorts as the log does."""
    return f"{record.clock:019}{record.id[:16]}"


def latest(db: sqlite3.Connection, key: str) -> Strand | None:
    row = db.execute("SELECT * FROM strands WHERE key = ? AND is_latest", (key,)).fetchone()
    return Strand(*row) if row else None


def chunks_of(db: sqlite3.Connection, strand: int, start: int = 0, end: int = 2**62) -> list[Chunk]:
    """The chunks that hold any byte from `start` to `end`."""
    rows = db.execute(
        """SELECT offset, length, blob FROM chunks WHERE strand = :strand AND offset < :end AND offset >=
           coalesce((SELECT max(offset) FROM chunks WHERE strand = :strand AND offset <= :start), 0)""",
        {"strand": strand, "start": start, "end": end},
    )
    return [Chunk(offset, length, blob.hex()) for offset, length, blob in rows]


def read_past_damage(space: Space, chunks: list[Chunk], start: int, holes: list[int]) -> Iterator[bytes]:
    """The bytes from `start` on. What is lost becomes a line of NULs, so that all offsets hold."""
    for chunk in chunks:
        end = chunk.offset + chunk.length
        if chunk.offset > start:
            holes.append(start)
            yield from _blank(chunk.offset - start)
            start = chunk.offset
        if end > start:
            try:
                yield space.read(chunk.blob)[start - chunk.offset : chunk.length]
            except Damaged:
                holes.append(start)
                yield from _blank(end - start)
            start = end


def _blank(count: int) -> Iterator[bytes]:
    while count:
        step = min(count, 1024 * 1024)
        yield bytes(step - 1) + b"\n"
        count -= step
