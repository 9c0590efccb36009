import click

from memkit.store.errors import UsageError
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.team_options import application_verb, owner, show


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1, 20), default=10, help="How many results. Default: 10.")
@click.option("--documents", is_flag=True, help="Search all documents instead of the project's events.")
@application_verb
def command(
    invocation: Invocation,
    /,
    query: tuple[str, ...],
    limit: int,
    documents: bool,
    as_json: bool,
    **given: str | None,
) -> None:
    """Search the project's events, or the documents.

    Superseded events are left out. To search conversations, use `memkit recall`.

    \b
    Example:
      memkit search why postgresql
    """
    from memkit.tools.team import events, render
    from memkit.tools.team.documents import search_knowledge
    from memkit.tools.team.requests import KnowledgeRequest, SearchRequest, team_request

    store, principal, words = invocation.store, owner(), " ".join(query)
    if documents and any(given.values()):
        raise UsageError("--documents searches every project. Leave out --project and --application.")
    if documents:
        found = search_knowledge(store, principal, KnowledgeRequest(words, limit=limit))
        show(found, render.knowledge(found), as_json)
    else:
        arguments = {"query": words, "limit": limit} | {f"{name}_id": value for name, value in given.items()}
        matches = events.search(store, principal, team_request(store, principal, arguments, SearchRequest))
        show(matches, render.matches(matches), as_json)
