import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from memkit.store.errors import UsageError
from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli import output
from memkit.tools.faces.cli.app import Invocation

if TYPE_CHECKING:
    from memkit.store.sync.run import SyncReport
    from memkit.tools.sync.operations import Synced


@click.command("sync")
@click.argument("remote", required=False)
@click.option("--project", metavar="NAME", help="The project to sync. Default: that of this folder.")
@click.option("--history", is_flag=True, help="Sync your own history and learned memory, encrypted.")
@click.option("--name", metavar="NAME", help="With --history: what to call this machine.")
@click.option("--change-passphrase", is_flag=True, help="With --history: set another passphrase.")
@click.option("--once", is_flag=True, help="Do not remember REMOTE.")
@click.option("--forget", is_flag=True, help="Stop syncing. The remote is left as it is.")
@click.option("--repair", is_flag=True, help="Check everything on the remote, and mend it from this store.")
@output.json_option
@click.pass_obj
def command(invocation: Invocation, /, history: bool, forget: bool, as_json: bool, **options: Any) -> None:
    """Exchange a project's memory, or your history, through a folder or S3.

    A project's events, pins and documents move; your history, learned memory and tokens do not. With
    --history, your conversations and learned memory go to your other machines, encrypted with a passphrase
    that each asks for once (or reads from MEMKIT_PASSPHRASE). REMOTE is remembered, and `memkit serve` then
    syncs it in the background.

    \b
    Examples:
      memkit sync ~/Dropbox/memkit
      memkit sync s3://our-bucket/memkit
      memkit sync --history ~/Dropbox/memkit --name laptop
      memkit sync
    """
    if history:
        _sync_history(invocation, forget=forget, as_json=as_json, **options)
        return
    if options.pop("name") is not None or options.pop("change_passphrase"):
        raise UsageError("--name and --change-passphrase go with --history.")
    from memkit.tools.sync.operations import SyncRequest, forget_remote, sync

    request = SyncRequest(**options)
    if forget:
        result = forget_remote(invocation.store, request)
        said = f"Forgot {result.forgotten}." if result.forgotten else "This project has no remote."
        output.answer(result, as_json, said)
        return
    report = sync(invocation.store, request)
    if as_json:
        output.print_json(report)
    else:
        _print_project(invocation, report)
        _print_remembered(report.remote, report.remembered_before, "memkit sync", once=request.once)
    if report.ahead:
        raise SystemExit(1)


def _sync_history(
    invocation: Invocation,
    project: str | None,
    forget: bool,
    change_passphrase: bool,
    as_json: bool,
    **options: Any,
) -> None:
    from memkit.tools.admin import history_sync
    from memkit.tools.sync.status import not_taken_note

    request, store = history_sync.HistorySyncRequest(**options), invocation.store
    if project is not None:
        raise UsageError("--history syncs every project's conversations. Leave out --project.")
    if forget + change_passphrase + any(value not in (None, False) for value in options.values()) > 1:
        raise UsageError("--forget and --change-passphrase each go with --history alone.")
    if forget:
        result = history_sync.forget_history_remote(store)
        said = (
            f"Forgot {result.forgotten} and its key." if result.forgotten else "Your history has no remote."
        )
        output.answer(result, as_json, said)
        return
    if change_passphrase:
        changed = history_sync.change_passphrase(store, partial(_ask_passphrase, "MEMKIT_NEW_PASSPHRASE"))
        output.answer(changed, as_json, "Changed. Machines that have joined go on working.")
        return
    ask = partial(_ask_passphrase, "MEMKIT_PASSPHRASE")
    report = history_sync.sync_history(store, request, ask, invocation.progress)
    if as_json:
        output.print_json(report)
    else:
        others = ", ".join(report.other_machines) or "none yet. Run `memkit sync --history REMOTE` on each"
        lines = [f"This machine is {report.machine}. Others: {others}."]
        lines += [
            note[0].upper() + note[1:]
            for note in filter(None, [not_taken_note(report.erasures_not_taken_by)])
        ]
        _print(
            report,
            report.remote,
            "up to date",
            lines,
            "run `memkit sync --history --repair` on another machine",
        )
        _print_remembered(report.remote, report.remembered_before, "memkit sync --history", once=request.once)
    if report.ahead:
        raise SystemExit(1)


def _ask_passphrase(variable: str, is_new: bool) -> str:
    if is_new:
        output.note(
            "Choose a passphrase of at least 12 characters, and keep it safe. A lost passphrase cannot be "
            "recovered: without it, or a machine that has joined, nobody can read the remote."
        )
    if variable in os.environ:
        return os.environ[variable].rstrip("\r\n")
    if not sys.stdin.isatty():
        raise UsageError(f"a passphrase is needed. Run this in a terminal, or set {variable}.")
    question = "New passphrase" if is_new else "Passphrase"
    return str(click.prompt(question, hide_input=True, confirmation_prompt=is_new, err=True))


def _print_project(invocation: Invocation, report: "Synced") -> None:
    from memkit.tools.team.conflicts import conflicts
    from memkit.tools.team.render import warning_lines

    project_id, idle, lines = report.project_id, "up to date", []
    if not invocation.store.project(project_id).exists():
        idle = f"nothing has been recorded for project {report.project_name} ({project_id}), there or here"
    if ids := ", ".join(map(str, report.other_ids)):
        lines.append(f"That includes copies under project {ids}, this repository's id by another address.")
    lines += warning_lines([conflict.warning for conflict in conflicts(invocation.store, project_id)])
    _print(report, report.remote, idle, lines, "ask a teammate to run `memkit sync --repair`")


def _print(report: "SyncReport", address: str, idle: str, more: list[str], way_to_mend: str) -> None:
    from memkit.tools.sync.status import confirmation_note, leftover_note

    if report.pulled or report.pushed:
        lines = [f"{address}: fetched {count(report.pulled, 'record')}, sent {report.pushed:,}."]
    elif report.ahead or report.behind or report.objects_missing or report.leftovers:
        lines = [f"{address}: nothing moved."]
    else:
        lines = [f"{address}: {idle}."]
    if report.blobs_erased:
        lines.append(f"Incoming erasures deleted text from {count(report.blobs_erased, 'stored text')} here.")
    if report.objects_cleared:
        lines.append(f"Cleared {count(report.objects_cleared, 'object')} from the remote.")
    if report.copies_cleared:
        lines.append(f"Deleted {count(report.copies_cleared, 'leftover file')} that held erased text.")
    if report.leftovers:
        lines.append(f"The erasure is not complete: {leftover_note(len(report.leftovers))}.")
    if report.behind or report.objects_missing:
        waiting = f"; {count(report.behind, 'record')} must wait" if report.behind else ""
        lines.append(
            f"Some of the remote's files are incomplete or were refused{waiting}. Sync again later; "
            f"if that lasts, {way_to_mend}."
        )
    for line in lines + more:
        click.echo(printable(line))
    for problem in filter(None, [*report.problems, confirmation_note(report.blobs_to_confirm)]):
        output.note(f"warning: {printable(problem)}")


def _print_remembered(address: str, before: str | None, command: str, *, once: bool) -> None:
    if address != before and not once:
        instead = f" in place of {before}" if before else ""
        click.echo(printable(f"Remembered{instead}: `{command}` and `memkit serve` will use it."))
