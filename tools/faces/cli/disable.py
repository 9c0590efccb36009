import click

from memkit.tools.clients.catalogue import CLIENTS
from memkit.tools.clients.status import tilde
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
    from memkit.tools.clients.install import UninstallRequest, preview_uninstall, uninstall
    from memkit.tools.clients.wording import plan_lines

    say = note if as_json else click.echo
    result = preview_uninstall(invocation.store_path, UninstallRequest(only, with_program))
    has_work, stores = result.plan.removes_something, result.plan.stores or [result.retained_state]
    for line in plan_lines(result.plan):
        say(line)
    if not (has_work or result.plan.refused):
        say("There is nothing that `memkit install` added.")
    elif dry_run:
        say("Nothing was changed.")
    if not dry_run:
        confirm("Go ahead?", yes=yes or not has_work)
        result = uninstall(invocation.store_path, result)
        if has_work:
            say(
                f"Removed. Your data is still in {', '.join(map(tilde, stores))}. Restart any running client."
            )
    if as_json:
        print_json(result)
    if refused := result.plan.refused:
        kept = ", so the program stays too" if with_program else ""
        note(f"memkit: still registered with {', '.join(client.title for client in refused)}{kept}.")
        raise SystemExit(1)
