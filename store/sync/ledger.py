"""What one remote is known to hold, against what the log holds. A cache: it has no text, and can be lost."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from memkit.store.errors import MemkitError, StoreUnavailable
from memkit.store.log import Cursor, Log
from memkit.store.record import Record, parse
from memkit.store.sync.segment import Segment
from memkit.store.sync.strays import Leftover

_VERSION = 1
_SCHEMA = """
CREATE TABLE progress (state BLOB);
-- live: read, and believed to be there. excused: 1 once a segment says that it is gone, 2 until ours does.
CREATE TABLE segment (
    number INTEGER PRIMARY KEY, name TEXT UNIQUE, parents TEXT DEFAULT '',
    live INT DEFAULT 0, children INT DEFAULT 0, excused INT DEFAULT 0);
CREATE INDEX heads ON segment (name) WHERE live AND children = 0;
CREATE INDEX wanted ON segment (name) WHERE NOT live AND children > 0 AND NOT excused;
CREATE INDEX unannounced ON segment (name) WHERE excused = 2;
CREATE TABLE holds (record TEXT, segment INT, PRIMARY KEY (record, segment)) WITHOUT ROWID;
CREATE INDEX holds_by_segment ON holds (segment);
CREATE TABLE carries (blob TEXT, segment INT, large INT, PRIMARY KEY (blob, segment)) WITHOUT ROWID;
CREATE TABLE local (
    id TEXT PRIMARY KEY, replica TEXT, clock INT, file TEXT, start INT, length INT, sent INT) WITHOUT ROWID;
CREATE INDEX unsent ON local (clock) WHERE NOT sent;
-- On the remote and not in the log.
CREATE TABLE waiting (id TEXT PRIMARY KEY, rule INT, replica TEXT, clock INT, since REAL, line BLOB);
"""
# Added to a ledger of the same version, so that an earlier release can go on using it. That release fills
# none of them, so a row that is lacking must cost only work.
_ADDITIONS = """
CREATE TABLE IF NOT EXISTS announces (name TEXT, segment INT, PRIMARY KEY (name, segment)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS harmless (stray TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sizes (segment INTEGER PRIMARY KEY, bytes INT);
CREATE TABLE IF NOT EXISTS bundles (segment INTEGER PRIMARY KEY, name TEXT, blobs TEXT);
CREATE INDEX IF NOT EXISTS live_segments ON segment (excused) WHERE live;
CREATE INDEX IF NOT EXISTS replaced ON segment (name) WHERE NOT live AND children > 0 AND excused = 1;
"""
# Faults of the machine, which a new ledger would not cure.
_NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_NOMEM", "SQLITE_BUSY", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class State(msgspec.Struct):
    # The version, and the inode that tells a copied file, which may have been caught in mid-write.
    stamp: str
    cursor: Cursor = {}
    clock: int = 0
    # The heads that were last known to be durable on the remote.
    heads: list[str] = []
    # When everything on the remote was last listed and put in order, and under which erasures.
    surveyed_at: float = 0
    surveyed_erasures: str = ""
    # The copies that may hold erased text, as last seen.
    leftovers: list[Leftover] = []
    # When each segment that others name was first found to be absent.
    absent_since: dict[str, float] = {}
    # How far the log has been searched for erased strings, and for which.
    screened: Cursor = {}
    screened_for: str = ""
    # Blobs that were damaged at the time, and are searched once they have been healed.
    unscreened: list[str] = []
    # How far it has been searched for versions of documents whose text was erased, and under which erasures.
    versions_screened: Cursor = {}
    versions_screened_for: str = ""


class LedgerLost(MemkitError):
    """The ledger was damaged or out of date, and has been removed."""


@contextmanager
def open_ledger(path: Path, log: Log) -> Iterator["Ledger"]:
    """Only one process at a time may have it open."""
    db = None
    try:
        path.touch(0o600)
        db = sqlite3.connect(path)
        yield Ledger(db, log, f"{_VERSION}-{path.stat().st_ino}")
    except sqlite3.ProgrammingError:
        raise
    except (sqlite3.DatabaseError, LedgerLost) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
            raise StoreUnavailable(
                f"{path} cannot be used: {error}. Check free space and open-file limits; "
                "deleting it is always safe."
            ) from error
        remove_ledger(path)
        raise LedgerLost from error
    finally:
        if db is not None:
            db.close()


def remove_ledger(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


class Ledger:
    """Changes last only once `save` is called."""

    def __init__(self, db: sqlite3.Connection, log: Log, stamp: str) -> None:
        self._db, self._log = db, log
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = 1")
        if not self._column("SELECT name FROM sqlite_master LIMIT 1"):
            db.executescript(f"BEGIN; {_SCHEMA}")
            db.execute("INSERT INTO progress VALUES (?)", (msgspec.json.encode(State(stamp)),))
            db.commit()
        db.executescript(_ADDITIONS)
        try:
            self.state = msgspec.json.decode(self._column("SELECT state FROM progress")[0], type=State)
        except (msgspec.DecodeError, IndexError, TypeError, UnicodeError):
            raise LedgerLost from None
        if self.state.stamp != stamp or not log.holds(self.state.cursor):
            raise LedgerLost

    def save(self) -> None:
        self._db.execute(
            "UPDATE progress SET state = ?1 WHERE state != ?1", (msgspec.json.encode(self.state),)
        )
        self._db.commit()

    # The log.

    def catch_up(self) -> None:
        cursor = self.state.cursor
        for file in self._log.files():
            for placed in file.records(cursor[file.name][1] if file.name in cursor else 0):
                record = placed.record
                self._db.execute(
                    "INSERT OR REPLACE INTO local VALUES "
                    "(?1, ?2, ?3, ?4, ?5, ?6, EXISTS (SELECT 1 FROM holds WHERE record = ?1))",
                    (record.id, record.replica, record.clock, file.name, placed.offset, len(record.line)),
                )
                self._db.execute("DELETE FROM waiting WHERE id = ?", (record.id,))
                cursor[file.name] = (placed.offset, placed.end, record.id)
                self.state.clock = max(self.state.clock, record.clock)
        self.save()

    def place_of(self, record_id: str) -> tuple[str, int] | None:
        row = self._db.execute("SELECT replica, clock FROM local WHERE id = ?", (record_id,)).fetchone()
        return (row[0], row[1]) if row else None

    def local_record(self, record_id: str) -> Record | None:
        row = self._db.execute("SELECT file, start, length FROM local WHERE id = ?", (record_id,)).fetchone()
        return parse(self._log.disk.read(self._log.folder / row[0], row[1], row[2])) if row else None

    def unsent(self) -> list[str]:
        return self._column("SELECT id FROM local WHERE NOT sent ORDER BY clock, id")

    def waiting(self) -> list[str]:
        """Rules first, then each replica's records in order."""
        return self._column("SELECT id FROM waiting ORDER BY rule DESC, replica, clock, id")

    def waiting_record(self, record_id: str) -> tuple[Record, float] | None:
        """The record, and when it was first seen."""
        row = self._db.execute("SELECT line, since FROM waiting WHERE id = ?", (record_id,)).fetchone()
        if row is None:
            return None
        if not isinstance(row[0], bytes) or (record := parse(row[0])) is None:
            raise LedgerLost
        return record, row[1]

    # The remote.

    def add_segment(self, name: str, segment: Segment, now: float) -> None:
        db, parents = self._db, sorted(set(segment.parents))
        if self.is_live(name):
            return
        db.executemany("INSERT OR IGNORE INTO segment (name) VALUES (?)", zip([name, *parents]))
        db.executemany("UPDATE segment SET children = children + 1 WHERE name = ?", zip(parents))
        db.execute("UPDATE segment SET live = 1, parents = ? WHERE name = ?", (" ".join(parents), name))
        self.note_announcement(name, segment)
        number = self._number(name)
        db.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", ((r.id, number) for r in segment.records))
        db.executemany("UPDATE local SET sent = 1 WHERE id = ?", ((r.id,) for r in segment.records))
        db.executemany(
            "INSERT OR IGNORE INTO waiting SELECT ?1, ?2, ?3, ?4, ?5, ?6 "
            "WHERE NOT EXISTS (SELECT 1 FROM local WHERE id = ?1)",
            ((r.id, r.is_rule, r.replica, r.clock, now, r.line) for r in segment.records),
        )
        small = segment.bundle.blobs if segment.bundle else list(segment.bundled)
        db.executemany(
            "INSERT OR IGNORE INTO carries VALUES (?, ?, ?)",
            ((blob, number, blob in segment.large) for blob in [*small, *segment.large]),
        )
        db.execute("REPLACE INTO sizes VALUES (?, ?)", (number, segment.size))
        if segment.bundle:
            db.execute(
                "REPLACE INTO bundles VALUES (?, ?, ?)", (number, segment.bundle.name, " ".join(small))
            )

    def note_announcement(self, name: str, segment: Segment) -> None:
        self.excuse(segment.replaces, announced=True)
        number = self._number(name)
        self._db.executemany(
            "INSERT OR IGNORE INTO announces VALUES (?, ?)", ((gone, number) for gone in segment.replaces)
        )

    def drop_segments(self, names: list[str]) -> None:
        """These are no longer there, so what only they held is unsent again."""
        db = self._db
        for name in filter(self.is_live, names):
            records = self.records_in(name)
            db.executemany(
                "UPDATE segment SET children = children - 1 WHERE name = ?", zip(self.parents(name))
            )
            db.execute("UPDATE segment SET live = 0 WHERE name = ?", (name,))
            for table in ("holds", "sizes", "bundles"):
                db.execute(f"DELETE FROM {table} WHERE segment = ?", (self._number(name),))
            unheld = [(record,) for record in records if not self.holders(record)]
            db.executemany("UPDATE local SET sent = 0 WHERE id = ?", unheld)
            db.executemany("DELETE FROM waiting WHERE id = ?", unheld)
        if names:
            db.execute("DELETE FROM carries WHERE segment IN (SELECT number FROM segment WHERE NOT live)")

    def excuse(self, names: Iterable[str], *, announced: bool) -> None:
        self._db.executemany(
            "INSERT INTO segment (name, excused) VALUES (?1, ?2) "
            "ON CONFLICT (name) DO UPDATE SET excused = ?2 WHERE excused != 1",
            ((name, 1 if announced else 2) for name in names),
        )

    def is_live(self, name: str) -> bool:
        return bool(self._column("SELECT name FROM segment WHERE name = ? AND live", name))

    def is_excused(self, name: str) -> bool:
        return bool(self._column("SELECT name FROM segment WHERE name = ? AND excused", name))

    def segment_count(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(number), 0) FROM segment").fetchone()[0])

    def live(self) -> list[str]:
        return self._column("SELECT name FROM segment WHERE live")

    def heads(self) -> list[str]:
        return self._column("SELECT name FROM segment WHERE live AND children = 0 ORDER BY name")

    def wanted(self) -> list[str]:
        """Segments that others name as parents, and that have not been read."""
        return self._column("SELECT name FROM segment WHERE NOT live AND children > 0 AND NOT excused")

    def unannounced(self) -> list[str]:
        """Segments that are gone, and that a newcomer would wait for, since nothing on the remote says so."""
        # The segment that said so may itself have been lost or cleared since.
        query = """
            SELECT name FROM segment WHERE excused = 2
            UNION ALL SELECT name FROM segment gone
            WHERE NOT live AND children > 0 AND excused = 1 AND NOT EXISTS (
                SELECT 1 FROM announces JOIN segment ON number = announces.segment
                WHERE announces.name = gone.name AND live)"""
        return sorted(self._column(query))

    def unnoted_announcements(self) -> list[str]:
        """Segments without records that an earlier release read. It did not note what each replaces."""
        return self._column(
            "SELECT name FROM segment WHERE live AND number NOT IN (SELECT segment FROM holds) "
            "AND number NOT IN (SELECT segment FROM announces)"
        )

    def parents(self, name: str) -> list[str]:
        return " ".join(self._column("SELECT parents FROM segment WHERE name = ?", name)).split()

    def records_in(self, name: str) -> list[str]:
        return self._column("SELECT record FROM holds WHERE segment = ?", self._number(name))

    def holders(self, record_id: str) -> list[str]:
        query = (
            "SELECT name FROM holds JOIN segment ON number = segment WHERE record = ? ORDER BY number DESC"
        )
        return self._column(query, record_id)

    def carriers(self, blob: str) -> dict[str, bool]:
        """The segments that rely on a blob, and for each whether the blob is an object of its own."""
        query = "SELECT name, large FROM carries JOIN segment ON number = segment WHERE blob = ?"
        return dict(self._db.execute(query, (blob,)))

    def bundle_of(self, name: str) -> str | None:
        return next(
            iter(self._column("SELECT name FROM bundles WHERE segment = ?", self._number(name))), None
        )

    def blobs_in_bundle(self, bundle: str) -> list[str]:
        return " ".join(self._column("SELECT blobs FROM bundles WHERE name = ? LIMIT 1", bundle)).split()

    def small_segments(self, bytes_max: int) -> dict[str, int]:
        """Those that nothing has replaced, and how many records each holds."""
        query = """
            SELECT name, (SELECT count(*) FROM holds WHERE holds.segment = number)
            FROM segment LEFT JOIN sizes ON sizes.segment = number
            WHERE live AND excused = 0 AND coalesce(bytes, 0) < ? ORDER BY number"""
        return dict(self._db.execute(query, (bytes_max,)))

    def replaced(self) -> list[str]:
        """Segments that another replaces, and that are still there."""
        return self._column("SELECT name FROM segment WHERE live AND excused = 1")

    def large_blobs(self) -> list[str]:
        return self._column("SELECT DISTINCT blob FROM carries WHERE large")

    def harmless(self) -> set[str]:
        """The keys of the strays that were read, and hold no erased text."""
        return set(self._column("SELECT stray FROM harmless"))

    def set_harmless(self, keys: set[str]) -> None:
        self._db.execute("DELETE FROM harmless")
        self._db.executemany("INSERT INTO harmless VALUES (?)", zip(keys))

    def _number(self, name: str) -> int:
        row = self._db.execute("SELECT number FROM segment WHERE name = ?", (name,)).fetchone()
        if row is None:
            raise LedgerLost
        return int(row[0])

    def _column(self, query: str, *arguments: object) -> list[str]:
        return [row[0] for row in self._db.execute(query, arguments)]
