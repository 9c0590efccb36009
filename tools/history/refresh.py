"""Keeping the archive and its index level with the transcripts."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from memkit.projections.evidence.cache import Evidence
from memkit.store.errors import Busy, MemkitError, explain
from memkit.store.progress import SILENT
from memkit.store.store import Store
from memkit.store.system import share_heaps
from memkit.tools.capture.accounts import Account
from memkit.tools.capture.first_run import announce_first_run
from memkit.tools.capture.run import Capture, Totals

# A server's call catches up by itself on this much. More is left to the background.
_INLINE_BYTES_MAX = 24_000_000
_LOCK_WAIT_S = 5.0
_SMALL_BACKLOG_WAIT_S = 20.0
_FIRST_ANSWER_WAIT_S = 1.5


@dataclass
class Coverage:
    """What a search may have missed, besides what the index itself knows."""

    is_capturing: bool = False
    failures: list[Account] = field(default_factory=list)
    # Why nothing new can be archived at the moment.
    error: str | None = None
    # Some files are not even in the archive yet.
    is_archiving: bool = False
    # The capture was stopped, so that a command could answer.
    is_paused: bool = False


class Refresher:
    """One per store and process. Without `start_background`, each call does all the work itself."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.capture = Capture(store)
        # Its own connection, so that searches need not wait for a batch.
        self._indexer = Evidence(store)
        self.progress = SILENT
        self._working = threading.Lock()
        self.has_background = False
        # How long a command works on a large backlog before it answers from what is ready. None is for ever.
        self.patience_s: float | None = None
        self._deadline = math.inf
        self._backlog_bytes = 0
        self._indexed_once = threading.Event()
        self._coverage = Coverage()
        self.succeeded_at: str | None = None
        self.outcome = "not_run"

    def start_background(self) -> None:
        """Check every file now, without making anyone wait."""
        self.has_background = True
        threading.Thread(target=self.freshen, name="memkit-refresh", daemon=True).start()

    def close(self) -> None:
        self._indexer.close()

    def refresh(self) -> Totals:
        """Archive and index everything. Raises if the store cannot be written."""
        if self._store.standing() != "own":
            self._store.create()
        with self._working:
            self.capture.look(everywhere=True)
            return self._work(None)

    def freshen(self, *, everywhere: bool = False) -> Coverage:
        """Catch up before a read. A fault here never stops the read: it shows in the coverage."""
        if not self._acquire():
            return self._unfinished()
        handed_over = False
        try:
            self._guarded(lambda: self._look(everywhere))
            if self._backlog_bytes and not (self.has_background and self._backlog_bytes > _INLINE_BYTES_MAX):
                self._guarded(
                    lambda: self._work(_LOCK_WAIT_S if self.has_background else None), keep_error=True
                )
            if self.has_background and self._backlog_bytes and not self._coverage.error:
                threading.Thread(target=self._work_behind, name="memkit-capture", daemon=True).start()
                handed_over = True
        finally:
            if not handed_over:
                self._working.release()
        if handed_over:
            self._indexed_once.wait(_FIRST_ANSWER_WAIT_S)
            return self._unfinished()
        if self._backlog_bytes and self._is_out_of_patience():
            return replace(self._unfinished(), error=self._coverage.error, is_paused=True)
        return self._coverage

    def _unfinished(self) -> Coverage:
        return Coverage(True, self._coverage.failures, is_archiving=bool(self.capture.pending))

    def _acquire(self) -> bool:
        """Wait for work in progress, unless it is a long capture."""
        deadline = time.monotonic() + _SMALL_BACKLOG_WAIT_S
        while self._backlog_bytes <= _INLINE_BYTES_MAX and time.monotonic() < deadline:
            if self._working.acquire(timeout=0.02):
                return True
        self._indexed_once.wait(_FIRST_ANSWER_WAIT_S)
        return self._working.acquire(blocking=False)

    def _look(self, everywhere: bool) -> None:
        self._backlog_bytes = self._indexer.backlog_bytes(_INLINE_BYTES_MAX + 1)
        if not self._store.is_read_only():
            self._backlog_bytes += (
                len(self.capture.look(everywhere=everywhere)) + self.capture.pending_bytes()
            )
        if not self._backlog_bytes:
            self._finished("unchanged")

    def _finished(self, outcome: str) -> None:
        self._backlog_bytes, self.outcome = 0, outcome
        self.succeeded_at = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _guarded(self, action: Callable[[], object], *, keep_error: bool = False) -> None:
        error = self._coverage.error if keep_error else None
        try:
            with suppress(Busy):
                action()
        except (MemkitError, OSError) as failure:
            error = explain(failure) if isinstance(failure, OSError) else str(failure)
        self._coverage = Coverage(False, self.capture.failures(), error)

    def _work_behind(self) -> None:
        try:
            self._guarded(lambda: self._work(None))
        finally:
            self._backlog_bytes = 0
            self._working.release()

    def _work(self, wait_s: float | None) -> Totals:
        pending_bytes = self.capture.pending_bytes()
        unread_bytes = self._indexer.backlog_bytes(2**62)
        announce_first_run(self._store, self.capture.pending, self.progress)
        self._deadline = math.inf
        if pending_bytes + unread_bytes > _INLINE_BYTES_MAX:
            share_heaps()
            self._deadline = time.monotonic() + (self.patience_s or math.inf)
        with (
            self.progress.step("Archiving", pending_bytes, in_bytes=True) as self._archived,
            self.progress.step(
                "Indexing", pending_bytes + unread_bytes, in_bytes=True
            ) as self._indexer.advanced,
            self._indexer.sized_for(pending_bytes + unread_bytes),
        ):
            if pending_bytes > _INLINE_BYTES_MAX:
                totals = self._archive_while_indexing()
            else:
                try:
                    totals = self._archive(wait_s, lambda: True)
                finally:
                    self._index(wait_s)
        if not (self._is_out_of_patience() and (self.capture.pending or self._indexer.backlog_bytes(1))):
            self._finished("published")
        return totals

    def _is_out_of_patience(self) -> bool:
        return time.monotonic() > self._deadline

    def _archive(self, wait_s: float | None, go_on: Callable[[], bool]) -> Totals:
        totals = Totals()
        for batch in self.capture.run(self._archived, wait_s):
            totals.add(batch)
            if not go_on():
                break
        return totals

    def _index(self, wait_s: float | None) -> None:
        while not self._is_out_of_patience() and self._indexer.advance(wait_s):
            self._indexed_once.set()

    def _archive_while_indexing(self) -> Totals:
        """Hashing and zstd run outside the interpreter's lock, so archiving needs only a thread."""
        outcome: list[Totals | BaseException] = []
        archived, stop = threading.Event(), threading.Event()

        def go_on() -> bool:
            archived.set()
            return not (stop.is_set() or self._is_out_of_patience())

        def archive() -> None:
            try:
                outcome.append(self._archive(None, go_on))
            except BaseException as error:
                outcome.append(error)
            archived.set()

        archiver = threading.Thread(target=archive, name="memkit-archive", daemon=True)
        archiver.start()
        self._indexer.more_to_come = True
        try:
            while not outcome:
                self._index(None)
                archived.wait()
                archived.clear()
        except Exception:
            # The next refresh must not share the capture with this one's last batch.
            stop.set()
            archiver.join()
            raise
        finally:
            stop.set()
            self._indexer.more_to_come = False
        self._index(None)
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        return outcome[0]
