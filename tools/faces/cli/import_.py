from pathlib import Path
from typing import BinaryIO

import click

from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.common.settings import decode_saved_text
from memkit.tools.common.text import count, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, print_json


@click.command("import")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--sql", is_flag=True, help="Print the query that exports Agent Memory Kit's database.")
@json_option
@click.pass_obj
def command(invocation: Invocation, file: BinaryIO | None, sql: bool, as_json: bool) -> None:
    """Import from Mooncite or Agent Memory Kit.

    FILE (- for standard input) is Mooncite's learned-memory.sqlite, or Agent Memory Kit's database as psql
    exports it. It is only read. Ids and times are kept, and importing it again adds only what is new.

    \b
    Examples:
      memkit import ~/.local/state/mooncite/learned-memory.sqlite
      psql -XAt "$DATABASE_URL" -c "$(memkit import --sql)" > export.jsonl
      memkit import export.jsonl
    """
    from memkit.projections.learned.mooncite import MAGIC
    from memkit.tools.team.importing import EXPORT_SQL

    if sql:
        click.echo(EXPORT_SQL)
        return
    if file is None:
        raise UsageError(
            "name the exported file, or - for standard input. `memkit import --help` shows how to make it."
        )
    opening, name = file.read(len(MAGIC)), getattr(file, "name", "<stdin>")
    if opening != MAGIC:
        _events(invocation.store, decode_saved_text(opening + file.read(), name), as_json)
    else:
        # SQLite is given the file itself where there is one, so that it heeds a running Mooncite's lock.
        _memories(invocation.store, Path(name) if Path(name).is_file() else opening + file.read(), as_json)


def _events(store: Store, export: str, as_json: bool) -> None:
    from memkit.tools.team.importing import import_events

    imported = import_events(store, export.split("\n"), local_actor())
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


def _memories(store: Store, database: Path | bytes, as_json: bool) -> None:
    from memkit.tools.learned.importing import import_memories

    done = import_memories(store, database, local_actor())
    if as_json:
        print_json(done)
        return
    counts = {"revision": done.revisions, "relation": done.relations, "anchor": done.anchors}
    counts |= {"lifecycle": done.lifecycles, "skill candidate": done.skill_candidates, "review": done.reviews}
    parts = [f"{done.memories:,} {'memory' if done.memories == 1 else 'memories'}"]
    parts += [count(number, noun) for noun, number in counts.items() if number]
    click.echo(f"Imported {', '.join(parts)}; {done.already_present:,} already present.")
    if done.left_out:
        click.echo(f"{count(len(done.left_out), 'row')} could not be carried over:")
    for row in done.left_out:
        click.echo(printable(f"  {row.table} ({row.row}): {row.reason}".replace("\n", " ")))
    for warning in done.warnings:
        note(f"Warning: {printable(warning)}")
