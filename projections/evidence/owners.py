"""Finding or making the rows that a frame's texts belong to: threads, shapes, places and settings."""

import sqlite3
from typing import Any

from memkit.projections.evidence.tables import Shape, Thread
from memkit.projections.formats.model import Session
from memkit.store.snapshot import Source

_COLUMNS = {
    "shapes": Shape._fields,
    "places": ("origin", "root", "workdir", "folder", "identity"),
    "settings": ("branch", "model"),
}


class Owners:
    """Valid for one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._ids: dict[tuple[object, ...], int] = {}

    def id_of(self, table: str, values: tuple[object, ...]) -> int:
        if (key := (table, *values)) not in self._ids:
            where = " AND ".join(f"{column} = ?" for column in _COLUMNS[table])
            found = self._db.execute(f"SELECT id FROM {table} WHERE {where}", values).fetchone()
            insert = f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})"
            self._ids[key] = found[0] if found else self._db.execute(insert, values).lastrowid or 0
        return self._ids[key]

    def row(self, table: str, number: int) -> tuple[Any, ...]:
        return tuple(self._db.execute(f"SELECT * FROM {table} WHERE id = ?", (number,)).fetchone()[1:])

    def thread(self, source: Source, session: Session) -> Thread:
        name = (source.origin, source.main_root or source.root, session.id, session.agent, session.side_file)
        select = """SELECT * FROM threads
            WHERE origin = ? AND root = ? AND session = ? AND agent = ? AND side_file = ?"""
        if (row := self._db.execute(select, name).fetchone()) is None:
            columns = "origin, root, session, agent, side_file, automatic"
            self._db.execute(
                f"INSERT INTO threads ({columns}) VALUES (?, ?, ?, ?, ?, ?)", (*name, source.automatic)
            )
            row = self._db.execute(select, name).fetchone()
        return Thread._make(row)

    def save(self, thread: Thread) -> None:
        changing = Thread._fields[Thread._fields.index("forked_from") :]
        columns = ", ".join(f"{column} = ?" for column in changing)
        self._db.execute(f"UPDATE threads SET {columns} WHERE id = ?", (*thread[-len(changing) :], thread.id))
