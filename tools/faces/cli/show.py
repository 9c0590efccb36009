import sys

import click

from memkit.store.errors import UsageError
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, local_time, page, print_json


@click.command()
@click.argument("ref")
@click.option("--raw", is_flag=True, help="Leave secrets unmasked. When piped, a blob gives its exact bytes.")
@click.option("--dialogue", is_flag=True, help="Of a conversation, only the prompts and closing answers.")
@click.option("--markdown", is_flag=True, help="A conversation as Markdown, fit for a pull request.")
@json_option
@click.pass_obj
def command(
    invocation: Invocation, ref: str, raw: bool, dialogue: bool, markdown: bool, as_json: bool
) -> None:
    """Print a conversation, event, document, memory, record or blob.

    REF is a locator, an id or a hash, or a prefix that fits only one.

    \b
    Examples:
      memkit show 54a08472 --dialogue
      memkit show "$(memkit log --oneline -n 1 | cut -d ' ' -f 1)"
    """
    from memkit.tools.admin.records.lookup import ShownBlob, ShownRecord, ShowRequest, show
    from memkit.tools.faces.cli.log import entry_lines

    if dialogue or markdown:
        if raw or (markdown and as_json):
            raise UsageError("--dialogue and --markdown do not go with --raw, nor --markdown with --json.")
        _show_dialogue(invocation, ref, dialogue, markdown, as_json)
        return
    shown = show(invocation.store, ShowRequest(ref, raw))
    if as_json:
        print_json(shown.result)
    elif raw and isinstance(shown, ShownBlob) and not sys.stdout.isatty():
        click.echo(shown.content, nl=False)
    else:
        heading = entry_lines(shown.entry) if isinstance(shown, ShownRecord) else []
        page([*heading, *map(printable, shown.lines)])


def _show_dialogue(invocation: Invocation, ref: str, is_bare: bool, markdown: bool, as_json: bool) -> None:
    from memkit.tools.common.arguments import request_of
    from memkit.tools.history.arguments import SessionsRequest
    from memkit.tools.history.dialogue import read_session
    from memkit.tools.history.sessions_text import turn_lines

    arguments = {"session_id": printable(ref), "limit": sys.maxsize, "turn": 1 if is_bare else None}
    request = request_of(arguments, SessionsRequest)
    if markdown:
        from memkit.tools.faces.cli.markdown import PAGE_BYTES, ROOM, markdown_of

        page([markdown_of(read_session(invocation.store, request, ROOM, PAGE_BYTES))])
    elif as_json:
        print_json(read_session(invocation.store, request))
    else:
        turns = read_session(invocation.store, request).turns
        page([line for turn in turns for line in turn_lines(turn, local_time, with_summary=False)][1:])
