import click

from memkit.tools.common.text import printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

_WARNINGS = {
    "history": "The archive may be the only copy of conversations that their clients have deleted.\n"
    "Transcripts that still exist will be archived again unless you `memkit exclude` them.\n"
    "Exclusions and erasures stay in force, and words that team events cite stay in those events.",
    "learned": "This may be the only copy of your learned memory.",
}


@click.command()
@click.option("--history", is_flag=True, help="Also delete the archive of conversations.")
@click.option("--learned", is_flag=True, help="Also delete learned memory.")
@yes_option
@json_option
@click.pass_obj
def command(invocation: Invocation, history: bool, learned: bool, yes: bool, as_json: bool) -> None:
    """Delete the cache, and history or learned memory if asked.

    The cache is rebuilt when next needed. Team events, documents, backups, remotes and the clients'
    own transcripts are never touched.

    \b
    Examples:
      memkit purge
      memkit purge --history --learned
    """
    from memkit.tools.admin.purge import plan_purge, purge

    spaces = [name for name, asked in (("history", history), ("learned", learned)) if asked]
    doomed = plan_purge(invocation.store, spaces)
    paths = [printable(str(item.folder)) for item in doomed]
    for item, path in zip(doomed, paths, strict=True):
        note(f"Deletes {path} ({size(item.bytes)})")
        if warning := _WARNINGS.get(item.folder.name):
            note("\n".join(f"  {line}" for line in warning.splitlines()))
    if doomed:
        if as_json and not yes:
            print_json({"outcome": "confirmation_required", "ownedPaths": paths})
            raise SystemExit(2)
        confirm("Delete?", yes=yes)
        purge(invocation.store, spaces)
    if as_json:
        print_json({"outcome": "purged", "ownedPaths": paths})
    else:
        click.echo("Deleted." if doomed else "There is nothing to delete.")
