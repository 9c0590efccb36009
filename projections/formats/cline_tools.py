"""Cline's tool calls and their results."""

from collections.abc import Iterator
from typing import Any

from memkit.projections.formats.actions import Command, Delegation, Edit, Outcome, exit_status, replacement
from memkit.projections.formats.answers import credit_to_user
from memkit.projections.formats.model import Entry, Text
from memkit.projections.formats.texts import IMAGE, add_call, add_output, note_call
from memkit.projections.formats.values import Object, embedded, flatten, mapping, sequence, string, strings_of
from memkit.store.patterns import lazy

_EXIT_STATUS = lazy(r"\ACommand exited with code (-?[0-9]{1,9})\b")
_PATCHED_FILE = lazy(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n?")


def add_use(entry: Entry, part: str, block: Object, memkit_calls: list[str]) -> None:
    name, arguments, call = string(block.get("name")), block.get("input"), string(block.get("id"))
    if name == "run_commands" and (commands := list(_commands(part, arguments))):
        for n, (path, command) in enumerate(commands):
            if add_call(entry.texts, path, name, {"command": command}, call=_nth(call, n)):
                note_call(memkit_calls, _nth(call, n))
            entry.actions = [*entry.actions, Command(_nth(call, n), command)]
        return
    if add_call(entry.texts, part, name, arguments, call=call):
        note_call(memkit_calls, call)
    fields = mapping(arguments)
    if name == "editor":
        diff = replacement(fields.get("old_text"), fields.get("new_text"))
        entry.actions = [*entry.actions, Edit(call, string(fields.get("path")), diff)]
    elif name == "apply_patch":
        entry.actions = [*entry.actions, *_patched(call, string(fields.get("input", arguments)))]
    elif name in ("spawn_agent", "team_run_task"):
        entry.actions = [*entry.actions, Delegation(call)]


def add_result(entry: Entry, part: str, block: Object, memkit_calls: list[str]) -> None:
    name, content, own_call = (
        string(block.get("name")),
        block.get("content"),
        string(block.get("tool_use_id")),
    )
    # The client's own tools answer with one report, or with a list of them.
    items = (
        [(f"{part}.{n}", item) for n, item in enumerate(content)]
        if type(content) is list
        else [(part, content)]
    )
    outcomes: dict[str, Outcome] = {}
    for n, (path, item) in enumerate(items or [(part, "")]):
        call, report, shown = (
            _nth(own_call, n if name == "run_commands" else 0),
            mapping(embedded(item)),
            list[Text](),
        )
        add_output(
            shown, path, item if type(item) is str else _shown(report), call in memkit_calls, call=call
        )
        for output in shown:
            if type(item) is str and report:
                output.unwrapped = _shown(report) or None
            if name == "ask_question" and not block.get("is_error"):
                credit_to_user(output, output.text)
        entry.texts += shown
        has_failed = bool(block.get("is_error")) or report.get("success") is False
        if has_failed or call not in outcomes:
            outcomes[call] = Outcome(call, has_failed, exit_status(_EXIT_STATUS, string(report.get("error"))))
    entry.actions = [*entry.actions, *outcomes.values()]


def _nth(call: str, number: int) -> str:
    """One call runs several commands, and each has its own result."""
    return f"{call}#{number}" if number else call


def _commands(part: str, arguments: Any) -> Iterator[tuple[str, str]]:
    given = mapping(arguments).get("commands", arguments)
    part = part if given is arguments else f"{part}.commands"
    for path, command in [(f"{part}.{n}", item) for n, item in enumerate(sequence(given))] or [(part, given)]:
        fields = mapping(command)
        words = (string(command), string(fields.get("command")), *map(string, sequence(fields.get("args"))))
        yield path, " ".join(filter(None, words))


def _shown(report: Object) -> str:
    if report.get("type") == "image":
        return IMAGE
    if "query" in report and "success" in report:
        result, error = report.get("result"), string(report.get("error"))
        text = string(result) or "\n".join(text for _, text in strings_of(result, ""))
        return text if error in text else f"{text}\n{error}".strip()
    # Then it is the answer of an MCP server or of a subagent, or data of some other kind.
    blocks = strings_of(report.get("content"), "")
    return "\n".join(text for _, text in blocks) or string(report.get("text")) or flatten(report)


def _patched(call: str, patch: str) -> Iterator[Edit]:
    pieces = _PATCHED_FILE.split(patch)
    for path, body in zip(pieces[1::2], pieces[2::2], strict=True):
        yield Edit(
            call, path.strip(), [line for line in body.split("\n") if line.startswith(("+", "-", " "))]
        )
