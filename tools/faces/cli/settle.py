import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import owner, project_verb, show


@click.command()
@click.argument("event", metavar="ID")
@click.argument("payload", metavar="[HASH]", required=False)
@project_verb
def command(
    invocation: Invocation, event: str, payload: str | None, project: str | None, as_json: bool
) -> None:
    """Keep one side of a conflict, and close the others.

    `memkit project conflicts` prints this command for each side. HASH chooses between two contents that
    were recorded under one id.

    \b
    Example:
      memkit settle 3f2b8c1e
    """
    from memkit.tools.team import ending, events, render

    store, principal = invocation.store, owner()
    result = ending.settle(
        store, principal, project, events.full_id(store, principal, project, event), payload
    )
    show(result, render.settled(result), as_json)
