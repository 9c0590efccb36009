"""A project's whole timeline, filtered, paged and counted, and the chain of an event's corrections."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple

import msgspec

from memkit.projections.cache import stored_record
from memkit.projections.secrets import mask
from memkit.projections.team.event import Event, load_all
from memkit.projections.team.kinds import PROPOSAL
from memkit.projections.team.timeline import person_of
from memkit.projections.team.view import Position, View
from memkit.store.event import key_of
from memkit.store.space import Space

State = Literal["in-force", "proposed", "superseded", "erased", "conflict"]

_IN_FORCE = f"kind != '{PROPOSAL}'"
_STATES = {
    "in-force": _IN_FORCE,
    "proposed": f"kind = '{PROPOSAL}'",
    "superseded": "closed",
    "erased": "erased",
}
# At either end of a timeline, at most this many events, and one in this many, can be strays.
_STRAYS_MAX, _STRAY_SHARE = 50, 4
# An event this close to the others is no stray, however short their own stretch is.
_NEAR = timedelta(days=180)
# It holds every column that a filter reads, so no query here opens the table.
_EVENTS = "events INDEXED BY events_by_time"


class EventFilter(NamedTuple):
    # A correction passes as the type that it corrects, too.
    event_type: str | None = None
    application_id: str | None = None
    state: State | None = None
    # Local days, both included.
    since: date | None = None
    until: date | None = None
    # A person's whole name; or, if nobody has that name, part of one.
    author: str | None = None
    kind: str | None = None


class Tally(NamedTuple):
    events: int = 0
    in_force: int = 0
    superseded: int = 0


class Chosen:
    """The events that pass a filter. The list and the chart both ask here, so they cannot disagree."""

    def __init__(self, space: Space, view: View, wanted: EventFilter) -> None:
        self._db, self._wanted = view.db, wanted
        self._applications = [
            key for key in view.totals if not wanted.application_id or key == key_of(wanted.application_id)
        ]
        given = {"? IN (type, category)": wanted.event_type, "kind = ?": wanted.kind}
        if wanted.author:
            numbers = _numbers_of(wanted.author.casefold(), authors(space, view))
            given["author IN (SELECT value FROM json_each(?))"] = msgspec.json.encode(numbers).decode()
        if wanted.state == "conflict":
            given["+id IN (SELECT value FROM json_each(?))"] = msgspec.json.encode(_contested(view)).decode()
        chosen = {condition: value for condition, value in given.items() if value}
        self._where = " AND ".join(["application = ?", _STATES.get(wanted.state or "", "1"), *chosen])
        self._values = list(chosen.values())

    def page(self, limit: int, past: Position | None = None, *, upwards: bool = False) -> list[Position]:
        """The next ones below `past`, newest first; or with `upwards`, those above it, oldest first."""
        start, end = _bounds(self._wanted.since, self._wanted.until)
        low, high = (start, ""), (end, "")
        if past:
            low, high = (max(low, past), high) if upwards else (low, min(high, past))
        order = "ASC" if upwards else "DESC"
        query = (
            f"SELECT at, id FROM {_EVENTS} WHERE {self._where} AND (at, id) > (?, ?) AND (at, id) < (?, ?)"
            f" ORDER BY at {order}, id {order} LIMIT ?"
        )
        found = [
            position
            for key in self._applications
            for position in self._db.execute(query, (key, *self._values, *low, *high, limit))
        ]
        return sorted(found, reverse=not upwards)[:limit]

    def stretch(self) -> tuple[date, date] | None:
        """The first and last day, less a few far from all others, such as those of a mistyped year."""
        ends = [self.page(_STRAYS_MAX * _STRAY_SHARE, upwards=upwards) for upwards in (True, False)]
        if not ends[0]:
            return None
        oldest, newest = ([_local_day(at) for at, _ in end] for end in ends)
        strays = min(max(1, len(oldest) // _STRAY_SHARE), (len(oldest) - 1) // 2)
        first, last = oldest[strays], newest[strays]
        for earlier, later in zip(reversed(oldest[:strays]), reversed(newest[:strays]), strict=True):
            near = max(last - first, _NEAR)
            first, last = (
                earlier if first - earlier <= near else first,
                later if later - last <= near else last,
            )
        return first, last

    def tally(self, first: date | None, last: date | None) -> Tally:
        """Of the days between these two, which must lie within the filter's."""
        query = (
            f"SELECT count(*), count(*) FILTER (WHERE {_IN_FORCE}), count(*) FILTER (WHERE closed)"
            f" FROM {_EVENTS} WHERE {self._where} AND at >= ? AND at < ?"
        )
        bounds = _bounds(first or self._wanted.since, last or self._wanted.until)
        rows = [
            self._db.execute(query, (key, *self._values, *bounds)).fetchone() for key in self._applications
        ]
        return Tally(*map(sum, zip(*rows, strict=True)))


def authors(space: Space, view: View) -> dict[int, str]:
    """Everyone who has recorded an event, by the number that stands for them in the timeline."""
    rows = view.db.execute("SELECT author, line FROM authors")
    return {number: mask(person_of(space.actor_of(stored_record(line)))) for number, line in rows}


def _local_day(at: str) -> date:
    moment = datetime.fromisoformat(at)
    with suppress(OverflowError, ValueError):
        return moment.astimezone().date()
    return moment.date()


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


def _numbers_of(name: str, known: dict[int, str]) -> list[int]:
    exact = [number for number, person in known.items() if " ".join(person.casefold().split()) == name]
    return exact or [number for number, person in known.items() if name in person.casefold()]


def _contested(view: View) -> list[str]:
    """Each side of every conflict, and the event where the sides part."""
    contests, _ = view.contests()
    partings = [view.parting(contest.event_ids) for contest in contests if contest.kind == "corrections"]
    return [*filter(None, partings), *(event_id for contest in contests for event_id in contest.event_ids)]


def _bounds(first: date | None, last: date | None) -> tuple[str, str]:
    """Two texts, between which the times of those local days sort."""
    start = _midnight(first) if first else ""
    return start, _midnight(last + timedelta(days=1)) if last and last < date.max else "~"


def _midnight(day: date) -> str:
    moment = datetime.combine(day, time.min)
    # At either end of the calendar a zone cannot be applied.
    with suppress(OverflowError, ValueError):
        moment = moment.astimezone(UTC)
    return moment.isoformat()[:19] if day > date.min else ""
