"""Options that the verbs of team memory share."""

from pathlib import Path

import click

from memkit.tools.team.principal import Principal

project_option = click.option(
    "--project", metavar="NAME", help="A project's id, name or alias. Default: this repository's."
)
application_option = click.option("--application", metavar="ID", help="One of the project's applications.")


def owner() -> Principal:
    return Principal.owner(Path.cwd())
