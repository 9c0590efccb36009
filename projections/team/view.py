"""Questions put to the timeline, on behalf of a reader who may see only some applications."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from sortedcontainers import SortedList

from memkit.projections.cache import Unusable, stored_record
from memkit.projections.team.timeline import Timeline, take
from memkit.store.event import Header, header_of, key_of
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store

T = TypeVar("T")

# An event's `occurred_at` and id. Lists run from the greatest to the least.
Position = tuple[str, str]
_BEFORE_ALL: Position = ("~", "")
_ACTIVE = "closed = 0 AND erased = 0"


class LoggedEvent(NamedTuple):
    """An event as the log has it, without its text."""

    # One list for each payload that bears this id, holding the records of it. The first is shown.
    payloads: list[list[Record]]
    category: str
    # Confirmed events that name this one, and then those not confirmed, which close nothing.
    superseded_by: list[str]
    disputed_by: list[str]
    # Other active events that close the same target.
    competes_with: list[str]

    @property
    def header(self) -> Header:
        return header_of(self.payloads[0][0])


class Conflict(NamedTuple):
    kind: Literal["payloads", "corrections"]
    event_id: str
    # The active events that close it, for `corrections`.
    rivals: list[str]


class View:
    def __init__(self, db: sqlite3.Connection, applications: Iterable[str] | None) -> None:
        self.db = db
        self._granted = None if applications is None else {key_of(name) for name in applications}
        # The number of events, closed ones included, of each visible application's key.
        self.totals: dict[str, int] = {
            key: events for key, events in db.execute("SELECT * FROM totals") if self._sees(key)
        }

    @property
    def size(self) -> int:
        return sum(self.totals.values())

    def entry(self, event_id: str) -> LoggedEvent | None:
        row = self.db.execute("SELECT application, category FROM events WHERE id = ?", (event_id,)).fetchone()
        if row is None or not self._sees(row[0]):
            return None
        application, category = row
        payloads: dict[str, list[Record]] = {}
        for (line,) in self.db.execute(
            "SELECT line FROM records WHERE event = ? ORDER BY clock, id", (event_id,)
        ):
            record = stored_record(line)
            if self._sees(record.data["application"]):
                payloads.setdefault(record.data["payload_hash"], []).append(record)
        if not payloads:
            raise Unusable("an event in it has no record")
        closing = self._successors(event_id, application, closes=True)
        disputing = [e for e in self._successors(event_id, application, closes=False) if e not in closing]
        target = next(iter(payloads.values()))[0].data.get("supersedes_id")
        rivals = self._active_closers(target, application) if target else []
        competing = [rival for rival in rivals if rival != event_id] if event_id in rivals else []
        return LoggedEvent(list(payloads.values()), category, closing, disputing, competing)

    def payload_hashes(self, event_id: str) -> list[str]:
        """Of every record with this id, in any application."""
        return [
            found
            for (found,) in self.db.execute("SELECT payload_hash FROM records WHERE event = ?", (event_id,))
        ]

    def entries(self, event_ids: Iterable[str]) -> list[LoggedEvent]:
        return [entry for entry in map(self.entry, event_ids) if entry]

    def page(
        self, limit: int, event_type: str | None, after: Position | None = None, skip: int = 0
    ) -> list[str]:
        """Ids from the whole timeline, closed and erased events included."""
        if event_type is None:
            return self._newest("events_by_time", "1", (), limit, after, skip)
        return self._newest("events_by_type", "type = ?", (event_type,), limit, after, skip)

    def active(self, limit: int, category: str | None = None) -> list[str]:
        if category is None:
            return self._newest("active_by_time", _ACTIVE, (), limit)
        return self._newest("active_by_category", f"{_ACTIVE} AND category = ?", (category,), limit)

    def corrections(self, limit: int) -> list[str]:
        return self._newest("events_by_type", f"{_ACTIVE} AND type = 'correction'", (), limit)

    def handoffs_of(self, branch: str, limit: int) -> list[str]:
        where = f"{_ACTIVE} AND category = 'handoff' AND branch = ?"
        return self._newest("active_by_branch", where, (key_of(branch),), limit)

    def position(self, anchor: int) -> Position | None:
        rows = self.db.execute(
            "SELECT at, id, application FROM events WHERE anchor = ? ORDER BY id", (anchor,)
        )
        return next(((at, event_id) for at, event_id, application in rows if self._sees(application)), None)

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        rows = self.db.execute(
            "SELECT id, application FROM events WHERE id >= ? AND id < ? ORDER BY id", (prefix, prefix + "~")
        )
        return list(islice((event_id for event_id, application in rows if self._sees(application)), limit))

    def is_active(self, event_id: str, text_key: str) -> bool:
        """Whether the event is active, and shown with this text."""
        found = self.db.execute(
            f"SELECT 1 FROM events WHERE id = ? AND text_key = ? AND {_ACTIVE}", (event_id, text_key)
        )
        return found.fetchone() is not None

    def citing(self, locator: str) -> list[str]:
        rows = self.db.execute("SELECT event FROM citations WHERE locator = ?", (locator.partition("#")[0],))
        return [event_id for (event_id,) in rows]

    def has_citations(self) -> bool:
        return self.db.execute("SELECT 1 FROM citations LIMIT 1").fetchone() is not None

    def conflicts(self) -> list[Conflict]:
        """Those that nobody has settled, by event id."""
        found = []
        rows = self.db.execute(
            "SELECT event, closed = 0 AND erased = 0,"
            " (SELECT count(DISTINCT payload_hash) FROM records WHERE records.event = contested.event)"
            " FROM contested LEFT JOIN events ON id = event ORDER BY event"
        )
        for event_id, is_active, payload_count in rows.fetchall():
            if is_active and payload_count > 1 and (entry := self.entry(event_id)) and entry.payloads[1:]:
                found.append(Conflict("payloads", event_id, []))
            for application in self.totals:
                if len(rivals := self._active_closers(event_id, application)) > 1:
                    found.append(Conflict("corrections", event_id, rivals))
        return found

    def _sees(self, application: str) -> bool:
        return self._granted is None or application in self._granted

    def _successors(self, target: str, application: str, *, closes: bool) -> list[str]:
        rows = self.db.execute(
            "SELECT event FROM successors WHERE target = ? AND application = ? AND closes = ? ORDER BY event",
            (target, application, closes),
        )
        return [event_id for (event_id,) in rows]

    def _active_closers(self, target: str, application: str) -> list[str]:
        rows = self.db.execute(
            "SELECT event FROM successors CROSS JOIN events ON id = event"
            f" WHERE target = ? AND successors.application = ? AND closes AND {_ACTIVE} ORDER BY event",
            (target, application),
        )
        return [event_id for (event_id,) in rows]

    def _newest(
        self,
        index: str,
        where: str,
        values: tuple[str, ...],
        limit: int,
        after: Position | None = None,
        skip: int = 0,
    ) -> list[str]:
        # Each application has its own stretch of the index, so a rare one costs no more than a busy one.
        merged = SortedList()
        for application in self.totals:
            merged.update(
                self.db.execute(
                    f"SELECT at, id FROM events INDEXED BY {index} WHERE application = ? AND {where}"
                    " AND (at, id) < (?, ?) ORDER BY at DESC, id DESC LIMIT ?",
                    (application, *values, *(after or _BEFORE_ALL), skip + limit),
                )
            )
        return [event_id for _, event_id in islice(reversed(merged), skip, skip + limit)]


def timeline_of(space: Space, records: Iterable[Record]) -> sqlite3.Connection:
    """A timeline of only these records, in memory."""
    db = sqlite3.connect(":memory:")
    db.executescript(Timeline.schema)
    for record in records:
        take(db, space, record)
    return db


def ask(
    store: Store, project_id: int, applications: Iterable[str] | None, question: Callable[[View], T]
) -> T:
    """Answer from one consistent, current state. Reading a project with no records creates nothing."""
    space = store.project(project_id)
    if not space.exists():
        with closing(timeline_of(space, [])) as db:
            return question(View(db, applications))
    return store.shared(Timeline, space).query(lambda db: question(View(db, applications)))
