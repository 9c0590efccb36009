from pathlib import Path
from typing import TYPE_CHECKING

import click

from memkit.store.document import KINDS
from memkit.tools.common.dates import parse_date
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import note, page, print_json
from memkit.tools.faces.cli.team_options import application_verb, owner, project_verb, table

if TYPE_CHECKING:
    from memkit.tools.team.authoring import Editor, ListedDocument, Placing, SavedDocument

_required = click.option(
    "--required", "on", flag_value="required", help="Agents must read it, once it is approved."
)
_reference = click.option(
    "--reference", "on", flag_value="reference", help="Offer it as background. The default for a new one."
)
_unlisted = click.option("--unlisted", "on", flag_value="unlisted", help="Leave it to be found by search.")
_review_due = click.option(
    "--review-due", metavar="DATE", help="When to warn that it needs a review. Default: in a year."
)


@click.group()
def command() -> None:
    """Keep versioned standards and guides for agents to read.

    `memkit show ID[@VERSION]` prints one.

    \b
    Example:
      memkit doc list
    """


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--id", metavar="ID", help="Default: the file's name, without its extension.")
@click.option("--title", help="Default: its first heading.")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    metavar="KIND",
    help=f"One of {', '.join(KINDS)}. Default: project-guide.",
)
@click.option("--version", metavar="N.N.N", help="Default: the next minor version.")
@click.option("--status", type=click.Choice(["draft", "observed"]), help="Default: draft.")
@click.option(
    "--profile", "profiles", multiple=True, metavar="TAG", help="A tag to search by. May be repeated."
)
@_review_due
@_required
@_reference
@_unlisted
@click.option("--library", is_flag=True, help="Keep it where other projects can list it too.")
@application_verb
def add(
    invocation: Invocation,
    /,
    file: Path,
    profiles: tuple[str, ...],
    on: "Placing | None",
    library: bool,
    as_json: bool,
    **given: str | None,
) -> None:
    """Add FILE as a document, or as its next version.

    \b
    Example:
      memkit doc add CONTRIBUTING.md --required
    """
    from memkit.tools.team import authoring

    editor = _editor(invocation, given.pop("project"), given.pop("application"))
    fields = given | {
        "review_due": _day(given["review_due"]),
        "profiles": list(dict.fromkeys(profiles)) or None,
    }
    chosen: dict[str, object] = {name: value for name, value in fields.items() if value is not None}
    _report(authoring.add(editor, file, chosen, on, library=library), as_json)


@command.command("list")
@click.option("--all", "everywhere", is_flag=True, help="Also those of other projects.")
@project_verb
def list_(invocation: Invocation, everywhere: bool, project: str | None, as_json: bool) -> None:
    """List the project's documents, and the library's.

    \b
    Example:
      memkit doc list
    """
    from memkit.tools.team import authoring
    from memkit.tools.team.render import warning_lines

    found = authoring.listing(_editor(invocation, project), everywhere=everywhere)
    documents, damaged = found.documents, found.damaged
    if damaged:
        note(f"Warning: {count(damaged, 'damaged document')} cannot be listed. Run `memkit fsck`.")
    if as_json:
        print_json(found)
        return
    lines = table(
        [[one_line(c, 120) for c in (d.id, d.version, d.status, _standing(d), d.title)] for d in documents]
    )
    lines += warning_lines([warning for document in documents for warning in document.warnings])
    if lines or not damaged:
        page(lines or ["No documents yet. Add one with `memkit doc add FILE`."])


@command.command()
@click.argument("document")
@click.argument("old", required=False)
@click.argument("new", required=False)
@project_verb
def diff(invocation: Invocation, /, document: str, as_json: bool, **given: str | None) -> None:
    """Compare two versions of a document.

    By default, the current text is compared with the one before it.

    \b
    Example:
      memkit doc diff contributing 1.0.0
    """
    from memkit.tools.team import authoring

    lines = authoring.diff(
        _editor(invocation, given["project"]).document(document), given["old"], given["new"]
    )
    if as_json:
        print_json({"id": document, "diff": lines})
        return
    colours = {"+": "green", "-": "red", "@": "cyan"}
    page(
        [click.style(printable(line), fg=colours.get(line[:1])) for line in lines]
        or ["The texts are the same."]
    )


@command.command()
@click.argument("document")
@click.option(
    "--ref",
    default="memkit doc approve",
    metavar="TEXT",
    help="Where it was reviewed, such as a pull request.",
)
@_review_due
@_required
@_reference
@_unlisted
@application_verb
def approve(
    invocation: Invocation,
    /,
    document: str,
    ref: str,
    on: "Placing | None",
    as_json: bool,
    **given: str | None,
) -> None:
    """Approve the current text, or renew its review.

    \b
    Example:
      memkit doc approve contributing
    """
    from memkit.tools.team import authoring

    editor = _editor(invocation, given["project"], given["application"])
    _report(authoring.approve(editor, document, printable(ref), _day(given["review_due"]), on), as_json)


@command.command()
@click.argument("document")
@project_verb
def deprecate(invocation: Invocation, document: str, project: str | None, as_json: bool) -> None:
    """Retire a document. It leaves the project's lists, and stays readable.

    \b
    Example:
      memkit doc deprecate contributing
    """
    from memkit.tools.team import authoring

    _report(authoring.deprecate(_editor(invocation, project), document), as_json)


@command.command()
@click.argument("document")
@click.argument("version")
@project_verb
def settle(invocation: Invocation, document: str, version: str, project: str | None, as_json: bool) -> None:
    """Make VERSION current, to end a conflict or to go back.

    VERSION is a number, or a revision that a conflict names.

    \b
    Example:
      memkit doc settle contributing 1.0.0
    """
    from memkit.tools.team import authoring

    _report(authoring.settle(_editor(invocation, project), document, version), as_json)


@command.command()
@click.argument("document")
@project_verb
def share(invocation: Invocation, document: str, project: str | None, as_json: bool) -> None:
    """Let the team have a library document that a teammate listed.

    A document that you list yourself is shared already.

    \b
    Example:
      memkit doc share contributing
    """
    from memkit.tools.team import authoring

    _report(authoring.share(_editor(invocation, project), document), as_json)


def _editor(invocation: Invocation, project: str | None, application: str | None = None) -> "Editor":
    from memkit.tools.team.authoring import Editor

    return Editor(invocation.store, owner(), owner().actor(), project, application)


def _day(typed: str | None) -> str | None:
    return parse_date(typed).astimezone().date().isoformat() if typed else None


def _standing(document: "ListedDocument") -> str:
    lists = "/".join(sorted(set(document.lists.values()), reverse=True)) or "unlisted"
    return lists if document.project_id else f"{lists}, library"


def _report(saved: "SavedDocument", as_json: bool) -> None:
    from memkit.tools.team.render import warning_lines

    if as_json:
        print_json(saved)
        return
    document = saved.document
    state = f"{document.id} {document.version} ({document.status}, {_standing(document)})"
    click.echo(printable(f"{'Saved' if saved.changed else 'Unchanged:'} {state}"))
    if "required" in document.lists.values() and document.status in ("draft", "observed"):
        note(f"It is only offered for reference until you run `memkit doc approve {document.id}`.")
    for line in warning_lines(document.warnings if document.status != "deprecated" else []):
        note(line)
