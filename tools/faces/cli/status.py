from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memkit.store.store import Store
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.history.gaps import standing_note

if TYPE_CHECKING:
    from memkit.tools.admin.status import OwnerStatus

_FILES_LISTED_MAX = 30


@click.command()
@click.option("--all", "--files", "list_all", is_flag=True, help="List every file, not only the problems.")
@json_option
@click.pass_obj
def command(invocation: Invocation, list_all: bool, as_json: bool) -> None:
    """Show what is archived, and what became of each file.

    It captures first, so the answer is current.

    \b
    Examples:
      memkit status
      memkit status --all | grep excluded
    """
    from memkit.tools.admin.status import owner_status

    status = owner_status(invocation.store, invocation.progress)
    if as_json:
        print_json(status)
    else:
        page(map(printable, [*_lines(invocation.store, status), *_file_lines(status, list_all)]))


def _lines(store: Store, status: "OwnerStatus") -> Iterator[str]:
    from memkit.tools.clients.wording import state_lines
    from memkit.tools.history.render import verdict

    yield f"{verdict('status', status.outcome, not status.capturing)} {status.meaning}"
    yield ""
    read_only = ", read-only" if store.is_read_only() else ""
    yield f"Store       {store.path} ({size(status.state_bytes)}{read_only})"
    texts = count(status.evidence_spans, "searchable text")
    yield f"History     {count(status.conversations, 'conversation')}, {texts}"
    origins = f": {status.origins()}" if status.origins() else ""
    yield f"Archive     {size(status.archived_bytes)} in {count(status.source_files, 'file')}{origins}"
    if status.only_in_archive:
        yield f"            {status.only_in_archive:,} of them no longer at their source"
    states = ", ".join(f"{number:,} {state}" for state, number in status.files_by_state.items())
    if note := standing_note(store):
        yield f"            {note}"
    yield f"Files       {states or 'none found'}"
    if status.unknown_kinds:
        yield f"Unknown     {status.unknown_records()}"
        yield "            A client's format may have changed. A newer memkit can read them from the archive."
    captured = status.last_capture_at
    yield f"Captured    {captured[:19].replace('T', ' ') + ' UTC' if captured else 'never'}"
    for remote in status.remotes:
        first, *rest = remote.lines()
        yield f"Remote      {first}"
        yield from (f"          {line}" for line in rest)
    yield "\nClients" if status.clients else "Clients     none found"
    yield from state_lines(status.clients)


def _file_lines(status: "OwnerStatus", list_all: bool) -> Iterator[str]:
    from memkit.tools.admin.status import is_problem

    if status.error:
        yield f"\nNothing new can be archived: {status.error}"
    listed = [file for file in status.files if list_all or is_problem(file)]
    shown = listed if list_all else listed[:_FILES_LISTED_MAX]
    if shown:
        yield ""
    for file in shown:
        yield f"{file.state:<13} {file.full_path}{f': {file.reason}' if file.reason else ''}"
    if len(listed) > len(shown):
        yield f"… and {len(listed) - len(shown):,} more."
    if not list_all and len(status.files) > len(shown):
        yield "\n`memkit status --all` lists every file."
