"""`memkit memory`."""

import click

from memkit.tools.common.text import count, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, print_json

_RESTART = "Restart your agent clients so that they see the change."


@click.group()
def command() -> None:
    """Turn learned memory on or off, or see its state.

    With it on, an agent can save its own conclusions, tied to the conversations that they came from.
    Nothing is saved unless an agent asks. `memkit log --space learned` lists what was.

    \b
    Examples:
      memkit memory enable
      memkit memory status
    """


@command.command()
@json_option
@click.pass_obj
def enable(invocation: Invocation, as_json: bool) -> None:
    """Offer the four learned-memory tools to agents."""
    _switch(invocation, as_json, enabled=True, said="Learned memory is on.")


@command.command()
@json_option
@click.pass_obj
def disable(invocation: Invocation, as_json: bool) -> None:
    """Withdraw the tools, and keep what was learned."""
    _switch(invocation, as_json, enabled=False, said="Learned memory is off. What was learned is kept.")


def _switch(invocation: Invocation, as_json: bool, *, enabled: bool, said: str) -> None:
    from memkit.tools.learned.status import configuration
    from memkit.tools.learned.switch import set_enabled

    store = invocation.store
    set_enabled(enabled)
    if as_json:
        print_json(configuration(store, changed=True))
    else:
        click.echo(f"{said} {_RESTART}")


@command.command()
@json_option
@click.pass_obj
def status(invocation: Invocation, as_json: bool) -> None:
    """Say whether it is on, and what it holds."""
    from memkit.tools.learned.status import Setting, configuration

    state = configuration(invocation.store, changed=False)
    if as_json:
        print_json(state)
    elif state.message:
        click.echo(state.message)
    elif isinstance(state, Setting):
        kept = " What was learned is kept." if state.database_retained else ""
        click.echo(f"Learned memory is off.{kept} `memkit memory enable` turns it on.")
    else:
        click.echo(f"Learned memory is on, and takes {size(state.state_bytes)}.")
        revisions, pending = count(state.revisions, "revision"), state.pending_skill_candidates
        click.echo(f"Memories: {state.active} active, {state.archived} archived, in {revisions}.")
        click.echo(f"Skill candidates: {state.skill_candidates}, with {pending} awaiting review.")
    if not isinstance(state, Setting) and state.error_code:
        raise SystemExit(1)
