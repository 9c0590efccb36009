"""Where each event stands. Built from records alone, so it holds no text and needs no blob.

Every row is a function of the set of records, whatever order they came in:

- Of several records with one event id, the first by (clock, record id) is shown.
- An event is closed by any confirmed record of its application that names it, shown or not.
"""

import sqlite3
from collections.abc import Iterator
from itertools import islice

from memkit.projections.cache import Cache
from memkit.store import event
from memkit.store.blobs import hash_of
from memkit.store.errors import Damaged
from memkit.store.event import Header
from memkit.store.record import Record
from memkit.store.space import Space

SCHEMA = """
CREATE TABLE records (event TEXT, clock INTEGER, id TEXT, payload_hash TEXT, line BLOB);
CREATE UNIQUE INDEX records_by_event ON records (event, clock, id);

CREATE TABLE events (
    id TEXT PRIMARY KEY, application TEXT, at TEXT, type TEXT, anchor INTEGER, text_key TEXT,
    corrects TEXT, category TEXT, branch TEXT, erased INTEGER, closed INTEGER
) WITHOUT ROWID;
CREATE INDEX events_by_time ON events (application, at, id);
CREATE INDEX events_by_type ON events (application, type, at, id);
CREATE INDEX events_by_anchor ON events (anchor);
CREATE INDEX events_by_target ON events (corrects) WHERE corrects IS NOT NULL;
CREATE INDEX active_by_time ON events (application, at, id) WHERE closed = 0 AND erased = 0;
CREATE INDEX active_by_category ON events (application, category, at, id) WHERE closed = 0 AND erased = 0;
CREATE INDEX active_by_branch ON events (application, branch, at, id)
    WHERE closed = 0 AND erased = 0 AND category = 'handoff';

CREATE TABLE successors (
    target TEXT, application TEXT, event TEXT, closes INTEGER,
    PRIMARY KEY (target, application, event, closes)
) WITHOUT ROWID;
CREATE TABLE citations (locator TEXT, event TEXT, PRIMARY KEY (locator, event)) WITHOUT ROWID;
CREATE TABLE contested (event TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE totals (application TEXT PRIMARY KEY, events INTEGER) WITHOUT ROWID
"""


class Timeline(Cache):
    name = "timeline"
    version = "a"
    schema = SCHEMA
    batch_records = 20_000

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        for record in islice(records, self.batch_records):
            take(db, self.space, record)


def anchor_of(event_id: str) -> int:
    """48 bits that find an event again from an integer cursor, on any replica."""
    return int(hash_of(event_id.encode())[:12], 16)


def text_key_of(record: Record) -> str:
    return event.key_of("".join((record.data["payload_hash"], *record.blobs)))


def is_erased(space: Space, record: Record) -> bool:
    return not record.blobs or space.recent_erasures().is_whole(record.blobs[0])


def usable_header(record: Record) -> Header | None:
    """None for another kind of record, or for a malformed one, which a remote may have sent."""
    try:
        return event.header_of(record) if record.kind == event.KIND else None
    except Damaged:
        return None


def take(db: sqlite3.Connection, space: Space, record: Record) -> None:
    header = usable_header(record)
    if header is None:
        return
    earlier = db.execute(
        "SELECT clock, id, payload_hash FROM records WHERE event = ?", (header.id,)
    ).fetchall()
    db.execute(
        "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)",
        (header.id, record.clock, record.id, header.payload_hash, record.line),
    )
    if any(payload_hash != header.payload_hash for _, _, payload_hash in earlier):
        db.execute("INSERT OR IGNORE INTO contested VALUES (?)", (header.id,))
    if header.supersedes_id:
        _add_successor(db, header)
    if all(record.order < (clock, record_id) for clock, record_id, _ in earlier):
        if earlier:
            _withdraw(db, header.id)
        _show(db, record, header, erased=is_erased(space, record))
        _inherit(db, header)


def _add_successor(db: sqlite3.Connection, header: Header) -> None:
    target = (header.supersedes_id, header.application)
    closes = header.status == "confirmed"
    db.execute("INSERT OR IGNORE INTO successors VALUES (?, ?, ?, ?)", (*target, header.id, closes))
    if closes:
        db.execute("UPDATE events SET closed = 1 WHERE id = ? AND application = ?", target)
        db.execute(
            "INSERT OR IGNORE INTO contested SELECT target FROM successors"
            " WHERE target = ? AND application = ? AND closes AND event != ? LIMIT 1",
            (*target, header.id),
        )


def _withdraw(db: sqlite3.Connection, event_id: str) -> None:
    db.execute(
        "UPDATE totals SET events = events - 1 WHERE application = (SELECT application FROM events WHERE "
        "id = ?)",
        (event_id,),
    )
    db.execute("DELETE FROM totals WHERE events = 0")
    db.execute("DELETE FROM events WHERE id = ?", (event_id,))
    db.execute("DELETE FROM citations WHERE event = ?", (event_id,))


def _show(db: sqlite3.Connection, record: Record, header: Header, *, erased: bool) -> None:
    is_correction = header.type == "correction" and header.status == "confirmed"
    db.execute(
        "INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?4, ?8, ?9,"
        " EXISTS (SELECT 1 FROM successors WHERE target = ?1 AND application = ?2 AND closes))",
        (
            *(header.id, header.application, header.occurred_at, header.type),
            *(anchor_of(header.id), text_key_of(record), header.supersedes_id if is_correction else None),
            *(header.branch, erased),
        ),
    )
    db.execute(
        "INSERT INTO totals VALUES (?, 1) ON CONFLICT DO UPDATE SET events = events + 1",
        (header.application,),
    )
    for locator in header.cites:
        db.execute("INSERT OR IGNORE INTO citations VALUES (?, ?)", (locator.partition("#")[0], header.id))


def _inherit(db: sqlite3.Connection, header: Header) -> None:
    """Give a correction, and all that correct it, the category and branch of the end of its chain."""
    heirs, seen = [header.id], {header.id}
    for event_id in heirs:
        found = db.execute("SELECT id FROM events WHERE corrects = ?", (event_id,))
        heirs += [heir for (heir,) in found if heir not in seen]
        seen.update(heirs[len(seen) :])
    if len(heirs) == 1 and header.supersedes_id is None:
        return
    corrections = [(heir,) for heir in heirs]
    # Cleared first, or a cycle of corrections, which only a remote can make, would keep stale values.
    db.executemany(
        "UPDATE events SET category = 'correction', branch = NULL WHERE id = ? AND corrects IS NOT NULL",
        corrections,
    )
    db.executemany(
        "UPDATE events SET category = target.category, branch = target.branch FROM events AS target"
        " WHERE events.id = ? AND target.id = events.corrects AND target.application = events.application",
        corrections,
    )
