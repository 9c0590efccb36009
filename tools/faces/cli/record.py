import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memkit.store.errors import Refusal, UsageError
from memkit.store.event import STATUSES, TYPES
from memkit.store.store import Store
from memkit.tools.common.arguments import request_of
from memkit.tools.common.dates import parse_date
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json
from memkit.tools.faces.cli.team_options import application_option, owner, project_option
from memkit.tools.why.request import WhyRequest

if TYPE_CHECKING:
    from memkit.tools.why.citing import Behind


@click.command()
@click.argument("title")
@click.option("--summary", "-m", metavar="TEXT", help="What happened, and why. Default: the title.")
@click.option("--details", metavar="TEXT", help="The longer story; - reads standard input.")
@click.option(
    "--type",
    "-t",
    "event_type",
    type=click.Choice(TYPES),
    metavar="TYPE",
    help=f"One of {', '.join(TYPES)}. Default: decision, or correction with --supersedes.",
)
@click.option("--status", type=click.Choice(STATUSES), default="confirmed", help="Default: confirmed.")
@click.option("--supersedes", metavar="ID", help="The event that this replaces, or the start of its id.")
@click.option(
    "--standing/--no-standing",
    default=None,
    help="A standing rule leads every brief. Default: only for a correction of one.",
)
@click.option("--cite", multiple=True, metavar="EVIDENCE_ID", help="Pin a text that `memkit recall` found.")
@click.option("--why", metavar="FILE:LINE", help="Show the prompt behind that code, and pin it.")
@click.option(
    "--quote",
    multiple=True,
    metavar="WORDS",
    help="Pin only these words of it. One for each citation.",
)
@click.option(
    "--source", multiple=True, metavar="KIND:REF", help="Such as ci:build-81. Default: the current commit."
)
@click.option("--at", metavar="DATE", help="When it happened. Default: now.")
@click.option("--id", "request_id", metavar="UUID", help="The event's id, which makes a second run harmless.")
@project_option
@application_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask before sharing cited words.")
@json_option
@click.pass_obj
def command(
    invocation: Invocation,
    /,
    title: str,
    cite: tuple[str, ...],
    quote: tuple[str, ...],
    source: tuple[str, ...],
    standing: bool | None,
    yes: bool,
    as_json: bool,
    **given: str | None,
) -> None:
    """Add an event to the project's memory.

    Everyone who shares the project will read it, and the words that it cites.

    \b
    Examples:
      memkit record "Use PostgreSQL" -m "Orders need transactions."
      memkit record "Round only once" --why src/cart.py:42
      memkit record "Checkout is half done" --type handoff
      memkit record "Never migrate production by hand" --standing
    """
    from memkit.tools.team import events, pins, render
    from memkit.tools.team.record import record
    from memkit.tools.team.requests import RecordRequest, team_request

    store, principal = invocation.store, owner()
    code = None if given["why"] is None else _behind(store, given["why"])
    cite = (code.prompt_id, *cite) if code else cite
    sources = [*map(_source, source), *([code.code] if code else []), *_evidence(cite, quote)]
    target = given["supersedes"]
    arguments = {
        "title": title,
        "summary": title if given["summary"] is None else given["summary"],
        "details": _read_input() if given["details"] == "-" else given["details"],
        "event_type": given["event_type"] or ("correction" if target else "decision"),
        "event_status": given["status"],
        "supersedes_id": events.full_id(store, principal, given["project"], target) if target else None,
        "standing": standing,
        "source_refs": sources or None,
        "occurred_at": parse_date(given["at"]).isoformat() if given["at"] else None,
        "request_id": given["request_id"],
        "project_id": given["project"],
        "application_id": given["application"],
        "shared_safe": True,
    }
    request = team_request(store, principal, arguments, RecordRequest)

    def ask(heading: str) -> None:
        shown = [pins.preview(store, s) for s in request.source_refs or () if s["kind"] == "evidence"]
        note(f"{heading} The project's readers would see:")
        for pin in shown:
            note("\n".join([pin.locator, *(f"  > {line}" for line in printable(pin.text).split("\n"))]))
        confirm("Share these words?", yes=yes)

    if code:
        ask(f'That code was written in "{code.title}".')
    try:
        result = record(store, principal, request)
    except Refusal as refusal:
        if refusal.code != pins.OUTSIDE:
            raise
        ask("This cites a conversation from outside the project.")
        result = record(store, principal, request, cite_outside=True)
    if as_json:
        print_json(result)
    else:
        click.echo(render.recorded(result))


def _behind(store: Store, target: str) -> "Behind":
    from memkit.tools.why.citing import behind

    return behind(store, Path.cwd(), request_of({"target": target}, WhyRequest))


def _source(typed: str) -> dict[str, str]:
    kind, colon, ref = typed.partition(":")
    if not colon:
        raise UsageError(f"--source {typed!r} needs a kind before a colon, as in git:4f2a9c1 or ci:build-81.")
    return {"kind": kind, "ref": ref}


def _evidence(cited: tuple[str, ...], quotes: tuple[str, ...]) -> list[dict[str, str]]:
    if not quotes:
        return [{"kind": "evidence", "ref": ref} for ref in cited]
    refs = cited * len(quotes) if len(cited) == 1 else cited
    if len(refs) != len(quotes):
        raise UsageError(
            "give one --quote for each --cite, in the same order, or several for a single --cite."
        )
    return [{"kind": "evidence", "ref": ref, "quote": quote} for ref, quote in zip(refs, quotes, strict=True)]


def _read_input() -> str:
    from memkit.tools.common.settings import decode_saved_text

    return decode_saved_text(sys.stdin.buffer.read(), "standard input").replace("\r\n", "\n").strip()
