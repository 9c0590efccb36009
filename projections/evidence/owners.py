"""Finding or making the thread and the place that a snapshot's entries belong to."""

import sqlite3
from dataclasses import dataclass

from memkit.projections.evidence.messages import MessageWriter
from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT, thread_range
from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.formats.model import Session
from memkit.store.snapshot import Source


@dataclass
class OpenThread:
    id: int
    messages: MessageWriter
    next_activity: int
    # Its spans that this snapshot may repeat: id by record digest and part, and whether to move it here.
    known: dict[tuple[bytes, str], tuple[int, bool]]
    place: int | None = None


class Owners:
    def __init__(
        self, db: sqlite3.Connection, source: Source, strand: Strand, workplaces: Workplaces, *, resumed: bool
    ) -> None:
        self._workplaces = workplaces
        self._db, self._source, self._strand = db, source, strand
        self._root = source.main_root or source.root
        # A resumed reader meets no record of its own strand again.
        self._unrepeated_strand = strand.id if resumed else 0
        self._open: dict[int, OpenThread] = {}
        self.threads: dict[Session, OpenThread] = {}
        self.places: dict[str | None, int] = {}

    def thread(self, session: Session) -> OpenThread:
        if session not in self.threads:
            db, name = self._db, (self._source.origin, self._root, session.id, session.agent)
            insert = "INSERT OR IGNORE INTO threads VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL, NULL, 0, 0)"
            db.execute(insert, (*name, self._source.automatic))
            where = "origin = ? AND root = ? AND session = ? AND agent = ?"
            number, messages, activity = db.execute(
                f"SELECT id, messages, activity FROM threads WHERE {where}", name
            ).fetchone()
            if number not in self._open:
                first = number << THREAD_SHIFT
                writer = MessageWriter(db, first + messages)
                self._open[number] = OpenThread(
                    number, writer, first + ACTIVITY_BIT + activity, self._known(number)
                )
                db.execute("REPLACE INTO thread_strands VALUES (?, ?)", (number, self._strand.id))
            if session.forked_from:
                db.execute("UPDATE threads SET forked_from = ? WHERE id = ?", (session.forked_from, number))
            self.threads[session] = self._open[number]
        return self.threads[session]

    def place(self, folder: str | None) -> int:
        workdir, project = self._workplaces.of(folder)
        name = (self._source.origin, self._root, workdir, project.folder, project.identity or "")
        self._db.execute("INSERT OR IGNORE INTO places VALUES (NULL, ?, ?, ?, ?, ?)", name)
        where = "origin = ? AND root = ? AND workdir = ? AND folder = ? AND identity = ?"
        [self.places[folder]] = self._db.execute(f"SELECT id FROM places WHERE {where}", name).fetchone()
        return self.places[folder]

    def finish(self) -> None:
        for thread in self._open.values():
            thread.messages.finish()
            self._db.execute(
                "UPDATE threads SET messages = ?, activity = ?, place = coalesce(place, ?) WHERE id = ?",
                (
                    thread.messages.next_span % ACTIVITY_BIT,
                    thread.next_activity % ACTIVITY_BIT,
                    thread.place,
                    thread.id,
                ),
            )

    def _known(self, thread: int) -> dict[tuple[bytes, str], tuple[int, bool]]:
        others = "SELECT 1 FROM thread_strands WHERE thread = ? AND strand != ?"
        if self._db.execute(others, (thread, self._unrepeated_strand)).fetchone() is None:
            return {}
        # Capture goes newest first, so an older export can arrive after the one that supersedes it.
        rows = self._db.execute(
            """SELECT spans.digest, part, spans.id, key = ? OR modified_ms <= ? FROM spans
               JOIN shapes ON shapes.id = shape JOIN strands ON strands.id = strand
               WHERE spans.id BETWEEN ? AND ? AND strand != ?""",
            (self._strand.key, self._strand.modified_ms, *thread_range(thread), self._unrepeated_strand),
        )
        return {(digest, part): (span, move) for digest, part, span, move in rows}
