"""OpenCode's database as members of JSON lines. It also holds credentials, so it is never copied.

A session is up to two members: `ID` from the tables of OpenCode 1, and `ID.v2` from those of OpenCode 2.
They are kept apart because an older memkit, which may still be running, writes the first in its own way.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from heapq import nlargest
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from memkit.projections.formats.opencode_rows import lines_v1, lines_v2
from memkit.projections.formats.origin import Member
from memkit.projections.formats.values import Object
from memkit.store.errors import Unreadable

_BUSY_SECONDS = 2
_NEWER = "A newer memkit may read it"
_ROWS_V1 = ("message", "part")
_ROWS_V2 = ("session_message", "session_part")
# OpenCode leaves its old tables in place, stale, when it moves conversations to new ones.
_MAY_HOLD_CONVERSATIONS = re.compile(
    r"(?:\w+_)?(?:session|message|part|conversation|thread)s?(?:_?v?[0-9]+)?"
)
# Rows are changed in place while a reply is written, so this many of the latest sessions are hashed.
_ACTIVE_SESSIONS = 3


def members(db_path: str | PathLike[str]) -> Iterator[Member]:
    """All as of one moment. A member's rows are read only when it is asked for them.

    Raises `Unreadable`: after all that can be read, if other tables seem to hold conversations too.
    """
    with _opened(Path(db_path).absolute()) as database:
        yield from database.members()


def sessions(db_path: str | PathLike[str]) -> Iterator[tuple[str, bytes]]:
    """The name and lines of each member that has any."""
    return ((member.name, lines) for member in members(db_path) if (lines := member.lines()))


def session_ids(db_path: str | PathLike[str]) -> set[str]:
    """Empty if the database cannot be read."""
    with suppress(OSError, Unreadable), _opened(Path(db_path).absolute()) as database:
        return {*database.sessions_in("session"), *database.sessions_in("session_v2")}
    return set()


class _Database:
    def __init__(self, connection: sqlite3.Connection, path: Path, modified_ns: int | None) -> None:
        """`modified_ns` is given if SQLite was told that the file does not change."""
        self._db, self._path, self._modified_ns = connection, path, modified_ns
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for [name] in tables}

    def members(self) -> Iterator[Member]:
        tables, known = self._tables, set[str]()
        old: dict[str, Object] = {}
        if tables >= {"session", *_ROWS_V1}:
            known |= {"session", *_ROWS_V1}
            old = self.sessions_in("session")
            for name, session in old.items():
                lines = lines_v1(self._db, session)
                yield self._member(name, session, _ROWS_V1, lines)
        # Previews of OpenCode 2 still listed their sessions in the old table.
        listing = "session_v2" if "session_v2" in tables else "session"
        if tables >= {listing, "session_message"}:
            known |= {listing, *_ROWS_V2}
            for name, session in self.sessions_in(listing).items():
                lines = lines_v2(self._db, session, old.get(name), "session_part" in tables)
                yield self._member(f"{name}.v2", session, _ROWS_V2, lines)
        if not known:
            raise Unreadable(f"is a database whose tables memkit does not know. {_NEWER}")
        others = filter(_MAY_HOLD_CONVERSATIONS.fullmatch, sorted(tables - known))
        if unread := [name for name in others if self._db.execute(f'SELECT 1 FROM "{name}"').fetchone()]:
            raise Unreadable(
                f"has conversations in tables that memkit does not know: {', '.join(unread)}. {_NEWER}"
            )

    def sessions_in(self, table: str) -> dict[str, Object]:
        rows = self._db.execute(f"SELECT * FROM {table} ORDER BY id") if table in self._tables else ()
        return {str(row["id"]): dict(row) for row in rows}

    def _member(self, name: str, session: Object, tables: tuple[str, ...], lines: Iterator[Object]) -> Member:
        return Member(name, partial(self._stamp, session, tables), partial(self._encode, lines))

    def _encode(self, lines: Iterator[Object]) -> bytes:
        with self._reading():
            return b"".join(msgspec.json.encode(line) + b"\n" for line in lines)

    def _stamp(self, session: Object, tables: tuple[str, ...]) -> str:
        """Of a session that is not active, only indexes are read."""
        with self._reading():
            key, tallies = session["id"], self._tallies
            facts = (session, self._event_counts.get(key), [tallies[table].get(key) for table in tables])
            hasher = blake3(repr(facts).encode(errors="replace"))
            for table in tables if key in self._active else ():
                query = f"SELECT CAST(data AS BLOB) FROM {table} WHERE session_id = ?"
                for [data] in self._db.execute(query, (key,)) if tallies[table] else ():
                    hasher.update(data or b"")
            return hasher.hexdigest(8)

    @cached_property
    def _tallies(self) -> dict[str, dict[Any, tuple[int, int]]]:
        """For each table and session: its last row, and how many rows it has."""
        tallies: dict[str, dict[Any, tuple[int, int]]] = {table: {} for table in (*_ROWS_V1, *_ROWS_V2)}
        for table in self._tables.intersection(tallies):
            rows = self._db.execute(f"SELECT session_id, max(rowid), count(*) FROM {table} GROUP BY 1")
            tallies[table] = {session: (last, count) for session, last, count in rows}
        return tallies

    @cached_property
    def _active(self) -> set[Any]:
        latest = (nlargest(_ACTIVE_SESSIONS, own, key=own.__getitem__) for own in self._tallies.values())
        return set().union(*latest)

    @cached_property
    def _event_counts(self) -> dict[Any, Any]:
        """Newer versions count every change to a session."""
        if "event_sequence" not in self._tables:
            return {}
        return dict(map(tuple, self._db.execute("SELECT aggregate_id, seq FROM event_sequence")))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with _sqlite_errors():
            yield
            if self._modified_ns is not None and self._path.stat().st_mtime_ns != self._modified_ns:
                raise sqlite3.OperationalError("the database changed while it was read")


@contextmanager
def _opened(path: Path) -> Iterator[_Database]:
    modified_ns = path.stat().st_mtime_ns
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] == b"\2"
    # Even a read-only connection would leave WAL files beside a database that nobody has open.
    at_rest = uses_wal and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
    with _sqlite_errors(), closing(sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS)) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.row_factory = sqlite3.Row
        connection.execute("BEGIN")
        yield _Database(connection, path, modified_ns if at_rest else None)


@contextmanager
def _sqlite_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError:
        raise Unreadable("is locked, or is not an OpenCode database", "access") from None
    except (sqlite3.Error, IndexError):
        # A row raises the second when it is asked for a column that it lacks.
        raise Unreadable("is not a readable OpenCode database") from None
