"""What the verbs of team memory share."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from memkit.tools.faces.cli.output import json_option, page, print_json
from memkit.tools.team.principal import Principal

project_option = click.option(
    "--project", metavar="NAME", help="A project's id, name or alias. Default: this repository's."
)
application_option = click.option("--application", metavar="ID", help="One of the project's applications.")


def project_verb(function: Callable[..., None]) -> Callable[..., None]:
    return project_option(json_option(click.pass_obj(function)))


def application_verb(function: Callable[..., None]) -> Callable[..., None]:
    return project_option(application_option(json_option(click.pass_obj(function))))


def owner() -> Principal:
    return Principal.owner(Path.cwd())


def show(result: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        page(text.split("\n"))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
