"""Where each event stands. It holds no text, and reads no blob but the one that names an author.

Every row is a function of the set of records, whatever order they came in:

- Of several records with one event id, the first by (clock, record id) is shown.
- An event is closed by any confirmed record of its application that names it, shown or not.
- A confirmed correction takes its category, branch and standing from what it corrects.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from memkit.projections.cache import Cache
from memkit.projections.team import forks
from memkit.projections.team.kinds import PROPOSAL, RULE_CATEGORIES, STANDING
from memkit.store import event
from memkit.store.blobs import hash_of
from memkit.store.errors import Damaged
from memkit.store.event import Header, StandingMark
from memkit.store.record import Actor, Record
from memkit.store.space import Space

# In `events`, `kind` is where a brief lists or counts the event, and is null once no brief does.
SCHEMA = """
CREATE TABLE records (event TEXT, clock INTEGER, id TEXT, payload_hash TEXT, line BLOB);
CREATE UNIQUE INDEX records_by_event ON records (event, clock, id);

CREATE TABLE events (
    id TEXT PRIMARY KEY, application TEXT, at TEXT, anchor INTEGER, text_key TEXT, author INTEGER,
    type TEXT, status TEXT, target TEXT, own_branch TEXT, own_standing INTEGER, closing INTEGER,
    erased INTEGER, category TEXT, origin TEXT, branch TEXT, standing INTEGER, closed INTEGER, kind TEXT
) WITHOUT ROWID;
CREATE INDEX events_by_time ON events (application, at, id, author, type, category, closed, erased, kind);
CREATE INDEX events_by_type ON events (application, type, at, id);
CREATE INDEX events_by_anchor ON events (anchor);
CREATE INDEX events_by_target ON events (target) WHERE target IS NOT NULL;
CREATE INDEX current_by_time ON events (application, at, id) WHERE kind IS NOT NULL;
CREATE INDEX current_by_kind ON events (application, kind, at, id) WHERE kind IS NOT NULL;
CREATE INDEX current_corrections ON events (application, at, id)
    WHERE kind IS NOT NULL AND type = 'correction';
CREATE INDEX current_by_branch ON events (application, branch, at, id) WHERE kind = 'handoff';

CREATE TABLE successors (
    target TEXT, application TEXT, event TEXT, closes INTEGER, ends INTEGER, kept TEXT,
    PRIMARY KEY (target, application, event, closes, ends, kept)
) WITHOUT ROWID;
CREATE TABLE marks (
    event TEXT, application TEXT, clock INTEGER, id TEXT, standing INTEGER, PRIMARY KEY (event, application)
) WITHOUT ROWID;
CREATE TABLE citations (locator TEXT, event TEXT, PRIMARY KEY (locator, event)) WITHOUT ROWID;
CREATE TABLE contested (event TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE authors (author INTEGER PRIMARY KEY, record TEXT, line BLOB);
CREATE TABLE totals (
    application TEXT, kind TEXT, events INTEGER, PRIMARY KEY (application, kind)
) WITHOUT ROWID;
"""


class Timeline(Cache):
    name = "timeline"
    version = "b"
    schema = SCHEMA + forks.SCHEMA
    batch_records = 20_000

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        for record in islice(records, self.batch_records):
            take(db, self.space, record)


class _Facts(NamedTuple):
    """The columns that an event's own record decides."""

    id: str
    application: str
    type: str
    status: str
    target: str | None
    own_branch: str | None
    own_standing: bool | None
    closing: bool
    erased: bool

    @property
    def inherits(self) -> bool:
        return self.type == "correction" and self.status == "confirmed" and self.target is not None


class _Derived(NamedTuple):
    """The columns that other records can change."""

    category: str
    # The event at the far end of its corrections, which gives it its category and branch.
    origin: str | None
    branch: str | None
    standing: bool
    closed: bool
    kind: str | None


_FACTS, _DERIVED = ", ".join(_Facts._fields), ", ".join(_Derived._fields)


def anchor_of(event_id: str) -> int:
    """48 bits that find an event again from an integer cursor, on any replica."""
    return int(hash_of(event_id.encode())[:12], 16)


def text_key_of(record: Record) -> str:
    return event.key_of("".join((record.data["payload_hash"], *record.blobs)))


def person_of(actor: Actor) -> str:
    """Whoever wrote it, through any client. For a token, its name."""
    return actor.person or actor.client or "unknown"


@lru_cache(maxsize=256)
def _author_number(person: str) -> int:
    return anchor_of(person.casefold())


def is_erased(space: Space, record: Record) -> bool:
    return not record.blobs or space.recent_erasures().is_whole(record.blobs[0])


def usable_header(record: Record) -> Header | None:
    """None for another kind of record, or for a malformed one, which a remote may have sent."""
    try:
        return event.header_of(record) if record.kind == event.KIND else None
    except Damaged:
        return None


def usable_mark(record: Record) -> StandingMark | None:
    with suppress(Damaged):
        return event.mark_of(record) if record.kind == event.STANDING_KIND else None
    return None


def take(db: sqlite3.Connection, space: Space, record: Record) -> None:
    if header := usable_header(record):
        _take_event(db, space, record, header)
    elif mark := usable_mark(record):
        db.execute(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT DO UPDATE SET clock = ?3, id = ?4, standing = ?5 WHERE (clock, id) < (?3, ?4)",
            (mark.event, mark.application, *record.order, mark.standing),
        )
        _pass_down(db, mark.event)


def _take_event(db: sqlite3.Connection, space: Space, record: Record, header: Header) -> None:
    earlier = db.execute(
        "SELECT clock, id, payload_hash FROM records WHERE event = ?", (header.id,)
    ).fetchall()
    db.execute(
        "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)",
        (header.id, record.clock, record.id, header.payload_hash, record.line),
    )
    if any(payload_hash != header.payload_hash for _, _, payload_hash in earlier):
        db.execute("INSERT OR IGNORE INTO contested VALUES (?)", (header.id,))
    author = _author_number(person_of(space.actor_of(record)))
    db.execute(
        "INSERT INTO authors VALUES (?1, ?2, ?3)"
        " ON CONFLICT DO UPDATE SET record = ?2, line = ?3 WHERE ?2 < record",
        (author, record.id, record.line),
    )
    changed = [header.id]
    if target := header.supersedes_id:
        closes = header.status == "confirmed"
        db.execute(
            "INSERT OR IGNORE INTO successors VALUES (?, ?, ?, ?, ?, ?)",
            (target, header.application, header.id, closes, header.is_closing, header.kept or ""),
        )
        if closes:
            forks.join(db, header.application, target, header.id)
            # Its closing also puts the proposals about it out of date.
            proposals = db.execute(
                "SELECT id FROM events WHERE target = ? AND status != 'confirmed'", (target,)
            )
            for event_id in (target, *(proposal for (proposal,) in proposals.fetchall())):
                _refresh(db, event_id)
            changed.append(target)
    if all(record.order < (clock, record_id) for clock, record_id, _ in earlier):
        if earlier:
            _withdraw(db, header.id)
        _show(db, record, header, author, erased=is_erased(space, record))
    forks.review(db, changed)


def _withdraw(db: sqlite3.Connection, event_id: str) -> None:
    application, kind = db.execute(
        "SELECT application, kind FROM events WHERE id = ?", (event_id,)
    ).fetchone()
    _count(db, application, kind, -1)
    db.execute("DELETE FROM events WHERE id = ?", (event_id,))
    db.execute("DELETE FROM citations WHERE event = ?", (event_id,))


def _show(db: sqlite3.Connection, record: Record, header: Header, author: int, *, erased: bool) -> None:
    facts = _Facts(
        *(header.id, header.application, header.type, header.status, header.supersedes_id),
        *(header.branch, header.standing, header.is_closing, erased),
    )
    derived = _derive(db, facts)
    row = (header.occurred_at, anchor_of(header.id), text_key_of(record), author, *facts, *derived)
    columns = f"at, anchor, text_key, author, {_FACTS}, {_DERIVED}"
    db.execute(f"INSERT INTO events ({columns}) VALUES ({', '.join('?' * len(row))})", row)
    _count(db, header.application, derived.kind, 1)
    for locator in header.cites:
        db.execute("INSERT OR IGNORE INTO citations VALUES (?, ?)", (locator.partition("#")[0], header.id))
    if db.execute("SELECT 1 FROM events WHERE target = ?", (header.id,)).fetchone():
        _pass_down(db, header.id)


def _derive(db: sqlite3.Connection, facts: _Facts, *, alone: bool = False) -> _Derived:
    """With `alone`, as if what it corrects had not arrived."""
    closed, is_target_closed, marked = db.execute(
        "SELECT EXISTS (SELECT 1 FROM successors WHERE target = ?1 AND application = ?3 AND closes),"
        " EXISTS (SELECT 1 FROM successors WHERE target = ?2 AND application = ?3 AND closes),"
        " (SELECT standing FROM marks WHERE event = ?1 AND application = ?3)",
        (facts.id, facts.target, facts.application),
    ).fetchone()
    inherited: tuple[str, str | None, str | None, bool] = (facts.type, facts.id, facts.own_branch, False)
    if facts.inherits:
        query = "SELECT category, origin, branch, standing FROM events WHERE id = ? AND application = ?"
        found = None if alone else db.execute(query, (facts.target, facts.application)).fetchone()
        inherited = found or (facts.type, None, None, False)
    category, origin, branch, was_standing = inherited
    said = next(value for value in (marked, facts.own_standing, was_standing) if value is not None)
    standing = bool(said) and category in RULE_CATEGORIES
    kind: str | None = STANDING if standing else category
    if facts.status == "proposed" or (facts.type == "correction" and facts.target and not facts.inherits):
        kind = None if is_target_closed else PROPOSAL
    if closed or facts.erased or facts.closing:
        kind = None
    return _Derived(category, origin, branch, standing, closed, kind)


def _refresh(db: sqlite3.Connection, event_id: str, *, alone: bool = False) -> None:
    if row := db.execute(f"SELECT kind, {_FACTS} FROM events WHERE id = ?", (event_id,)).fetchone():
        facts = _Facts(*row[1:])
        derived = _derive(db, facts, alone=alone)
        db.execute(f"UPDATE events SET ({_DERIVED}) = (?, ?, ?, ?, ?, ?) WHERE id = ?", (*derived, event_id))
        if derived.kind != row[0]:
            _count(db, facts.application, row[0], -1)
            _count(db, facts.application, derived.kind, 1)


def _pass_down(db: sqlite3.Connection, event_id: str) -> None:
    """Derive an event again, and then all that inherit from it."""
    heirs, is_cycle = [event_id], False
    for parent in heirs:
        query = "SELECT id FROM events WHERE target = ? AND type = 'correction' AND status = 'confirmed'"
        found = [heir for (heir,) in db.execute(query, (parent,))]
        is_cycle |= event_id in found
        heirs += [heir for heir in found if heir != event_id]
    if is_cycle:
        # Only a remote can make one. Its stale values are cleared first, or they would go round for ever.
        for heir in heirs:
            _refresh(db, heir, alone=True)
    for heir in heirs * (1 + is_cycle):
        _refresh(db, heir)


def _count(db: sqlite3.Connection, application: str, kind: str | None, change: int) -> None:
    db.execute(
        "INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET events = events + ?3",
        (application, kind or "", change),
    )
