"""A project's whole timeline, filtered and counted by day, and the chain of an event's corrections."""

from datetime import date
from typing import Literal, NamedTuple

import msgspec

from memkit.projections.team.event import Event, load_all
from memkit.projections.team.view import View
from memkit.store.event import key_of
from memkit.store.space import Space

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


def filtered(view: View, wanted: EventFilter, skip: int, limit: int) -> tuple[list[str], int]:
    """One page of ids, newest first, and how many there are in all."""
    where, values = _conditions(view, wanted)
    [total] = view.db.execute(f"SELECT count(*) FROM events WHERE {where}", values).fetchone()
    query = f"SELECT id FROM events WHERE {where} ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
    return [event_id for (event_id,) in view.db.execute(query, (*values, limit, skip))], total


def days(view: View, wanted: EventFilter) -> list[Day]:
    """Those with events, oldest first. The filter's dates are ignored, to show them in context."""
    where, values = _conditions(view, wanted._replace(since=None, until=None))
    rows = view.db.execute(
        f"SELECT {_DAY} AS day, count(*), sum(closed) FROM events WHERE {where}"
        " GROUP BY day HAVING day BETWEEN '0002' AND '9998' ORDER BY day",
        values,
    )
    return [Day(date.fromisoformat(day), events, superseded) for day, events, superseded in rows]


def relatives(event: Event) -> list[str]:
    """The ids of the events that it names, or that name it."""
    return [*filter(None, [event.supersedes_id]), *event.superseded_by, *event.disputed_by]


def chain(space: Space, view: View, event: Event, events_max: int) -> list[Event]:
    """The event and all that corrections join it to, each after the one that it supersedes."""
    found, newest = {event.id: event}, [event]
    while newest and (room := events_max - len(found)):
        unseen = sorted({i for known in newest for i in relatives(known)} - found.keys())
        newest = load_all(space, view, unseen[:room])
        found |= {member.id: member for member in newest}

    def depth(member: Event) -> int:
        # A cycle, which only a remote can make, ends the count.
        above = {member.id}
        while (target := found.get(member.supersedes_id or "")) and target.id not in above:
            above.add((member := target).id)
        return len(above)

    return sorted(found.values(), key=lambda member: (depth(member), member.occurred_at, member.id))


def _conditions(view: View, wanted: EventFilter) -> tuple[str, list[str]]:
    given = {
        "? IN (type, category)": wanted.event_type,
        "application = ?": wanted.application_id and key_of(wanted.application_id),
        f"{_DAY} >= ?": wanted.since and wanted.since.isoformat(),
        f"{_DAY} <= ?": wanted.until and wanted.until.isoformat(),
    }
    if wanted.standing == "conflict":
        ids = [i for conflict in view.conflicts() for i in (conflict.event_id, *conflict.rivals)]
        given["id IN (SELECT value FROM json_each(?))"] = msgspec.json.encode(ids).decode()
    chosen = {condition: value for condition, value in given.items() if value}
    standing = {"in-force": "closed = 0 AND erased = 0", "superseded": "closed"}.get(
        wanted.standing or "", "1"
    )
    return " AND ".join([standing, *chosen]), list(chosen.values())
