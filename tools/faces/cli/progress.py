"""Showing a capture on standard error."""

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from memkit.projections.rules import Rules
from memkit.store.store import Store
from memkit.tools.capture.watch import LiveFile
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.output import note
from memkit.tools.history.refresh import Progress, Refresher

if TYPE_CHECKING:
    import rich.progress

# Less than this is over before a bar could be read.
_BAR_BYTES_MIN = 10_000_000
_PLAIN_LINE_EVERY_S = 5


def show_progress(store: Store) -> "TerminalProgress":
    progress = store.shared(Refresher).progress = TerminalProgress(store)
    return progress


class TerminalProgress(Progress):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._bars: rich.progress.Progress | None = None
        self._totals: dict[str, int] = {}
        self._done: Counter[str] = Counter()
        self._next_line_at = float("inf")

    def begin(self, pending: list[LiveFile], archive_bytes: int, index_bytes: int) -> None:
        if pending and not any(record.kind == "snapshot" for record in self._store.history.records()):
            self._announce(pending)
        steps = {"Archiving": archive_bytes, "Indexing": archive_bytes + index_bytes}
        self._totals, self._done = {step: total for step, total in steps.items() if total}, Counter()
        if steps["Indexing"] < _BAR_BYTES_MIN:
            return
        if not sys.stderr.isatty():
            self._next_line_at = 0
            return
        from rich import progress
        from rich.console import Console

        columns = (
            "{task.description}",
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
        )
        self._bars = progress.Progress(
            *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
        )
        self._tasks = {step: self._bars.add_task(step, total=total) for step, total in self._totals.items()}
        self._bars.start()

    def archived(self, count: int) -> None:
        self._advance("Archiving", count)

    def indexed(self, count: int) -> None:
        self._advance("Indexing", count)

    def end(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._next_line_at = None, float("inf")

    def _advance(self, step: str, byte_count: int) -> None:
        self._done[step] += byte_count
        if self._bars and step in self._tasks:
            self._bars.advance(self._tasks[step], byte_count)
        elif time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _PLAIN_LINE_EVERY_S
            note(
                ", ".join(
                    f"{name} {min(100, 100 * self._done[name] // total)}%"
                    for name, total in self._totals.items()
                )
            )

    def _announce(self, pending: list[LiveFile]) -> None:
        files, sizes = Counter(file.root for file in pending), Counter[object]()
        for file in pending:
            sizes[file.root] += file.size
        # Which files an exclusion covers is known only once they are read.
        unless = ", except what you excluded" if Rules(self._store.history).has_exclusions else ""
        note(printable(f"First run: copying these conversations into {self._store.path}{unless}"))
        for root, number in sorted(files.items()):
            note(
                printable(
                    f"  {root.origin:<12} {count(number, 'file'):>11} {size(sizes[root]):>9}  {root.folder}"
                )
            )
        note(
            "The originals are only read. `memkit exclude` keeps a "
            "project out; `memkit erase` removes text.\n"
        )
