from typing import BinaryIO

import click

from memkit.store.errors import UsageError
from memkit.tools.common.repository import local_actor
from memkit.tools.common.settings import decode_saved_text
from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, print_json


@click.command("import")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--sql", is_flag=True, help="Print the query that makes the export.")
@json_option
@click.pass_obj
def command(invocation: Invocation, file: BinaryIO | None, sql: bool, as_json: bool) -> None:
    """Import an Agent Memory Kit database, exported with psql.

    Ids, hashes, times and authors are kept. The whole FILE (- for standard input) is checked before
    anything is written, and importing it again adds nothing.

    \b
    Example:
      psql -XAt "$DATABASE_URL" -c "$(memkit import --sql)" > export.jsonl
      memkit import export.jsonl
    """
    from memkit.tools.team.importing import EXPORT_SQL, import_events

    if sql:
        click.echo(EXPORT_SQL)
        return
    if file is None:
        raise UsageError(
            "name the exported file, or - for standard input. `memkit import --help` shows how to make it."
        )
    imported = import_events(
        invocation.store, decode_saved_text(file.read(), file.name).split("\n"), local_actor()
    )
    if as_json:
        print_json(imported)
        return
    click.echo(
        f"Imported {count(imported.events, 'event')} into {count(len(imported.projects), 'project')}; "
        f"{imported.already_present:,} already present."
    )
    for warning in imported.warnings:
        note(f"Warning: {printable(warning)}")
    note("To use one of them from its repository, run `memkit project link NAME` there.")
