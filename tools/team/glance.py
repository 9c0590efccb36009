"""The brief, and what is new since it, for a hook: few imports, bounded work, and no waiting for a lock."""

import sqlite3
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memkit.projections.team.event import Event, load
from memkit.projections.team.project import read_project
from memkit.projections.team.timeline import Timeline, take, usable_header
from memkit.projections.team.view import View, empty_timeline
from memkit.store.errors import Busy, StoreUnavailable
from memkit.store.log import Cursor
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.common.project_ids import place_of
from memkit.tools.team.conflicts import event_warnings
from memkit.tools.team.projects import link_advice

# About 25 ms of work.
_RECORDS_MAX = 250


class Glance(NamedTuple):
    """Active events, newest first. The lists may overlap."""

    project_name: str
    branch: str | None
    branch_handoff: Event | None
    corrections: list[Event]
    decisions: list[Event]
    handoffs: list[Event]
    recent: list[Event]
    warnings: list[str]
    # True if the cache was far behind, so that only the newest records were read.
    truncated: bool
    # Give it to `news`. It survives JSON.
    cursor: Cursor


class Arrival(NamedTuple):
    event: Event
    actor: Actor
    # The title of the event that it supersedes, if that could be read at once.
    target_title: str | None


class News(NamedTuple):
    arrivals: list[Arrival]
    cursor: Cursor


class _Impatient(Timeline):
    """The same cache as every other reader's, but a held lock raises `Busy`."""

    batch_records = _RECORDS_MAX

    def _lock(self, wait_s: float | None = None) -> AbstractContextManager[None]:
        return super()._lock(0)

    def is_near(self) -> bool:
        """Catch up if that is quick. A writer that holds the lock is about to do the same."""
        if self.query(lambda db: next(islice(self.unread(db), _RECORDS_MAX, None), None), catch_up=False):
            return False
        with suppress(Busy):
            self.advance()
        return True

    def cursor(self, db: sqlite3.Connection) -> Cursor:
        return self._progress(db).cursor


def brief(store: Store, cwd: Path) -> Glance:
    """Creates nothing for a project that has no records."""
    place = place_of(store, cwd)
    space = store.project(place.project_id)
    project = read_project(store, place.project_id)
    name = project.name if project.registered else place.registration.name
    branch = place.repository.branch if place.repository else None

    def answer(db: sqlite3.Connection, cursor: Cursor, truncated: bool) -> Glance:
        view = View(db, None)
        own = view.handoffs_of(branch, 1) if branch else []
        lists = (
            own,
            view.corrections(5),
            view.active(15, "decision"),
            view.active(3, "handoff"),
            view.active(12),
        )
        events = [load(space, entry) for entry in view.entries({i for ids in lists for i in ids})]
        readable = {event.id: event for event in events if event.state in ("intact", "redacted")}
        handoff, corrections, decisions, handoffs, recent = (
            [readable[i] for i in ids if i in readable] for ids in lists
        )
        warnings = link_advice(store, place) + event_warnings(view.conflicts())
        return Glance(
            name,
            branch,
            next(iter(handoff), None),
            corrections,
            decisions,
            handoffs,
            recent,
            warnings,
            truncated,
            cursor,
        )

    if space.exists():
        with suppress(Busy, StoreUnavailable), closing(_Impatient(store, space)) as cache:
            if cache.is_near():
                return cache.query(lambda db: answer(db, cache.cursor(db), False), catch_up=False)
    # Whatever closes an event was written after it, so the newest records alone show nothing stale.
    cursor = _end_of(space)
    newest = list(islice(space.log.newest_first(), _RECORDS_MAX))
    with closing(_timeline_of(space, reversed(newest))) as db:
        return answer(db, cursor, len(newest) == _RECORDS_MAX)


def news(store: Store, cwd: Path, cursor: Cursor) -> News | None:
    """The events that reached this store since the cursor, however old they say they are.

    None if the cursor is from another log, or if too much has come: ask for the brief again.
    """
    space = store.project(place_of(store, cwd).project_id)
    cursor = dict(cursor)
    if not space.log.holds(cursor):
        return None
    records = list(islice(space.log.since(cursor), _RECORDS_MAX))
    if len(records) == _RECORDS_MAX:
        return None
    ids = dict.fromkeys(header.id for header in map(usable_header, records) if header)
    if not ids:
        return News([], cursor)
    with closing(_timeline_of(space, records)) as db:
        entries = View(db, None).entries(ids)
    titles = _titles(store, space, [entry.header.supersedes_id or "" for entry in entries])
    arrivals = [
        Arrival(event, space.actor_of(entry.payloads[0][0]), titles.get(event.supersedes_id or ""))
        for entry in entries
        if (event := load(space, entry)).state in ("intact", "redacted")
    ]
    return News(arrivals, cursor)


def _titles(store: Store, space: Space, event_ids: list[str]) -> dict[str, str]:
    if any(event_ids):
        with suppress(Busy, StoreUnavailable), closing(_Impatient(store, space)) as cache:
            entries = cache.query(lambda db: View(db, None).entries(event_ids), catch_up=False)
            return {entry.header.id: load(space, entry).title for entry in entries}
    return {}


def _timeline_of(space: Space, records: Iterable[Record]) -> sqlite3.Connection:
    db = empty_timeline()
    for record in records:
        take(db, space, record)
    return db


def _end_of(space: Space) -> Cursor:
    lasts = {file.name: next(file.backwards(), None) for file in space.log.files()}
    return {name: (last.offset, last.end, last.record.id) for name, last in lasts.items() if last}
