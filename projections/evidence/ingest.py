"""Entering one snapshot's frames into the catalogue. It is the only step that depends on other files.

A thread must take its snapshots in the order of the log. One that comes late raises `Late`.
"""

import sqlite3
from collections.abc import Iterator
from typing import cast

from memkit.projections.cache import Unusable
from memkit.projections.evidence import strands
from memkit.projections.evidence.frames import Closing, Frame, Opening, Texts
from memkit.projections.evidence.owners import Owners
from memkit.projections.evidence.strands import Strand, position_of
from memkit.projections.evidence.tables import Repeat, Shape, thread_range
from memkit.projections.evidence.thread_writer import Piece, ThreadWriter
from memkit.projections.formats.model import Session
from memkit.store import snapshot as snapshots
from memkit.store.record import Record

# An export holds thousands of conversations, one after another.
_WRITERS_MAX = 64


class Late(Unusable):
    """Later snapshots of these files are in the catalogue already."""

    def __init__(self, keys: set[str]) -> None:
        super().__init__("a record arrived late")
        self.keys = keys


def ingest(
    db: sqlite3.Connection, owners: Owners, key: str, record: Record, frames: Iterator[Frame]
) -> list[Piece]:
    """Returns the pieces of activity whose texts lie together in the spool."""
    opening = cast(Opening, next(frames))
    entering = _Entering(db, owners, opening, _extend(db, key, record, opening))
    for frame in frames:
        if isinstance(frame, Texts):
            entering.writer(frame.session).add(frame)
        elif isinstance(frame, Closing):
            entering.close(frame)
    return entering.spooled


def _extend(db: sqlite3.Connection, key: str, record: Record, opening: Opening) -> Strand:
    snapshot, position, source = snapshots.snapshot_of(record), position_of(record), opening.source
    if opening.starts_strand:
        db.execute("DELETE FROM bookmarks WHERE strand IN (SELECT id FROM strands WHERE key = ?)", (key,))
        db.execute("UPDATE strands SET is_latest = 0 WHERE key = ? AND is_latest", (key,))
        db.execute(
            "INSERT INTO strands (key, is_latest, path, began) VALUES (?, 1, ?, ?)",
            (key, snapshots.reader_path(source.path, source.member), position),
        )
    facts = (snapshot.size, snapshot.digest, snapshot.modified_ms, bool(snapshot.fingerprint))
    db.execute(
        """UPDATE strands SET source = ?, record = ?, position = ?, size = ?, digest = ?, modified_ms = ?,
           is_whole = ? WHERE key = ? AND is_latest""",
        (record.blobs[0], record.id, position, *facts, key),
    )
    strand = cast(Strand, strands.latest(db, key))
    rows = [(strand.id, c.offset, c.length, bytes.fromhex(c.blob)) for c in opening.added_chunks]
    db.executemany("REPLACE INTO chunks VALUES (?, ?, ?, ?)", rows)
    return strand


class _Entering:
    def __init__(self, db: sqlite3.Connection, owners: Owners, opening: Opening, strand: Strand) -> None:
        self._db, self._owners, self._opening, self._strand = db, owners, opening, strand
        self._writers: dict[tuple[str, str, str], ThreadWriter] = {}
        self.spooled: list[Piece] = []

    def writer(self, session: Session) -> ThreadWriter:
        name = session.id, session.agent, session.side_file
        if name not in self._writers:
            if len(self._writers) >= _WRITERS_MAX:
                self._finish_writers()
            thread = self._owners.thread(self._opening.source.on(self._strand.machine), session)
            if thread.position > self._strand.position:
                rows = "SELECT key FROM thread_strands JOIN strands ON id = strand WHERE thread = ?"
                raise Late({self._strand.key, *(key for (key,) in self._db.execute(rows, (thread.id,)))})
            self._writers[name] = ThreadWriter(self._db, self._owners, self._opening, self._strand, thread)
        return self._writers[name]

    def close(self, closing: Closing) -> None:
        db, strand = self._db, self._strand.id
        for revert in closing.reverts:
            thread = self.writer(revert.session).thread.id
            db.execute("REPLACE INTO reverts VALUES (?, ?, ?)", (thread, revert.segment, revert.offset))
        self._finish_writers()
        for offset in closing.retracted:
            self._retract(offset)
        for table in ("flaws", "unknown") if self._opening.is_read_whole else ():
            db.execute(f"DELETE FROM {table} WHERE strand = ?", (strand,))
        counting = "ON CONFLICT DO UPDATE SET count = count + excluded.count"
        flaws = [
            (strand, kind, count, flaw.line, flaw.reason) for kind, (count, flaw) in closing.flaws.items()
        ]
        db.executemany(f"INSERT INTO flaws VALUES (?, ?, ?, ?, ?) {counting}", flaws)
        unknown = [(strand, *counted) for counted in closing.unknown.items()]
        db.executemany(f"INSERT INTO unknown VALUES (?, ?, ?) {counting}", unknown)
        if bookmark := closing.bookmark:
            db.execute("UPDATE strands SET tree = ? WHERE id = ?", (bookmark.tree, strand))
            db.execute("REPLACE INTO bookmarks VALUES (?, ?, ?)", (strand, bookmark.state, bookmark.nodes))

    def _finish_writers(self) -> None:
        for writer in self._writers.values():
            writer.finish()
            self.spooled += writer.spooled
        self._writers.clear()

    def _retract(self, offset: int) -> None:
        db, strand = self._db, self._strand.id
        for (thread,) in db.execute(
            "SELECT thread FROM thread_strands WHERE strand = ?", (strand,)
        ).fetchall():
            select = "SELECT id, shape FROM spans WHERE id BETWEEN ? AND ? AND offset = ? AND strand = ?"
            for span, number in db.execute(select, (*thread_range(thread), offset, strand)).fetchall():
                shape = Shape._make(self._owners.row("shapes", number))
                retracted = self._owners.id_of(
                    "shapes", shape._replace(repeat=shape.repeat or Repeat.RETRACTED)
                )
                db.execute("UPDATE spans SET shape = ? WHERE id = ?", (retracted, span))
