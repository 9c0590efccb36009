"""OpenCode's conversations as JSON lines. Its database also holds credentials, so it is never copied.

A session's first line is `{table: "session", id, cwd, parent_id, time}`. Each message's parts follow as
`{table: "part", id, message_id, role, summary, time, data}`. The title comes last,
because it changes: the lines of a growing session then mostly stay where they were.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from memkit.projections.formats.values import OBJECT, decode
from memkit.store.errors import Unreadable

_BUSY_SECONDS = 2
_NEWER = "A newer memkit may read it"
_TABLES = {"session", "message", "part"}
# OpenCode leaves its old tables in place, stale, when it moves conversations to new ones.
_MAY_HOLD_CONVERSATIONS = re.compile(
    r"(?:\w+_)?(?:session|message|part|conversation|thread)s?(?:_?v?[0-9]+)?"
)


def sessions(db_path: str | PathLike[str]) -> Iterator[tuple[str, bytes]]:
    """Each session's id and lines, all as of one moment.

    Raises `Unreadable`: after all that can be read, if other tables seem to hold conversations too.
    """
    path = Path(db_path).absolute()
    before = path.stat().st_mtime_ns
    with _opened(path) as (database, at_rest):
        tables = {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not tables >= _TABLES:
            raise Unreadable(f"is a database whose tables memkit does not know. {_NEWER}")
        for row in database.execute("SELECT * FROM session ORDER BY id").fetchall():
            lines = b"".join(msgspec.json.encode(line) + b"\n" for line in _lines(database, dict(row)))
            if at_rest and path.stat().st_mtime_ns != before:
                raise sqlite3.OperationalError("the database changed while it was read")
            yield str(row["id"]), lines
        others = filter(_MAY_HOLD_CONVERSATIONS.fullmatch, sorted(tables - _TABLES))
        if unread := [name for name in others if database.execute(f'SELECT 1 FROM "{name}"').fetchone()]:
            raise Unreadable(
                f"has conversations in tables that memkit does not know: {', '.join(unread)}. {_NEWER}"
            )


def session_ids(db_path: str | PathLike[str]) -> set[str]:
    """Empty if the database cannot be read."""
    with suppress(OSError, Unreadable), _opened(Path(db_path).absolute()) as (database, _):
        return {str(row[0]) for row in database.execute("SELECT id FROM session")}
    return set()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[sqlite3.Connection, bool]]:
    """The connection, and whether it takes the file for unchanging."""
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] == b"\2"
    # Even a read-only connection would leave WAL files beside a database that nobody has open.
    at_rest = uses_wal and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.row_factory = sqlite3.Row
            database.execute("BEGIN")
            yield database, at_rest
    except sqlite3.OperationalError:
        raise Unreadable("is locked, or is not an OpenCode database", "access") from None
    except sqlite3.Error:
        raise Unreadable("is not a readable OpenCode database") from None


def _lines(database: sqlite3.Connection, session: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {
        "table": "session",
        "id": session["id"],
        "cwd": session.get("directory"),
        "parent_id": session.get("parent_id"),
        "time": session.get("time_created"),
    }
    parts: dict[str, list[sqlite3.Row]] = {}
    query = "SELECT id, message_id, time_created, data FROM part WHERE session_id = ? ORDER BY id"
    for part in database.execute(query, (session["id"],)):
        parts.setdefault(part["message_id"], []).append(part)
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for message in database.execute(query, (session["id"],)):
        about = _json(message["data"])
        about = about if isinstance(about, dict) else {}
        for part in parts.get(message["id"], []):
            yield {
                "table": "part",
                "id": part["id"],
                "message_id": message["id"],
                "role": about.get("role"),
                "summary": about.get("summary") is True,
                "time": part["time_created"],
                "data": _json(part["data"]),
            }
    yield {"table": "title", "title": session.get("title")}


def _json(column: Any) -> Any:
    """A damaged value is kept as the string that it is."""
    raw = column if isinstance(column, bytes) else str(column).encode()
    value = decode(OBJECT, raw)
    return raw.decode(errors="replace") if value is None else value
