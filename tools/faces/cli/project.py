from pathlib import Path

import click

from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import count, one_line
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.faces.cli.team_options import project_verb


@click.group()
def command() -> None:
    """List projects, or link this folder to one.

    A project is a git repository, with all its clones and worktrees, or a folder outside git.

    \b
    Example:
      memkit project list
    """


@command.command("list")
@json_option
@click.pass_obj
def list_(invocation: Invocation, as_json: bool) -> None:
    """List the projects in the store. A star marks this folder's.

    \b
    Example:
      memkit project list
    """
    from memkit.tools.team.linking import list_projects

    rows = list_projects(invocation.store, Path.cwd())
    if as_json:
        print_json({"projects": rows})
        return
    width = max(len(one_line(row.name, 40)) for row in rows)
    page(
        f"{'*' if row.current else ' '} {row.id:<15}  {one_line(row.name, 40):<{width}}  "
        f"{count(row.events, 'event'):>14}  "
        f"{f'joined to {row.joined_to}' if row.joined_to else one_line(row.repository, 80)}".rstrip()
        for row in rows
    )


@command.command()
@click.argument("project")
@click.option(
    "--join/--no-join",
    default=None,
    help="Copy this folder's events and documents there. Default: unless it is already linked.",
)
@json_option
@click.pass_obj
def link(invocation: Invocation, project: str, join: bool | None, as_json: bool) -> None:
    """Make this repository use PROJECT.

    Run it after a fork, a rename or an import. PROJECT is an id, name or alias from `memkit project list`.
    The link holds for every clone that uses this store.

    \b
    Example:
      memkit project link shop
    """
    from memkit.tools.team import linking

    linked = linking.link(invocation.store, Path.cwd(), project, local_actor(), join)
    if as_json:
        print_json(linked)
        return
    click.echo(f"This folder now uses project {one_line(linked.name, 120)} ({linked.project_id}).")
    previous = f"{one_line(linked.previous_name or '', 120)} ({linked.previous_id})"
    if linked.joined:
        copied = f"{count(linked.events_copied, 'event')} and {count(linked.documents_copied, 'document')}"
        click.echo(f"Copied {copied} from project {previous}.")
    elif linked.previous_id:
        click.echo(f"What it recorded before stays in project {previous}.")


@command.command()
@click.pass_obj
def unlink(invocation: Invocation) -> None:
    """Give this repository its own project back.

    \b
    Example:
      memkit project unlink
    """
    from memkit.tools.team import linking

    project = linking.unlink(invocation.store, Path.cwd(), local_actor())
    click.echo(f"This folder uses its own project, {one_line(project.name, 120)} ({project.id}).")


@command.command()
@project_verb
def conflicts(invocation: Invocation, project: str | None, as_json: bool) -> None:
    """List open conflicts, and how to settle each.

    \b
    Example:
      memkit project conflicts
    """
    from memkit.tools.team.conflicts import conflicts as open_conflicts
    from memkit.tools.team.projects import resolve_project
    from memkit.tools.team.render import warning_lines

    found = open_conflicts(invocation.store, resolve_project(invocation.store, Path.cwd(), project).id)
    if as_json:
        print_json({"conflicts": [conflict.warning for conflict in found], "details": found})
    else:
        page(warning_lines(["\n".join(conflict.lines(None)) for conflict in found]) or ["No conflicts."])
