"""A project's whole timeline, sifted and counted by day."""

import sqlite3
from datetime import date
from typing import Literal, NamedTuple

import msgspec

from memkit.projections.team.view import View
from memkit.store.event import key_of

Standing = Literal["in-force", "superseded", "conflict"]

_DAY = "date(at, 'localtime')"


class EventFilter(NamedTuple):
    # A correction passes as the type that it corrects, too.
    event_type: str | None = None
    application_id: str | None = None
    standing: Standing | None = None
    # Local days, both included.
    since: date | None = None
    until: date | None = None


class Day(NamedTuple):
    day: date
    events: int
    superseded: int


def sift(db: sqlite3.Connection, wanted: EventFilter, skip: int, limit: int) -> tuple[list[str], int]:
    """One page of ids, newest first, and how many there are in all."""
    where, values = _conditions(db, wanted)
    [total] = db.execute(f"SELECT count(*) FROM events WHERE {where}", values).fetchone()
    rows = db.execute(
        f"SELECT id FROM events WHERE {where} ORDER BY at DESC, id DESC LIMIT ? OFFSET ?",
        (*values, limit, skip),
    )
    return [event_id for (event_id,) in rows], total


def days(db: sqlite3.Connection, wanted: EventFilter) -> list[Day]:
    """Those with events, oldest first. The sieve's dates are ignored, to show them in context."""
    where, values = _conditions(db, wanted._replace(since=None, until=None))
    rows = db.execute(
        f"SELECT {_DAY} AS day, count(*), sum(closed) FROM events WHERE {where}"
        " GROUP BY day HAVING day BETWEEN '0002' AND '9998' ORDER BY day",
        values,
    )
    return [Day(date.fromisoformat(day), events, superseded) for day, events, superseded in rows]


def _conditions(db: sqlite3.Connection, wanted: EventFilter) -> tuple[str, list[str]]:
    given = {
        "? IN (type, category)": wanted.event_type,
        "application = ?": wanted.application_id and key_of(wanted.application_id),
        f"{_DAY} >= ?": wanted.since and wanted.since.isoformat(),
        f"{_DAY} <= ?": wanted.until and wanted.until.isoformat(),
    }
    if wanted.standing == "conflict":
        ids = [i for conflict in View(db, None).conflicts() for i in (conflict.event_id, *conflict.rivals)]
        given["id IN (SELECT value FROM json_each(?))"] = msgspec.json.encode(ids).decode()
    chosen = {condition: value for condition, value in given.items() if value}
    standing = {"in-force": "closed = 0 AND erased = 0", "superseded": "closed"}.get(
        wanted.standing or "", "1"
    )
    return " AND ".join([standing, *chosen]), list(chosen.values())
