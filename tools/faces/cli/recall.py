import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

import click

from memkit.store.errors import UsageError
from memkit.tools.common.arguments import request_of
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.history.arguments import Order, Origin, RecallRequest, Role

if TYPE_CHECKING:
    from memkit.tools.history.recall import Recall

_EXCERPT_BYTES = 360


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
    from memkit.tools.history.recall import recall
    from memkit.tools.history.refresh import Refresher

    for name in ("after", "before"):
        if options[name]:
            from memkit.tools.common.dates import parse_date

            options[name] = parse_date(str(options[name])).isoformat()
    request = request_of({"query": " ".join(" ".join(query).split()), **options}, RecallRequest)
    invocation.store.shared(Refresher).progress = invocation.progress
    result = recall(invocation.store, request)
    if as_json:
        print_json(result)
    elif result.outcome == "invalid_scope":
        raise UsageError(result.meaning)
    else:
        page(recall_lines(result))
    if result.outcome == "invalid_scope":
        raise SystemExit(UsageError.exit_code)


def recall_lines(result: "Recall") -> Iterator[str]:
    from memkit.projections.evidence.query import Query
    from memkit.tools.history import render

    query, width = Query(result.query), min(shutil.get_terminal_size().columns, 110)
    for hit in result.candidates:
        when = (hit.event_timestamp or "undated")[:16].replace("T", " ")
        facts = [when, render.speaker(hit), render.client(hit), render.project_name(hit.project)]
        yield click.style(hit.evidence_id, fg="yellow")
        yield click.style(" · ".join([*facts, *render.remarks(hit)]), dim=True)
        terms = "|".join(re.escape(term) for term in sorted(hit.match.matched_terms, key=len, reverse=True))
        text = render.short_excerpt(hit, query, _EXCERPT_BYTES)
        # Piped text is left whole, for grep.
        for line in textwrap.wrap(text, width - 4, break_long_words=False) if sys.stdout.isatty() else [text]:
            yield "    " + (
                re.sub(terms, lambda m: click.style(m[0], bold=True), line, flags=re.I) if terms else line
            )
        yield ""
    yield from (click.style(f"Warning: {warning}", fg="red") for warning in result.warnings)
    yield from render.advice(result, "memkit search")
    yield click.style(
        f"{render.verdict('recall', result.outcome, result.conclusive)} {result.meaning}", dim=True
    )
    if result.candidates:
        yield f"To verify a hit and read around it: memkit show {result.candidates[0].evidence_id}"
    elif result.outcome == "unavailable":
        yield "`memkit source list` shows where memkit looks; `memkit source add` adds a folder."
