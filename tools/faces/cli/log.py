import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import note, page, print_json


@click.command()
@click.option("--oneline", is_flag=True, help="One line for each record.")
@click.option("-n", "--max-count", type=click.IntRange(min=0), metavar="N", help="Stop after N records.")
@click.option("--since", metavar="DATE", help="Such as 2026-03-14, yesterday or '2 weeks ago'.")
@click.option("--space", metavar="NAME", help="history, learned, library, access, projects or projects/ID.")
@click.option(
    "--project", metavar="NAME", help="One project's records and conversations: a name, id or folder."
)
@click.option(
    "--kind", metavar="KIND", help="A kind of record (snapshot, event…) or type of event (decision…)."
)
@click.option("--all", "everything", is_flag=True, help="Every record, also inside a project.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.pass_obj
def command(
    invocation: Invocation,
    oneline: bool,
    max_count: int | None,
    since: str | None,
    space: str | None,
    project: str | None,
    kind: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    """List what was recorded, newest first.

    In a project that has events, it lists those. Anywhere else, or with --all,
    --space, --project or a --kind of record, it looks at the whole store.

    \b
    Examples:
      memkit log --oneline -n 10
      memkit log --space history --since yesterday
    """
    from memkit.tools.admin.records.listing import Selection, entries
    from memkit.tools.common.dates import parse_date

    selection = Selection(parse_date(since) if since else None, space, project, kind)
    found = entries(invocation.store, Path.cwd(), selection, everything=everything)
    if max_count is not None:
        found = islice(found, min(max_count, sys.maxsize))
    first = next(found, None)
    if first is None:
        if not as_json and max_count != 0:
            note("Nothing has been recorded yet." if selection == Selection() else "No record fits.")
        return

    def lines() -> Iterator[str]:
        yield from first.lines()
        for entry in found:
            yield from ["", *entry.lines()]

    if as_json:
        for entry in chain([first], found):
            print_json(entry.as_json(), one_line=True)
    else:
        page((entry.line() for entry in chain([first], found)) if oneline else lines())
