"""Gemini CLI's tools, as actions."""

from collections.abc import Iterator

from memkit.projections.formats.actions import (
    Action,
    Command,
    Delegation,
    Edit,
    Outcome,
    Overflow,
    Plan,
    exit_status,
    replacement,
    step,
    unified,
)
from memkit.projections.formats.values import Object, identifier, mapping, sequence, string
from memkit.store.patterns import lazy

SHELL_TOOL = "run_shell_command"

# The command's own output may have such a line too, so only the status lines may follow it.
_EXIT_STATUS = lazy(
    r"\nExit Code: (-?[0-9]{1,9})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*+)*+\s*+\Z"
)
_ENDING_CHARACTERS = 1024
_SIDE_FILE = lazy(r"Output too large\..*?For full output see: .*[/\\]([^/\\\n]+)\.txt\n")


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    path = string(arguments.get("file_path"))
    if name == SHELL_TOOL:
        yield Command(call, string(arguments.get("command")))
    elif name == "replace":
        yield Edit(call, path, replacement(arguments.get("old_string"), arguments.get("new_string")))
    elif name == "write_file":
        yield Edit(call, path, replacement("", arguments.get("content")))
    elif name == "write_todos":
        todos = map(mapping, sequence(arguments.get("todos")))
        yield Plan(call, steps=[step(todo.get("description"), todo.get("status")) for todo in todos])


def of_record(call: str, record: Object) -> Iterator[Action]:
    """What the client notes beside a call that has run."""
    shown = mapping(record.get("resultDisplay"))
    path = string(shown.get("filePath") or mapping(record.get("args")).get("file_path"))
    if path and (diff := unified(shown.get("fileDiff"))):
        yield Edit(call, path, diff, is_reported=True)
    if agent := identifier(record.get("agentId")):
        yield Delegation(call, agent)


def of_result(call: str, name: str, output: str, failed: bool) -> Iterator[Action]:
    """A command's call succeeds even where the command fails."""
    is_command = name == SHELL_TOOL
    status = exit_status(_EXIT_STATUS, output[-_ENDING_CHARACTERS:]) if is_command else None
    failed |= bool(status) or (is_command and output.startswith("Command was "))
    is_running = is_command and output.startswith(("Command moved to background", "Command is running"))
    yield Outcome(call, failed, status, is_status_known=not is_running)
    if file := _SIDE_FILE.match(output, 0, 4096):
        yield Overflow(call, file[1])
