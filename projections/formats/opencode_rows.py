"""The lines that stand for one session's rows. Their hashes are locators, so they never change."""

import sqlite3
from collections.abc import Iterator
from itertools import chain
from typing import Any

from memkit.projections.formats.values import OBJECT, Object, decode, mapping, sequence, string

_BOOKKEEPING = "'idle', 'agent-switched', 'model-switched'"


def lines_v1(database: sqlite3.Connection, session: Object) -> Iterator[Object]:
    """What changes comes last, so the lines of a growing session mostly stay where they were."""
    yield _header(session)
    parts: dict[str, list[sqlite3.Row]] = {}
    query = "SELECT id, message_id, time_created, data FROM part WHERE session_id = ? ORDER BY id"
    for part in database.execute(query, (session["id"],)):
        parts.setdefault(part["message_id"], []).append(part)
    models: list[tuple[Any, str]] = []
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for message in database.execute(query, (session["id"],)):
        about, own = mapping(_json(message["data"])), parts.get(message["id"], [])
        if own and (model := string(about.get("modelID"))) and not (models and models[-1][1] == model):
            models.append((message["id"], model))
        for part in own:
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
    if models:
        # The first release ended at the title. What it archived need only be appended to.
        yield {"table": "models", "changes": models}


def lines_v2(
    database: sqlite3.Connection, session: Object, old: Object | None, has_parts: bool
) -> Iterator[Object]:
    """`old` is the session's row in OpenCode 1's table. What that version holds is left to `lines_v1`."""
    rows = _own_messages(database, session, old)
    is_renamed = old is None or any(old.get(key) != session.get(key) for key in ("title", "directory"))
    if not rows and not is_renamed:
        return
    header = _header(session) | {"fork_of": session.get("fork_session_id")}
    if moves := [row for row in rows if row["type"] == "location-switched"]:
        header["cwd"] = _directory(mapping(_json(moves[0]["data"])).get("previous")) or header["cwd"]
    yield header
    # The title settles within the first turn. From then on a session is only appended to.
    if old is None or old.get("title") != session.get("title"):
        yield {"table": "title", "title": session.get("title")}
    parts: dict[str, list[Any]] = {}
    query = "SELECT message_id, data FROM session_part WHERE session_id = ? ORDER BY message_id, ordinal"
    for message, data in database.execute(query, (session["id"],)) if has_parts else ():
        parts.setdefault(message, []).append(_json(data))
    yield from chain.from_iterable(_message_lines(row, parts.get(row["id"])) for row in rows)


def _own_messages(database: sqlite3.Connection, session: Object, old: Object | None) -> list[sqlite3.Row]:
    query = f"""SELECT id, type, time_created, data FROM session_message
                WHERE session_id = :id AND type NOT IN ({_BOOKKEEPING})"""
    earlier = "FROM message WHERE session_id = :id"
    if old == session:
        # Some releases of OpenCode 1 wrote each message to both tables, under different ids.
        query += f" AND NOT EXISTS (SELECT 1 {earlier})"
    elif old:
        # The upgrade keeps a message's id. What it splits off a message keeps that message's time.
        query += f""" AND id NOT IN (SELECT id {earlier}) AND NOT (
            type IN ('synthetic', 'system') AND time_created IN (SELECT time_created {earlier}))"""
    return database.execute(f"{query} ORDER BY seq", {"id": session["id"]}).fetchall()


def _message_lines(row: sqlite3.Row, parts: list[Any] | None) -> Iterator[Object]:
    """A reply grows in place. Each of its blocks is a line, so that a finished one keeps its locator."""
    kind, data = row["type"], _json(row["data"])
    line = {"table": "session_message", "id": row["id"], "type": kind, "time": row["time_created"]}
    if kind == "location-switched":
        yield line | {"cwd": _directory(data), "data": {}}
    elif kind != "assistant" or type(data) is not dict:
        if mapping(data).get("status") != "running":
            yield line | {"data": data}
    else:
        line |= {"table": "session_part", "model": mapping(data.get("model")).get("id")}
        for number, block in enumerate(parts or sequence(data.get("content"))):
            yield from (line | {"id": f"{row['id']}.{number}{end}", "data": d} for end, d in _pieces(block))


def _pieces(block: Any) -> Iterator[tuple[str, Any]]:
    """A tool's block becomes its call and, once it has ended, its result."""
    if type(block) is not dict:
        yield "", block
    elif block.get("type") != "tool":
        # These are filled in after the text.
        yield "", {key: value for key, value in block.items() if key not in ("time", "native")}
    elif (state := dict(mapping(block.get("state")))).get("status") != "streaming":
        tool = {"id": block.get("id"), "name": block.get("name")}
        yield "", {"type": "tool", **tool, "input": state.pop("input", None)}
        if state.get("status") != "running":
            yield ".result", {"type": "result", **tool, "state": state}


def _header(session: Object) -> Object:
    return {
        "table": "session",
        "id": session["id"],
        "cwd": session.get("directory"),
        "parent_id": session.get("parent_id"),
        "time": session.get("time_created"),
    }


def _directory(place: Any) -> str | None:
    return string(mapping(mapping(place).get("location")).get("directory")) or None


def _json(column: Any) -> Any:
    """A damaged value is kept as the string that it is."""
    raw = column if isinstance(column, bytes) else str(column).encode()
    value = decode(OBJECT, raw)
    return raw.decode(errors="replace") if value is None else value
