"""Claude Code's tools, as actions."""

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
)
from memkit.projections.formats.claude_records import Result
from memkit.projections.formats.values import Object, identifier, mapping, sequence, string
from memkit.store.patterns import lazy

_EXIT_STATUS = lazy(r"\A(?:Error: )?Exit code (-?[0-9]{1,9})\b")
_SIDE_FILE = lazy(r"saved to:? [^\n]*?tool-results[/\\]([^/\\\s.]+)\.(?:txt|json)")
_AGENT = lazy(r"\bagentId: ([\w-]{1,64})")


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    if name in ("Bash", "PowerShell"):
        yield Command(call, string(arguments.get("command")))
    elif name in ("Edit", "MultiEdit"):
        changes = map(mapping, sequence(arguments.get("edits")) or [arguments])
        diff = [line for c in changes for line in replacement(c.get("old_string"), c.get("new_string"))]
        yield Edit(call, string(arguments.get("file_path")), diff)
    elif name == "Write":
        yield Edit(call, string(arguments.get("file_path")), replacement("", arguments.get("content")))
    elif name == "NotebookEdit":
        yield Edit(call, string(arguments.get("notebook_path")), replacement("", arguments.get("new_source")))
    elif name == "TodoWrite":
        todos = map(mapping, sequence(arguments.get("todos")))
        yield Plan(call, steps=[step(todo.get("content"), todo.get("status")) for todo in todos])
    elif name == "TaskUpdate" and "status" in arguments:
        changed = step(arguments.get("subject"), arguments["status"], arguments.get("taskId"))
        yield Plan(call, steps=[changed], is_update=True)
    elif name in ("ExitPlanMode", "exit_plan_mode") and (plan := string(arguments.get("plan"))):
        yield Plan(call, plan)
    elif name in ("Task", "Agent"):
        yield Delegation(call)


def of_result(call: str, failed: bool, output: str, result: Result) -> Iterator[Action]:
    yield Outcome(call, failed, exit_status(_EXIT_STATUS, output) if failed else None)
    # A new file has an empty patch, and the call's arguments then say it all.
    if result.structured_patch and (path := string(result.file_path)):
        hunks = map(mapping, sequence(result.structured_patch))
        lines = (string(line) for hunk in hunks for line in sequence(hunk.get("lines")))
        yield Edit(call, path, [line for line in lines if line.startswith(("+", "-", " "))], is_reported=True)
    if (task := mapping(result.task)) and "subject" in task and "status" not in task:
        yield Plan(call, steps=[step(task["subject"], "pending", task.get("id"))], is_update=True)
    if agent := identifier(result.agent_id):
        yield Delegation(call, agent)
    elif output.startswith("Async agent launched") and (named := _AGENT.search(output)):
        yield Delegation(call, named[1])
    if output.startswith(("<persisted-output>", "Error: result (")) and (
        file := _SIDE_FILE.search(output, 0, 2048)
    ):
        yield Overflow(call, file[1])
