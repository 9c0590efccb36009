import textwrap

import click

from memkit.tools.common.text import printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, confirm, json_option, note, print_json, yes_option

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
    from memkit.tools.admin.purge import PurgeRequest, preview_purge, purge

    preview = preview_purge(invocation.store, PurgeRequest(history, learned))
    for folder, byte_count in preview.folder_bytes.items():
        note(f"Deletes {printable(str(folder))} ({size(byte_count)})")
        if warning := _WARNINGS.get(folder.name):
            note(textwrap.indent(warning, "  "))
    if preview.remote:
        note(
            printable(
                f"Stops syncing with {preview.remote}, which keeps its copy, as do your other machines."
            )
        )
    if preview.owned_paths or preview.remote:
        if as_json and not yes:
            print_json(preview)
            raise SystemExit(2)
        confirm("Delete?", yes=yes)
    done = "Deleted." if preview.owned_paths else "There is nothing to delete."
    answer(purge(invocation.store, preview), as_json, done)
