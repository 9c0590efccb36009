from pathlib import Path

import click

from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, print_json


@click.group()
def command() -> None:
    """Load projects, documents and access from JSON files.

    \b
    Example:
      memkit registry example registry && memkit registry load registry
    """


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--principals",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Default: DIR/principals.json, if it exists.",
)
@json_option
@click.pass_obj
def load(invocation: Invocation, folder: Path, principals: Path | None, as_json: bool) -> None:
    """Load DIR's projects.json, documents.json and principals.json.

    Everything is checked first, and only what changed since the last load is written.

    \b
    Example:
      memkit registry load registry
    """
    from memkit.tools.team.registry import load_registry

    loaded = load_registry(invocation.store, folder, local_actor(), principals)
    if as_json:
        print_json(loaded)
        return
    for name, changes in (("Projects", loaded.projects), ("Documents", loaded.documents)):
        click.echo(f"{name}: {len(changes.changed)} changed, {len(changes.unchanged)} unchanged")
    if tokens := loaded.principals:
        click.echo(f"Principals: {len(tokens.granted)} changed, {len(tokens.unchanged)} unchanged")
        if tokens.withdrawn:
            click.echo(printable(f"Withdrawn, as their tokens left the file: {', '.join(tokens.withdrawn)}"))
        if tokens.revoked:
            click.echo(f"Still revoked, until the file gives them new tokens: {', '.join(tokens.revoked)}")


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def example(folder: Path) -> None:
    """Write a small registry, and the JSON Schemas of its files, to a new DIR.

    \b
    Example:
      memkit registry example registry
    """
    from memkit.tools.team.registry import write_example

    write_example(folder)
    click.echo(f"Wrote {folder}. Load it with `memkit registry load {folder}`.")
