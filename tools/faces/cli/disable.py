import click

from memkit.tools.clients.catalogue import CLIENTS
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import confirm, json_option, note, print_json, yes_option

client_option = click.option(
    "--client", "only", multiple=True, type=click.Choice(list(CLIENTS)), help="Only this client. Repeatable."
)
dry_run_option = click.option("--dry-run", "-n", is_flag=True, help="Show the changes, and make none.")


@click.command()
@client_option
@dry_run_option
@yes_option
@json_option
@click.pass_obj
def command(invocation: Invocation, only: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Take memkit out of your clients; keep the program and its data.

    Removes exactly what `install` added to each client.

    \b
    Examples:
      memkit disable
      memkit disable --client codex
    """
    disconnect(invocation, only, with_program=False, dry_run=dry_run, yes=yes, as_json=as_json)


def disconnect(
    invocation: Invocation,
    only: tuple[str, ...],
    *,
    with_program: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    # All imports come first: `uninstall` may delete the very copy that is running.
    from memkit.store.disk import Disk
    from memkit.tools.clients.install import plan_removal, remove
    from memkit.tools.clients.launcher import launcher_path
    from memkit.tools.clients.program import copies_folder
    from memkit.tools.clients.status import registration_states, tilde
    from memkit.tools.clients.wording import plan_lines

    say = note if as_json else click.echo
    plan = plan_removal(only, with_program=with_program)
    stores = plan.stores or [str(invocation.store_path)]
    for line in plan_lines(plan):
        say(line)
    if plan.removes_program:
        say(f"memkit\n  remove {tilde(launcher_path())} and {tilde(copies_folder())}")
    if not (plan.edits.changed() or plan.removes_program or plan.refused):
        say("There is nothing that `memkit install` added.")
    elif dry_run:
        say("Nothing was changed.")
    elif plan.edits.changed() or plan.removes_program:
        confirm("Go ahead?", yes=yes)
        plan = plan_removal(only, with_program=with_program)
        remove(plan, Disk())
        say(f"Removed. Your data is still in {', '.join(map(tilde, stores))}. Restart any running client.")
    if as_json:
        done = "uninstalled" if with_program else "disabled"
        states = registration_states(invocation.store)
        print_json(
            {
                "outcome": "planned" if dry_run else "incomplete" if plan.refused else done,
                "retainedState": stores[0],
                "registrations": {key: state.state for key, state in states.items()},
            }
        )
    if plan.refused:
        kept = ", so the program stays too" if with_program else ""
        note(f"memkit: still registered with {', '.join(client.title for client in plan.refused)}{kept}.")
        raise SystemExit(1)
