import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import application_verb, owner, show


@click.command()
@application_verb
def command(invocation: Invocation, project: str | None, application: str | None, as_json: bool) -> None:
    """Show the project's decisions, handoffs and recent events.

    Superseded events are left out; `memkit log` shows all.

    \b
    Example:
      memkit brief
    """
    from memkit.tools.team import brief, render, requests

    result = brief.brief(invocation.store, owner(), requests.BriefRequest(project, application))
    show(result, render.brief(result), as_json)
