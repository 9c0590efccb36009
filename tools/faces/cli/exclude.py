import shlex
import sys
from typing import TYPE_CHECKING

import click

from memkit.store.errors import UsageError
from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, json_option, note, yes_option

if TYPE_CHECKING:
    from memkit.projections.rules import RuleText


@click.command()
@click.argument("target", metavar="[DIR|FILE|PROJECT]", required=False)
@click.option("--remove", is_flag=True, help="Allow it to be archived again.")
@click.option("--erase", is_flag=True, help="Also erase what is archived of it already. Asks first.")
@yes_option
@json_option
@click.pass_obj
def command(
    invocation: Invocation, target: str | None, remove: bool, erase: bool, yes: bool, as_json: bool
) -> None:
    """Keep a project or path out of the archive; alone, list what is.

    A folder covers every conversation that worked in it or below it; a repository, also its other clones
    and worktrees. The path of a transcript, or of a folder of them, works too.

    \b
    Examples:
      memkit exclude ~/src/client-project
      memkit exclude --erase ~/src/client-project
      memkit exclude --remove ~/src/client-project
    """
    from memkit.tools.admin.sources import ExcludeRequest, exclude

    if erase and (target is None or remove):
        raise UsageError("--erase needs a folder, file or project to exclude.")
    result = exclude(invocation.store, ExcludeRequest(target, remove))
    if result.rule is None:
        answer(result, as_json, *[rule.path for rule in result.excluded] or ["Nothing is excluded."])
        return
    done = "No longer excluded" if remove else "Excluded" if result.is_change else "Already excluded"
    answer(result, as_json, f"{done}: {result.rule.path}")
    if not isinstance(archived := result.archived_conversations, int):
        return
    (note if as_json else click.echo)(f"It matches {count(archived, 'archived conversation')}.")
    if not archived:
        if not result.exists:
            note("Warning: that path does not exist. The exclusion stands, but check its spelling.")
    elif erase or (sys.stdin.isatty() and click.confirm("See what erasing would take?", err=True)):
        _erase(invocation, result.rule, yes=yes and erase)
    else:
        command = f"memkit exclude --erase {shlex.quote(target or '')}"
        note(printable(f"They stay searchable. To erase them: {command}"))


def _erase(invocation: Invocation, rule: "RuleText", *, yes: bool) -> None:
    from memkit.tools.admin.erase.run import EraseRequest, preview_erase
    from memkit.tools.faces.cli.erase import ask_and_erase

    preview = preview_erase(invocation.store, EraseRequest(exclusion=rule), invocation.progress)
    if preview.is_empty:
        note("Nothing that was said there is left in them.")
    else:
        ask_and_erase(invocation, preview, note, yes=yes)
