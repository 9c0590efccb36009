import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.disable import disconnect, dry_run_option
from memkit.tools.faces.cli.output import json_option, yes_option


@click.command()
@dry_run_option
@yes_option
@json_option
@click.pass_obj
def command(invocation: Invocation, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove all that `install` added; keep the data.

    Does what `disable` does, and removes the launcher and memkit's own copy. The store stays; `purge`
    deletes from it.

    \b
    Examples:
      memkit uninstall --dry-run
      memkit uninstall
    """
    disconnect(invocation, (), with_program=True, dry_run=dry_run, yes=yes, as_json=as_json)
