import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from memkit.store.store import Store
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

if TYPE_CHECKING:
    from memkit.tools.admin.erase.report import ErasureReport

_LISTED_MAX = 30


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
@click.option("--confirm", is_flag=True, help="Delete what erasures that came by sync only hide.")
@click.option("--dry-run", "-n", is_flag=True, help="Only show what would go.")
@yes_option
@json_option
@click.pass_obj
def command(invocation: Invocation, /, dry_run: bool, yes: bool, as_json: bool, **named: Any) -> None:
    """Remove text from the store for good.

    Shows what will go, and asks first. A LOCATOR names one message; its copies in forks, and the pins that
    quote it, go too. Your clients' own files are never changed.

    \b
    Examples:
      memkit erase --text -
      memkit erase --conversation 2cb2dffa
      memkit erase --before "1 year ago" --dry-run
    """
    from memkit.tools.admin.erase.run import EraseRequest, preview_erase, require_match

    request, store = EraseRequest(**named), invocation.store
    if request.confirm:
        _confirm_waiting(store, dry_run=dry_run, yes=yes, as_json=as_json)
        return
    if request.text == "-":
        request.text = _typed_text()
    report = preview_erase(store, request, invocation.progress)
    if as_json and report.is_empty:
        print_json(report)
    require_match(store, report)
    report = ask_and_erase(invocation, report, note if as_json else click.echo, yes=yes, dry_run=dry_run)
    if as_json:
        print_json(report)


def ask_and_erase(
    invocation: Invocation,
    preview: "ErasureReport",
    say: Callable[[str], None],
    *,
    yes: bool,
    dry_run: bool = False,
) -> "ErasureReport":
    from memkit.tools.admin.erase.run import erase

    say("\n".join(_preview_lines(preview)))
    if dry_run:
        return preview
    confirm("Erase this? It cannot be undone.", yes=yes)
    report = erase(invocation.store, preview, invocation.progress)
    say("Erased from the store and its caches.")
    if held := [transcript.path for transcript in report.transcripts if transcript.still_on_disk]:
        say("\n".join(["These files still hold it. memkit never changes them:", *_listed(held)]))
    if report.machines:
        say(
            printable(f"Not yet taken by: {', '.join(report.machines)}. ")
            + "Run `memkit sync --history` here, then there; `memkit status` shows who is left."
        )
    say("\n".join(report.caveats))
    return report


def _typed_text() -> str:
    from memkit.tools.common.settings import decode_saved_text

    if sys.stdin.isatty():
        return str(click.prompt("Text to erase (not shown)", hide_input=True, err=True))
    return decode_saved_text(sys.stdin.buffer.read(), "standard input").rstrip("\r\n")


def _preview_lines(report: "ErasureReport") -> Iterator[str]:
    extent = {True: "all", False: "part"}
    if files := report.transcripts:
        messages = count(sum(file.messages for file in files), "message")
        yield f"From the archive of {count(len(files), 'file')} ({messages}):"
        yield from _listed(
            [f"{f.path}: {extent[f.whole]} of it, {count(f.messages, 'message')}" for f in files]
        )
    if report.records:
        yield f"From {count(len(report.records), 'record')}:"
        yield from _listed(
            [
                f"{extent[r.whole]} of {r.kind} {one_line(r.ref, 80)}: {one_line(r.headline, 100)}"
                for r in report.records
            ]
        )
    if report.leftover_files:
        yield f"Left by an interrupted write or a lost record: {count(report.leftover_files, 'file')}."
    if report.shared_blobs:
        yield f"Kept, because something else holds the same bytes: {count(report.shared_blobs, 'blob')}."
    if report.coincidences:
        yield f"Kept, as only part of a time, an id or a field's name: {count(report.coincidences, 'place')}."
    if any(item.space.startswith(("projects/", "library")) for item in report.records):
        yield "If the project is synced, the next `memkit sync` erases this on the remote and for teammates."
    yield from report.warnings


def _listed(lines: list[str]) -> Iterator[str]:
    yield from (f"  {printable(line)}" for line in lines[:_LISTED_MAX])
    if len(lines) > _LISTED_MAX:
        yield f"  and {len(lines) - _LISTED_MAX:,} more, which --json lists"


def _confirm_waiting(store: Store, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    from memkit.tools.admin.erase.run import confirm_erasures, preview_confirm
    from memkit.tools.faces.cli.log import entry_lines

    waiting = preview_confirm(store)
    lines = [line for entry in waiting.entries for line in (*entry_lines(entry), "")]
    (note if as_json else click.echo)("\n".join(lines or ["No erasure is waiting."]))
    if waiting.entries and not dry_run:
        confirm("Delete the text that these hide? It cannot be undone.", yes=yes)
        waiting = confirm_erasures(store, waiting)
        note("Deleted. Backups made before now still hold it.")
    if as_json:
        print_json(waiting)
