"""The base of every cache: a SQLite file that knows which records it reflects, and heals itself."""

import errno
import os
import shutil
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec

from memkit.store.cache_files import cache_root
from memkit.store.errors import Busy, MemkitError, StoreUnavailable
from memkit.store.log import Cursor
from memkit.store.machines import Ownership, ownership
from memkit.store.record import Record, parse
from memkit.store.space import Space
from memkit.store.store import Store

T = TypeVar("T")

DATABASE = "cache.sqlite"

_REBUILDS_MAX = 3
# Losing a build to another process's rebuild or erasure is no fault, so it is tried far more often.
_ATTEMPTS_MAX = 100
# What a folder that is deleted or remade in mid-use gives.
_FOLDER_CHANGED = (errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY)
# Faults of the machine, which a rebuild would not cure.
_NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_NOMEM", "SQLITE_BUSY")
# A server from before an upgrade may still be running, so its cache stays until it has lain idle this long.
_OTHER_VERSION_KEPT_S = 7 * 86400
# Each open cache holds three files, and macOS allows a process 256.
_OPEN_MAX = 16


class Unusable(MemkitError):
    """The cache is damaged, or cannot get from its state to the log's. It is rebuilt."""


def stored_record(line: object) -> Record:
    """A record whose line a cache keeps."""
    record = parse(line) if isinstance(line, bytes) else None
    if record is None:
        raise Unusable("a record in it is damaged")
    return record


class _Progress(msgspec.Struct):
    cursor: Cursor = {}
    last: tuple[int, str] = (0, "")
    # The ownership under which those records were taken in: this machine's id, and the claims.
    machine: str = ""
    claims: list[str] = []


def discard_caches(store: Store, space: Space | None = None, *, but: "Cache | None" = None) -> None:
    """Delete the caches of one space, or all. Waits for each one's writer, which might hold old text."""
    root = store.cache_path
    for name in store.disk.names(root):
        if but and name == but.home_name:
            but.renew()
        elif (root / name).is_dir() and (space is None or name.startswith(space.cache_prefix)):
            # Someone may be deleting all of `cache/`, which does the job as well.
            with suppress(FileNotFoundError), store.disk.lock(root / name / "lock"):
                _remove_builds(root / name)


def connect(build: Path) -> sqlite3.Connection:
    address = f"{(build / DATABASE).absolute().as_uri()}?mode=rw"
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False, timeout=60)
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA journal_size_limit = 1000000")
    # Sorting must not spill stored text into files outside the store.
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def cursor_of(db: sqlite3.Connection) -> Cursor:
    """How much of the log a cache has taken in."""
    return _progress(db).cursor


def _progress(db: sqlite3.Connection) -> _Progress:
    try:
        return msgspec.json.decode(db.execute("SELECT state FROM progress").fetchone()[0], type=_Progress)
    except (msgspec.DecodeError, TypeError, UnicodeError):
        raise Unusable("its cursor is unreadable") from None


def _remove_builds(home: Path, but: str = "") -> None:
    """Each is renamed first: nobody can then open half of it, or add a file while it is being emptied."""
    for name in os.listdir(home):
        if name in ("lock", but):
            continue
        with suppress(FileNotFoundError):
            old = (home / name).rename(home / f"old-{os.urandom(4).hex()}")
            if old.is_symlink() or not old.is_dir():
                old.unlink()
                continue
            # Twice, since a call that had found the folder before the rename may still make a file.
            shutil.rmtree(old, ignore_errors=True)
            shutil.rmtree(old)


def _remove_if_abandoned(store: Store, home: Path) -> None:
    with suppress(Busy, OSError):
        written = [file.stat().st_mtime for file in home.glob("*/cache.sqlite*")]
        if written and max(written) < time.time() - _OTHER_VERSION_KEPT_S:
            with store.disk.lock(home / "lock", 0):
                _remove_builds(home)


class _OpenCaches:
    """Closes the caches that were used longest ago, so that a store of many projects needs few files."""

    def __init__(self, _: Store) -> None:
        self._by_last_use: dict[Cache, None] = {}
        self._lock = threading.Lock()

    def note_use(self, cache: "Cache") -> None:
        with self._lock:
            self._by_last_use.pop(cache, None)
            self._by_last_use[cache] = None
            for oldest in list(self._by_last_use)[:-_OPEN_MAX]:
                if oldest.close_if_idle():
                    del self._by_last_use[oldest]


class Cache(ABC):
    """Lives in `cache/<space>.<version>.<name>/`, so that two releases never touch each other's.

    Each build has a folder of its own in there, so a process that still holds an old one harms nothing.
    """

    name: ClassVar[str]
    # Take the next letter whenever the schema, or what is derived into it, changes. It is not a number,
    # because `purge` of release 1.0 refuses a cache folder with a digit in its name.
    version: ClassVar[str]
    schema: ClassVar[str]
    # True if it keeps machines apart. It is then rebuilt if a record turns out to be another's.
    tells_machines_apart: ClassVar[bool] = False

    def __init__(self, store: Store, space: Space) -> None:
        self.store, self.space = store, space
        self.home_name = f"{space.cache_prefix}{self.version}.{self.name}"
        self.folder = Path()
        # How long to wait for another writer of this cache before raising `Busy`. None is for ever.
        self.wait_s: float | None = None
        self._db: sqlite3.Connection | None = None
        self._thread_lock = threading.RLock()
        self._calls_under_way = 0
        # For `apply`. It is looked up before each use of the cache.
        self.ownership = Ownership("", [])
        self._owners_checked: object = None
        # Since `advance` last found nothing to do. A fault in a late batch would otherwise recur for ever.
        self._drops: list[bool] = []
        self._open_caches = store.shared(_OpenCaches)

    @abstractmethod
    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        """Take in at least one record, inside a transaction. Those not taken come in the next call."""

    def committed(self, db: sqlite3.Connection) -> None:  # noqa: B027
        """Bring files beside the database level with it. Runs under the lock, after each commit."""

    def is_level(self, db: sqlite3.Connection) -> bool:
        """False while `committed` has work to do, as after a crash between the two."""
        return True

    def closed(self) -> None:  # noqa: B027
        """Drop whatever was held of the build in `folder`."""

    def begun(self, db: sqlite3.Connection) -> None:  # noqa: B027
        """Runs on the empty tables of a new build."""

    def carry_over(self, old_build: Path, build: Path) -> bool:
        """Fill an empty folder with all of a build that later erasures did not touch. False if it cannot."""
        return False

    def renew(self) -> None:
        """After an erasure, leave only a build that obeys it."""
        with suppress(FileNotFoundError), self._lock(None):
            home = self._home()
            if not (build := self._current_build(home)) and any(home.glob("v-*")):
                # Whatever goes wrong with the new build, the old ones must go.
                with suppress(sqlite3.DatabaseError, OSError):
                    build = self._new_build(home)
            _remove_builds(home, but=build.name if build else "")

    def query(self, ask: Callable[[sqlite3.Connection], T], *, catch_up: bool = True) -> T:
        """Answer from one consistent state, rebuilding first if need be. `ask` may run more than once."""

        def answer(db: sqlite3.Connection) -> T:
            while catch_up and self._step(db, None):
                pass
            with db:
                db.execute("BEGIN")
                return ask(db)

        return self._healing(answer, None, [])

    def advance(self, wait_s: float | None = None) -> bool:
        """Take in one batch, and say whether there was one. `wait_s` overrides the cache's own."""
        is_unfinished = False
        try:
            is_unfinished = self._healing(lambda db: self._step(db, wait_s), wait_s, self._drops)
        finally:
            if not is_unfinished:
                self._drops = []
        return is_unfinished

    def unread(self, db: sqlite3.Connection) -> Iterator[Record]:
        """The records that the cache does not reflect yet."""
        return self.space.log.since(_progress(db).cursor)

    def last_record(self, db: sqlite3.Connection) -> str:
        return _progress(db).last[1]

    def close(self) -> None:
        with self._thread_lock:
            self.closed()
            if self._db is not None:
                self._db.close()
                self._db = None

    def close_if_idle(self) -> bool:
        if not self._thread_lock.acquire(blocking=False):
            return False
        try:
            if not self._calls_under_way:
                self.close()
            return not self._calls_under_way
        finally:
            self._thread_lock.release()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._thread_lock:
            self._calls_under_way += 1
            try:
                self._open_caches.note_use(self)
                yield
            finally:
                self._calls_under_way -= 1

    def _home(self) -> Path:
        home = cache_root(self.store) / self.home_name
        if not home.exists():
            home.mkdir(0o700, exist_ok=True)
        return home

    def _lock(self, wait_s: float | None) -> AbstractContextManager[None]:
        return self.store.disk.lock(self._home() / "lock", self.wait_s if wait_s is None else wait_s)

    def _stamp(self, home: Path) -> str:
        # The inode tells a copied cache, which may have been caught in mid-write.
        return f"v-{self.space.erasure_stamp()}-{home.stat().st_ino:x}-"

    def _current_build(self, home: Path) -> Path | None:
        stamp = self._stamp(home)
        return next((home / name for name in os.listdir(home) if name.startswith(stamp)), None)

    def _healing(
        self, action: Callable[[sqlite3.Connection], T], wait_s: float | None, drops: list[bool]
    ) -> T:
        """`drops` gains the outcome of each `_drop_build`."""
        with self._in_use():
            for attempt in range(1, _ATTEMPTS_MAX + 1):
                try:
                    return action(self._open(wait_s))
                except (sqlite3.DatabaseError, Unusable, OSError) as error:
                    self.close()
                    if not _is_of_the_cache(error):
                        raise
                    is_last = attempt == _ATTEMPTS_MAX or sum(drops) >= _REBUILDS_MAX
                    if is_last or getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                        raise StoreUnavailable(
                            f"the {self.name} cache cannot be used: {error}. Check free space and "
                            f"open-file limits; deleting {self.store.cache_path} is always safe."
                        ) from error
                    drops.append(self._drop_build(wait_s))
        raise AssertionError("the last attempt raises")

    def _open(self, wait_s: float | None) -> sqlite3.Connection:
        home = self._home()
        build = self._current_build(home)
        if build is None:
            self.close()
            with self._lock(wait_s):
                build = self._current_build(home) or self._new_build(home)
        if self._db is None or build != self.folder:
            self.close()
            # Deleting a large index takes longer than a caller who will not wait can spare.
            if build != self.folder and self.wait_s is None:
                self._remove_other_versions(home)
            self.folder = build
            self._db = connect(build)
        progress = _progress(self._db)
        if not self.space.log.holds(progress.cursor):
            raise Unusable("it reflects records that the log lacks")
        self._check_owners(progress)
        return self._db

    def _check_owners(self, progress: _Progress) -> None:
        """Bring `ownership`, and what `progress` says of it, up to date."""
        if not self.tells_machines_apart:
            return
        now = ownership(self.space)
        if (now.me, now.claims) != (self.ownership.me, self.ownership.claims):
            self.ownership = now
        noted, current = (progress.machine, progress.claims), (now.me, [claim.id for claim in now.claims])
        if noted != current and self._owners_checked != (self.folder, noted, current):
            before = Ownership(progress.machine, [c for c in now.claims if c.id in progress.claims])
            if any(before.other(r) != now.other(r) for r in self.space.log.until(progress.cursor)):
                raise Unusable("some of its records belong to another machine now")
            self._owners_checked = self.folder, noted, current
        progress.machine, progress.claims = current

    def _remove_other_versions(self, home: Path) -> None:
        for name in os.listdir(home.parent):
            if (
                name != home.name
                and name.startswith(self.space.cache_prefix)
                and name.endswith(f".{self.name}")
            ):
                _remove_if_abandoned(self.store, home.parent / name)

    def _new_build(self, home: Path) -> Path:
        stamp, own = self._stamp(home), f"-{home.stat().st_ino:x}-"
        # Renamed, so that nobody opens it while it is taken apart.
        earlier = [
            (home / name).rename(home / f"old-{os.urandom(4).hex()}")
            for name in os.listdir(home)
            if name.startswith("v-") and own in name
        ]
        draft = home / f"new-{os.urandom(4).hex()}"
        try:
            draft.mkdir(0o700)
            if not (earlier and self.carry_over(earlier[0], draft)):
                _remove_builds(home)
                draft.mkdir(0o700)
                with closing(sqlite3.connect(draft / DATABASE, isolation_level=None)) as db:
                    db.executescript(
                        f"PRAGMA synchronous = OFF; BEGIN; {self.schema};"
                        "CREATE TABLE progress (state BLOB); INSERT INTO progress VALUES (x'7b7d'); COMMIT"
                    )
                    self.begun(db)
                    db.execute("PRAGMA journal_mode = WAL")
        finally:
            _remove_builds(home, but=draft.name)
        return draft.rename(home / (stamp + os.urandom(4).hex()))

    def _step(self, db: sqlite3.Connection, wait_s: float | None) -> bool:
        if next(self.unread(db), None) is None and self.is_level(db):
            return False
        with self._lock(wait_s):
            if self._current_build(self._home()) != self.folder:
                raise Unusable("it was replaced")
            try:
                self._take_batch(db)
            except BaseException:
                # An index writer that outlived the lock would block the next, and commit this batch twice.
                self.closed()
                raise
        return True

    def _take_batch(self, db: sqlite3.Connection) -> None:
        if not self.is_level(db):
            self.committed(db)
        progress = _progress(db)
        self._check_owners(progress)
        records = self._in_order(progress)
        if first := next(records, None):
            with db:
                db.execute("BEGIN IMMEDIATE")
                self.apply(db, chain([first], records))
                db.execute("UPDATE progress SET state = ?", (msgspec.json.encode(progress),))
            self.committed(db)

    def _in_order(self, progress: _Progress) -> Iterator[Record]:
        for record in self.space.log.since(progress.cursor):
            progress.last = max(progress.last, record.order)
            yield record

    def _drop_build(self, wait_s: float | None) -> bool:
        """False if another process has dropped or replaced it already."""
        with suppress(FileNotFoundError), self._lock(wait_s):
            if self._current_build(self._home()) == self.folder:
                _remove_builds(self._home())
                return True
        return False


def _is_of_the_cache(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in _FOLDER_CHANGED
    return not isinstance(error, sqlite3.ProgrammingError)
