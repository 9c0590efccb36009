"""Reading a project's timeline for a hook, which may do little work and must never wait for a lock."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from itertools import islice
from typing import NamedTuple, TypeVar

from memkit.projections.cache import cursor_of
from memkit.projections.team.event import Event, is_readable, load, load_all
from memkit.projections.team.timeline import Timeline, usable_header
from memkit.projections.team.view import View, timeline_of
from memkit.store.errors import Busy, StoreUnavailable
from memkit.store.log import Cursor
from memkit.store.record import Actor
from memkit.store.space import Space
from memkit.store.store import Store

T = TypeVar("T")

# About 25 ms of work.
_RECORDS_MAX = 250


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

    def cursor(self, db: sqlite3.Connection) -> Cursor:
        return cursor_of(db)


def ask_at_once(store: Store, space: Space, question: Callable[[View, Cursor, bool], T]) -> T:
    """`question` also gets how far the log was read, and whether older records had to be left out."""
    if space.exists():
        with suppress(Busy, StoreUnavailable), closing(_Impatient(store, space)) as cache:
            if not cache.query(
                lambda db: next(islice(cache.unread(db), _RECORDS_MAX, None), None), catch_up=False
            ):
                # Whoever holds the lock is catching up already.
                with suppress(Busy):
                    cache.advance()
                return cache.query(
                    lambda db: question(View(db, None), cache.cursor(db), False), catch_up=False
                )
    # Whatever closes an event was written after it, so the newest records alone show nothing stale.
    cursor, newest = space.log.end(), list(islice(space.log.newest_first(), _RECORDS_MAX))
    with closing(timeline_of(space, reversed(newest))) as db:
        return question(View(db, None), cursor, len(newest) == _RECORDS_MAX)


def news(store: Store, space: Space, cursor: Cursor) -> News | None:
    """The events that reached this store since the cursor, however old they say they are.

    None if the cursor is from another log, or if too much has come: ask for the brief again.
    """
    cursor = dict(cursor)
    if not space.log.holds(cursor):
        return None
    records = list(islice(space.log.since(cursor), _RECORDS_MAX))
    if len(records) == _RECORDS_MAX:
        return None
    ids = dict.fromkeys(header.id for header in map(usable_header, records) if header)
    if not ids:
        return News([], cursor)
    with closing(timeline_of(space, records)) as db:
        entries = View(db, None).entries(ids)
    targets: list[Event] = []
    if target_ids := [target for entry in entries if (target := entry.header.supersedes_id)]:
        with suppress(Busy, StoreUnavailable), closing(_Impatient(store, space)) as cache:
            targets = cache.query(lambda db: load_all(space, View(db, None), target_ids), catch_up=False)
    titles = {target.id: target.title for target in targets}
    arrivals = [
        Arrival(event, space.actor_of(entry.payloads[0][0]), titles.get(event.supersedes_id or ""))
        for entry in entries
        if is_readable(event := load(space, entry))
    ]
    return News(arrivals, cursor)
