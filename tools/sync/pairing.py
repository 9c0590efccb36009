"""One project and one remote: what they exchange, and how their last sync went."""

import os
from contextlib import AbstractContextManager
from dataclasses import fields
from pathlib import Path

import msgspec

from memkit.projections.cache import discard_caches
from memkit.store import cache_files
from memkit.store.blobs import hash_of
from memkit.store.errors import MemkitError, explain
from memkit.store.store import Store
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.remote import Remote
from memkit.store.sync.run import Part, Report
from memkit.store.sync.strays import Leftover
from memkit.tools.sync.other_ids import other_ids
from memkit.tools.team.library import is_listed, library_records_for

_PROBLEMS_MAX = 20
_LEFTOVERS_NAMED_MAX = 20


class Outcome(msgspec.Struct):
    """Shared by every process of a store. Times are seconds since 1970."""

    tried_at: float = 0
    synced_at: float | None = None
    # The `log_stamp` of the project and the library when the last try began.
    log_stamp: str = ""
    failures: int = 0
    error: str | None = None
    ahead: int = 0
    behind: int = 0
    # Those of the last sync, and losses until a sync that someone runs by hand has shown them.
    problems: list[str] = []
    leftovers: list[Leftover] = []

    def note(self, report: Report) -> None:
        self.ahead, self.behind, self.leftovers = report.ahead, report.behind, report.leftovers
        self.problems = list(dict.fromkeys(self.problems + report.problems))[-_PROBLEMS_MAX:]


class Pairing:
    def __init__(self, store: Store, project_id: int, address: str, remote_id: int | None = None) -> None:
        self.store, self.project_id, self.address = store, project_id, address
        self._remote_id = remote_id or project_id
        self._prefix = store.project(self._remote_id).name
        self.spaces = store.project(project_id), store.space("library")

    def with_others(self) -> list["Pairing"]:
        """Itself, then one for each other id of the project on the remote. Its lock covers them all."""
        others = other_ids(self.store, self.project_id)
        return [self, *(Pairing(self.store, self.project_id, self.address, other) for other in others)]

    def lock(self, wait_s: float | None) -> AbstractContextManager[None]:
        return self.store.disk.lock(self._path("lock"), wait_s)

    def project(self, remote: Remote) -> Exchange:
        space = self.spaces[0]
        return Exchange(self.store, space, remote, self._prefix, self._path("project"), discard_caches)

    def library(self, remote: Remote) -> Exchange:
        """Ask for it after the project has synced, since the project says which documents it lists."""
        store, project_id = self.store, self.project_id
        part = Part(lambda: library_records_for(store, project_id), is_listed(store, project_id))
        prefix = f"{self._prefix}/library"
        return Exchange(store, self.spaces[1], remote, prefix, self._path("library"), discard_caches, part)

    def outcome(self) -> Outcome:
        return cache_files.load(self._path("json"), Outcome) or Outcome()

    def save(self, outcome: Outcome) -> None:
        """Needs the lock."""
        cache_files.save(self._path("json"), outcome)

    def _path(self, suffix: str) -> Path:
        # Not in a folder: those are caches, which a rebuild or an erasure would wait for and delete.
        key = hash_of(self.address.encode())[:12]
        other = "" if self._remote_id == self.project_id else f"-{self._remote_id}"
        return cache_files.cache_root(self.store) / f"sync-{self.project_id}-{key}{other}.{suffix}"


def cause_of(error: Exception) -> str:
    """For a failure in a thread, where no caller is waiting to explain it."""
    if isinstance(error, OSError):
        return explain(error)
    return str(error) if isinstance(error, MemkitError) else f"internal error ({error!r})."


def leftover_warnings(address: str, leftovers: list[Leftover]) -> list[str]:
    named = [
        f"erased text may remain in {os.path.join(address, leftover.path)}: {leftover.reason}."
        for leftover in leftovers[:_LEFTOVERS_NAMED_MAX]
    ]
    more = len(leftovers) - len(named)
    return named + [f"erased text may remain in {more:,} more, which --json lists."] * bool(more)


def combined(first: Report, second: Report) -> Report:
    total = Report(
        leftovers=list(dict.fromkeys(first.leftovers + second.leftovers)),
        problems=list(dict.fromkeys(first.problems + second.problems)),
    )
    for target, one, other in ((total, first, second), (total.traffic, first.traffic, second.traffic)):
        for name in (field.name for field in fields(target) if field.type is int):
            setattr(target, name, getattr(one, name) + getattr(other, name))
    return total
