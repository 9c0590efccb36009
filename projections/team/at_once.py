"""Reading a project's caches for a hook, which has little time and must never wait for a lock."""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from itertools import islice
from typing import NamedTuple, TypeVar

from memkit.projections.cache import Cache, cursor_of
from memkit.projections.team.documents import Document, DocumentRecords, documents_in, space_of
from memkit.projections.team.timeline import Timeline
from memkit.projections.team.view import View, timeline_of
from memkit.store.errors import Busy, StoreUnavailable
from memkit.store.log import Cursor
from memkit.store.record import Record, parse
from memkit.store.space import Space
from memkit.store.store import Store

T = TypeVar("T")

# About 25 ms of work.
RECORDS_MAX = 250
# A hook has two seconds in all. What it takes in is kept, so the next one goes on from there.
_CATCH_UP_S = 0.5
_DOCUMENTS_S = 0.15
_SEARCH_S = 0.4
_EVENT_ID = re.compile(rb'"(?:id|event|supersedes_id)":"([0-9a-f-]{36})"')


class Reach(NamedTuple):
    """How much of the log a view reflects."""

    cursor: Cursor
    # False if older records had to be left out.
    is_whole: bool


class _Impatient(Cache):
    """The same cache as every other reader's, but a held lock raises `Busy`."""

    def _lock(self, wait_s: float | None = None) -> AbstractContextManager[None]:
        return super()._lock(0)

    def cursor(self, db: sqlite3.Connection) -> Cursor:
        return cursor_of(db)

    def catch_up(self, seconds: float) -> int:
        """How many records it still lacks, counting no further than `RECORDS_MAX`."""
        deadline = time.monotonic() + seconds
        # Whoever holds the lock is catching up already.
        with suppress(Busy):
            while self.advance() and time.monotonic() < deadline:
                pass
        return self.query(lambda db: len(list(islice(self.unread(db), RECORDS_MAX))), catch_up=False)


class _Timeline(_Impatient, Timeline):
    batch_records = RECORDS_MAX


class _Documents(_Impatient, DocumentRecords):
    batch_records = 10 * RECORDS_MAX


def ask_cache(store: Store, space: Space, question: Callable[[View, Reach], T], lag: int = 0) -> T | None:
    """None if the timeline cannot be brought within `lag` records of the log in time."""
    if space.exists():
        with suppress(Busy, StoreUnavailable), closing(_Timeline(store, space)) as cache:
            if cache.catch_up(_CATCH_UP_S) <= lag:
                return cache.query(
                    lambda db: question(View(db, None), Reach(cache.cursor(db), True)), catch_up=False
                )
    return None


def ask_at_once(store: Store, space: Space, question: Callable[[View, Reach], T]) -> T:
    """Without the cache, the view holds the newest records and the standing rules."""
    if (answer := ask_cache(store, space, question, RECORDS_MAX - 1)) is not None:
        return answer
    # Whatever closes an event was written after it, so the newest records alone show nothing stale.
    cursor, records = space.log.end(), list(islice(space.log.newest_first(), RECORDS_MAX))
    is_whole = len(records) < RECORDS_MAX
    records += [] if is_whole else _standing_records(space)
    with closing(timeline_of(space, sorted(records, key=lambda record: record.order))) as db:
        return question(View(db, None), Reach(cursor, is_whole))


def documents_at_once(store: Store, project_id: int | None) -> dict[str, Document] | None:
    """As `read_documents`, or None if that would take long."""
    space = space_of(store, project_id)
    if not space.exists():
        return {}
    with suppress(Busy, StoreUnavailable), closing(_Documents(store, space)) as cache:
        if not cache.catch_up(_DOCUMENTS_S):
            return cache.query(lambda db: documents_in(db, space, project_id), catch_up=False)
    return None


def _standing_records(space: Space) -> Iterator[Record]:
    """Those that speak of standing, with the rest of their chains. None, if the log is too long to search."""
    deadline = time.monotonic() + _SEARCH_S
    naming: dict[bytes, list[bytes]] = defaultdict(list)
    wanted: list[bytes] = []
    for line in space.log.unchecked_lines():
        if time.monotonic() > deadline:
            return
        for event_id in _EVENT_ID.findall(line):
            naming[event_id].append(line)
            if b'"standing":' in line:
                wanted.append(event_id)
    for event_id in wanted:
        for line in naming.pop(event_id, ()):
            wanted += _EVENT_ID.findall(line)
            if record := parse(line):
                yield record
