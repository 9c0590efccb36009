"""Showing the steps of a long command on standard error. A quick one shows nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from memkit.store.progress import Progress
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.output import note

# Less than this is over before a bar could be read. More is shown at once.
_BYTES_MIN = 10_000_000
_TERMINAL_QUIET_S = 1
_PLAIN_LINE_EVERY_S = 5


class TerminalProgress(Progress):
    """Draws bars on a terminal. Anywhere else it prints a line every few seconds."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # For each step that is under way: how much is done, the total, and whether those are bytes.
        self._steps: dict[str, tuple[int, int, bool]] = {}
        self._bars: Any = None
        self._due = 0.0

    def note(self, text: str) -> None:
        note(printable(text))

    @contextmanager
    def step(self, name: str, total: int, *, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
        def advance(amount: int) -> None:
            with self._lock:
                if name in self._steps:
                    self._steps[name] = (min(total, self._steps[name][0] + amount), total, in_bytes)
                    if time.monotonic() >= self._due:
                        self._draw()

        if total >= (_BYTES_MIN if in_bytes else 1):
            quiet_s = _TERMINAL_QUIET_S if sys.stderr.isatty() else _PLAIN_LINE_EVERY_S
            self._due = time.monotonic() if in_bytes else self._due or time.monotonic() + quiet_s
            self._steps[name] = (0, total, in_bytes)
        try:
            yield advance
        finally:
            with self._lock:
                if self._steps.pop(name, None) and not self._steps:
                    self.close()

    def close(self) -> None:
        """Take the bars off the screen."""
        with self._lock:
            if self._bars:
                self._bars.stop()
            self._bars, self._steps = None, {}

    def _draw(self) -> None:
        if not sys.stderr.isatty():
            self._due = time.monotonic() + _PLAIN_LINE_EVERY_S
            note(", ".join(_words(name, *step) for name, step in self._steps.items()))
            return
        self._due = time.monotonic() + 0.2
        if self._bars is None:
            from rich import console, progress

            columns = ("{task.description}", progress.BarColumn(), progress.TimeRemainingColumn())
            self._bars = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4
            )
            self._bars.start()
        tasks = {task.fields["step"]: task.id for task in self._bars.tasks}
        for name, step in self._steps.items():
            task = tasks[name] if name in tasks else self._bars.add_task(name, step=name)
            self._bars.update(task, description=_words(name, *step), completed=step[0], total=step[1])


def _words(name: str, done: int, total: int, in_bytes: bool) -> str:
    return f"{name} {100 * done // total}%" if in_bytes else f"{name}: {done:,} of {total:,}"
