"""A project's events as its owner browses them: sifted, counted, and with what corrects what."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from memkit.projections.team.activity import Day, EventFilter, days, sift
from memkit.projections.team.event import Event, load
from memkit.projections.team.timeline import Timeline
from memkit.projections.team.view import Conflict, View, ask
from memkit.store.store import Store

CHAIN_EVENTS_MAX = 100


class Overview(NamedTuple):
    events: list[Event]
    # Of all that pass the wanted; `events` is one page.
    total: int
    days: list[Day]


def overview(store: Store, project_id: int, wanted: EventFilter, skip: int, limit: int) -> Overview:
    space = store.project(project_id)

    def answer(db: sqlite3.Connection) -> Overview:
        ids, total = sift(db, wanted, skip, limit)
        return Overview(
            [load(space, entry) for entry in View(db, None).entries(ids)], total, days(db, wanted)
        )

    return store.shared(Timeline, space).query(answer) if space.exists() else Overview([], 0, [])


def events_by_id(store: Store, project_id: int, ids: Iterable[str]) -> dict[str, Event]:
    """Leaves out those that this store does not hold."""
    wanted = set(ids)
    entries = ask(store, project_id, None, lambda view: view.entries(wanted))
    return {entry.header.id: load(store.project(project_id), entry) for entry in entries}


def relatives(event: Event) -> list[str]:
    """The ids of the events that it names, or that name it."""
    return [*filter(None, [event.supersedes_id]), *event.superseded_by, *event.disputed_by]


def chain(store: Store, project_id: int, event: Event) -> list[Event]:
    """The event and all that corrections join it to, each after the one that it supersedes."""
    found, newest = {event.id: event}, {event.id: event}
    while newest and (room := CHAIN_EVENTS_MAX - len(found)):
        unseen = sorted({i for known in newest.values() for i in relatives(known)} - found.keys())
        newest = events_by_id(store, project_id, unseen[:room])
        found |= newest

    def depth(member: Event) -> int:
        # A cycle, which only a remote can make, ends the count.
        above = {member.id}
        while (target := found.get(member.supersedes_id or "")) and target.id not in above:
            above.add((member := target).id)
        return len(above)

    return sorted(found.values(), key=lambda member: (depth(member), member.occurred_at, member.id))


def open_conflicts(store: Store, project_id: int) -> list[Conflict]:
    return ask(store, project_id, None, View.conflicts)
