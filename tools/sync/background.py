"""Keeping remembered remotes in sync while a server runs."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from memkit.store.errors import MemkitError
from memkit.store.space import log_stamp
from memkit.store.store import Store
from memkit.tools.sync import remotes

if TYPE_CHECKING:
    from memkit.tools.sync.pairing import Pairing

_POLL_S = 1.0
# The least time between two syncs with a remote, the time after which an idle one is synced all the
# same, and the longest pause after failures. Every process of a store shares them.
_GAP_S = 5.0
_IDLE_S = 60.0
_BACKOFF_MAX_S = 300.0


class Job(NamedTuple):
    name: Hashable
    pairing: "Pairing"
    sync: Callable[[], None]


Jobs = Callable[[Store], Iterable[Job]]


def start(store: Store, jobs: Jobs) -> threading.Event:
    """Returns at once; set the event to stop. Exit never waits: an interrupted sync loses nothing."""
    stop = threading.Event()
    threading.Thread(target=_watch, args=(store, jobs, stop), name="sync", daemon=True).start()
    return stop


def project_jobs(store: Store) -> Iterator[Job]:
    for project_id, address in remotes.remembered(store).items():
        # Imported late, here and below: a server with no remote never pays for sync.
        from memkit.tools.sync.pairing import ProjectPairing

        sync = partial(_sync_project, store, project_id, address)
        yield Job(project_id, ProjectPairing(store, project_id, address), sync)


def _watch(store: Store, jobs: Jobs, stop: threading.Event) -> None:
    workers: dict[Hashable, threading.Thread] = {}
    started_at = time.time()
    while True:
        # Settings are read each time, so a remote that is added or forgotten needs no restart.
        with suppress(MemkitError, OSError):
            for job in jobs(store):
                if job.name not in workers or not workers[job.name].is_alive():
                    # A thread for each, so that one unreachable remote holds up no other.
                    arguments = (job, started_at, stop)
                    workers[job.name] = threading.Thread(target=_sync_if_due, args=arguments, daemon=True)
                    workers[job.name].start()
        if stop.wait(_POLL_S):
            return


def _sync_if_due(job: Job, started_at: float, stop: threading.Event) -> None:
    pairing, store = job.pairing, job.pairing.store
    try:
        if not store.exists() or store.is_read_only():
            return
        last = pairing.last_sync()
        if last.tried_at < started_at:
            # A new server syncs soon: its session needs the news, and its settings may have been fixed.
            pause_s = _GAP_S
        elif last.failures:
            pause_s = min(_GAP_S * 2 ** min(last.failures, 10), _BACKOFF_MAX_S)
        else:
            pause_s = _IDLE_S if last.log_stamp == log_stamp(pairing.spaces) else _GAP_S
        if not 0 <= time.time() - last.tried_at < pause_s:
            job.sync()
    except Exception:
        # `memkit status` shows the failure. On a full disk it cannot be recorded, so pause here too.
        stop.wait(_GAP_S)


def _sync_project(store: Store, project_id: int, address: str) -> None:
    from memkit.tools.sync.operations import sync_project
    from memkit.tools.team.conflicts import conflicts

    if sync_project(store, project_id, address, unattended=True).pulled:
        # This query updates the caches now, so that no later call has to.
        conflicts(store, project_id)
