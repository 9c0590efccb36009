import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from memkit.store.errors import MemkitError
from memkit.tools.clients.preferences import hook_preferences
from memkit.tools.clients.status import tilde
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.disable import client_option, dry_run_option
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

if TYPE_CHECKING:
    from memkit.tools.capture.accounts import Account
    from memkit.tools.clients.install import Installation

_NAMED_MAX = 10


@click.command()
@client_option
@click.option(
    "--exclude", "excluded", multiple=True, metavar="PROJECT", help="Never archive this. Repeatable."
)
@click.option("--no-adopt", is_flag=True, help="Do not take over the folders that Mooncite reads.")
@click.option("--no-capture", is_flag=True, help="Leave the first capture to the first search.")
@click.option(
    "--last-conversation/--no-last-conversation",
    default=None,
    help="Whether a new conversation is told the title of the last one on its branch.",
)
@dry_run_option
@yes_option
@json_option
@click.pass_obj
def command(
    invocation: Invocation, /, no_capture: bool, dry_run: bool, yes: bool, as_json: bool, **options: Any
) -> None:
    """Connect memkit to your coding agents, and archive their history.

    Finds Claude Code, Codex, Pi, OMP, Gemini CLI, OpenCode, Copilot CLI, Qwen Code and Cline, shows
    what it will change, and asks. Run it again to upgrade or repair. It grants no permission:
    it says what is left to approve.

    \b
    Examples:
      memkit install --dry-run
      memkit install --exclude ~/src/secret-project
    """
    from memkit.tools.clients import wording
    from memkit.tools.clients.install import InstallRequest, install, preview_install

    store, say = invocation.store, note if as_json else click.echo
    result = preview_install(store, InstallRequest(**options), invocation.progress)
    say("\n".join([*wording.program_lines(result.plan, store.path), *wording.plan_lines(result.plan)]))
    say(printable("\n".join(_history_lines(result))))
    if (is_told := result.request.last_conversation) or (
        is_told is None and hook_preferences().last_conversation
    ):
        say(
            "A new conversation is told the title of the last one on its branch, even if another vendor's\n"
            "model held that. --no-last-conversation turns this off."
        )
    if not dry_run:
        if sys.stdin.isatty() and not yes:
            _ask_about_history(result)
        confirm("Go ahead?", yes=yes)
        result = install(store, result, invocation.progress)
    say("\n".join(["", "Clients now" if dry_run else "Clients", *wording.state_lines(result.states)]))
    if not result.request.only and not any(state.is_found for state in result.states):
        say("No client was found. Run this again once one is set up, or name it with --client.")
    if dry_run:
        say("Nothing was changed.")
    elif steps := list(wording.steps_left(result.plan)):
        say("\n".join(["Left for you to do", *steps]))
    if not (dry_run or no_capture):
        result.not_archived = _first_capture(invocation, result.not_archived, say)
    if as_json:
        print_json(result)
    if refused := result.plan.refused:
        raise MemkitError(f"not connected to {', '.join(client.title for client in refused)}; see above.")


def _history_lines(preview: "Installation") -> Iterator[str]:
    yield (
        "Conversations to copy into the store"
        if preview.projects
        else "There are no conversations to archive yet."
    )
    for number, project in enumerate(preview.projects, 1):
        amount = "excluded" if project.excluded else f"{count(project.files, 'file')}, {size(project.bytes)}"
        yield f"  {number:>3}  {tilde(project.folder)} ({amount})"
    if preview.request.excluded:
        yield f"  except: {', '.join(preview.request.excluded)}"
    yield from _unarchived_lines("Passed over", preview.not_archived)
    if preview.adopted:
        yield "Folders to adopt from Mooncite"
        yield from (f"  {root.origin:<13}{tilde(root.folder)}" for root in preview.adopted)


def _unarchived_lines(heading: str, accounts: list["Account"]) -> Iterator[str]:
    if accounts:
        yield heading
    yield from (f"  {tilde(file.full_path)} {file.reason}." for file in accounts[:_NAMED_MAX])
    if len(accounts) > _NAMED_MAX:
        yield f"  and {len(accounts) - _NAMED_MAX:,} more: see `memkit status --all`"


def _ask_about_history(preview: "Installation") -> None:
    folders = {str(number): project.folder for number, project in enumerate(preview.projects, 1)}

    def chosen(answer: str) -> tuple[str, ...]:
        numbers = answer.replace(",", " ").split()
        if not set(numbers) <= set(folders):
            raise click.UsageError(f"Give numbers from 1 to {len(folders)}, or nothing.")
        return tuple(folders[number] for number in numbers)

    if preview.adopted and not click.confirm("Read them too?", default=True, err=True):
        preview.adopted = []
    if folders:
        question = "Numbers of projects never to archive (Enter for none)"
        preview.request.excluded += tuple(
            click.prompt(question, "", show_default=False, value_proc=chosen, err=True)
        )


def _first_capture(
    invocation: Invocation, named: list["Account"], say: Callable[[str], None]
) -> list["Account"]:
    """Returns all that was not archived."""
    from memkit.tools.admin.capture import capture

    say("\nCapturing, newest first. Your clients can search meanwhile, and Ctrl-C is safe.")
    try:
        captured = capture(invocation.store, invocation.progress)
    except KeyboardInterrupt:
        say("Stopped. memkit is installed, and the next search or `memkit capture` carries on from here.")
        return named
    failed = _unarchived_lines("Not archived", [file for file in captured.failed if file not in named])
    say(printable("\n".join([f"{captured.summary()} Try `memkit recall WORDS`.", *failed])))
    return captured.failed
