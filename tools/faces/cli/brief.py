import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option
from memkit.tools.faces.cli.team_options import application_option, owner, project_option, show


@click.command()
@project_option
@application_option
@json_option
@click.pass_obj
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
