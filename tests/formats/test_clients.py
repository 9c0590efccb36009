"""What clients are known to write that the samples do not show."""

import json
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from memkit.projections.formats import opencode_dump
from memkit.projections.formats.model import Session
from memkit.projections.formats.registry import is_candidate, origin_named, recognise
from memkit.projections.formats.side_files import BLOCK_BYTES_MAX
from support.transcripts import SAMPLES, abandoned, checked_scan, entries, evidence, jsonl, scan


def claude(uuid, parent, kind, content, reply=None, **extra):
    return {
        "uuid": uuid,
        "parentUuid": parent,
        "type": kind,
        "message": {"id": reply, "content": content},
        **extra,
    }


def parallel_calls():
    def call(n):
        return [{"type": "tool_use", "id": f"t{n}", "name": "Read", "input": {"path": f"f{n}"}}]

    def result(n):
        return [{"type": "tool_result", "tool_use_id": f"t{n}", "content": f"text {n}"}]

    return [
        claude("p", None, "user", "read both"),
        claude("a1", "p", "assistant", call(1), "m1"),
        claude("a2", "a1", "assistant", call(2), "m1"),
        claude("r2", "a2", "user", result(2)),
        claude("r1", "a1", "user", result(1)),
    ]


@pytest.mark.parametrize("continued", ["r1", "r2"])
def test_claude_parallel_results_are_all_on_the_branch(continued):
    data = jsonl(*parallel_calls(), claude("done", continued, "assistant", "done", "m2"))
    assert abandoned(scan("claude-code", data)) == []


def test_claude_rewind_abandons_parallel_results_but_a_sidechain_abandons_nothing():
    rewind, sidechain = (
        claude("q", "p", "user", "never mind"),
        claude("s", None, "user", "x", isSidechain=True),
    )
    found = scan("claude-code", jsonl(*parallel_calls(), rewind, sidechain))
    assert [entry.id for entry in abandoned(found)] == ["a1", "a2", "r2", "r1"]


def test_claude_prompt_that_hangs_from_a_progress_record_abandons_nothing():
    progress = {"type": "progress", "uuid": "hook", "parentUuid": "a1"}
    reply, prompt = claude("done", "r1", "assistant", "done", "m2"), claude("q", "hook", "user", "next")
    assert abandoned(scan("claude-code", jsonl(*parallel_calls(), reply, progress, prompt))) == []


def test_claude_keeps_the_words_after_a_slash_command_and_drops_its_own_errors():
    data = jsonl(
        claude("a", None, "user", "<command-name>/plan</command-name><command-args>split it</command-args>"),
        claude("b", "a", "assistant", "API Error: 500", isApiErrorMessage=True),
    )
    assert evidence(scan("claude-code", data)) == [("user", "/plan split it")]


META = {"type": "session_meta", "payload": {"id": "s1", "cwd": "/src/a"}}


def item(**payload):
    return {"type": "response_item", "payload": payload}


def event(**payload):
    return {"type": "event_msg", "payload": payload}


def said(role, text):
    return item(type="message", role=role, content=[{"type": "input_text", "text": text}])


def turn(prompt, answer="ok"):
    return [
        *(said("user", prompt), event(type="user_message", message=prompt)),
        *(event(type="agent_message", message=answer), said("assistant", answer)),
    ]


def test_codex_cites_events_under_their_line_ids_and_keeps_a_prompt_said_twice():
    data = jsonl(META, *turn("go on"), *turn("go on"))
    cited = [entry for entry in entries(scan("codex", data)) if not entry.texts[0].repeat]
    assert [entry.kind for entry in cited] == ["user_message", "agent_message"] * 2
    assert cited[0].id == f"line-3-{sha256(data.splitlines()[2]).hexdigest()[:16]}"


def test_codex_keeps_text_that_is_in_one_layer_only():
    data = jsonl(META, said("user", "a"), said("assistant", "b"), event(type="user_message", message="c"))
    assert evidence(scan("codex", data)) == [("user", "a"), ("assistant", "b"), ("user", "c")]


def test_codex_keeps_a_command_and_an_output_that_a_script_computed():
    execution = {"type": "CommandExecution", "command": ["sh", "-c", "wc a.txt"], "aggregated_output": "3"}
    data = jsonl(
        META,
        item(type="custom_tool_call", name="exec", call_id="c", input="count(files)"),
        event(type="item_completed", item=execution),
        item(type="custom_tool_call_output", call_id="c", output="total 3"),
    )
    assert [text for _, text in evidence(scan("codex", data))] == [
        "exec\ncount(files)",
        "wc a.txt",
        "3",
        "total 3",
    ]


def test_codex_rollback_abandons_the_last_turns():
    rollback = event(type="thread_rolled_back", num_turns=2)
    found = scan(
        "codex", jsonl(META, *turn("1", "a"), *turn("2", "b"), *turn("3", "c"), rollback, *turn("4"))
    )
    assert [text for _, text in evidence(abandoned(found))] == ["2", "b", "3", "c"]


def test_codex_editor_context_is_not_the_prompt():
    prompt = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nfix it\n"
    assert evidence(scan("codex", jsonl(META, *turn(prompt)))) == [("user", "fix it"), ("assistant", "ok")]


def test_codex_legacy_fork_keeps_its_own_id_and_names_its_parent():
    fork = {"type": "session_meta", "payload": {"id": "s2"}}
    found = scan("codex", jsonl(fork, META, *turn("copied")))
    assert {entry.session for entry in entries(found)} == {Session("s2", forked_from="s1")}


@pytest.mark.parametrize("summary", ["", "so far"])
def test_codex_compaction_gives_its_summary_once(summary):
    compacted = {"type": "compacted", "payload": {"message": summary, "replacement_history": turn("old")}}
    found = scan("codex", jsonl(META, *turn("a"), said("assistant", summary), compacted))
    assert evidence(found)[2:] == [("summary", summary)] * bool(summary)
    assert entries(found)[-1].compacts


def test_codex_bare_lines_and_documents_take_their_folder_from_the_context():
    context = said("user", "<environment_context>\n  <cwd>/src/old</cwd>\n</environment_context>")
    items = [context["payload"], said("user", "hello")["payload"]]
    document = json.dumps({"session": {"id": "s0"}, "items": items}, indent=2).encode()
    for path, data in [("rollout-a.json", document), ("rollout-a.jsonl", jsonl({"id": "s0"}, *items))]:
        [entry] = entries(scan("codex", data, path))
        assert (entry.session.id, entry.folder, entry.texts[0].text) == ("s0", "/src/old", "hello")
        assert origin_named("codex").folders_named(data) == ["/src/old"]


def test_pi_entries_without_ids_and_every_role_are_read():
    messages = [
        {"role": "user", "content": "a string"},
        {"role": "developer", "content": [{"type": "text", "text": "a rule"}]},
        {"role": "pythonExecution", "code": "print(6 * 7)", "output": "42"},
        {"role": "fileMention", "files": [{"path": "a", "content": "a file"}]},
        {"role": "hookMessage", "customType": "memkit", "content": "ours"},
    ]
    found = scan(
        "pi", jsonl({"type": "session", "id": "s"}, *({"type": "message", "message": m} for m in messages))
    )
    assert [text for _, text in evidence(found)] == ["a string", "a rule", "print(6 * 7)", "42", "a file"]
    assert abandoned(found) == []


def test_gemini_last_write_wins_and_a_rewind_abandons():
    messages = [
        {"id": "1", "type": "gemini", "content": "draft"},
        {"id": "1", "type": "gemini", "content": "final"},
        {"id": "2", "type": "user", "content": "undone"},
    ]
    found = scan("gemini", jsonl({"sessionId": "s"}, *messages, {"$rewindTo": "2"}))
    assert evidence(found) == [("assistant", "final"), ("user", "undone")]
    assert evidence(abandoned(found)) == [("user", "undone")]
    document = json.dumps({"sessionId": "s", "messages": messages}, indent=2).encode()
    assert evidence(scan("gemini", document, "p/chats/session-1.json")) == evidence(found)


def test_opencode_is_read_through_a_live_wal_without_its_other_tables(tmp_path):
    path = shutil.copyfile(SAMPLES / "home/.local/share/opencode/opencode.db", tmp_path / "opencode.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as client:
        client.execute("PRAGMA journal_mode = WAL")
        client.execute("CREATE TABLE credential AS SELECT 'private words' AS value")
        client.execute("UPDATE part SET data = replace(data, 'three widths', 'four widths')")
        client.execute("BEGIN")
        client.execute("UPDATE part SET data = '{}'")
        live = list(opencode_dump.sessions(path))
    assert b"four widths" in live[0][1]
    assert b"private words" not in live[0][1]
    assert list(opencode_dump.sessions(path)) == live
    assert list(tmp_path.glob("opencode*")) == [path]


@pytest.mark.parametrize("text", ["a line of output\n" * 40_000, "语" * 200_000], ids=["lines", "one line"])
def test_a_side_file_is_cut_into_blocks_that_lose_nothing(text):
    blocks = entries(scan("omp", text.encode(), "p/2026-01-02T03-04-05-006Z_s1/0.bash.log"))
    assert max(len(block.raw) for block in blocks) <= BLOCK_BYTES_MAX
    assert "".join(block.texts[0].text for block in blocks).replace("\n", "") == text.replace("\n", "")
    assert {block.session for block in blocks} == {Session("s1", side_file="0")}


@pytest.mark.parametrize(
    ("origin", "path"),
    [
        ("claude-code", "p/s/subagents/agent-a.meta.json"),
        ("claude-code", "p/s/subagents/model-calls/calls.jsonl.record"),
        ("claude-code", "p/memory/MEMORY.md"),
        ("omp", "README.md"),
        ("chatgpt", "export.zip/user.json"),
        ("chatgpt", "export.zip/__MACOSX/._conversations.json"),
        ("gemini", "p/logs.json"),
        ("opencode", "auth.json"),
    ],
)
def test_noise_is_no_candidate(origin, path):
    assert not is_candidate(origin, path)


@pytest.mark.parametrize("origin", ["claude-code", "codex", "pi", "omp", "gemini"])
def test_a_transcript_is_recognised_despite_its_first_line_and_a_foreign_file_is_not(origin):
    named = "p/01a2ac76-2874-7a62-821d-44295e1d2856.jsonl"
    assert recognise(origin, "p/a.jsonl", b'{"image":"' + b"A" * 5000) == origin
    assert recognise(origin, named, b'{"type":"new-in-this-version"}\n') == origin
    assert recognise(origin, named, b"\0" * 5000) == origin
    for foreign in (b"", b"plain text\n", b'{"level":"info","msg":"started"}\n', b"\x89PNG\r\n"):
        assert recognise(origin, "p/a.jsonl", foreign) is None


def test_codex_keeps_no_prompt_back_in_a_file_that_has_no_events():
    said = [("user", "first"), ("assistant", "reply"), ("user", "last")]
    items = [
        {"type": "message", "role": role, "content": [{"type": "text", "text": text}]} for role, text in said
    ]
    assert evidence(scan("codex", jsonl(*({"type": "response_item", "payload": i} for i in items)))) == said


def test_codex_gives_a_last_message_at_once_and_its_event_then_takes_its_place():
    content = [{"type": "output_text", "text": "All done."}]
    item = {"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": content}}
    prompt = {"type": "event_msg", "payload": {"type": "user_message", "message": "do it"}}
    event = {"type": "event_msg", "payload": {"type": "agent_message", "message": "All done."}}
    for records in ([prompt, item], [prompt, item, event]):
        assert evidence(checked_scan("codex", jsonl(*records))) == [
            ("user", "do it"),
            ("assistant", "All done."),
        ]
