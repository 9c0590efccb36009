import sys

import click

from memkit.store.errors import UsageError
from memkit.tools.faces.cli.app import Invocation


@click.command()
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Answer one hook event of a client; `install` sets this up.

    Reads the event as JSON from standard input. Prints the project's brief at the start, and what is
    new at a prompt; archives the transcript on stop. Always exits 0.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart", "session_id": "1", "cwd": "."}' | memkit hook
    """
    from memkit.tools.faces.hook.run import run

    if sys.stdin.isatty():
        raise UsageError("`hook` reads a client's event from standard input. See `memkit hook --help`.")
    run(str(invocation.store_path))
