"""Working off the evidence's backlog in steps: parse, then index talk, then index activity.

Jobs may run in workers, and may outlast the cache's lock. So each result is checked against the
catalogue before it is taken in, under the lock.
"""

import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any

from memkit.projections.evidence import forgetting, queue, shards, strands
from memkit.projections.evidence.frames import Spooled, text_spool
from memkit.projections.evidence.indexing import SpooledTexts, build_shard
from memkit.projections.evidence.ingest import Late, ingest
from memkit.projections.evidence.owners import Owners
from memkit.projections.evidence.parsing import parse_errands
from memkit.projections.workers import Runner
from memkit.store.disk import TEMPORARY_PREFIX
from memkit.store.errors import Busy
from memkit.store.space import Space

# So that searches see progress, and an erasure soon gets the lock.
_TRANSACTION_BYTES = 32_000_000
_WAIT_S = 0.25


class Builder:
    """One process's work on one build."""

    def __init__(self, space: Space, build: Path) -> None:
        self._space, self._build = space, build
        self._scratch = build / f"{TEMPORARY_PREFIX}{os.urandom(4).hex()}"
        self._held, self._numbers = ExitStack(), count()
        self._scratch.mkdir(0o700)
        # Whoever can take this lock knows that the folder's owner has died.
        self._held.enter_context(space.disk.lock(self._scratch / "lock"))
        self._parsing: dict[Future[Any], list[str]] = {}
        self._indexing: dict[Future[Any], tuple[shards.Plan, Path]] = {}
        # Parsed snapshots that wait for their turn, by position; and how many each file and spool has.
        self._ready: dict[str, tuple[str, Spooled]] = {}
        self._waiting: Counter[str | Path] = Counter()
        self._texts: SpooledTexts = {}
        self._pieces_in: Counter[Path] = Counter()

    def close(self) -> None:
        for future in (*self._parsing, *self._indexing):
            future.cancel()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._held.close()

    def new_file(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def offer(self, position: str, key: str, spooled: Spooled) -> None:
        self._ready[position] = key, spooled
        self._waiting.update((key, spooled.file))

    def step(
        self, db: sqlite3.Connection, runner: Runner, advanced: Callable[[int], None], *, more_to_come: bool
    ) -> bool:
        """Start jobs, and take in what has been done. False if there is nothing to do or wait for."""
        entered = self._enter_parsed(db, advanced)
        while len(self._parsing) + len(self._indexing) < runner.slots and self._start(
            db, runner, more_to_come
        ):
            pass
        running = [*self._parsing, *self._indexing]
        done, _ = wait(running, 0 if entered else _WAIT_S, FIRST_COMPLETED)
        for future in (future for future in running if future in done):
            if future in self._parsing:
                keys = self._parsing.pop(future)
                for (key, position), spooled in future.result().items():
                    self.offer(position, key, spooled)
                self._waiting.subtract(keys)
            else:
                plan, folder = self._indexing.pop(future)
                future.result()
                self._add_shard(db, plan, folder)
        return entered or bool(running)

    def remove_abandoned_scratch(self) -> None:
        for folder in self._build.glob(f"{TEMPORARY_PREFIX}*"):
            with suppress(Busy, OSError), self._space.disk.lock(folder / "lock", 0):
                shutil.rmtree(folder)

    def _start(self, db: sqlite3.Connection, runner: Runner, more_to_come: bool) -> bool:
        is_parsed = not more_to_come and queue.first(db) is None
        taken = {first for plan, _ in self._indexing.values() for first, _ in plan.pieces}
        plan = shards.plan_new(db, "talk", taken, more_to_come=not is_parsed)
        if plan is None and (errands := queue.errands(db, +self._waiting)):
            self._waiting.update(errands.keys())
            self._parsing[runner.submit(parse_errands, errands, self.new_file())] = list(errands)
            return True
        if plan is None and is_parsed:
            plan = shards.plan_new(db, "activity", taken, more_to_come=False)
            if plan is None and not self._indexing:
                plan = shards.plan_merge(db, "talk") or shards.plan_merge(db, "activity")
        if plan:
            texts = {first: self._texts[first] for first, _ in plan.pieces if first in self._texts}
            folder = self.new_file()
            self._indexing[runner.submit(build_shard, self._build, plan, texts, folder)] = plan, folder
        return plan is not None

    def _enter_parsed(self, db: sqlite3.Connection, advanced: Callable[[int], None]) -> bool:
        """Strictly in the order of the log, whichever job ended first."""
        self._drop_stale(db)
        if not self._ready:
            return False
        try:
            with db:
                db.execute("BEGIN IMMEDIATE")
                used, size, texts = self._enter_some(db)
        except Late as late:
            with db:
                db.execute("BEGIN IMMEDIATE")
                forgetting.redo(db, self._space, late.keys)
            used, size, texts = list(self._ready), 0, {}
        self._texts |= texts
        self._pieces_in.update(file for file, _ in texts.values())
        for position in used:
            self._release(position)
        advanced(size)
        return bool(used)

    def _enter_some(self, db: sqlite3.Connection) -> tuple[list[str], int, SpooledTexts]:
        owners, used, total, texts = Owners(db), list[str](), 0, SpooledTexts()
        while total < _TRANSACTION_BYTES and (queued := queue.first(db)) and queued[0] in self._ready:
            position, key, size, record = queued
            spooled, before = self._ready[position][1], strands.latest(db, key)
            if before and before.position > position:
                raise Late({key})
            if before and before.position == position:
                # Two log files can hold the same record.
                pass
            elif spooled.after != (before.record if before else None):
                # Another process has changed the file's strand. All that was parsed of it is void.
                return (
                    used + [p for p, (k, _) in self._ready.items() if k == key and p not in used],
                    total,
                    texts,
                )
            elif spooled.start is None:
                db.execute("REPLACE INTO damaged VALUES (?, ?)", (position, key))
            else:
                for piece in ingest(db, owners, key, record, spooled.frames()):
                    texts[piece.first] = text_spool(spooled.file), piece.spooled_at
            db.execute("DELETE FROM queue WHERE position = ?", (position,))
            used.append(position)
            total += size
        return used, total, texts

    def _drop_stale(self, db: sqlite3.Connection) -> None:
        """What another process has entered meanwhile, or what now has an earlier snapshot before it."""
        if not self._ready:
            return
        queued = queue.first(db)
        is_blocked = queued is not None and queued[0] not in self._ready
        for position, (key, _) in list(self._ready.items()):
            if queued and (position < queued[0] or (is_blocked and key == queued[1])):
                self._release(position)

    def _release(self, position: str) -> None:
        key, spooled = self._ready.pop(position)
        self._waiting.subtract((key, spooled.file))
        if not self._waiting[spooled.file]:
            spooled.file.unlink()
        for name in (key, spooled.file):
            if not self._waiting[name]:
                del self._waiting[name]

    def _add_shard(self, db: sqlite3.Connection, plan: shards.Plan, folder: Path) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            shards.add(db, plan, folder, self._build)
        shards.publish(db, plan.tier, self._build)
        shutil.rmtree(folder, ignore_errors=True)
        for first, _ in plan.pieces:
            if spooled := self._texts.pop(first, None):
                self._pieces_in[spooled[0]] -= 1
                if not self._pieces_in[spooled[0]] and not self._waiting[spooled[0].with_suffix("")]:
                    spooled[0].unlink(missing_ok=True)
