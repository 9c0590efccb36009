import click

from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, json_option, note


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
    from memkit.tools.admin.capture import capture

    captured = capture(invocation.store, invocation.progress)
    for file in () if as_json else captured.failed:
        note(printable(f"Not archived: {file.full_path} {file.reason}."))
    answer(captured, as_json, captured.summary())
