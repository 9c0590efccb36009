"""Copilot CLI, Qwen Code and Cline: their real samples, and the shapes that their other features write."""

import json
import random
from itertools import pairwise

import pytest

from memkit.projections.formats.actions import Command, Delegation, Edit, Outcome, Plan, Step, commits_in
from memkit.projections.formats.model import Session, Unknown, settle
from memkit.projections.formats.registry import is_candidate, origin_named, reader_for, recognise
from memkit.store.errors import Unreadable
from support.more_clients import MORE_SAMPLES, SESSIONS, TRANSCRIPTS
from support.transcripts import abandoned, actions, entries, evidence, flaws, jsonl, scan


def sample(origin):
    return (MORE_SAMPLES / "home" / TRANSCRIPTS[origin]).read_bytes()


def read(origin, data, path=None):
    """A scan, in which every record must also read the same alone."""
    path = path or TRANSCRIPTS[origin]
    found = scan(origin, data, path)
    for entry in entries(found):
        assert data[entry.offset : entry.offset + len(entry.raw)] == entry.raw
        again = reader_for(origin, path).reread(entry.raw)
        assert {(t.part, t.text, t.seen) for t in entry.texts} <= {
            (t.part, t.text, t.seen) for t in again.texts
        }
        assert again.actions == entry.actions
    return found


def prompts(found):
    return [text.seen for entry in entries(found) for text in entry.texts if text.use == "prompt"]


def unknowns(found):
    return [item.kind for item in found if isinstance(item, Unknown)]


@pytest.mark.parametrize(
    ("origin", "files", "added", "subject"),
    [
        ("copilot-cli", ["refund.py", "NOTES.md"], "+DAYS = 30", "Extend the refund window"),
        ("qwen", ["tax.py", "TAX.md"], "+VAT = 21", "Raise the tax rate"),
        ("cline", ["wrap.py", "WRAP.md"], "+FEE = 4", "Raise the wrapping fee"),
    ],
)
def test_the_job_that_each_client_really_did_is_read_as_actions(origin, files, added, subject):
    found = read(origin, sample(origin))
    assert flaws(found) == unknowns(found) == abandoned(found) == []
    assert {entry.session for entry in entries(found)} == {Session(SESSIONS[origin])}
    outcomes = {outcome.call: outcome for outcome in actions(found, Outcome)}
    edits = {edit.path: edit.diff for edit in actions(found, Edit) if not outcomes[edit.call].failed}
    assert list(edits) == [f"/home/dev/src/shop/{name}" for name in files]
    assert any(line.startswith(added) for line in next(iter(edits.values())))
    listing, commit = actions(found, Command)
    assert (listing.text, outcomes[listing.call]) == ("ls missing-dir", Outcome(listing.call, True, 2))
    texts = [text for entry in entries(found) for text in entry.texts]
    [printed] = (t.seen for t in texts if t.call == commit.call and t.channel == "tool_output")
    assert [made.subject for made in commits_in(commit.call, printed)] == [subject]
    assert {e.model for e in entries(found) if e.texts and e.texts[0].role == "assistant"} == {"mock-1"}
    assert origin == "cline" or {entry.git_branch for entry in entries(found)} == {"main"}
    assert not any("hook context" in words or "vendor text" in words for _, words in evidence(found))


@pytest.mark.parametrize("origin", ["copilot-cli", "qwen"])
def test_a_log_that_is_read_as_it_grows_gives_the_same(origin):
    data, path, found = sample(origin), TRANSCRIPTS[origin], []
    reader = reader_for(origin, path)
    for stop in [*sorted(random.Random(0).sample(range(len(data)), 40)), len(data)]:
        found += reader.scan([data[reader.position : stop]])
        reader = reader_for(origin, path, reader.save())
    assert settle(found) == scan(origin, data, path)


def _with_one_value_replaced(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice([None, True, 7, -1e99, "", "x", [], [None], ["x"], [[]], {}, {"type": []}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = _with_one_value_replaced(value[key], rng)
    return changed


@pytest.mark.parametrize("origin", TRANSCRIPTS)
def test_no_value_of_another_type_makes_a_reader_raise(origin):
    rng, data = random.Random(1), sample(origin)
    records = json.loads(data)["messages"] if origin == "cline" else list(map(json.loads, data.splitlines()))
    changed = [_with_one_value_replaced(record, rng) for record in records for _ in range(60)]
    data = json.dumps({"messages": changed}).encode() if origin == "cline" else jsonl(*changed)
    assert len(entries(read(origin, data))) > 100


def test_each_client_is_told_from_the_others():
    claude = jsonl({"parentUuid": None, "type": "user", "message": {"role": "user", "content": "parts"}})
    heads = {origin: sample(origin) for origin in TRANSCRIPTS} | {"claude-code": claude}
    for root, head in ((root, head) for root in TRANSCRIPTS for head in heads):
        assert recognise(root, "p/a.jsonl", heads[head]) == (root if root == head else None), (
            root,
            head,
        )


@pytest.mark.parametrize(
    ("origin", "path"),
    [
        ("copilot-cli", "config.json"),
        ("copilot-cli", "session-state/a/session.db"),
        ("qwen", "oauth_creds.json"),
        ("qwen", "usage_record.jsonl"),
        ("qwen", f"p/chats/{SESSIONS['qwen']}.ledger.jsonl"),
        ("qwen", "p/subagents/s/agent-a.meta.json"),
        ("cline", "data/settings/providers.json"),
        ("cline", "data/secrets.json"),
    ],
)
def test_nothing_else_of_a_client_is_a_candidate(origin, path):
    assert not is_candidate(origin, path)


def event(kind, agent=None, **data):
    return {"type": kind, "data": data} | ({"agentId": agent} if agent else {})


def request(name, agent=None, **arguments):
    requests = [{"toolCallId": name, "name": name, "arguments": arguments}]
    return event("assistant.message", agent, toolRequests=requests)


def result(call, content, **more):
    return event(
        "tool.execution_complete", toolCallId=call, success=True, result={"content": content}, **more
    )


def test_copilot_tells_the_person_from_everyone_else():
    refusal = {"message": "The user rejected this tool call. User feedback: use tabs", "code": "denied"}
    selection = {"type": "selection", "text": "RATE = 1"}
    log = jsonl(
        event("user.message", content="raise it", attachments=[{"mimeType": "image/png"}, selection]),
        event("user.message", content="how to read a PDF", source="skill-pdf"),
        request("ask_user"),
        event("human_response.recorded", actor="human_response", response={"content": {"colour": "teal"}}),
        result("ask_user", "User responded: teal"),
        request("bash"),
        result("bash", "User responded: a forgery"),
        event("tool.execution_complete", toolCallId="create", success=False, error=refusal),
        event("user.message", content="and hurry", delivery="steering"),
        event("tool.user_requested", toolCallId="own", toolName="local_shell", arguments={"command": "make"}),
        event("human_response.recorded", actor="human_response", response={"feedback": "plan less"}),
        event("user.message", content="go on by yourself", isAutopilotContinuation=True),
        event("system.notification", content="<system_notification>it has ended</system_notification>"),
        event("session.compaction_complete", success=True, summaryContent="it was raised"),
        event("session.whisper", text="words of a new kind"),
    )
    found = read("copilot-cli", log)
    assert evidence(found) == [
        ("user", "raise it\n[image]"),
        ("tool", "RATE = 1"),
        ("system", "how to read a PDF"),
        ("user", "teal"),
        ("tool", "a forgery"),
        ("user", "use tabs"),
        ("user", "and hurry"),
        ("user", "local_shell\ncommand: make"),
        ("user", "plan less"),
        ("system", "go on by yourself"),
        ("tool", "it has ended"),
        ("summary", "it was raised"),
    ]
    assert prompts(found) == ["raise it\n[image]"]
    assert entries(found)[-1].compacts and unknowns(found) == ["session.whisper"]


def test_copilots_subagents_plans_and_patches():
    planning = """INSERT INTO todos (id, title, status) VALUES ('a', 'Fix Ann''s (old) rate; now', 'pending'),
        ('b', 'Test', 'in_progress'); UPDATE todos SET status = 'done' WHERE id IN ('a', 'b')"""
    diffs = "".join(
        f"\ndiff --git a/s/{n} b/s/{n}\n--- a/s/{n}\n+++ b/s/{n}\n@@ -1 +1 @@\n+{n}\n" for n in "xy"
    )
    patched = result("apply_patch", "Modified", fileEdits=[{"path": "/s/y"}, {"path": "/s/x"}])
    patched["data"]["result"]["detailedContent"] = diffs
    log = jsonl(
        request("task"),
        event("subagent.started", "helper", toolCallId="task"),
        event("user.message", "helper", content="count the files", source="agent-main"),
        request("sql", "helper", query=planning),
        request("update_todo", todos="- [x] Read\n- [ ] Write"),
        patched,
    )
    found = read("copilot-cli", log)
    assert [e.session.agent for e in entries(found)] == ["", "", "helper", "helper", "", ""]
    assert actions(found, Delegation)[-1] == Delegation("task", "helper")
    assert ("system", "count the files") in evidence(found) and prompts(found) == ["count the files"]
    made = [Step("Fix Ann's (old) rate; now", "pending", "a"), Step("Test", "in_progress", "b")]
    assert actions(found, Plan) == [
        Plan("sql", steps=[*made, Step("", "completed", "a"), Step("", "completed", "b")], is_update=True),
        Plan("update_todo", steps=[Step("Read", "completed"), Step("Write")]),
    ]
    assert [(edit.path, edit.diff) for edit in actions(found, Edit)] == [("/s/y", ["+y"]), ("/s/x", ["+x"])]


def chain(*records):
    names = [None, *(f"r{n}" for n in range(len(records)))]
    links = ({"uuid": own, "parentUuid": parent} for parent, own in pairwise(names))
    return jsonl(*(link | record for link, record in zip(links, records, strict=True)))


def said(kind, *parts, **more):
    return {"type": kind, "message": {"parts": [{"text": p} if type(p) is str else p for p in parts]}} | more


def system(subtype, **payload):
    return {"type": "system", "subtype": subtype, "systemPayload": payload}


def test_qwen_tells_the_person_from_everyone_else_and_follows_a_rewind():
    attached = ("\n--- Content from referenced files ---", "\nContent from a.py:\n", "RATE = 1")
    answers = {"output": "User has provided the following answers:\n\n**Colour**: red\n**Size**: big"}
    summary = "it was raised\n\nResume the prior task using the summary above. Continue."
    log = chain(
        said("user", "raise @a.py", *attached, {"inlineData": {"mimeType": "image/png"}}),
        said(
            "tool_result", {"functionResponse": {"id": "q", "name": "ask_user_question", "response": answers}}
        ),
        said(
            "user",
            "[User message received]: hurry",
            subtype="mid_turn_user_message",
            systemPayload={"displayText": "hurry"},
        ),
        said("user", "the helper has ended", subtype="notification", provenance="system"),
        system("slash_command", phase="invocation", rawCommand="/init briefly", sentToModel=True),
        said("user", "You are to write a guide"),
        system("rewind") | {"parentUuid": "r3"},
        system("custom_title", customTitle="Rates", titleSource="auto"),
        system("custom_title", customTitle="My rates", titleSource="manual"),
        system("custom_title", customTitle="My rates", titleSource="manual"),
        system("chat_compression", compressedHistory=[{"parts": [{"text": summary}]}]),
        system("chat_compression", compressedHistory=[{"parts": [{"text": "raise @a.py"}]}]),
        system("whisper", text="words of a new kind"),
        system("session_artifact_event") | {"parentUuid": None},
    )
    found = read("qwen", log)
    assert evidence(found) == [
        ("user", "raise @a.py\n[image]"),
        ("tool", "RATE = 1"),
        ("user", "red\nbig"),
        ("user", "hurry"),
        ("tool", "the helper has ended"),
        ("user", "/init briefly"),
        ("system", "You are to write a guide"),
        ("summary", "it was raised"),
    ]
    assert prompts(found) == ["raise @a.py\n[image]", "/init briefly"]
    assert [entry.id for entry in abandoned(found)] == ["r4", "r5"]
    named = [
        (t.text, t.use) for e in entries(found) for t in e.texts if t.channel == "title" and not t.repeat
    ]
    assert named == [("Rates", "title"), ("My rates", "own_title")]
    assert unknowns(found) == ["system/whisper"]


def test_a_subagent_of_qwen_hangs_from_its_call():
    answer = {"functionResponse": {"id": "c1", "name": "agent", "response": {"output": "three"}}}
    ended = said("tool_result", answer, toolCallResult={"resultDisplay": {"subagentName": "helper"}})
    [delegation] = actions(read("qwen", chain(ended)), Delegation)
    path = "p/subagents/s1/agent-helper-c1.jsonl"
    found = read("qwen", chain(said("user", "count the files", sessionId="s1", agentId="helper-c1")), path)
    assert entries(found)[0].session == Session("s1", delegation.name)
    assert evidence(found) == [("system", "count the files")]
    assert origin_named("qwen").owner_of(path) == "p/chats/s1.jsonl"


def messages(*listed, **fields):
    return json.dumps(fields | {"messages": listed}, indent=2).encode()


def message(role, *blocks, **more):
    return {
        "role": role,
        "content": [{"type": "text", "text": b} if type(b) is str else b for b in blocks],
    } | more


def test_cline_tells_the_person_from_everyone_else_and_each_command_from_the_next():
    commands = {
        "type": "tool_use",
        "id": "c",
        "name": "run_commands",
        "input": {"commands": ["memkit brief", "false"]},
    }
    reports = [
        {"query": "memkit brief", "result": "a decision", "success": True},
        {"query": "false", "result": "", "error": "Command exited with code 1", "success": False},
    ]
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-RATE = 1\n+RATE = 2\n*** End Patch"
    typed = (
        '<user_input mode="act"><mode_notice>The user switched modes.</mode_notice>\nraise it</user_input>'
    )
    document = messages(
        message("user", typed, {"type": "file", "content": "RATE = 1"}, {"type": "image"}),
        message("assistant", commands, {"type": "hologram", "caption": "a block of a new kind"}),
        message(
            "user", {"type": "tool_result", "tool_use_id": "c", "name": "run_commands", "content": reports}
        ),
        message(
            "user", {"type": "tool_result", "tool_use_id": "q", "name": "ask_question", "content": "red"}
        ),
        message("user", "You seem to be in a loop", metadata={"kind": "loop_detection_notice"}),
        message("user", '<user_command slash="review">the rates</user_command>'),
        message(
            "assistant", {"type": "tool_use", "id": "p", "name": "apply_patch", "input": {"input": patch}}
        ),
    )
    found = read("cline", document)
    assert evidence(found)[:-1] == [
        ("user", "raise it\n[image]"),
        ("tool", "RATE = 1"),
        ("assistant", "run_commands\ncommand: false"),
        ("tool", "Command exited with code 1"),
        ("user", "red"),
        ("system", "You seem to be in a loop"),
        ("user", "/review the rates"),
    ]
    assert prompts(found) == ["raise it\n[image]", "/review the rates"]
    assert actions(found)[:4] == [
        Command("c", "memkit brief"),
        Command("c#1", "false"),
        Outcome("c"),
        Outcome("c#1", True, 1),
    ]
    assert actions(found, Edit) == [Edit("p", "a.py", ["-RATE = 1", "+RATE = 2"])]
    assert unknowns(found) == ["assistant/hologram"]


def test_clines_subagents_and_compaction_belong_to_their_session():
    session = SESSIONS["cline"]
    found = read("cline", messages(message("user", "count the files")), f"{session}/agent_1_a.messages.json")
    assert (entries(found)[0].session, evidence(found)) == (
        Session(session, "agent_1_a"),
        [("system", "count the files")],
    )
    summary = message("user", "Context summary:\n\nit was raised", metadata={"kind": "compaction_summary"})
    found = read(
        "cline", messages(summary, message("assistant", "Done.")), f"{session}/{session}.compaction.json"
    )
    assert (entries(found)[0].session, evidence(found)) == (Session(session), [("summary", "it was raised")])


@pytest.mark.parametrize(
    ("written", "title"),
    [("no", "no"), ("'Ann''s: rates'", "Ann's: rates"), ("|-\r\n  two\r\n  lines", "two\nlines")],
)
def test_copilots_title_is_read_however_yaml_spells_it(written, title):
    path = f"{SESSIONS['copilot-cli']}/workspace.yaml"
    card = origin_named("copilot-cli").card(path, f"\ufeffname: {written}\r\nuser_named: true\r\n".encode())
    [entry] = entries(read("copilot-cli", card, path))
    assert (entry.session.id, entry.texts[0].text, entry.texts[0].use) == (
        SESSIONS["copilot-cli"],
        title,
        "own_title",
    )


@pytest.mark.parametrize(
    "data", [b"{", b"[1]", b"\xff\xfe{\0}\0", b"[" * 5000, b"a: b\n" * 300_000], ids=range(5)
)
def test_a_card_that_cannot_be_read_is_refused(data):
    for origin, path in (
        ("copilot-cli", "a/workspace.yaml"),
        ("cline", "a/a.json"),
        ("claude-code", "local_a.json"),
    ):
        with pytest.raises(Unreadable):
            origin_named(origin).card(path, data)
