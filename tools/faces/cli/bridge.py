import os
import sys
from functools import partial
from pathlib import Path

import click

from memkit.tools.faces.cli.app import Invocation


@click.command()
@click.option(
    "--config",
    required=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help='A private file (chmod 600) that holds {"url": "https://HOST/mcp", "token": "…"}.',
)
@click.pass_obj
def command(invocation: Invocation, config: Path) -> None:
    """Connect a stdio client to a team's HTTP server.

    A citation is checked against this machine's history, and only the cited words are sent.

    \b
    Example:
      claude mcp add --scope user team -- memkit bridge --config ~/.config/memkit/client.json
    """
    from memkit.tools.faces.bridge.citations import with_citations
    from memkit.tools.faces.bridge.config import read_config
    from memkit.tools.faces.bridge.relay import Relay

    endpoint = read_config(Path(os.path.expanduser(config)))
    Relay(endpoint, sys.stdout.buffer, partial(with_citations, lambda: invocation.store)).run(
        sys.stdin.buffer
    )
