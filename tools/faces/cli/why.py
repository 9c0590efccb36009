import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memkit.store.errors import UsageError
from memkit.tools.common.arguments import request_of
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.why.request import WhyRequest

if TYPE_CHECKING:
    from memkit.tools.why.render import Row
    from memkit.tools.why.results import Why

_QUOTED_LINES_MAX = 6
_TITLE_COLUMNS = 24
_LINES_SHOWN_MAX = 12


@click.command()
@click.argument("target", metavar="FILE[:LINE[-END]]|COMMIT")
@click.option("--agent-trace", "as_trace", is_flag=True, help="Print an Agent Trace record.")
@json_option
@click.pass_obj
def command(invocation: Invocation, /, target: str, as_trace: bool, as_json: bool) -> None:
    """Find the conversation and the decision behind some code.

    It matches lines to the edits in your archived conversations, and only reads the repository.

    \b
    Examples:
      memkit why src/cart.py:42
      memkit why src/cart.py        # every line, as git blame shows them
      memkit why HEAD~3
      memkit why -- -odd-name.py:1-9
    """
    from memkit.tools.history.refresh import Refresher
    from memkit.tools.why.agent_trace import agent_trace
    from memkit.tools.why.run import why

    if as_trace and as_json:
        raise UsageError("choose one of --json and --agent-trace.")
    invocation.store.shared(Refresher).progress = invocation.progress
    result = why(invocation.store, Path.cwd(), request_of({"target": target}, WhyRequest))
    if as_trace or as_json:
        print_json(agent_trace(result) if as_trace else result)
    else:
        page(_file_lines(result) if result.target.kind == "file" else why_lines(result))


def why_lines(result: "Why") -> Iterator[str]:
    from memkit.tools.why import render

    heading, *rest = render.rows(result)
    yield from _styled([heading])
    text = result.text or []
    for number, line in enumerate(text[:_LINES_SHOWN_MAX], result.target.start or 1):
        yield f"  {number:>{len(str(result.target.end))}} | {line}".rstrip()
    yield from ["  …"] if text[_LINES_SHOWN_MAX:] else []
    yield from _styled(rest)
    yield from _ending(result)


def _file_lines(result: "Why") -> Iterator[str]:
    from memkit.tools.common.text import one_line
    from memkit.tools.history.render import bare_session
    from memkit.tools.why import render

    digits, width = len(str(result.target.end)), _TITLE_COLUMNS + 20
    for conversation, first, text in render.blocks(result):
        name = about = "-"
        if conversation:
            name = bare_session(conversation.session_id)[:8]
            about = f"{name} {render.day(conversation.time)} {one_line(conversation.title, _TITLE_COLUMNS)}"
        for number, line in enumerate(text, first):
            margin = f"{about if number == first else name:<{width}} {number:>{digits}}"
            margin = click.style(margin, fg="yellow" if conversation else None, dim=not conversation)
            yield f"{margin} | {line}".rstrip()
    yield from _styled([render.Row("plain"), render.Row("heading", render.heading(result))])
    for conversation in result.conversations:
        yield from _styled([render.Row("plain"), *render.conversation_rows(conversation, result)])
    yield from _styled(render.closing_rows(result))
    if result.conversations:
        example = f"{result.target.path}:{result.conversations[0].lines[0].start}"
        yield f"\nTo read what was said: memkit why {shlex.quote(example)}"
    yield from _ending(result)


def _ending(result: "Why") -> Iterator[str]:
    from memkit.tools.history.render import verdict

    # A transcript that holds this output is known by this line to be quoting memkit.
    if not sys.stdout.isatty():
        yield f"\n{verdict('why', result.outcome, result.conclusive)} {result.meaning}"
    elif result.conversations and result.target.kind != "file":
        yield click.style(
            "\nThese are quotations, which need not be the reason. `memkit show LOCATOR` has more.", dim=True
        )


def _styled(rows: Iterable["Row"]) -> Iterator[str]:
    width = min(shutil.get_terminal_size().columns, 110) - 6 if sys.stdout.isatty() else 10_000
    for kind, text in rows:
        if kind == "quotation":
            lines = [part for line in text.split("\n") for part in textwrap.wrap(line, max(width, 20))]
            cut = " …" if lines[_QUOTED_LINES_MAX:] else ""
            yield "\n".join(f"    > {line}" for line in lines[:_QUOTED_LINES_MAX]) + cut
        else:
            colour = "red" if kind == "warning" else None
            yield text and click.style(
                text, bold=kind == "heading" or None, dim=kind == "detail" or None, fg=colour
            )
