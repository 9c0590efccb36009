import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.faces.cli.team_options import application_option, owner, project_option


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
    from memkit.tools.team import events, render

    result = events.brief(invocation.store, owner(), project, application)
    if as_json:
        print_json(result)
    else:
        page(render.brief(result).split("\n"))
