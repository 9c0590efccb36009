import re
import sys
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

from memkit.tools.common.text import one_line, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import note, page, print_json

if TYPE_CHECKING:
    from memkit.tools.admin.records.entry import LogEntry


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
@click.option("--author", metavar="NAME", help="Part of a person's or a client's name, in any case.")
@click.option("--all", "everything", is_flag=True, help="Every record, also inside a project.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.pass_obj
def command(
    invocation: Invocation,
    /,
    oneline: bool,
    max_count: int | None,
    everything: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List what was recorded, newest first.

    In a project that has events, it lists those. Anywhere else, or with --all,
    --space, --project or a --kind of record, it looks at the whole store.

    \b
    Examples:
      memkit log --oneline -n 10
      memkit log --author ada --kind decision
      memkit log --space history --since yesterday
    """
    from memkit.tools.admin.records.listing import LogRequest, log

    found = log(invocation.store, LogRequest(everything=everything, **filters))
    if max_count is not None:
        found = islice(found, min(max_count, sys.maxsize))
    first = next(found, None)
    if first is None:
        if not as_json and max_count != 0:
            note("No record fits." if any(filters.values()) else "Nothing has been recorded yet.")
    elif as_json:
        for entry in chain([first], found):
            print_json(entry.as_json(), one_line=True)
    elif oneline:
        page(map(_entry_line, chain([first], found)))
    else:
        page(chain(entry_lines(first), (line for entry in found for line in ("", *entry_lines(entry)))))


def _entry_line(entry: "LogEntry") -> str:
    ref, kind = entry.description.ref or entry.record.id[:12], entry.record.kind
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", ref)
    name = click.style(one_line(ref[:8] if is_uuid else ref, 200), fg="yellow")
    # An event's headline says its type, which tells more.
    label = "" if kind == "event" else click.style(f" {kind}", fg="cyan")
    headline = re.sub(rf"^{re.escape(kind)}:? ", "", entry.description.headline)
    return f"{name}{label} {one_line(headline, 200)}"


def entry_lines(entry: "LogEntry") -> list[str]:
    """As git shows a commit. Stored text is always indented, so it cannot pass for another entry."""
    record, description = entry.record, entry.description
    where = ", ".join(filter(None, (entry.space, one_line(entry.project_name or "", 120))))
    heading = click.style(f"{record.kind} {one_line(description.ref or record.id, 200)}", fg="yellow")
    author = " via ".join(filter(None, (entry.actor.person, entry.actor.client))) or "unknown"
    text = [description.headline, *(["", *description.body] if description.body else [])]
    return [
        f"{heading} {click.style(f'({where})', fg='cyan')}",
        f"Author: {one_line(author, 200)}",
        f"Date:   {record.time[:10]} {record.time[11:19]} UTC",
        "",
        *(f"    {line}".rstrip() for line in printable("\n".join(text)).split("\n")),
    ]
