"""`memkit erase`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memkit.store.errors import MemkitError, UsageError
from memkit.store.store import Store
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.meter import meter
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

if TYPE_CHECKING:
    from memkit.tools.admin.erase.report import Item, Report
    from memkit.tools.admin.erase.targets import Target

_LISTED_MAX = 30
_CHOOSE_ONE = (
    "say what to erase, with one of LOCATOR, --text, --secret, --conversation, --project, --before, --event, "
    "--document, --damaged or --confirm. Only --before and --document combine with --project."
)
_NOT_A_LOCATOR = (
    "that is not a locator, such as `memkit recall` prints. To erase words, use --text; "
    "for an id, use --conversation, --event or --document."
)


@click.command()
@click.argument("locator", required=False)
@click.option(
    "--text", metavar="TEXT", help="This exact text, wherever it is. - reads it from standard input."
)
@click.option(
    "--secret",
    metavar="N",
    type=lambda typed: int(str(typed).removeprefix("#")),
    help="Every copy of a secret that `memkit secrets` lists.",
)
@click.option("--conversation", metavar="ID", help="A conversation, by its session id.")
@click.option("--project", metavar="PROJECT", help="A project's conversations, events and documents.")
@click.option("--history-only", is_flag=True, help="With --project: keep its events and documents.")
@click.option("--before", metavar="DATE", help="Messages older than this; with --project, its events too.")
@click.option("--event", metavar="ID", help="An event's text and pins.")
@click.option("--document", metavar="ID[@VERSION]", help="One version of a document, or all of them.")
@click.option("--damaged", is_flag=True, help="Give up on what fsck cannot heal.")
@click.option(
    "--confirm", "confirming", is_flag=True, help="Delete what erasures that came by sync only hide."
)
@click.option("--dry-run", "-n", is_flag=True, help="Only show what would go.")
@yes_option
@json_option
@click.pass_obj
def command(
    invocation: Invocation,
    /,
    history_only: bool,
    confirming: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    damaged: bool,
    **named: str | None,
) -> None:
    """Remove text from the store for good.

    Shows what will go, and asks first. A LOCATOR names one message; its copies in forks, and the pins that
    quote it, go too. Your clients' own files are never changed.

    \b
    Examples:
      memkit erase --text -
      memkit erase --conversation 2cb2dffa
      memkit erase --before "1 year ago" --dry-run
    """
    given = {name: value for name, value in named.items() if value is not None}
    kinds = set(given) - ({"project"} if given.keys() & {"before", "document"} else set())
    if len(kinds) + damaged + confirming != 1:
        raise UsageError(_CHOOSE_ONE)
    if history_only and ("project" not in given or "document" in given):
        raise UsageError("--history-only goes with --project.")
    store = invocation.store
    if confirming:
        _confirm_waiting(store, dry_run=dry_run, yes=yes, as_json=as_json)
    else:
        _erase(store, _target(store, given, history_only), dry_run=dry_run, yes=yes, as_json=as_json)


def _target(store: Store, given: dict[str, str], history_only: bool) -> "Target":
    from memkit.tools.admin.erase import targets
    from memkit.tools.admin.erase.by_document import DocumentVersions
    from memkit.tools.common.dates import parse_date
    from memkit.tools.team.projects import resolve_project

    before = parse_date(given["before"]) if "before" in given else None
    match given:
        case {"text": text}:
            return targets.ExactText(_typed_text() if text == "-" else text)
        case {"secret": number}:
            with meter() as progress:
                secret = targets.NumberedSecret(store, int(number), progress)
            note(f"Secret #{number} is of the kind {secret.secret.kind}.")
            return secret
        case {"locator": locator}:
            if not locator.strip().startswith(("memkit:", "mooncite:")):
                raise UsageError(_NOT_A_LOCATOR)
            return targets.Message(locator)
        case {"conversation": name}:
            return targets.Conversation(name)
        case {"event": name}:
            return targets.Event(name)
        case {"document": name}:
            return DocumentVersions(name, resolve_project(store, Path.cwd(), given.get("project")).id)
        case {"project": name}:
            return targets.WholeProject(name, Path.cwd(), before, history_only)
    return targets.History(before=before) if before else targets.Unhealed()


def _typed_text() -> str:
    from memkit.tools.common.settings import decode_saved_text

    if sys.stdin.isatty():
        return str(click.prompt("Text to erase (not shown)", hide_input=True, err=True))
    return decode_saved_text(sys.stdin.buffer.read(), "standard input").rstrip("\r\n")


def _erase(store: Store, target: "Target", *, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show, ask, erase, and say what is left to the person."""
    from memkit.tools.admin.erase.report import Report
    from memkit.tools.admin.erase.run import Erasure

    if as_json and not store.exists():
        _print_report(Report([], [], 0, 0, [], []), erased=False)
    with meter() as progress:
        erasure = Erasure(store, target, progress)
    report = erasure.preview
    if report.is_empty:
        if as_json:
            _print_report(report, erased=False)
        raise MemkitError(
            "nothing in the store matches, so nothing was erased. It may have been erased before."
        )
    say = note if as_json else click.echo
    say("\n".join(preview_lines(report)))
    if not dry_run:
        confirm("Erase this? It cannot be undone.", yes=yes)
        with meter() as progress:
            report = erasure.carry_out(progress)
        say("\n".join(afterwards_lines(report)))
    if as_json:
        _print_report(report, erased=not dry_run)


def _print_report(report: "Report", *, erased: bool) -> None:
    print_json({"erased": erased, **{name: getattr(report, name) for name in report.__struct_fields__}})


def preview_lines(report: "Report") -> Iterator[str]:
    if report.transcripts:
        messages = count(sum(transcript.messages for transcript in report.transcripts), "message")
        yield f"From the archive of {count(len(report.transcripts), 'file')} ({messages}):"
        yield from _listed(
            [
                f"{printable(t.path)}: {'all' if t.whole else 'part'} of it, {count(t.messages, 'message')}"
                for t in report.transcripts
            ]
        )
    if report.records:
        yield f"From {count(len(report.records), 'record')}:"
        yield from _listed([_item_line(item) for item in report.records])
    if report.leftover_files:
        yield f"Left by an interrupted write or a lost record: {count(report.leftover_files, 'file')}."
    if report.shared_blobs:
        yield f"Kept, because something else holds the same bytes: {count(report.shared_blobs, 'blob')}."
    if report.coincidences:
        yield f"Kept, as only part of a time, an id or a field's name: {count(report.coincidences, 'place')}."
    if any(item.space.startswith(("projects/", "library")) for item in report.records):
        yield "If the project is synced, the next `memkit sync` erases this on the remote and for teammates."
    yield from report.warnings


def _item_line(item: "Item") -> str:
    extent = "all" if item.whole else "part"
    return f"{extent} of {item.kind} {one_line(item.ref, 80)}: {one_line(item.headline, 100)}"


def afterwards_lines(report: "Report") -> Iterator[str]:
    yield "Erased from the store and its caches."
    if held := [printable(transcript.path) for transcript in report.transcripts if transcript.still_on_disk]:
        yield "These files still hold it. memkit never changes them:"
        yield from _listed(held)
    yield from report.caveats


def _listed(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_LISTED_MAX])
    if len(lines) > _LISTED_MAX:
        yield f"  and {len(lines) - _LISTED_MAX:,} more, which --json lists"


def _confirm_waiting(store: Store, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    from memkit.tools.admin.erase.run import confirm_erasures, waiting_erasures
    from memkit.tools.admin.records.entry import entry_of

    waiting = waiting_erasures(store)
    entries = [entry_of(store, space, record) for space, records in waiting.items() for record in records]
    lines = [line for entry in entries for line in (*entry.lines(), "")]
    (note if as_json else click.echo)("\n".join(lines or ["No erasure is waiting."]))
    if waiting and not dry_run:
        confirm("Delete the text that these hide? It cannot be undone.", yes=yes)
        confirm_erasures(store, waiting)
        note("Deleted. Backups made before now still hold it.")
    if as_json:
        print_json(
            {"erased": bool(waiting) and not dry_run, "erasures": [entry.as_json() for entry in entries]}
        )
