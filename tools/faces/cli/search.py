import click

from memkit.store.errors import UsageError
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.faces.cli.team_options import application_option, owner, project_option


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1, 20), default=10, help="How many results. Default: 10.")
@click.option("--documents", is_flag=True, help="Search all documents instead of the project's events.")
@project_option
@application_option
@json_option
@click.pass_obj
def command(
    invocation: Invocation,
    query: tuple[str, ...],
    limit: int,
    documents: bool,
    project: str | None,
    application: str | None,
    as_json: bool,
) -> None:
    """Search the project's events, or the documents.

    Superseded events are left out. To search conversations, use `memkit recall`.

    \b
    Example:
      memkit search why postgresql
    """
    from memkit.tools.team import events, render
    from memkit.tools.team.documents import search_knowledge

    result: object
    if documents and (project or application):
        raise UsageError("--documents searches every project. Leave out --project and --application.")
    if documents:
        result = search_knowledge(invocation.store, owner(), " ".join(query), limit=limit)
        text = render.knowledge(result)
    else:
        result = events.search(invocation.store, owner(), project, " ".join(query), limit, application)
        text = render.matches(result)
    if as_json:
        print_json(result)
    else:
        page(text.split("\n"))
