"""Qwen Code's tools: what they did, and what they showed."""

from collections.abc import Iterator
from typing import Any

from memkit.projections.formats.actions import (
    Action,
    Command,
    Delegation,
    Edit,
    Outcome,
    Plan,
    exit_status,
    replacement,
    step,
    unified,
)
from memkit.projections.formats.values import Object, embedded, mapping, sequence, string
from memkit.store.patterns import lazy

_DELEGATORS = ("agent", "task")
_REPORT_END = lazy(
    r"\nError: (?P<error>[^\n]*+)\nExit Code: [^\n]*+\nSignal: [^\n]*+(?:\n(?:Background|Process) [^\n]*+)*+"
)
_EXIT_STATUS = lazy(r"\nExit Code: (-?[0-9]{1,9})\nSignal: ")
_ANSWERS_OPENING = "User has provided the following answers:"
_ANSWER = lazy(r"(?m)^\*\*[^\n]*?\*\*: ")


def called(function_call: Object) -> tuple[str, Any]:
    """The tool and its arguments. Tools that the model had to search for are called through another."""
    name, arguments = string(function_call.get("name")), function_call.get("args")
    if name == "tool_call" and (inner := string(mapping(arguments).get("name"))):
        return inner, embedded(mapping(arguments).get("arguments"))
    return name, arguments


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    path = string(arguments.get("file_path") or arguments.get("notebook_path"))
    if name == "run_shell_command":
        yield Command(call, string(arguments.get("command")))
    elif name in ("edit", "replace"):
        yield Edit(call, path, replacement(arguments.get("old_string"), arguments.get("new_string")))
    elif name in ("write_file", "notebook_edit"):
        yield Edit(call, path, replacement("", arguments.get("content") or arguments.get("new_source")))
    elif name == "todo_write":
        todos = map(mapping, sequence(arguments.get("todos")))
        yield Plan(call, steps=[step(t.get("content"), t.get("status"), t.get("id")) for t in todos])
    elif name == "exit_plan_mode" and (plan := string(arguments.get("plan"))):
        yield Plan(call, plan)
    elif name in _DELEGATORS:
        yield Delegation(call)


def of_result(call: str, name: str, response: Object, result: Object) -> Iterator[Action]:
    """`result` is the record's `toolCallResult`, of which a subagent's has next to nothing."""
    display, report = (
        mapping(result.get("resultDisplay")),
        string(response.get("output") or response.get("error")),
    )
    status = exit_status(_EXIT_STATUS, report[-1000:]) if name == "run_shell_command" else None
    has_failed = "error" in response or result.get("status") in ("error", "cancelled")
    yield Outcome(call, has_failed or bool(status), status)
    if (path := string(display.get("filePath"))) and (diff := unified(display.get("fileDiff"))):
        yield Edit(call, path, diff, is_reported=True)
    if kind := string(display.get("subagentName")):
        yield Delegation(call, f"{kind}-{call}")


def printed(report: str) -> str | None:
    """What a command printed, without the form that the client fills in around it."""
    start, end = report.find("\nOutput: "), _REPORT_END.search(report, max(0, report.rfind("\nError: ")))
    if not report.startswith("Command: ") or start < 0 or not end:
        return None
    pieces = (report[start + len("\nOutput: ") : end.start()], end["error"], report[end.end() :].strip())
    return "\n".join(piece for piece in pieces if piece not in ("", "(empty)", "(none)")) or None


def answers(name: str, output: str) -> str:
    if name != "ask_user_question" or not output.startswith(_ANSWERS_OPENING):
        return ""
    return "".join(_ANSWER.split(output)[1:])
