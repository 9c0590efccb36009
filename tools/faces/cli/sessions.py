import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

import click

from memkit.tools.common.arguments import request_of
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import local_time, note, page, print_json
from memkit.tools.history.arguments import Origin, SessionsRequest

if TYPE_CHECKING:
    from memkit.tools.history.listing import Heading

_ON_A_TERMINAL, _FILES_SHOWN = 50, 3


@click.command()
@click.option("--project", "-p", metavar="DIR|NAME", help="Only this project; . is the one you are in.")
@click.option("--branch", "-b", metavar="NAME", help="Only those that worked on this branch.")
@click.option(
    "--client",
    "--origin",
    "source_origin",
    type=click.Choice(get_args(Origin)),
    metavar="CLIENT",
    help=f"One of {', '.join(get_args(Origin))}.",
)
@click.option("--after", "--since", metavar="DATE", help="Active since then: yesterday, 2026-03-14…")
@click.option("--before", "--until", metavar="DATE", help="Active before then.")
@click.option("--file", "-f", metavar="PATH", help="Only those that edited this file, or in this folder.")
@click.option(
    "--limit",
    "--max-count",
    "-n",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"At most N. Default: {_ON_A_TERMINAL} on a terminal, else all.",
)
@click.option(
    "--skip", "offset", type=click.IntRange(min=0), default=0, metavar="N", help="Leave out the first N."
)
@click.option("--oneline", is_flag=True, help="Only the id and title of each.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.pass_obj
def command(
    invocation: Invocation, /, limit: int | None, oneline: bool, as_json: bool, **options: str | int | None
) -> None:
    """List conversations, the latest first.

    \b
    Examples:
      memkit sessions --project . --since yesterday
      memkit sessions --branch main --client codex
      memkit sessions --file src/cart.py --json
    """
    from memkit.tools.history.listing import list_sessions
    from memkit.tools.history.refresh import Refresher

    limit = limit or (_ON_A_TERMINAL if sys.stdout.isatty() and not as_json else sys.maxsize)
    request = request_of(options | {"limit": limit}, SessionsRequest)
    invocation.store.shared(Refresher).progress = invocation.progress
    listing = list_sessions(invocation.store, request, None if as_json else _FILES_SHOWN)
    if as_json:
        for heading in listing.conversations:
            print_json(heading, one_line=True)
    elif listing.conversations:
        page(_lines(listing.conversations, oneline))
    elif listing.total:
        note(f"There are only {listing.total:,}.")
    elif any(options.values()):
        note("No conversation fits.")
    else:
        note("No conversation is archived. `memkit source list` shows where memkit looks.")
    if listing.next_offset and not as_json:
        shown = f"{len(listing.conversations):,} of {listing.total:,}"
        note(f"{shown}. --skip {listing.next_offset} lists older ones.")
    for warning in listing.warnings:
        note(f"Warning: {warning}")


def _lines(headings: list["Heading"], oneline: bool) -> Iterator[str]:
    from memkit.tools.history.sessions_text import facts_line, files_line

    for heading in headings:
        yield from [""] if heading is not headings[0] and not oneline else []
        yield f"{click.style(heading.short_id, fg='yellow')} {heading.title or 'Untitled'}"
        if not oneline:
            yield click.style(f"    {facts_line(heading, local_time)}", dim=True)
            yield from [f"    {files_line(heading, _FILES_SHOWN)}"] if heading.files else []
