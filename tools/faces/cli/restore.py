import click

from memkit.tools.common.text import printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, print_json


@click.command()
@click.argument("session")
@click.option(
    "--into",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="DIR",
    help="Resume it in this checkout, in place of the folder that it was held in.",
)
@json_option
@click.pass_obj
def command(invocation: Invocation, session: str, into: str | None, as_json: bool) -> None:
    """Put an archived conversation back, so its client can resume it.

    SESSION is a session id, the start of one, or any locator that `recall` shows for the conversation.
    A file that differs from the archived one is never overwritten.

    \b
    Example:
      memkit restore 54a08472
    """
    from memkit.tools.admin.restore.write import RestoreRequest, restore

    restored = restore(invocation.store, RestoreRequest(session, into))
    if as_json:
        print_json(restored)
        return
    for file in restored.files:
        done = "Restored" if file.state == "restored" else "Already there:"
        click.echo(printable(f"{done} {file.path} ({size(file.bytes)})"))
    for warning in restored.warnings:
        note(printable(f"Warning: {warning}"))
    click.echo(printable(f"To resume it:\n  {restored.command}"))
