import click

from memkit.store.snapshot import path_from_text
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, json_option, print_json


@click.group()
def command() -> None:
    """List, add or remove the folders that are archived.

    \b
    Examples:
      memkit source list
      memkit source add chatgpt ~/Downloads/chatgpt-export.zip
    """


@command.command("list")
@json_option
@click.pass_obj
def list_(invocation: Invocation, as_json: bool) -> None:
    """Show where memkit looks for conversations."""
    from memkit.tools.admin.sources import list_sources

    listed = list_sources(invocation.store)
    if as_json:
        print_json(listed)
        return
    for root, state in listed.states.items():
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
    or claude-ai. For the last two, FOLDER may be the export's zip itself.

    \b
    Example:
      memkit source add claude-code /mnt/old-laptop/.claude/projects
    """
    from memkit.tools.admin.sources import SourceRequest, add_source

    result = add_source(invocation.store, SourceRequest(origin, folder))
    done = "Added. The next recall, or `memkit capture`, archives" if result.added else "Already added:"
    answer(result, as_json, f"{done} {path_from_text(result.source.root)}")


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
    from memkit.tools.admin.sources import SourceRequest, remove_source

    result = remove_source(invocation.store, SourceRequest(origin, folder))
    if result.removed:
        answer(result, as_json, f"Removed {result.root}. Its archive is hidden until you add it again.")
    else:
        answer(result, as_json, f"{result.root} is not a {origin} source; nothing changed.")
