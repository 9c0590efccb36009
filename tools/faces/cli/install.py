import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from memkit.store.errors import MemkitError
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.disable import client_option, dry_run_option
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

if TYPE_CHECKING:
    from memkit.projections.formats.home import Root
    from memkit.tools.capture.accounts import Account
    from memkit.tools.capture.exclusions import Surveyed
    from memkit.tools.clients.install import Plan

Say = Callable[[str], None]
_NAMED_MAX = 10


@click.command()
@client_option
@click.option(
    "--exclude", "excluded", multiple=True, metavar="PROJECT", help="Never archive this. Repeatable."
)
@click.option("--no-adopt", is_flag=True, help="Do not take over the folders that Mooncite reads.")
@click.option("--no-capture", is_flag=True, help="Leave the first capture to the first search.")
@dry_run_option
@yes_option
@json_option
@click.pass_obj
def command(
    invocation: Invocation,
    only: tuple[str, ...],
    excluded: tuple[str, ...],
    no_adopt: bool,
    no_capture: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Connect memkit to your coding agents, and archive their history.

    Finds Claude Code, Codex, Pi, OMP, Gemini CLI and OpenCode, shows what it will change, and asks.
    Run it again to upgrade or repair. It grants no permission: it says what is left to approve.

    \b
    Examples:
      memkit install --dry-run
      memkit install --exclude ~/src/secret-project
    """
    from memkit.tools.capture.exclusions import out_of_reach, survey
    from memkit.tools.clients import wording
    from memkit.tools.clients.install import plan_install
    from memkit.tools.clients.status import registration_states

    store = invocation.store
    say: Say = note if as_json else click.echo
    plan, projects = plan_install(store.path, only), survey(store)
    say("\n".join([*wording.program_lines(plan, store.path), *wording.plan_lines(plan)]))
    say("\n".join(_project_lines(projects, excluded)))
    passed_over = out_of_reach(store)
    _name_unarchived("Passed over", passed_over, say)
    adopted = [] if no_adopt else _offer_mooncite_roots(store, say)
    if not dry_run:
        if sys.stdin.isatty() and not yes:
            adopted = adopted if adopted and click.confirm("Read them too?", default=True, err=True) else []
            excluded += _ask_exclusions(projects)
        confirm("Go ahead?", yes=yes)
        plan = _carry_out(store, only, excluded, adopted)

    states = registration_states(store) | {client.key: state for client, state in plan.refused.items()}
    say("\n".join(["", "Clients now" if dry_run else "Clients", *wording.state_lines(states)]))
    if not only and all(state.state == "unavailable" and not state.diagnosis for state in states.values()):
        say("No client was found. Run this again once one is set up, or name it with --client.")
    if dry_run:
        say("Nothing was changed.")
    if not dry_run and (steps := list(wording.steps_left(plan))):
        say("\n".join(["Left for you to do", *steps]))
    if not (dry_run or no_capture):
        passed_over = _first_capture(store, passed_over, say)
    if as_json:
        done = "installed" if plan.edits.changed() else "already_installed"
        outcome = "planned" if dry_run else "incomplete" if plan.refused else done
        print_json(
            {
                "outcome": outcome,
                "version": VERSION,
                "registrations": {k: s.state for k, s in states.items()},
                "notArchived": passed_over,
            }
        )
    if plan.refused:
        raise MemkitError(
            f"not connected to {', '.join(client.title for client in plan.refused)}; see above."
        )


def _project_lines(projects: list["Surveyed"], excluded: tuple[str, ...]) -> Iterator[str]:
    from memkit.tools.clients.status import tilde

    yield "Conversations to copy into the store" if projects else "There are no conversations to archive yet."
    for number, project in enumerate(projects, 1):
        amount = "excluded" if project.excluded else f"{count(project.files, 'file')}, {size(project.bytes)}"
        yield printable(f"  {number:>3}  {tilde(project.folder)} ({amount})")
    if excluded:
        yield printable(f"  except: {', '.join(excluded)}")


def _offer_mooncite_roots(store: Store, say: Say) -> list["Root"]:
    from memkit.tools.clients.mooncite import roots_to_adopt
    from memkit.tools.clients.status import tilde

    try:
        roots = roots_to_adopt(store)
    except MemkitError as error:
        note(printable(f"Mooncite's folders cannot be adopted: {error}"))
        return []
    if roots:
        lines = (printable(f"  {root.origin:<13}{tilde(root.folder)}") for root in roots)
        say("\n".join(["Folders to adopt from Mooncite", *lines]))
    return roots


def _ask_exclusions(projects: list["Surveyed"]) -> tuple[str, ...]:
    def chosen(answer: str) -> tuple[str, ...]:
        folders = {str(number): project.folder for number, project in enumerate(projects, 1)}
        numbers = answer.replace(",", " ").split()
        if not set(numbers) <= set(folders):
            raise click.UsageError(f"Give numbers from 1 to {len(projects)}, or nothing.")
        return tuple(folders[number] for number in numbers)

    question = "Numbers of projects never to archive (Enter for none)"
    return (
        tuple(click.prompt(question, "", show_default=False, value_proc=chosen, err=True)) if projects else ()
    )


def _carry_out(
    store: Store, only: tuple[str, ...], excluded: tuple[str, ...], adopted: list["Root"]
) -> "Plan":
    from memkit.tools.capture.exclusions import exclude
    from memkit.tools.capture.roots import add_root
    from memkit.tools.clients.install import install, plan_install

    store.create()
    # Before any hook can run.
    for target in excluded:
        exclude(store, target)
    # Planned again: a running client may have saved its settings while the question was open.
    plan = plan_install(store.path, only)
    install(plan, store.disk)
    for root in adopted:
        try:
            add_root(store, root.origin, root.folder)
        except MemkitError as error:
            note(printable(f"Not adopted: {error}"))
    return plan


def _name_unarchived(heading: str, accounts: list["Account"], say: Say) -> None:
    from memkit.tools.clients.status import tilde

    lines = [printable(f"  {tilde(file.full_path)} {file.reason}.") for file in accounts[:_NAMED_MAX]]
    lines += [f"  and {len(accounts) - _NAMED_MAX:,} more: see `memkit status --all`"] * (
        len(accounts) > _NAMED_MAX
    )
    if lines:
        say("\n".join([heading, *lines]))


def _first_capture(store: Store, named: list["Account"], say: Say) -> list["Account"]:
    """Returns all that was not archived."""
    from memkit.tools.faces.cli.progress import show_progress
    from memkit.tools.history.refresh import Refresher

    say("\nCapturing, newest first. Your clients can search meanwhile, and Ctrl-C is safe.")
    show_progress(store)
    refresher = store.shared(Refresher)
    try:
        totals = refresher.refresh()
    except KeyboardInterrupt:
        say("Stopped. memkit is installed, and the next search or `memkit capture` carries on from here.")
        return named
    gained = f"Archived {size(totals.bytes)} from {count(totals.files, 'file')}."
    say(f"{gained if totals.files else 'Nothing new to archive.'} Try `memkit recall WORDS`.")
    failures = refresher.capture.failures()
    _name_unarchived("Not archived", [file for file in failures if file not in named], say)
    return failures
