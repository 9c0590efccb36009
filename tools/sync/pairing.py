"""A project, or the history, and one remote: what they exchange, and how their last sync went."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from msgspec.structs import fields

from memkit.projections.erased import clear_caches
from memkit.store import cache_files
from memkit.store.blobs import hash_of
from memkit.store.erasure import erasing
from memkit.store.errors import MemkitError, explain
from memkit.store.space import Space, log_stamp
from memkit.store.store import Store
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.remote import Remote
from memkit.store.sync.run import LOSS, Part, SyncReport
from memkit.store.sync.strays import Leftover
from memkit.tools.sync import remotes
from memkit.tools.sync.other_ids import other_ids
from memkit.tools.team.library import is_listed, library_records_for

_PROBLEMS_MAX = 20
_LEFTOVERS_NAMED_MAX = 20


class LastSync(msgspec.Struct):
    """Shared by every process of a store. Times are seconds since 1970."""

    tried_at: float = 0
    synced_at: float | None = None
    log_stamp: str = ""
    failures: int = 0
    error: str | None = None
    ahead: int = 0
    behind: int = 0
    # Those of the last sync. A loss is kept until a sync that is run by hand has shown it.
    problems: list[str] = []
    leftovers: list[Leftover] = []

    def note(self, report: SyncReport) -> None:
        self.ahead, self.behind, self.leftovers = report.ahead, report.behind, report.leftovers
        self.problems = list(dict.fromkeys(self.problems + report.problems))[-_PROBLEMS_MAX:]


class Pairing(ABC):
    """Some spaces and their remote. Its files in `cache/` begin with `name`."""

    def __init__(self, store: Store, address: str, spaces: tuple[Space, ...], name: str) -> None:
        self.store, self.address, self.spaces, self._name = store, address, spaces, name

    @abstractmethod
    def exchanges(self) -> list[Exchange]:
        """All of them, with the remote as it is remembered."""

    def lock(self, wait_s: float | None) -> AbstractContextManager[None]:
        return self.store.disk.lock(self._path("lock"), wait_s)

    def last_sync(self) -> LastSync:
        return cache_files.load(self._path("json"), LastSync) or LastSync()

    def save(self, last: LastSync) -> None:
        """Needs the lock."""
        cache_files.save(self._path("json"), last)

    def sync(self, steps: Callable[[LastSync], SyncReport], *, unattended: bool) -> SyncReport:
        """If `unattended`, it raises `Busy` rather than wait for another sync, and saves its problems."""
        with self.lock(0 if unattended else None):
            last = self.last_sync()
            last.tried_at, last.log_stamp = time.time(), log_stamp(self.spaces)
            last.problems = [problem for problem in last.problems if problem.startswith(LOSS)]
            try:
                erasing.finish(self.store, clear_caches)
                report = steps(last)
            except Exception as error:
                last.failures, last.error = last.failures + 1, cause_of(error)
                self.save(last)
                raise
            last.note(report)
            last.synced_at, last.failures, last.error = time.time(), 0, None
            if not unattended:
                report.problems = last.problems
                last.problems = [problem for problem in report.problems if not problem.startswith(LOSS)]
            self.save(last)
        # Not saved with the other problems, which `status` would go on showing after the files are gone.
        report.problems = report.problems + leftover_warnings(self.address, report.leftovers)
        return report

    def _path(self, suffix: str) -> Path:
        # These are plain files, since a rebuild or an erasure deletes the folders in `cache/`.
        return cache_files.cache_root(self.store) / f"sync-{self._name}.{suffix}"


class ProjectPairing(Pairing):
    def __init__(self, store: Store, project_id: int, address: str, remote_id: int | None = None) -> None:
        name = f"{project_id}-{hash_of(address.encode())[:12]}{f'-{remote_id}' if remote_id else ''}"
        super().__init__(store, address, (store.project(project_id), store.space("library")), name)
        self.project_id, self._prefix = project_id, store.project(remote_id or project_id).name

    def exchanges(self) -> list[Exchange]:
        remote = remotes.connect(self.store, self.address, self.project_id)
        return [each for p in self.with_others() for each in (p.project(remote), p.library(remote))]

    def with_others(self) -> list["ProjectPairing"]:
        """Itself, then one for each other id of the project on the remote. Its lock covers them all."""
        others = other_ids(self.store, self.project_id)
        return [self, *(ProjectPairing(self.store, self.project_id, self.address, other) for other in others)]

    def project(self, remote: Remote) -> Exchange:
        space = self.spaces[0]
        return Exchange(self.store, space, remote, self._prefix, self._path("project"), clear_caches)

    def library(self, remote: Remote) -> Exchange:
        """Ask for it after the project has synced, since the project says which documents it lists."""
        store, project_id = self.store, self.project_id
        part = Part(lambda: library_records_for(store, project_id), is_listed(store, project_id))
        prefix = f"{self._prefix}/library"
        return Exchange(store, self.spaces[1], remote, prefix, self._path("library"), clear_caches, part)


def cause_of(error: Exception) -> str:
    """For a failure in a thread, where no caller is waiting to explain it."""
    return explain(error) if isinstance(error, MemkitError | OSError) else f"internal error ({error!r})."


def leftover_warnings(address: str, leftovers: list[Leftover]) -> list[str]:
    named = [
        f"erased text may remain in {os.path.join(address, leftover.path)}: {leftover.reason}."
        for leftover in leftovers[:_LEFTOVERS_NAMED_MAX]
    ]
    more = len(leftovers) - len(named)
    return named + [f"erased text may remain in {more:,} more, which --json lists."] * bool(more)


def combined(first: SyncReport, second: SyncReport) -> SyncReport:
    total = SyncReport(
        leftovers=list(dict.fromkeys(first.leftovers + second.leftovers)),
        problems=list(dict.fromkeys(first.problems + second.problems)),
    )
    for target, one, other in ((total, first, second), (total.traffic, first.traffic, second.traffic)):
        for name in (field.name for field in fields(target) if field.type is int):
            setattr(target, name, getattr(one, name) + getattr(other, name))
    return total
