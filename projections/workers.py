"""Running jobs on a space in other processes, so that a large capture or rebuild uses every core.

A job is a module's function, whose first argument is the space. It takes no lock and writes only scratch
files, so a worker can die at any moment. Workers are not forked, since the parent has threads and open
databases; nor does `multiprocessing` start them, since it would run the caller's main script again.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from memkit.store.errors import UsageError
from memkit.store.space import Space
from memkit.store.store import Store

Job = Callable[..., Any]

_WORKERS_MAX = 8
# Enough to yield to what the person is doing, without starving on a busy machine.
_NICENESS = 4


class Runner:
    """Runs each job at once, in this process."""

    # How many jobs are worth having under way.
    slots = 1

    def __init__(self, space: Space) -> None:
        self._space = space

    def submit(self, job: Job, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(job(self._space, *arguments))
        return future

    def close(self) -> None:
        pass


class Workers(Runner):
    def __init__(self, store: Store, space: Space, count: int) -> None:
        super().__init__(space)
        # One job waits for each worker, so that none is idle while the parent commits.
        self.slots = 2 * count
        # The same folders to import from, but not the working directory, which may hold anything.
        program = (
            f"import sys; sys.path[:] = {[p for p in sys.path if p]!r}; import {__name__} as w; w.work()"
        )
        self._command = [sys.executable, "-P", "-c", program, str(store.path), space.name]
        self._threads = ThreadPoolExecutor(count, "memkit-worker")
        self._started: list[subprocess.Popen[bytes]] = []
        self._own, self._is_closed = threading.local(), False

    def submit(self, job: Job, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._run, job, arguments)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._started):
            process.kill()
        self._threads.shutdown()
        for process in self._started:
            with suppress(OSError), process:
                process.kill()

    def _run(self, job: Job, arguments: tuple[Any, ...]) -> Any:
        try:
            if getattr(self._own, "process", None) is None:
                # In a session of its own, Ctrl-C reaches only the parent, which then ends it.
                pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                self._own.process = subprocess.Popen(self._command, start_new_session=True, **pipes)
                self._started.append(self._own.process)
            pickle.dump((job, arguments), self._own.process.stdin, pickle.HIGHEST_PROTOCOL)
            self._own.process.stdin.flush()
            result, error = pickle.load(self._own.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            # The worker could not start, or was killed. Its job is no less due.
            self._own.process = None
            return None if self._is_closed else job(self._space, *arguments)
        if error:
            raise error
        return result


def worker_count() -> int:
    """One for each core that this process may use. With one core, or `MEMKIT_WORKERS=0`, there are none."""
    if chosen := os.environ.get("MEMKIT_WORKERS"):
        if not (chosen.isascii() and chosen.isdigit() and len(chosen) < 3):
            raise UsageError(f"MEMKIT_WORKERS is {chosen[:20]!r}. It must be a number from 0 to 99.")
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return 0 if cores < 2 else min(cores, _WORKERS_MAX)


def work() -> None:
    """A worker's main function."""
    os.nice(_NICENESS)
    os.umask(0o077)
    # Parsing makes millions of objects and no cycles.
    gc.set_threshold(100_000)
    space, jobs = Store(Path(sys.argv[1])).space(sys.argv[2]), SimpleQueue[tuple[Job, tuple[Any, ...]]]()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            # The pipe closes when the parent ends, however it ends.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, arguments = jobs.get()
        answer: tuple[Any, Exception | None]
        try:
            answer = job(space, *arguments), None
        except Exception as error:
            answer = None, error
        try:
            pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(0)
