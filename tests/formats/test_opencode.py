"""What OpenCode 1 and 2 write, read as its owner saw it."""

import pytest

from memkit.projections.formats import opencode_dump
from memkit.projections.formats.actions import Command, Delegation, Edit, Outcome, Plan, Step
from memkit.projections.formats.model import Session, Unknown
from support.opencode import OpenCode, text, tool
from support.transcripts import SAMPLES, actions, entries, evidence, scan, titles


@pytest.fixture
def client(tmp_path):
    return OpenCode(tmp_path)


def read(database):
    members = opencode_dump.sessions(database)
    return [item for name, lines in members for item in scan("opencode", lines, f"opencode.db/{name}")]


def old_tool(name, arguments, **state):
    state = {"status": "completed", "input": arguments} | state
    return {"type": "tool", "tool": name, "callID": name, "state": state}


def test_the_job_that_version_1_really_did_is_read_as_actions():
    found = read(SAMPLES.with_name("samples-edits") / "home/.local/share/opencode/opencode.db")
    failed = {outcome.call: outcome.exit_status for outcome in actions(found, Outcome) if outcome.failed}
    assert sorted(failed.values(), key=str) == [3, None]
    edits = [edit for edit in actions(found, Edit) if edit.call not in failed]
    assert [(edit.path.rpartition("/")[2], edit.diff, edit.is_reported) for edit in edits] == [
        ("a.py", ["-two = 2", "+two = 22"], False),
        ("a.py", [" one = 1", "-two = 2", "+two = 22", " three = 3"], True),
        ("b.py", ["+b = 1"], False),
    ]
    commands = [command.text for command in actions(found, Command)]
    assert commands == ["echo oops >&2; exit 3", "git add -A && git commit -m 'Raise two'"]
    assert [plan.steps for plan in actions(found, Plan)] == [[Step("Raise two", "in_progress")]]
    assert {entry.model for entry in entries(found) if entry.actions} == {"mock-1"}


def test_version_1_tells_the_person_from_the_client_and_names_each_replys_model(client):
    session = client.session("ses_1", "New session - 2026-12-25T22:22:35.723Z")
    image = {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"}
    client.old_message(session, "user", text("1: RATE = 1", synthetic=True), text("raise it"), image)
    refusal = (
        "The user rejected permission to use this specific tool call with the following feedback: use tabs"
    )
    client.old_message(session, "assistant", old_tool("read", {}, status="error", error=refusal), modelID="a")
    question = old_tool("question", {}, output="User has answered", metadata={"answers": [["red", "blue"]]})
    client.old_message(session, "assistant", question, modelID="a")
    client.old_message(session, "user", text("The following tool was executed by the user", synthetic=True))
    client.old_message(session, "assistant", old_tool("bash", {"command": "ls"}), modelID="b")
    client.old_message(session, "user", text("a plugin's notice", ignored=True))
    found = read(client.path)
    typed = [words for role, words in evidence(found) if role == "user"]
    assert typed == ["raise it", "[image]", "use tabs", "red, blue", "bash\ncommand: ls"]
    assert [t.text for e in entries(found) for t in e.texts if t.use] == ["raise it"]
    assert [entry.model for entry in entries(found) if entry.actions] == ["a", "a", "b"]
    assert entries(found)[-1].texts[0].repeat, "the placeholder keeps its locator, and is no title"


def test_version_2_is_read_with_its_speakers_actions_and_subagents(client):
    session = client.upgrade().session("ses_1", "Rates")
    prompt = 'raise it\n\n<file name="a.py">\nRATE = 1\n</file>'
    client.message(session, "user", text=prompt, files=[{"mime": "image/png", "data": "AAAA"}])
    client.message(session, "system", text="The tool catalog has changed.")
    patch = {"file": "a.py", "patch": "--- a.py\n+++ a.py\n@@ -1 +1 @@\n-RATE = 1\n+RATE = 2\n"}
    client.reply(
        session,
        {"type": "reasoning", "text": "it is low"},
        tool("patch", {}, "Patched", metadata={"files": [patch]}),
        tool("shell", {"command": "false"}, metadata={"exit": 2}),
        tool("subagent", {}, metadata={"sessionID": "ses_2"}),
        tool("execute", {"code": "return await tools.memkit.memkit_recall({query: 'x'})"}, "recalled"),
        tool("question", {}, 'User has answered: "red"', metadata={"answers": [["red"]]}),
        {"type": "hologram", "caption": "a block of a new kind"},
    )
    client.message(session, "shell", command="make", status="exited", exit=0, output={"output": "made"})
    retold = "The following shell command was executed by the user:\n<shell>made</shell>"
    client.message(session, "synthetic", text=retold, metadata={"source": "shell"})
    client.message(session, "compaction", status="completed", summary="rates were raised")
    child = client.session("ses_2", parent=session)
    client.message(child, "user", text="You are a subagent spawned by another session.\ncount files")
    for call, reason in (("a", "use tabs"), ("b", "Permission denied: edit")):
        error = {"type": "permission.rejected", "message": reason}
        client.reply(child, tool("read", {}, call=call, status="error", error=error))

    found = read(client.path)
    assert evidence(found) == [
        ("user", "raise it\n[image]"),
        ("tool", '<file name="a.py">\nRATE = 1\n</file>'),
        ("assistant", "it is low"),
        ("tool", "Patched"),
        ("assistant", "shell\ncommand: false"),
        ("user", "red"),
        ("user", "make"),
        ("tool", "made"),
        ("summary", "rates were raised"),
        ("system", "count files"),
        ("user", "use tabs"),
        ("tool", "Permission denied: edit"),
    ]
    assert titles(found) == ["Rates"]
    assert actions(found, Edit) == [Edit("patch", "a.py", ["-RATE = 1", "+RATE = 2"], is_reported=True)]
    assert Outcome("shell", True, 2) in actions(found) and Delegation("subagent", "ses_2") in actions(found)
    assert entries(found)[-1].session == Session("ses_2", "subagent", started_by="ses_1")
    assert entries(found)[-1].model == "mock-2"
    assert [entry.kind for entry in entries(found) if entry.compacts] == ["compaction"]
    assert [item for item in found if isinstance(item, Unknown)] == [Unknown("hologram")]


def test_a_reply_that_is_still_written_only_ever_gains_lines(client):
    session = client.upgrade().session("ses_1", "Rates")
    reply, dumps = client.reply(session), []
    call = {"command": "make"}
    steps = [
        tool("shell", "{", status="streaming"),
        tool("shell", call, status="running"),
        tool("shell", call, "made"),
    ]
    for block in steps:
        # While it is written, its blocks lie in a table of their own.
        client.sql("DELETE FROM session_part")
        for ordinal, data in enumerate((text("Looking."), block)):
            client.sql("INSERT INTO session_part VALUES (?, ?, ?, ?)", reply, session, ordinal, data)
        dumps.append(dict(opencode_dump.sessions(client.path))["ses_1.v2"])
    assert dumps[2].startswith(dumps[1]) and dumps[1].startswith(dumps[0]) and len(set(dumps)) == 3
    client.sql("DELETE FROM session_part")
    client.sql(
        "UPDATE session_message SET data = ?",
        {"model": {"id": "mock-2"}, "content": [text("Looking."), block]},
    )
    assert dict(opencode_dump.sessions(client.path))["ses_1.v2"] == dumps[2]
