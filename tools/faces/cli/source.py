import os
from typing import TYPE_CHECKING

import click

from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, print_json

if TYPE_CHECKING:
    from memkit.projections.formats.home import Root


@click.group()
def command() -> None:
    """List, add or remove the folders that are archived.

    \b
    Examples:
      memkit source list
      memkit source add chatgpt ~/Downloads/chatgpt-export
    """


@command.command("list")
@json_option
@click.pass_obj
def list_sources(invocation: Invocation, as_json: bool) -> None:
    """Show where memkit looks for conversations."""
    from memkit.projections.rules import Rules
    from memkit.tools.capture.roots import added_roots, automatic_roots, is_hidden, readable_roots

    rules = Rules(invocation.store.history)
    groups = {"automatic": automatic_roots(), "configured": added_roots(), "sources": readable_roots(rules)}
    if as_json:
        print_json({name: [_item(root) for root in roots] for name, roots in groups.items()})
        return
    for root in sorted({root[:2]: root for root in groups["configured"] + groups["automatic"]}.values()):
        state = "removed" if is_hidden(root, rules) else "found" if os.path.isdir(root.folder) else "absent"
        line = f"{root.origin:<12} {'automatic' if root.automatic else 'added':<10} {state:<8} {root.folder}"
        click.echo(click.style(printable(line), dim=state != "found"))


@command.command()
@click.argument("origin")
@click.argument("folder")
@json_option
@click.pass_obj
def add(invocation: Invocation, origin: str, folder: str, as_json: bool) -> None:
    """Archive another folder, beside the automatic ones.

    ORIGIN is claude-code, codex, pi, omp, gemini, opencode, copilot-cli, qwen, cline, chatgpt
    or claude-ai.

    \b
    Example:
      memkit source add claude-code /mnt/old-laptop/.claude/projects
    """
    from memkit.tools.capture.roots import add_root

    root, added = add_root(invocation.store, origin, folder)
    if as_json:
        print_json({"added": added, "source": _item(root)})
    else:
        done = "Added. The next recall, or `memkit capture`, archives" if added else "Already added:"
        click.echo(printable(f"{done} {root.folder}"))


@command.command()
@click.argument("origin")
@click.argument("folder")
@json_option
@click.pass_obj
def remove(invocation: Invocation, origin: str, folder: str, as_json: bool) -> None:
    """Stop reading a folder, and hide what came from it.

    Its archive is kept, and `source add` shows it again. `memkit erase` deletes text.

    \b
    Example:
      memkit source remove codex ~/.codex/sessions
    """
    from memkit.tools.capture.roots import remove_root

    root, removed = remove_root(invocation.store, origin, folder)
    if as_json:
        print_json({"removed": removed, "origin": root.origin, "root": root.folder})
    elif removed:
        click.echo(printable(f"Removed {root.folder}. Its archive is hidden until you add it again."))
    else:
        click.echo(printable(f"{root.folder} is not a {origin} source; nothing changed."))


def _item(root: "Root") -> dict[str, str]:
    from memkit.store.snapshot import path_text

    item = {"origin": root.origin, "root": path_text(root.folder)}
    return item | {"discovery": "automatic"} if root.automatic else item
