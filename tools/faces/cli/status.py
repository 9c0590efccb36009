from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memkit.store.store import Store
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.history.gaps import standing_note

if TYPE_CHECKING:
    from memkit.tools.admin.status import Report
    from memkit.tools.sync.status import RemoteStatus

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
    from memkit.tools.admin.status import status
    from memkit.tools.faces.cli.progress import show_progress
    from memkit.tools.sync.status import sync_status

    store = invocation.store
    show_progress(store)
    report, remotes = status(store), sync_status(store)
    if as_json:
        print_json(
            report.status.as_dict() | {"files": report.files, "error": report.error, "remotes": remotes}
        )
    else:
        lines = [
            *_lines(store, report),
            *_remote_lines(remotes),
            *_client_lines(store),
            *_file_lines(report, list_all),
        ]
        page(map(printable, lines))


def _remote_lines(remotes: "list[RemoteStatus]") -> Iterator[str]:
    for remote in remotes:
        first, *rest = remote.lines()
        yield f"Remote      {first}"
        yield from (f"          {line}" for line in rest)


def _client_lines(store: Store) -> Iterator[str]:
    from memkit.tools.clients.status import registration_states
    from memkit.tools.clients.wording import state_lines

    found = {
        key: c for key, c in registration_states(store).items() if c.state != "unavailable" or c.diagnosis
    }
    yield "\nClients" if found else "Clients     none found"
    yield from state_lines(found)


def _lines(store: Store, report: "Report") -> Iterator[str]:
    from memkit.tools.history.render import verdict

    status = report.status
    yield f"{verdict('status', status.outcome, not status.capturing)} {status.meaning}"
    yield ""
    yield (
        f"Store       {store.path} "
        f"({size(status.state_bytes)}{', read-only' if store.is_read_only() else ''})"
    )
    yield (
        f"History     {count(status.conversations, 'conversation')}, "
        f"{count(status.evidence_spans, 'searchable text')}"
    )
    origins = ", ".join(
        f"{origin} {files}" for origin, files in status.source_files_by_origin.items() if files
    )
    yield f"Archive     {size(status.archived_bytes)} in {count(status.source_files, 'file')}" + (
        f": {origins}" if origins else ""
    )
    if status.only_in_archive:
        yield f"            {status.only_in_archive:,} of them no longer at their source"
    states = ", ".join(f"{number:,} {state}" for state, number in status.files_by_state.items())
    if note := standing_note(store):
        yield f"            {note}"
    yield f"Files       {states or 'none found'}"
    captured = status.last_capture_at
    yield f"Captured    {captured[:19].replace('T', ' ') + ' UTC' if captured else 'never'}"


def _file_lines(report: "Report", list_all: bool) -> Iterator[str]:
    from memkit.tools.admin.status import is_problem

    if report.error:
        yield f"\nNothing new can be archived: {report.error}"
    listed = [file for file in report.files if list_all or is_problem(file)]
    shown = listed if list_all else listed[:_FILES_LISTED_MAX]
    if shown:
        yield ""
    for file in shown:
        yield f"{file.state:<13} {file.full_path}{f': {file.reason}' if file.reason else ''}"
    if len(listed) > len(shown):
        yield f"… and {len(listed) - len(shown):,} more."
    if not list_all and len(report.files) > len(shown):
        yield "\n`memkit status --all` lists every file."
