"""OpenCode's tools, under their names in either version: what they did, and what the person answered."""

from collections.abc import Iterator
from typing import Any

from memkit.projections.formats.actions import (
    Action,
    Command,
    Delegation,
    Edit,
    Outcome,
    Plan,
    replacement,
    step,
    unified,
)
from memkit.projections.formats.values import Object, identifier, mapping, sequence, string

_EDITORS = ("edit", "multiedit", "write", "patch", "apply_patch")
_DELEGATORS = ("task", "subagent")
_FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback:"


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    path = _path(arguments)
    if name in ("bash", "shell"):
        yield Command(call, string(arguments.get("command")))
    elif name in ("edit", "multiedit"):
        changes = map(mapping, sequence(arguments.get("edits")) or [arguments])
        diff = [line for c in changes for line in replacement(c.get("oldString"), c.get("newString"))]
        yield Edit(call, path, diff)
    elif name == "write":
        yield Edit(call, path, replacement("", arguments.get("content")))
    elif name == "todowrite":
        todos = map(mapping, sequence(arguments.get("todos")))
        yield Plan(call, steps=[step(todo.get("content"), todo.get("status")) for todo in todos])
    elif name in _DELEGATORS:
        yield Delegation(call)


def of_result(call: str, name: str, state: Object) -> Iterator[Action]:
    metadata = mapping(state.get("metadata"))
    if name in _DELEGATORS and (child := identifier(metadata.get("sessionId") or metadata.get("sessionID"))):
        yield Delegation(call, child)
    if state.get("status") not in ("completed", "error"):
        return
    yield outcome(call, state["status"] == "error", metadata.get("exit"))
    if name in _EDITORS:
        files = sequence(metadata.get("files")) or [
            {"diff": metadata.get("diff"), "file": _path(mapping(state.get("input")))}
            | mapping(metadata.get("filediff"))
        ]
        for file in map(mapping, files):
            if _path(file) and (diff := unified(file.get("patch") or file.get("diff"))):
                yield Edit(call, _path(file), diff, is_reported=True)


def outcome(call: str, is_error: bool, exit_status: Any) -> Outcome:
    """A command that fails still counts as `completed`."""
    status = exit_status if type(exit_status) is int and abs(exit_status) < 2**31 else None
    return Outcome(call, is_error or bool(status), status)


def typed_in(name: str, state: Object) -> str:
    """The person's answers to a question, or their reason for refusing a call."""
    error = state.get("error")
    if string(error).removeprefix("Error: ").startswith(_FEEDBACK):
        return string(error).partition(_FEEDBACK)[2]
    if mapping(error).get("type") == "permission.rejected":
        # A call that a rule of the settings forbids has this type too.
        message = string(mapping(error).get("message"))
        return "" if message.startswith("Permission denied") else message
    answers = sequence(mapping(state.get("metadata")).get("answers")) if name == "question" else []
    return "\n".join(filter(None, (", ".join(map(string, sequence(answer))) for answer in answers)))


def _path(fields: Object) -> str:
    return next(filter(None, (string(fields.get(k)) for k in ("movePath", "filePath", "path", "file"))), "")
