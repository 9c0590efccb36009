import click

from memkit.projections.team.kinds import KINDS
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import application_verb, owner, show


@click.command()
@click.option("--all", "everything", is_flag=True, help="List all that is in force or proposed.")
@click.option(
    "--kind", type=click.Choice(KINDS), metavar="KIND", help=f"List all of one kind: {', '.join(KINDS)}."
)
@application_verb
def command(
    invocation: Invocation, /, everything: bool, kind: str | None, as_json: bool, **given: str | None
) -> None:
    """Show the project's rules, decisions and handoffs.

    It counts whatever else is in force. Superseded and closed events are left out; `memkit log` shows all.

    \b
    Examples:
      memkit brief
      memkit brief --kind decision
    """
    from memkit.tools.team import brief, render, requests
    from memkit.tools.team.projects import open_project

    store, project, application = invocation.store, given["project"], given["application"]
    if everything or kind:
        listed = brief.current(open_project(store, owner(), project, application), [kind] if kind else KINDS)
        show(listed, render.current(listed), as_json)
    else:
        result = brief.brief(store, owner(), requests.BriefRequest(project, application))
        show(result, render.brief(result, for_terminal=True), as_json)
