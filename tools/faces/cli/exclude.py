import os
import shlex
import sys
from typing import TYPE_CHECKING

import click

from memkit.store.errors import UsageError
from memkit.store.snapshot import path_from_text
from memkit.store.store import Store
from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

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
    from memkit.projections.rules import Rules
    from memkit.tools.admin.erase.targets import Excluded
    from memkit.tools.capture.exclusions import exclude, stop_excluding

    store = invocation.store
    if target is None and remove:
        raise UsageError("--remove needs the folder, file or project to stop excluding.")
    if erase and (target is None or remove):
        raise UsageError("--erase needs a folder, file or project to exclude.")
    rule = None
    if target is None:
        listed = Rules(store.history).exclusions()
        message = "\n".join(rule.path for rule in listed) or "Nothing is excluded."
    elif remove:
        message = f"No longer excluded: {stop_excluding(store, target).path}"
    else:
        rule, is_new = exclude(store, target)
        message = f"{'Excluded' if is_new else 'Already excluded'}: {rule.path}"
    archived = Excluded(rule).conversations_in(store) if rule else 0
    if as_json:
        counted = {"archivedConversations": archived} if rule else {}
        print_json({"excluded": Rules(store.history).exclusions(), **counted})
    else:
        click.echo(printable(message))
    if rule and target:
        (note if as_json else click.echo)(f"It matches {count(archived, 'archived conversation')}.")
        if archived:
            _offer_erasure(store, rule, target, asked=erase, yes=yes)
        elif not os.path.exists(path_from_text(rule.path)):
            note("Warning: that path does not exist. The exclusion stands, but check its spelling.")


def _offer_erasure(store: Store, rule: "RuleText", target: str, *, asked: bool, yes: bool) -> None:
    from memkit.tools.admin.erase.run import Erasure
    from memkit.tools.admin.erase.targets import Excluded
    from memkit.tools.faces.cli.erase import afterwards_lines, preview_lines

    if not asked and not (sys.stdin.isatty() and click.confirm("See what erasing would take?", err=True)):
        note(f"They stay searchable. To erase them: memkit exclude --erase {printable(shlex.quote(target))}")
        return
    erasure = Erasure(store, Excluded(rule))
    if erasure.preview.is_empty:
        note("Nothing that was said there is left in them.")
        return
    note("\n".join(preview_lines(erasure.preview)))
    confirm("Erase this? It cannot be undone.", yes=yes and asked)
    note("\n".join(afterwards_lines(erasure.carry_out())))
