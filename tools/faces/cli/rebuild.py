import click

from memkit.tools.common.text import count
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, print_json


@click.command()
@json_option
@click.pass_obj
def command(invocation: Invocation, as_json: bool) -> None:
    """Rebuild the search index and other caches from the store alone.

    Caches heal themselves, so this is rarely needed. It reads no transcript and changes no record.

    \b
    Example:
      memkit rebuild
    """
    from memkit.tools.admin.rebuild import rebuild
    from memkit.tools.faces.cli.progress import TerminalProgress

    result = rebuild(invocation.store, TerminalProgress(invocation.store))
    if as_json:
        print_json(result)
    else:
        click.echo(
            f"Rebuilt: {count(result.evidence_spans, 'searchable text')} "
            f"from {count(result.source_files, 'archived file')}."
        )
