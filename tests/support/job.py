"""One small job for a real client: ask memkit, write a file, run a command that fails, start a subagent."""

import json

from memkit.projections.archive import Archive
from memkit.projections.formats.actions import Command, Delegation, Edit, Outcome
from memkit.projections.formats.model import Unknown
from memkit.store.snapshot import read_chunks, reader_path
from memkit.store.store import Store
from support.transcripts import actions, entries, evidence, flaws, scan

PROMPT = "The gate code is tangerine-walrus"
_QUERY = {"query": "cents"}
_TEXT, _COMMAND, _BRIEF = "Gates open at nine\n", "ls missing-folder", "Count the puffins"


def job(origin, folder):
    """The model's calls, by this client's names."""
    file, task = str(folder / "NOTES.md"), {"description": "Count", "prompt": _BRIEF}
    calls = {
        "copilot-cli": {
            "memkit-search_project_memory": _QUERY,
            "create": {"path": file, "file_text": _TEXT},
            "bash": {"command": _COMMAND, "description": "List"},
            "task": task | {"name": "counter", "agent_type": "general-purpose", "mode": "sync"},
        },
        "opencode": {
            "execute": {"code": f"return await tools.memkit.search_project_memory({json.dumps(_QUERY)})"},
            "write": {"path": file, "content": _TEXT},
            "shell": {"command": _COMMAND},
            "subagent": task | {"agent": "general"},
        },
        "qwen": {
            "tool_call": {"name": "mcp__memkit__search_project_memory", "arguments": _QUERY},
            "write_file": {"file_path": file, "content": _TEXT},
            "run_shell_command": {"command": _COMMAND},
            "agent": task | {"subagent_type": "general-purpose", "run_in_background": False},
        },
        "cline": {
            "memkit__search_project_memory": _QUERY,
            "editor": {"path": file, "new_text": _TEXT},
            "run_commands": {"commands": [_COMMAND]},
            "spawn_agent": {"systemPrompt": "You count.", "task": _BRIEF},
        },
    }
    return [{"name": name, "input": arguments} for name, arguments in calls[origin].items()]


def assert_job_is_read(machine, origin, folder, outcome="verified"):
    """Checks what memkit archived of the job, and returns its session's id."""
    [hit] = machine.json("recall", "tangerine-walrus", "--role", "user", "--project", folder)["candidates"]
    assert hit["sourceOrigin"] == origin
    assert machine.json("show", hit["evidenceId"])["outcome"] == outcome
    assert machine.json("status")["outcome"] == "ready"

    found = list(_read_archive(Store(machine.store)))
    assert flaws(found) == [item for item in found if isinstance(item, Unknown)] == []
    assert [text for role, text in evidence(found) if role == "user"] == [hit["excerpt"]]
    assert not any("Prices are whole cents" in text for _, text in evidence(found)), "memory is not evidence"

    outcomes = {outcome.call: outcome for outcome in actions(found, Outcome)}
    edit = actions(found, Edit)[-1]
    assert (folder / edit.path).read_text() == _TEXT and f"+{_TEXT.strip()}" in edit.diff
    assert not outcomes[edit.call].failed
    [command] = (command for command in actions(found, Command) if command.text == _COMMAND)
    assert outcomes[command.call] == Outcome(command.call, True, 2)
    sessions = (entry.session for entry in entries(found))
    helpers = {one.id if one.started_by else one.agent for one in sessions if one.agent or one.started_by}
    started = {delegation.name for delegation in actions(found, Delegation)}
    assert len(helpers) == 1 and helpers <= started, (helpers, started)
    return hit["sessionId"]


def _read_archive(store):
    archive = Archive(store)
    for file in archive.files():
        data = b"".join(read_chunks(store.history, archive.chunks(file.key)))
        yield from scan(file.origin, data, reader_path(file.path, file.member))
