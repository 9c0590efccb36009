"""Plans and states as people read them."""

import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from memkit.tools.clients.catalogue import hook_command, server_command
from memkit.tools.clients.launcher import launcher_path
from memkit.tools.clients.plans import Change, Plan
from memkit.tools.clients.program import copies_folder
from memkit.tools.clients.status import ClientState, tilde
from memkit.tools.common.text import printable

_APPROVALS = {
    "claude-code": "restart it, and approve memkit's tools when asked, or allow mcp__memkit in /permissions.",
    "codex": "restart it, trust memkit's hooks under /hooks, and approve its tools if asked.",
    **dict.fromkeys(("gemini", "copilot-cli", "qwen"), "restart it, and approve memkit's tools when asked."),
}


def plan_lines(plan: Plan) -> Iterator[str]:
    for client, changes in groupby(plan.changes, key=lambda change: change.client):
        yield client.title
        for (action, kind, file), alike in groupby(
            changes, key=lambda c: (c.action, c.part.kind, c.part.file)
        ):
            yield printable(f"  {action:<7}{kind:<10}{tilde(file)}{_detail(list(alike))}")
    for state in plan.refused.values():
        yield state.title
        yield printable(f"  left as it is: {state.diagnosis}")
    yield from (printable(f"Warning: {warning}") for warning in plan.warnings)
    if plan.removes_program:
        yield f"memkit\n  remove {tilde(launcher_path())} and {tilde(copies_folder())}"


def program_lines(plan: Plan, store: Path) -> Iterator[str]:
    yield "memkit"
    if plan.copy:
        yield printable(f"  program  {tilde(plan.command)}, which starts a copy in {tilde(plan.copy)}")
    others = ", ".join(tilde(other) for other in plan.stores if other != str(store))
    yield printable(f"  store    {tilde(store)}" + (f", instead of {others} (see --store)" if others else ""))
    yield printable(f"  server   {shlex.join(server_command(plan.command, store))}")
    yield printable(f"  hook     {shlex.join(hook_command(plan.command, store))}")


def steps_left(plan: Plan) -> Iterator[str]:
    """memkit grants itself nothing, so these are the user's to do."""
    changed = {change.client.name: change.client for change in plan.changes if change.action != "keep"}
    for client in changed.values():
        yield f"  {client.title}: {_APPROVALS.get(client.name, 'restart it.')}"
    if plan.copy and str(launcher_path().parent) not in os.get_exec_path():
        yield f"  Add {tilde(launcher_path().parent)} to your PATH to run `memkit` from anywhere."


def state_lines(states: Iterable[ClientState]) -> Iterator[str]:
    for state in states:
        diagnosis = state.diagnosis or ("not found" if state.state == "unavailable" else "")
        yield printable(f"  {state.title:<13}{state.state:<13}{diagnosis}".rstrip())


def _detail(changes: list[Change]) -> str:
    part = changes[0].part
    if changes[0].action == "keep":
        return f": {'.'.join(part.keys) or 'this file'} is your own"
    if part.kind == "hook" and part.keys:
        return f": {', '.join(change.part.keys[-1] for change in changes)}"
    if part.kind == "setting":
        return f": {part.keys[0]} = {part.value}"
    return f": {'.'.join(part.keys)}" if part.keys else ""
