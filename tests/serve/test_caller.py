"""One Claude Code process, and so one server, goes through several conversations."""

import json
import os
import shutil
import time

import pytest

from memkit.store.store import Store
from support.serving import piped


class Claude:
    """This process stands for Claude Code: it starts both the server and the hooks."""

    def __init__(self, machine, server):
        self.machine, self.server = machine, server

    def hook(self, name, session, env=None, **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.machine.home), **fields}
        own = {"CLAUDE_CODE_SESSION_ID": session, "CLAUDE_PID": str(os.getpid())}
        return self.machine.run("hook", stdin=json.dumps(event), env=own if env is None else env).stdout

    def author(self):
        """Record an event, and return the conversation that it names."""
        event = {"event_type": "decision", "title": "Mine", "summary": "Mine", "shared_safe": True}
        result = self.server.call("record_project_memory", **event)["structuredContent"]
        space = Store(self.machine.store).project(result["event"]["project"])
        return space.actor_of(list(space.records())[-1]).conversation


@pytest.fixture
def claude(machine):
    Store(machine.store).create()
    with piped(machine, "serve", "--profile", "team", env={"CLAUDE_CODE_SESSION_ID": "first"}) as server:
        server.initialize("claude-code")
        yield Claude(machine, server)


def test_an_event_names_the_conversation_that_the_hooks_last_saw_in_this_process(machine, claude):
    assert claude.author() == "first"
    claude.hook("SessionEnd", "first", reason="clear")
    assert claude.author() is None
    claude.hook("SessionStart", "second", source="clear")
    assert claude.author() == "second"
    assert claude.hook("UserPromptSubmit", "second") == "", "its own event is no news"

    claude.hook(
        "SessionStart", "other", {"CLAUDE_CODE_SESSION_ID": "other", "CLAUDE_PID": "0"}, source="clear"
    )
    inherited = {"CLAUDE_CODE_SESSION_ID": "second", "CLAUDE_PID": str(os.getpid())}
    claude.hook("SessionStart", "codex", inherited, source="startup")
    assert claude.author() == "second", "neither another Claude Code nor a client in its shell counts"
    shutil.rmtree(machine.store / "cache/hooks")
    assert claude.author() == "second"
    claude.hook("SessionStart", "first", {}, source="resume")
    assert claude.author() == "first", "a version that does not name its process"


def test_without_hooks_claude_codes_own_file_tells_unless_an_earlier_process_left_it(machine, claude):
    file = machine.home / f".claude/sessions/{os.getpid()}.json"
    file.parent.mkdir(parents=True)
    for note, author in (
        (json.dumps({"sessionId": "earlier", "updatedAt": 1}), "first"),
        ('{"sessionId": "half', "first"),
        (json.dumps({"pid": 1, "sessionId": "second", "updatedAt": time.time() * 1000}), "second"),
    ):
        file.write_text(note)
        assert claude.author() == author


def test_an_editor_started_from_claude_codes_shell_is_not_that_conversation(machine):
    with piped(machine, "serve", env={"CLAUDE_CODE_SESSION_ID": "first", "CLAUDE_PID": "7"}) as server:
        server.initialize("cursor-vscode")
        assert Claude(machine, server).author() is None
