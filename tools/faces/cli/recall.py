import sys
from typing import get_args

import click

from memkit.store.errors import UsageError
from memkit.tools.common.arguments import request_of
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.history.arguments import Order, Origin, RecallRequest, Role

_PATIENCE_S = 3


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit", "-n", type=click.IntRange(1, 20), default=5, show_default=True, help="How many hits."
)
@click.option("--project", "-p", metavar="DIR|NAME", help="Only this project; . is the one you are in.")
@click.option("--session", "--session-id", "session_id", metavar="ID", help="Only this conversation.")
@click.option("--file", metavar="PATH", help="Only conversations that edited this file or folder.")
@click.option("--branch", metavar="NAME", help="Only what was said on this git branch.")
@click.option("--after", "--since", metavar="DATE", help="For example 2026-03-14, or '2 weeks ago'.")
@click.option("--before", "--until", metavar="DATE", help="Nothing later than this.")
@click.option(
    "--role", type=click.Choice(get_args(Role)), metavar="ROLE", help="user, assistant, tool or summary."
)
@click.option(
    "--origin",
    "--source-origin",
    "source_origin",
    type=click.Choice(get_args(Origin)),
    metavar="CLIENT",
    help=f"One of {', '.join(get_args(Origin))}.",
)
@click.option("--order", type=click.Choice(get_args(Order)), default="relevance", help="Default: relevance.")
@json_option
@click.pass_obj
def command(
    invocation: Invocation, /, query: tuple[str, ...], as_json: bool, **options: str | int | None
) -> None:
    """Search past conversations, archiving new ones first.

    \b
    Examples:
      memkit recall why did we drop redis
      memkit recall '"connection pool exhausted"' --project . --since yesterday
      memkit recall -- --force-with-lease
    """
    from memkit.tools.faces.cli import hits
    from memkit.tools.history.recall import recall
    from memkit.tools.history.refresh import Refresher

    request = request_of({"query": " ".join(" ".join(query).split()), **options}, RecallRequest)
    refresher = invocation.store.shared(Refresher)
    refresher.progress, refresher.patience_s = invocation.progress, _PATIENCE_S
    result = recall(invocation.store, request)
    if as_json:
        print_json(result)
    elif result.outcome == "invalid_scope":
        raise UsageError(result.meaning)
    else:
        page(hits.for_person(result) if sys.stdout.isatty() else hits.for_script(result))
    if result.outcome == "invalid_scope":
        raise SystemExit(UsageError.exit_code)
