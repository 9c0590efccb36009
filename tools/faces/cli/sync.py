from typing import TYPE_CHECKING, Any

import click

from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli import output
from memkit.tools.faces.cli.app import Invocation

if TYPE_CHECKING:
    from memkit.tools.sync.operations import Synced


@click.command("sync")
@click.argument("remote", required=False)
@click.option("--project", metavar="NAME", help="The project to sync. Default: that of this folder.")
@click.option("--once", is_flag=True, help="Do not remember REMOTE.")
@click.option("--forget", is_flag=True, help="Stop syncing the project. Its remote is left as it is.")
@click.option("--repair", is_flag=True, help="Check everything on the remote, and mend it from this store.")
@output.json_option
@click.pass_obj
def command(invocation: Invocation, /, forget: bool, as_json: bool, **options: Any) -> None:
    """Exchange a project's memory through a folder or S3.

    Its events, pins and documents move; your history, learned memory and tokens never do. REMOTE is
    remembered, and `memkit serve` then syncs it in the background.

    \b
    Examples:
      memkit sync ~/Dropbox/memkit
      memkit sync s3://our-bucket/memkit
      memkit sync
    """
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
        _print(invocation, report)
        if report.remote != report.remembered_before and not request.once:
            instead = f" in place of {report.remembered_before}" if report.remembered_before else ""
            click.echo(printable(f"Remembered{instead}: `memkit sync` and `memkit serve` will use it."))
    if report.ahead:
        raise SystemExit(1)


def _print(invocation: Invocation, report: "Synced") -> None:
    from memkit.tools.sync.status import confirmation_note, leftover_note
    from memkit.tools.team.conflicts import conflicts
    from memkit.tools.team.render import warning_lines

    project_id, address = report.project_id, report.remote
    if report.pulled or report.pushed:
        lines = [f"{address}: fetched {count(report.pulled, 'record')}, sent {report.pushed:,}."]
    elif report.ahead or report.behind or report.objects_missing or report.leftovers:
        lines = [f"{address}: nothing moved."]
    elif invocation.store.project(project_id).exists():
        lines = [f"{address}: up to date."]
    else:
        project = f"{report.project_name} ({project_id})"
        lines = [f"{address}: nothing has been recorded for project {project}, there or here."]
    if ids := ", ".join(map(str, report.other_ids)):
        lines.append(f"That includes copies under project {ids}, this repository's id by another address.")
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
            "if that lasts, ask a teammate to run `memkit sync --repair`."
        )
    lines += warning_lines([conflict.warning for conflict in conflicts(invocation.store, project_id)])
    for line in lines:
        click.echo(printable(line))
    for problem in filter(None, [*report.problems, confirmation_note(report.blobs_to_confirm)]):
        output.note(f"warning: {printable(problem)}")
