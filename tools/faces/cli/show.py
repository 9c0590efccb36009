import sys

import click

from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json


@click.command()
@click.argument("ref")
@click.option("--raw", is_flag=True, help="Leave secrets unmasked. When piped, a blob gives its exact bytes.")
@json_option
@click.pass_obj
def command(invocation: Invocation, ref: str, raw: bool, as_json: bool) -> None:
    """Print a conversation, event, document, memory, record or blob.

    REF is a locator, an id or a hash, or a prefix that fits only one.

    \b
    Example:
      memkit show "$(memkit log --oneline -n 1 | cut -d ' ' -f 1)"
    """
    from memkit.tools.admin.records.lookup import ShownBlob, ShownRecord, ShowRequest, show
    from memkit.tools.faces.cli.log import entry_lines

    shown = show(invocation.store, ShowRequest(ref, raw))
    if as_json:
        print_json(shown.result)
    elif raw and isinstance(shown, ShownBlob) and not sys.stdout.isatty():
        click.echo(shown.content, nl=False)
    else:
        heading = entry_lines(shown.entry) if isinstance(shown, ShownRecord) else []
        page([*heading, *map(printable, shown.lines)])
