"""The tools of Pi and OMP, as actions."""

from collections.abc import Iterator

from memkit.projections.formats.actions import (
    Action,
    Command,
    Delegation,
    Edit,
    Outcome,
    Overflow,
    Plan,
    commits_in,
    exit_status,
    replacement,
    step,
    unified,
)
from memkit.projections.formats.pi_records import Message
from memkit.projections.formats.values import Object, embedded, identifier, mapping, sequence, string
from memkit.store.patterns import lazy

_SHELL_TOOLS = ("bash", "powershell")
_EXIT_STATUS = lazy(r"(?m)^Command exited with code (-?[0-9]{1,9})$(?![\s\S]*^Command exited)")
_ARTIFACT = lazy(r"artifact://([0-9]{1,9})(?: for full |\]\s*+\Z)")
_ENDING_CHARACTERS = 512
# A row of a diff with its line's number: `+2 text` in Pi, and `+2|text` in OMP.
_NUMBERED_ROW = lazy(r"(?m)^([-+ ]) *+[0-9]++[ |](.*+)")


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    path = string(arguments.get("path") or arguments.get("file_path"))
    # OMP reaches devices and its own scratch space through paths such as `xd://name`.
    is_file = bool(path) and "://" not in path
    if name in _SHELL_TOOLS:
        yield Command(call, string(arguments.get("command")))
    elif name == "write" and is_file:
        yield Edit(call, path, replacement("", arguments.get("content")))
    elif name == "edit" and is_file:
        changes = map(mapping, sequence(arguments.get("edits")) or [arguments])
        yield Edit(call, path, [line for change in changes for line in _replaced(change)])
    elif name == "task":
        yield Delegation(call)


def of_result(call: str, result: Message, output: str) -> Iterator[Action]:
    name, details, failed = result.tool_name, mapping(result.details), result.is_error is True
    ending = output[-_ENDING_CHARACTERS:]
    status = _status(details.get("exitCode")) if name in _SHELL_TOOLS else None
    if failed and status is None and name in _SHELL_TOOLS:
        status = exit_status(_EXIT_STATUS, ending)
    is_running = mapping(details.get("async")).get("state") == "running"
    yield Outcome(call, failed or bool(status), status, is_status_known=not is_running)
    if name in ("edit", "apply_patch"):
        yield from _reported_edits(call, details)
    elif name in ("todo", "todo_write") and "phases" in details and not failed:
        tasks = (
            task for phase in sequence(details["phases"]) for task in sequence(mapping(phase).get("tasks"))
        )
        yield Plan(
            call, steps=[step(task.get("content"), task.get("status")) for task in map(mapping, tasks)]
        )
    elif name == "task":
        # One that works in the background has only its progress so far.
        agents = map(mapping, [*sequence(details.get("results")), *sequence(details.get("progress"))])
        for agent in filter(None, dict.fromkeys(identifier(agent.get("id")) for agent in agents)):
            yield from (Delegation(call, agent), Overflow(call, agent))
    artifact = identifier(mapping(mapping(details.get("meta")).get("truncation")).get("artifactId"))
    # Reading an artifact prints its name too, but did not make it.
    if name != "read" and (artifact := artifact or next(iter(_ARTIFACT.findall(ending)), None)):
        yield Overflow(call, artifact)
    yield from _nested(call, result, output)


def of_typed_command(call: str, execution: Message) -> Iterator[Action]:
    status = _status(execution.exit_code)
    yield Command(call, string(execution.command))
    yield Outcome(call, bool(status) or execution.cancelled is True, status)


def _status(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 10**9 else None


def _replaced(change: Object) -> list[str]:
    old = change.get("oldText") or change.get("old_text") or change.get("old_string")
    return replacement(old, change.get("newText") or change.get("new_text") or change.get("new_string"))


def _reported_edits(call: str, details: Object) -> Iterator[Edit]:
    for file in map(mapping, sequence(details.get("perFileResults")) or [details]):
        patch, rows = string(file.get("patch")), string(file.get("diff"))
        header = next((line for line in patch.split("\n", 4)[:4] if line.startswith("+++ ")), "")
        path = string(file.get("move")) or string(file.get("path")) or header[4:].partition("\t")[0]
        if path and "://" not in path and not file.get("isError"):
            diff = unified(patch) or ["".join(row) for row in _NUMBERED_ROW.findall(rows)] or unified(rows)
            yield Edit(call, path, diff, is_reported=True)


def _nested(call: str, result: Message, output: str) -> Iterator[Action]:
    """What a script did. Pi lists its calls in the result, each with an id of its own."""
    committer = None
    for n, inner in enumerate(map(mapping, sequence(mapping(result.nested_calls).get("calls")))):
        own_id, arguments = (
            identifier(inner.get("id")) or f"{call}/{n}",
            mapping(embedded(inner.get("arguments"))),
        )
        if started := list(of_call(own_id, string(inner.get("name")), arguments)):
            yield from started
            status = exit_status(_EXIT_STATUS, string(inner.get("error"))[-_ENDING_CHARACTERS:])
            yield Outcome(own_id, inner.get("status") != "ok", status)
            committer = own_id if "commit" in string(arguments.get("command")) else committer
    # The output is the script's, so nothing else would look for these commands' commits in it.
    yield from commits_in(committer, output.replace("\\n", "\n")) if committer else ()
