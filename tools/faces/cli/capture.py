import click

from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, print_json


@click.command()
@json_option
@click.pass_obj
def command(invocation: Invocation, as_json: bool) -> None:
    """Archive and index whatever is new in your conversations.

    It goes newest first, and is safe to interrupt: the next run carries on. Recall and the hooks capture
    too, so this is mainly for a first run or a scheduled job.

    \b
    Example:
      memkit capture
    """
    from memkit.tools.faces.cli.progress import show_progress
    from memkit.tools.history.refresh import Refresher

    show_progress(invocation.store)
    refresher = invocation.store.shared(Refresher)
    totals = refresher.refresh()
    failures = refresher.capture.failures()
    if as_json:
        print_json({"archivedFiles": totals.files, "archivedBytes": totals.bytes, "failed": failures})
        return
    for file in failures:
        note(printable(f"Not archived: {file.full_path} {file.reason}."))
    click.echo(
        f"Archived {size(totals.bytes)} from {count(totals.files, 'file')}."
        if totals.files
        else "Nothing new to archive."
    )
