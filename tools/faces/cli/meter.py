"""Showing the steps of a long command on standard error. A quick one shows nothing."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from memkit.store.progress import Progress

_SILENT_S = 1.0
_TERMINAL_EVERY_S = 0.2
_PLAIN_EVERY_S = 5.0
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def meter() -> Iterator[Progress]:
    is_terminal, was_shown = sys.stderr.isatty(), False
    due = time.monotonic() + (_SILENT_S if is_terminal else _PLAIN_EVERY_S)

    def show(step: str, done: int, total: int) -> None:
        nonlocal due, was_shown
        if (now := time.monotonic()) >= due:
            due, was_shown = now + (_TERMINAL_EVERY_S if is_terminal else _PLAIN_EVERY_S), True
            line = f"{step}: {done:,} of {total:,}"
            click.echo(_CLEAR_LINE + line if is_terminal else line, err=True, nl=not is_terminal)

    try:
        yield show
    finally:
        if is_terminal and was_shown:
            click.echo(_CLEAR_LINE, err=True, nl=False)
