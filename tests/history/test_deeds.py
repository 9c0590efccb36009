"""What conversations did, from the real clients' files: edits, commands, commits, plans and subagents."""

import json
import shutil

import pytest

from memkit.projections.evidence.conversations import starting_calls
from memkit.projections.evidence.deeds import deeds_of, read_action
from memkit.projections.formats.actions import Command, Commit, Edit, Plan
from memkit.store.store import Store
from memkit.tools.history.results import with_fresh_view
from memkit.tools.history.sessions import one_session
from support.history import Chat, add_gemini_subagent
from support.transcripts import EDIT_SAMPLES

KINDS = {"edit": Edit, "command": Command, "commit": Commit, "plan": Plan}
# Claude Code and Pi were offered no tool for plans.
PLANNERS = ("codex", "omp", "gemini", "opencode")


def deeds(view, session, kind):
    found = deeds_of(view, [thread.id for thread in one_session(view, session)])
    return [(deed, read_action(view, deed, KINDS[kind])) for deed in found if deed.kind == kind]


def check(machine, assertions):
    with_fresh_view(Store(machine.store), lambda view, _: assertions(view), everywhere=True)


@pytest.mark.parametrize("origin", ["claude-code", "codex", "pi", "omp", "gemini", "opencode"])
def test_the_same_job_gives_the_same_actions_in_every_client(machine, origin):
    shutil.copytree(EDIT_SAMPLES / "home", machine.home, dirs_exist_ok=True)
    folder = f"/home/dev/src/{origin.removesuffix('-code')}"

    def assertions(view):
        [session] = {thread.session for thread in view.threads("said") if thread.origin == origin}
        edits = [
            (d.row.name, [line for line in e.diff if line[0] != " "]) for d, e in deeds(view, session, "edit")
        ]
        # The edit that failed is not among them.
        assert sorted(edits) == [
            (f"{folder}/a.py", ["-two = 2", "+two = 22"]),
            (f"{folder}/b.py", ["+b = 1"]),
        ]
        commands = [(command.text, deed.exit_status) for deed, command in deeds(view, session, "command")]
        assert [command for command in commands if command[1] != 0] == [("echo oops >&2; exit 3", 3)]
        assert commands[-1] == ("git add -A && git commit -m 'Raise two'", 0)
        assert len(commands) == len(set(commands))
        [(deed, commit)] = deeds(view, session, "commit")
        assert commit.subject == "Raise two"
        assert f"{commit.hash}]".encode() in view.read(view.span(deed.row.span))[0].raw
        steps = {step.text for _, plan in deeds(view, session, "plan") for step in plan.steps}
        assert steps == ({"Raise two"} if origin in PLANNERS else set())

    check(machine, assertions)


def test_a_subagents_edit_counts_once_whether_nested_in_its_parent_or_in_its_own_file(machine):
    chat = Chat(machine).user("Add the constant")
    write = {
        "type": "tool_use",
        "id": "w",
        "name": "Write",
        "input": {"file_path": "c.py", "content": "c = 1"},
    }
    own = {"isSidechain": True, "agentId": "a1"}
    lines = [
        chat.line("assistant", [write], **own),
        chat.line("user", [{"type": "tool_result", "tool_use_id": "w", "content": "Created"}], **own),
    ]
    for line in lines:
        chat.write(chat.line("progress", "", data={"agentId": "a1", "message": json.loads(line)}))

    def assertions(view):
        assert [deed.row.name for deed, _ in deeds(view, chat.session, "edit")] == ["/home/dev/shop/c.py"]

    check(machine, assertions)
    file = chat.path.with_suffix("") / "subagents/agent-a1.jsonl"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"".join(lines))
    check(machine, assertions)


def test_every_sample_subagent_hangs_from_the_call_that_started_it(machine):
    machine.add_samples()
    add_gemini_subagent(machine)

    def assertions(view):
        hanging = set()
        for main in view.threads("said AND agent = '' AND side_file = '' AND started_by IS NULL"):
            threads = one_session(view, main.qualified())
            calls = starting_calls(view, threads)
            # With one exchange Claude Code 2.0 warms up a subagent that no call starts.
            for thread in (t for t in threads if t.agent and (t.origin, t.said) != ("claude-code", 1)):
                assert thread.id in calls and view.shape(calls[thread.id]).channel == "tool_call", thread
                hanging.add(thread.origin)
        assert hanging == {"claude-code", "codex", "omp", "gemini"}

    check(machine, assertions)
