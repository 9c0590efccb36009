"""Taking some files out of the evidence, to read them again: after an erasure, or a record that came late."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from memkit.projections.cache import DATABASE, connect, cursor_of
from memkit.projections.evidence import shards
from memkit.projections.evidence.messages import forget_terms
from memkit.projections.evidence.queue import enqueue
from memkit.projections.evidence.tables import TIERS, thread_range
from memkit.store.erasure.records import Erasures
from memkit.store.machines import ownership
from memkit.store.space import Space


def redo(db: sqlite3.Connection, space: Space, keys: set[str]) -> None:
    """Forget these files and all that share a thread with them, and queue their snapshots again."""
    keys, threads = _entangled(db, keys)
    for thread in threads:
        _forget_thread(db, thread)
    for key in keys:
        for table in ("bookmarks", "chunks", "flaws", "unknown"):
            db.execute(f"DELETE FROM {table} WHERE strand IN (SELECT id FROM strands WHERE key = ?)", (key,))
        for table in ("strands", "queue", "damaged"):
            db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
    taken_in, owners = space.log.until(cursor_of(db)), ownership(space)
    enqueue(db, space, owners, (record for record in taken_in if owners.file_key(record) in keys))


def carry_over(space: Space, old_build: Path, build: Path) -> bool:
    """Make a build from one that predates some erasures, without any byte of the files that they touched."""
    erasures = space.erasures()
    with closing(connect(old_build)) as db:
        known = {key for (key,) in db.execute("SELECT key FROM erasures")}
        if not known <= erasures.by_key.keys() or not space.log.holds(cursor_of(db)):
            return False
        with db:
            db.execute("BEGIN IMMEDIATE")
            redo(db, space, _touched(db, space, erasures, known))
            db.executemany("REPLACE INTO erasures VALUES (?)", [(key,) for key in erasures.by_key])
            _forget_unused_names(db)
        if erasures.lost_marks:
            return False
        # A new file, since free pages and the write-ahead log still hold the old rows.
        db.execute("VACUUM INTO ?", (str(build / DATABASE),))
        for tier in TIERS:
            shards.carry_over(db, tier, old_build, build)
    with closing(connect(build)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    space.disk.flush(build / DATABASE)
    return True


def _touched(db: sqlite3.Connection, space: Space, erasures: Erasures, known: set[str]) -> set[str]:
    blobs = {
        edit.blob for key, erasure in erasures.by_key.items() if key not in known for edit in erasure.edits
    }
    marks = erasures.marks_unknown_to(known)
    erased = {snapshot for mark in marks for snapshot in mark.snapshots}
    key_of = ownership(space).file_key
    keys = {key_of(r) for r in space.records() if r.id in erased or not blobs.isdisjoint(r.blobs)}
    # A copy in another file can lose its locator, although its bytes stay.
    digests = {name[:24].upper() for mark in marks for name in (*mark.locators, *mark.digests)}
    rows = db.execute(
        """SELECT key FROM strands WHERE id IN
           (SELECT strand FROM spans WHERE hex(digest) IN (SELECT value FROM json_each(?)))""",
        (msgspec.json.encode(digests).decode(),),
    )
    return (keys | {key for (key,) in rows}) - {""}


def _entangled(db: sqlite3.Connection, first: Iterable[str]) -> tuple[set[str], set[int]]:
    joined = "FROM strands JOIN thread_strands ON strand = id"
    keys, threads, waiting = set(first), set[int](), list(first)
    while waiting:
        for (thread,) in db.execute(f"SELECT thread {joined} WHERE key = ?", (waiting.pop(),)).fetchall():
            if thread not in threads:
                threads.add(thread)
                others = {key for (key,) in db.execute(f"SELECT key {joined} WHERE thread = ?", (thread,))}
                waiting += others - keys
                keys |= others
    return keys, threads


def _forget_thread(db: sqlite3.Connection, thread: int) -> None:
    ids = thread_range(thread)
    holding = db.execute("SELECT DISTINCT shard FROM pieces WHERE first BETWEEN ? AND ? AND shard", ids)
    shards.drop(db, [shard for (shard,) in holding.fetchall()])
    db.execute("DELETE FROM pieces WHERE first BETWEEN ? AND ?", ids)
    db.execute("DELETE FROM spans WHERE id BETWEEN ? AND ?", ids)
    forget_terms(db, *ids)
    for table in ("titles", "thread_strands", "thread_settings", "actions", "reverts"):
        db.execute(f"DELETE FROM {table} WHERE thread = ?", (thread,))
    db.execute("DELETE FROM threads WHERE id = ?", (thread,))


def _forget_unused_names(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM shapes WHERE id NOT IN (SELECT shape FROM spans)")
    for table in ("place", "setting"):
        used = f"SELECT {table} FROM spans UNION SELECT {table} FROM threads WHERE {table} NOT NULL"
        db.execute(f"DELETE FROM {table}s WHERE id NOT IN ({used})")
