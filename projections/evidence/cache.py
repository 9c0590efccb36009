"""The evidence cache: a catalogue of spans in SQLite, and their text in two BM25 indexes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from memkit.projections.cache import Cache, Unusable
from memkit.projections.evidence import shards, tables
from memkit.projections.evidence.tables import TIERS, Tier
from memkit.projections.evidence.view import View
from memkit.projections.search.index import TextIndex, engine_errors
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.store import Store

# What builds the cache is imported late: a search with nothing new to index needs none of it.
if TYPE_CHECKING:
    from memkit.projections.evidence.builder import Builder
    from memkit.projections.workers import Runner

T = TypeVar("T")

_RECORDS_PER_BATCH = 5000
# Workers take a third of a second to start.
WORKERS_BYTES_MIN = 24_000_000
# Indexing a byte of text takes about as long as parsing this many of a transcript.
_BYTES_PER_TEXT_BYTE = 3


class Evidence(Cache):
    name = "evidence"
    version = "c"
    tells_machines_apart = True
    schema = tables.SQL

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.history)
        # Told how much of `backlog_bytes` has been done.
        self.advanced: Callable[[int], None] = lambda count: None
        # While a capture goes on, tool activity waits, so that all talk is searchable first.
        self.more_to_come = False
        self._indexes: dict[Tier, TextIndex] = {}
        self._lasting: dict[object, object] = {}
        self._builder: Builder | None = None
        self._runner: Runner | None = None
        self._is_idle = False

    @property
    def indexes(self) -> dict[Tier, TextIndex]:
        if not self._indexes:
            self._indexes = {tier: TextIndex(self.folder / tier, tables.index_schema()) for tier in TIERS}
        return self._indexes

    def view(self, ask: Callable[[View], T], *, catch_up: bool = True) -> T:
        def with_view(db: sqlite3.Connection) -> T:
            with engine_errors(), closing(View(self, db, self.indexes, self._lasting)) as view:
                return ask(view)

        return self.query(with_view, catch_up=catch_up)

    def backlog_bytes(self, enough: int = 2**62) -> int:
        """How much work waits, in bytes of transcript, counted no further than `enough`."""

        def count(db: sqlite3.Connection) -> int:
            total = self._unparsed_bytes(db, enough)
            if not self.is_level(db):
                plans = filter(None, (shards.plan_merge(db, tier) for tier in TIERS))
                text = sum(shards.pending_bytes(db, tier) for tier in TIERS) + sum(p.size for p in plans)
                total += 1 + _BYTES_PER_TEXT_BYTE * text
            return total

        return self.query(count, catch_up=False)

    def unparsed_bytes(self, enough: int) -> int:
        """The part of `backlog_bytes` that the catalogue lacks too, and not only the indexes."""
        return self.query(lambda db: self._unparsed_bytes(db, enough), catch_up=False)

    def _unparsed_bytes(self, db: sqlite3.Connection, enough: int) -> int:
        total = int(db.execute("SELECT total(bytes + 1) FROM queue").fetchone()[0])
        for record in self.unread(db):
            total += 1
            with suppress(Damaged):
                total += sum(snapshots.snapshot_of(record).lengths) if record.kind == snapshots.KIND else 0
            if total >= enough:
                break
        return total

    @contextmanager
    def sized_for(self, backlog_bytes: int) -> Iterator["Runner"]:
        """Inside, a large backlog is worked off on every core."""
        from memkit.projections.workers import Runner, Workers, worker_count

        count = worker_count() if backlog_bytes >= WORKERS_BYTES_MIN else 0
        self._runner = runner = Workers(self.store, self.space, count) if count else Runner(self.space)
        try:
            yield runner
        finally:
            self._runner = None
            runner.close()
            self._stop_building()

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        from memkit.projections.evidence.queue import enqueue

        enqueue(db, self.space, self.ownership, islice(records, _RECORDS_PER_BATCH))
        self._is_idle = False

    def committed(self, db: sqlite3.Connection) -> None:
        """One step of the backlog."""
        from memkit.projections.evidence.builder import Builder
        from memkit.projections.workers import Runner

        for tier in TIERS:
            if not shards.is_published(db, tier, self.indexes[tier].commit_on_disk()):
                shards.publish(db, tier, self.folder)
        self._builder = builder = self._builder or Builder(self.space, self.folder)
        runner = self._runner or Runner(self.space)
        self._is_idle = not builder.step(db, runner, self.advanced, more_to_come=self.more_to_come)
        if not self.more_to_come and self.is_level(db):
            self._stop_building()
            builder.remove_abandoned_scratch()

    def is_level(self, db: sqlite3.Connection) -> bool:
        if db.execute("SELECT 1 FROM queue").fetchone():
            return False
        if self.more_to_come:
            return self._is_idle
        return all(
            shards.is_complete(db, tier, self.indexes[tier].commit_on_disk())
            and not shards.plan_merge(db, tier)
            for tier in TIERS
        )

    def begun(self, db: sqlite3.Connection) -> None:
        db.executemany("INSERT INTO erasures VALUES (?)", [(key,) for key in self.space.erasures().by_key])

    def carry_over(self, old_build: Path, build: Path) -> bool:
        from memkit.projections.evidence.forgetting import carry_over

        # A full disk, too, must not keep an erasure from going on.
        with suppress(sqlite3.DatabaseError, Unusable, OSError, ValueError):
            return carry_over(self.space, old_build, build)
        return False

    def closed(self) -> None:
        self._stop_building()
        for index in self._indexes.values():
            index.close()
        self._indexes, self._lasting = {}, {}

    def _stop_building(self) -> None:
        if self._builder:
            self._builder.close()
        self._builder, self._is_idle = None, False
