import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import owner, project_verb, show


@click.command()
@click.argument("event", metavar="ID")
@click.option("--undo", is_flag=True, help="Make it an ordinary decision again.")
@project_verb
def command(invocation: Invocation, event: str, undo: bool, project: str | None, as_json: bool) -> None:
    """Make a decision a standing rule, which leads every brief.

    It keeps its id, author and date. `memkit brief --kind standing` lists the rules.

    \b
    Example:
      memkit standing 3f2b8c1e
    """
    from memkit.tools.team import ending, events, render

    store, principal = invocation.store, owner()
    event_id = events.full_id(store, principal, project, event)
    result = ending.set_standing(store, principal, project, event_id, not undo)
    show(result, render.marked(result), as_json)
