"""Keeping remembered remotes in sync while a server runs."""

import threading
import time
from contextlib import suppress

from memkit.store.errors import MemkitError
from memkit.store.space import log_stamp
from memkit.store.store import Store
from memkit.tools.sync import remotes

_POLL_S = 1.0
# The least time between two syncs of a project, the time after which an idle one is synced all the
# same, and the longest pause after failures. Every process of a store shares them.
_GAP_S = 5.0
_IDLE_S = 60.0
_BACKOFF_MAX_S = 300.0


def start(store: Store) -> threading.Event:
    """Returns at once; set the event to stop. Exit never waits: an interrupted sync loses nothing."""
    stop = threading.Event()
    threading.Thread(target=_watch, args=(store, stop), name="sync", daemon=True).start()
    return stop


def _watch(store: Store, stop: threading.Event) -> None:
    workers: dict[int, threading.Thread] = {}
    started_at = time.time()
    while True:
        # Settings are read each time, so a remote that is added or forgotten needs no restart.
        with suppress(MemkitError, OSError):
            for project_id, address in remotes.remembered(store).items():
                if project_id not in workers or not workers[project_id].is_alive():
                    # A thread for each, so that one unreachable remote holds up no other.
                    arguments = (store, project_id, address, started_at, stop)
                    workers[project_id] = threading.Thread(target=_sync_if_due, args=arguments, daemon=True)
                    workers[project_id].start()
        if stop.wait(_POLL_S):
            return


def _sync_if_due(
    store: Store, project_id: int, address: str, started_at: float, stop: threading.Event
) -> None:
    # Imported late, here and below: a server with no remote never pays for sync.
    from memkit.tools.sync.pairing import Pairing

    try:
        if not store.exists() or store.is_read_only():
            return
        pairing = Pairing(store, project_id, address)
        last = pairing.last_sync()
        if last.tried_at < started_at:
            # A new server syncs soon: its session needs the news, and its settings may have been fixed.
            pause_s = _GAP_S
        elif last.failures:
            pause_s = min(_GAP_S * 2 ** min(last.failures, 10), _BACKOFF_MAX_S)
        else:
            pause_s = _IDLE_S if last.log_stamp == log_stamp(pairing.spaces) else _GAP_S
        if not 0 <= time.time() - last.tried_at < pause_s:
            _sync(store, project_id, address)
    except Exception:
        # `memkit status` shows the failure. On a full disk it cannot be recorded, so pause here too.
        stop.wait(_GAP_S)


def _sync(store: Store, project_id: int, address: str) -> None:
    from memkit.tools.sync.operations import sync_project
    from memkit.tools.team.conflicts import conflicts

    if sync_project(store, project_id, address, unattended=True).pulled:
        # This query updates the caches now, so that no later call has to.
        conflicts(store, project_id)
