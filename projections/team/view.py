"""Questions put to the timeline, on behalf of a reader who may see only some applications."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from sortedcontainers import SortedList

from memkit.projections.cache import Unusable, stored_record
from memkit.projections.team import forks
from memkit.projections.team.timeline import Timeline, take
from memkit.store.event import Header, header_of, key_of
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store

T = TypeVar("T")

# An event's `occurred_at` and id. Lists run from the greatest to the least.
Position = tuple[str, str]
_BEFORE_ALL: Position = ("~", "")
_ACTIVE = "NOT (closed OR erased OR closing)"
_CURRENT = "kind IS NOT NULL"


class LoggedEvent(NamedTuple):
    """An event as the log has it, without its text."""

    # One list for each payload that bears this id, holding the records of it. The first is shown.
    payloads: list[list[Record]]
    category: str
    # One of `kinds.KINDS`. None once it is closed or erased, and for an event that only closes another.
    kind: str | None = None
    is_standing: bool = False
    # For a corrected handoff: the record of the handoff itself, which knows the branch.
    origin: Record | None = None
    # Confirmed events that name this one; those of them that only end it; and those not confirmed.
    superseded_by: Sequence[str] = ()
    closed_by: Sequence[str] = ()
    disputed_by: Sequence[str] = ()
    # The other sides, if it is a side of a fork.
    competes_with: Sequence[str] = ()

    @property
    def header(self) -> Header:
        return header_of(self.payloads[0][0])


class Contest(NamedTuple):
    """A conflict among events, without its words."""

    kind: Literal["payloads", "corrections"]
    # The event that has several payloads, or the sides of the fork.
    event_ids: tuple[str, ...]


class View:
    def __init__(self, db: sqlite3.Connection, applications: Iterable[str] | None) -> None:
        self.db = db
        self._granted = None if applications is None else {key_of(name) for name in applications}
        # The number of events, closed ones included, of each visible application's key.
        self.totals: Counter[str] = Counter()
        # The number of current events of each kind.
        self.kinds: Counter[str] = Counter()
        for application, kind, events in db.execute("SELECT * FROM totals WHERE events"):
            if self._sees(application):
                self.totals[application] += events
                self.kinds.update({kind: events} if kind else {})

    @property
    def size(self) -> int:
        return sum(self.totals.values())

    def entry(self, event_id: str) -> LoggedEvent | None:
        query = "SELECT application, category, kind, standing, origin FROM events WHERE id = ?"
        row = self.db.execute(query, (event_id,)).fetchone()
        if row is None or not self._sees(row[0]):
            return None
        application, category, kind, standing, origin = row
        payloads: dict[str, list[Record]] = {}
        for record in self._records(event_id):
            payloads.setdefault(record.data["payload_hash"], []).append(record)
        successors = self.db.execute(
            "SELECT event, max(closes), max(ends) FROM successors WHERE target = ? AND application = ?"
            " GROUP BY event ORDER BY event",
            (event_id, application),
        ).fetchall()
        rivals = self.rivals(event_id, application)
        is_corrected_handoff = category == "handoff" and origin != event_id
        return LoggedEvent(
            *(list(payloads.values()), category, kind, bool(standing)),
            origin=self._records(origin)[0] if is_corrected_handoff else None,
            superseded_by=[successor for successor, closes, _ in successors if closes],
            closed_by=[successor for successor, _, ends in successors if ends],
            disputed_by=[successor for successor, closes, _ in successors if not closes],
            competes_with=[rival for rival in rivals if rival != event_id] if event_id in rivals else [],
        )

    def rivals(self, event_id: str, application: str) -> list[str]:
        return forks.rivals_of(self.db, application, event_id)

    def parting(self, rivals: Sequence[str]) -> str | None:
        """The latest event that all of these replace, directly or not."""
        reached: Counter[str] = Counter()
        paths = [(rival, {rival}) for rival in rivals]
        # All climb at once, so the cost follows the length of the fork and not that of the chain.
        while paths:
            climbed = []
            for event_id, seen in paths:
                row = self.db.execute("SELECT target FROM events WHERE id = ?", (event_id,)).fetchone()
                if row and (target := row[0]) and target not in seen:
                    seen.add(target)
                    reached[target] += 1
                    if reached[target] == len(rivals):
                        return str(target)
                    climbed.append((target, seen))
            paths = climbed
        return None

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

    def current(
        self, limit: int, kind: str | None = None, after: Position | None = None, skip: int = 0
    ) -> list[str]:
        """Ids of what is in force or proposed."""
        if kind is None:
            return self._newest("current_by_time", _CURRENT, (), limit, after, skip)
        return self._newest("current_by_kind", "kind = ?", (kind,), limit, after, skip)

    def corrections(self, limit: int) -> list[str]:
        return self._newest("current_corrections", f"{_CURRENT} AND type = 'correction'", (), limit)

    def handoffs_of(self, branches: Iterable[str | None], limit: int) -> list[str]:
        """The newest in force on any of these branches. None stands for those that name no branch."""
        query = (
            "SELECT at, id FROM events INDEXED BY current_by_branch"
            " WHERE application = ? AND kind = 'handoff' AND branch IS ? ORDER BY at DESC, id DESC LIMIT ?"
        )
        merged = SortedList()
        for key in {branch and key_of(branch) for branch in branches}:
            for application in self.totals:
                merged.update(self.db.execute(query, (application, key, limit)))
        return [event_id for _, event_id in islice(reversed(merged), limit)]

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

    def contests(self, limit: int | None = None) -> tuple[list[Contest], int]:
        """The first of those that nobody has settled, and how many there are in all."""
        rows = self.db.execute(
            f"SELECT event FROM contested CROSS JOIN events ON id = event WHERE {_ACTIVE} ORDER BY event"
        )
        entries = self.entries(event_id for (event_id,) in rows.fetchall())
        found = [Contest("payloads", (entry.header.id,)) for entry in entries if entry.payloads[1:]]
        rows = self.db.execute("SELECT application, chain FROM forks ORDER BY first, application")
        forked = [(application, chain) for application, chain in rows if self._sees(application)]
        total = len(found) + len(forked)
        found += [Contest("corrections", tuple(forks.rivals_in(self.db, *fork))) for fork in forked[:limit]]
        return found[:limit], total

    def _sees(self, application: str) -> bool:
        return self._granted is None or application in self._granted

    def _records(self, event_id: str) -> list[Record]:
        """The one that is shown comes first."""
        rows = self.db.execute("SELECT line FROM records WHERE event = ? ORDER BY clock, id", (event_id,))
        records = [stored_record(line) for (line,) in rows]
        if not (visible := [record for record in records if self._sees(record.data["application"])]):
            raise Unusable("an event in it has no record")
        return visible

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
