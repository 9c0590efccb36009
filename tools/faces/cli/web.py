import os
import sys
import threading
from pathlib import Path

import click

from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import note


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: 0, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.pass_obj
def command(invocation: Invocation, port: int, no_browser: bool) -> None:
    """Read the memory in a browser.

    It opens on the current project, and only this machine can reach it. The link holds a key that lasts
    until you stop it with Ctrl-C; whoever has the link can read your history.

    \b
    Examples:
      memkit web
      memkit web --port 8776 --no-browser
    """
    from memkit.tools.faces.web.server import Viewer

    viewer = Viewer(invocation.store, Path.cwd(), port)
    click.echo(viewer.link)
    note("Keep this link to yourself. Ctrl-C stops the viewer.")
    if not no_browser and _has_browser():
        import webbrowser

        # Some launchers return only when the browser is closed.
        threading.Thread(target=webbrowser.open, args=[viewer.link], daemon=True).start()
    viewer.run()


def _has_browser() -> bool:
    """Without a desktop, Python would start a text browser over this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
