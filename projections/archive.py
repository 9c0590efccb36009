"""The latest snapshot of each archived file. Light enough for a hook: it parses nothing."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from memkit.projections.cache import Cache, Unusable
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.machines import machine_of
from memkit.store.record import Record
from memkit.store.snapshot import Chunk, Project, Source
from memkit.store.store import Store

_BATCH_RECORDS = 2000


class ArchivedFile(NamedTuple):
    """The key and roots of another machine's file begin with that machine's id."""

    key: str
    origin: str
    root: str
    path: str
    member: str
    main_root: str
    source_blob: str
    record: str
    size: int
    digest: str
    # Empty if the capture of this file was interrupted.
    fingerprint: str
    modified_ms: int
    captured_at: str

    @property
    def machine(self) -> str:
        return machine_of(self.key)


class Archive(Cache):
    name = "archive"
    version = "b"
    tells_machines_apart = True
    schema = """
        CREATE TABLE files (
            key TEXT PRIMARY KEY, origin TEXT, root TEXT, path TEXT, member TEXT, main_root TEXT,
            source_blob TEXT,
            record TEXT, size INT, digest TEXT, fingerprint TEXT, modified_ms INT, captured_at TEXT
        );
        CREATE TABLE chunks (
            file INT, offset INT, length INT, blob TEXT, PRIMARY KEY (file, offset)
        ) WITHOUT ROWID;
        CREATE TABLE latest (key TEXT PRIMARY KEY, clock INT, record TEXT) WITHOUT ROWID;
        CREATE TABLE erased (key TEXT PRIMARY KEY, digest TEXT);
        CREATE TABLE folders (folder TEXT PRIMARY KEY, project TEXT, identity TEXT) WITHOUT ROWID
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.history)

    def files(self) -> list[ArchivedFile]:
        return self.query(lambda db: list(map(ArchivedFile._make, db.execute("SELECT * FROM files"))))

    def fingerprints(self) -> dict[tuple[str, str], str]:
        """Of each file that is not a container, by root and path."""
        rows = "SELECT root, path, fingerprint FROM files WHERE member = ''"
        return self.query(lambda db: {(root, path): mark for root, path, mark in db.execute(rows)})

    def whole_members(self, root: str, path: str) -> set[str]:
        """Those members of a container whose last capture was complete."""
        rows = "SELECT member FROM files WHERE root = ? AND path = ? AND fingerprint != ''"
        return self.query(lambda db: {member for [member] in db.execute(rows, (root, path))})

    def file(self, key: str) -> ArchivedFile | None:
        return self.query(lambda db: _file(db, key))

    def chunks(self, key: str) -> list[Chunk]:
        rows = (
            "SELECT offset, length, blob FROM chunks, files WHERE key = ? AND file = files.rowid ORDER BY 1"
        )
        return self.query(lambda db: list(map(Chunk._make, db.execute(rows, (key,)))))

    def source(self, file: ArchivedFile) -> Source:
        return self.space.read_as(file.source_blob, Source)

    def projects(self) -> dict[str, Project]:
        """Each working directory in the archive, and the project that it last belonged to."""
        return self.query(lambda db: {f: Project(p, i) for f, p, i in db.execute("SELECT * FROM folders")})

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        erased = self.space.erasures().marks.snapshots
        for record in islice(records, _BATCH_RECORDS):
            key = self.ownership.file_key(record)
            if record.kind != snapshots.KIND or not _is_next(db, key, record):
                continue
            # Without it the file looks unarchived, so the next capture takes it again.
            with suppress(Damaged):
                (self._add_erased if record.id in erased else self._add)(db, key, record)

    def erased_digest(self, key: str) -> str | None:
        """If a file's latest snapshot was erased whole, the digest that its content had."""
        row = self.query(lambda db: db.execute("SELECT digest FROM erased WHERE key = ?", (key,)).fetchone())
        return row[0] if row else None

    def _add_erased(self, db: sqlite3.Connection, key: str, record: Record) -> None:
        snapshot = snapshots.snapshot_of(record)
        db.execute("REPLACE INTO erased VALUES (?, ?)", (key, snapshot.digest))
        db.execute("DELETE FROM chunks WHERE file = (SELECT rowid FROM files WHERE key = ?)", (key,))
        db.execute("DELETE FROM files WHERE key = ?", (key,))

    def _add(self, db: sqlite3.Connection, key: str, record: Record) -> None:
        snapshot = snapshots.snapshot_of(record)
        before = _file(db, key)
        place: tuple[str, ...]
        if before and before.source_blob == record.blobs[0]:
            place = before[1:6]
        else:
            source = snapshots.source_of(self.space, record).on(machine_of(key))
            place = (source.origin, source.root, source.path, source.member, source.main_root)
            folders = [(folder, project.folder, project.identity) for folder, project in source.projects]
            # Another machine may have another project at the same path.
            on_conflict = "IGNORE" if machine_of(key) else "REPLACE"
            db.executemany(f"INSERT OR {on_conflict} INTO folders VALUES (?, ?, ?)", folders)
        kept, chunks = snapshot.kept, snapshots.new_chunks(record, snapshot)
        if kept and (before is None or before.record != snapshot.parent):
            kept, chunks = 0, snapshots.chunks_from_log(self.space, record)
        if not kept and sum(chunk.length for chunk in chunks) < snapshot.size:
            # An ancestor is lost. With these blank, the next capture takes the whole file again.
            snapshot.digest = snapshot.fingerprint = ""
        facts = (snapshot.size, snapshot.digest, snapshot.fingerprint, snapshot.modified_ms, record.time)
        found = db.execute("SELECT rowid FROM files WHERE key = ?", (key,)).fetchone()
        file = db.execute(
            f"REPLACE INTO files (rowid, {', '.join(ArchivedFile._fields)}) VALUES (?{', ?' * 13})",
            (found and found[0], key, *place, record.blobs[0], record.id, *facts),
        ).lastrowid
        if before and kept < before.size:
            db.execute("DELETE FROM chunks WHERE file = ? AND offset >= ?", (file, kept))
            db.execute("UPDATE chunks SET length = min(length, ? - offset) WHERE file = ?", (kept, file))
        db.executemany("REPLACE INTO chunks VALUES (?, ?, ?, ?)", [(file, *chunk) for chunk in chunks])


def _file(db: sqlite3.Connection, key: str) -> ArchivedFile | None:
    row = db.execute("SELECT * FROM files WHERE key = ?", (key,)).fetchone()
    return ArchivedFile._make(row) if row else None


def _is_next(db: sqlite3.Connection, key: str, record: Record) -> bool:
    """False for a record that was taken in before. Only each file's own snapshots must come in order."""
    latest = db.execute("SELECT clock, record FROM latest WHERE key = ?", (key,)).fetchone()
    if latest and latest > record.order:
        raise Unusable("a snapshot arrived late")
    db.execute("REPLACE INTO latest VALUES (?, ?, ?)", (key, *record.order))
    return bool(latest != record.order)
