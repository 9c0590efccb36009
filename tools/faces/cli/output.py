"""Printing and asking, the same way for every verb."""

import os
import sys
from collections.abc import Iterable

import click
import msgspec

from memkit.store.errors import UsageError
from memkit.tools.common.text import printable, visible, visible_json

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def print_json(value: object, *, one_line: bool = False) -> None:
    """A Struct's fields that it lists in `not_in_json` are left out."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.replace(
            value, **dict.fromkeys(getattr(value, "not_in_json", ()), msgspec.UNSET)
        )
    encoded = msgspec.json.encode(value)
    click.echo(visible_json((encoded if one_line else msgspec.json.format(encoded)).decode()))


def answer(result: msgspec.Struct, as_json: bool, *lines: str) -> None:
    """Print an operation's result, or else the lines that say it to a person."""
    if as_json:
        print_json(result)
    else:
        click.echo(printable("\n".join(lines)))


def page(lines: Iterable[str]) -> None:
    """Print lines, through a pager when they overflow a terminal."""
    lines = map(visible, lines)
    if not sys.stdout.isatty():
        for line in lines:
            click.echo(line)
        return
    os.environ.setdefault("LESS", "-FRX")
    click.echo_via_pager((f"{line}\n" for line in lines), color=False if os.environ.get("NO_COLOR") else None)


def local_time(timestamp: str | None) -> str:
    """A result's time, as a person here would say it."""
    from datetime import datetime

    try:
        return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}" if timestamp else "undated"
    except (ValueError, OverflowError):
        return f"{timestamp}"


def note(message: str) -> None:
    click.echo(visible(message), err=True)


def confirm(question: str, *, yes: bool) -> None:
    """Return only if the person agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError("nothing was changed. To go ahead, run this again with --yes.")
    if not click.confirm(question, err=True):
        raise UsageError("nothing was changed.")
