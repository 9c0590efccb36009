"""The snapshots that the evidence has taken from the log, and not parsed yet."""

import sqlite3
from collections.abc import Container, Iterable, Iterator

from memkit.projections.cache import Unusable
from memkit.projections.evidence import strands
from memkit.projections.evidence.frames import Bookmark
from memkit.projections.evidence.parsing import Errand
from memkit.projections.evidence.strands import position_of
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.machines import Ownership
from memkit.store.record import Record, parse
from memkit.store.space import Space

_JOB_BYTES = 4_000_000
_JOB_SNAPSHOTS = 200
# One file's snapshots must be parsed in turn, so more of them go into one job.
_ERRAND_BYTES = 64_000_000


def enqueue(db: sqlite3.Connection, space: Space, owners: Ownership, records: Iterable[Record]) -> None:
    erased = space.erasures().marks.snapshots
    for record in records:
        if record.kind != snapshots.KIND or record.id in erased:
            continue
        position = position_of(record)
        try:
            snapshot = snapshots.snapshot_of(record)
        except Damaged:
            db.execute("REPLACE INTO damaged VALUES (?, '')", (position,))
            continue
        row = (position, owners.file_key(record), sum(snapshot.lengths), record.line)
        db.execute("REPLACE INTO queue VALUES (?, ?, ?, ?)", row)


def first(db: sqlite3.Connection) -> tuple[str, str, int, Record] | None:
    """The position, file, size and record of the snapshot whose turn it is."""
    row = db.execute("SELECT * FROM queue ORDER BY position LIMIT 1").fetchone()
    return (row[0], row[1], row[2], _record(row[3])) if row else None


def errands(db: sqlite3.Connection, busy: Container[object]) -> dict[str, Errand]:
    """A job's worth, by file, for the earliest files that are not busy."""
    chosen: dict[str, Errand] = {}
    size = count = 0
    for (key,) in db.execute("SELECT key FROM queue ORDER BY position"):
        if key not in busy and key not in chosen:
            taken = list(_snapshots_of(db, key))
            chosen[key] = Errand(_bookmark(db, key), [record for record, _ in taken])
            size, count = size + sum(size for _, size in taken), count + len(taken)
            if size >= _JOB_BYTES or count >= _JOB_SNAPSHOTS:
                break
    return chosen


def _snapshots_of(db: sqlite3.Connection, key: str) -> Iterator[tuple[Record, int]]:
    total = 0
    select = "SELECT line, bytes FROM queue WHERE key = ? ORDER BY position LIMIT ?"
    for line, size in db.execute(select, (key, _JOB_SNAPSHOTS)).fetchall():
        yield _record(line), size
        if (total := total + size) >= _ERRAND_BYTES:
            break


def _bookmark(db: sqlite3.Connection, key: str) -> Bookmark | None:
    if (strand := strands.latest(db, key)) is None:
        return None
    saved = db.execute("SELECT state, nodes FROM bookmarks WHERE strand = ?", (strand.id,)).fetchone()
    state, nodes = saved or (None, b"")
    return Bookmark(
        strand.record, strand.size, strands.chunks_of(db, strand.id), state, strand.packed_tree, nodes
    )


def _record(line: bytes) -> Record:
    if (record := parse(line)) is None:
        raise Unusable("a queued record is damaged")
    return record
