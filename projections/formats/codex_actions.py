"""Codex's tools, as actions. Each is logged up to twice, and counts from only one of its records.

| Done by | Paginated files | Older files |
| A call of the model's | The call | The call |
| A command in a script, or typed after `!` | Its event | The item, since they keep no such event |
| A patch in a script | Its event | Its event |

An event for a direct call has that call's id, and adds only how it ended and the true diff.
"""

import posixpath
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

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
from memkit.projections.formats.codex_records import Payload
from memkit.projections.formats.scripts import commands_in_script, steps_in_script
from memkit.projections.formats.shell import script_of
from memkit.projections.formats.values import identifier, mapping, sequence, string
from memkit.store.patterns import lazy

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec", "unified_exec")
_PATCH_COMMAND = lazy(
    r"""\s*+(?:cd ['"]?([^\s'"]++)['"]? && )?apply_?patch\s[^*]{0,40}(?=\*\*\* Begin Patch)"""
)
_FILE_HEADING = lazy(r"\*\*\* (?:(?:Add|Update|Delete) File|(Move to)): (.+)")


def of_call(call: str, name: str, arguments: Any, *, is_paginated: bool) -> Iterator[Action]:
    fields = mapping(arguments)
    if name == "apply_patch":
        yield from _patched(call, string(arguments) or string(fields.get("input") or fields.get("patch")), "")
    elif name in _SHELL_TOOLS:
        line = _command_line(fields.get("cmd") or fields.get("command") or fields.get("input"))
        if patch := _PATCH_COMMAND.match(line):
            folder = posixpath.join(string(fields.get("workdir")), patch[1] or "")
            yield from _patched(call, line[patch.end() :], folder)
        elif line:
            yield Command(call, line, string(fields.get("workdir")))
    elif name == "update_plan":
        steps = map(mapping, sequence(fields.get("plan")))
        yield Plan(call, steps=[step(one.get("step"), one.get("status")) for one in steps])
    elif name == "spawn_agent":
        yield Delegation(call)
    elif name == "exec" and type(arguments) is str:
        if not is_paginated and "tools.exec_command" in arguments:
            yield from (Command(call, line) for _, line in commands_in_script(arguments) if line)
        if "tools.update_plan" in arguments and (spelt_out := steps_in_script(arguments)):
            yield Plan(call, steps=[step(*one) for one in spelt_out])


def of_execution(call: str, event: Payload, *, is_paginated: bool) -> Iterator[Action]:
    if is_paginated and (event.source == "user_shell" or call.startswith("exec-")):
        yield Command(call, _command_line(event.command), unquote(string(event.cwd).removeprefix("file://")))
    status = event.exit_code if type(event.exit_code) is int and abs(event.exit_code) < 10**9 else None
    if event.status == "declined":
        yield Outcome(call, True)
    else:
        failed = bool(status) or event.status == "failed"
        yield Outcome(call, failed, status, is_status_known=failed or status is not None)


def of_file_change(call: str, event: Payload) -> Iterator[Action]:
    for path, listed in mapping(event.changes).items():
        change = mapping(listed)
        # Early events name the kind of change by a key around it.
        kind = change.get("type") or next(iter(change), None)
        change = change if "type" in change else mapping(change.get(string(kind)))
        content = change.get("content")
        diff = replacement(content, "") if kind == "delete" else replacement("", content)
        path = string(change.get("move_path")) or path
        yield Edit(call, path, diff or unified(change.get("unified_diff")), is_reported=True)
    yield Outcome(call, event.status in ("failed", "declined") or event.success is False)


def of_agent_event(call: str, event: Payload) -> Iterator[Action]:
    started = [event.new_thread_id, event.agent_thread_id if event.kind == "started" else None]
    started += sequence(event.receiver_thread_ids) if event.tool == "spawn_agent" else ()
    return (Delegation(call, thread) for thread in map(identifier, started) if thread)


def _command_line(command: Any) -> str:
    words = [word for word in sequence(command) if type(word) is str]
    if words[:1] in (["apply_patch"], ["applypatch"]):
        return " ".join(words)
    return string(command) or script_of(words) or shlex.join(words)


def _patched(call: str, patch: str, folder: str) -> list[Edit]:
    edits: list[Edit] = []
    for line in patch.replace("\r\n", "\n").partition("\n*** End Patch")[0].split("\n"):
        if line.startswith("*** ") and (heading := _FILE_HEADING.match(line)):
            if not (heading[1] and edits):
                edits.append(Edit(call, "", []))
            edits[-1].path = posixpath.join(folder, heading[2].strip())
        elif edits and line.startswith(("+", "-", " ")):
            edits[-1].diff.append(line)
    return edits
