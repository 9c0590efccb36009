import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import owner, project_verb, show


@click.command()
@click.argument("event", metavar="ID")
@click.option("--summary", "-m", "why", metavar="WHY", help="Why it ends. The team can read this.")
@project_verb
def command(invocation: Invocation, event: str, why: str | None, project: str | None, as_json: bool) -> None:
    """Finish a handoff, or withdraw a decision.

    It leaves the brief and stays in `memkit log`. Nothing takes its place. ID may be shortened.

    \b
    Example:
      memkit close 3f2b8c1e -m "Shipped in 2.4."
    """
    from memkit.tools.team import ending, events, render

    store, principal = invocation.store, owner()
    result = ending.close(store, principal, project, events.full_id(store, principal, project, event), why)
    show(result, render.recorded(result), as_json)
