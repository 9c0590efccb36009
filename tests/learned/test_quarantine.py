"""A memory stands while its evidence does: through a client's housekeeping, but not through an edit."""

import shutil

import anyio
import pytest
from blake3 import blake3

from support.history import Chat
from support.learned import GLOBAL, Learner, parent, pi_header, pi_message
from support.released import released

PI, OMP = ".pi/agent/sessions/--src-shop--/a.jsonl", ".omp/agent/sessions/-src-shop/a.jsonl"
CODEX = ".codex/sessions/2026/01/02/rollout-a.jsonl"
WORDS = "leases last ten minutes"
FIRST, CITED, LAST = (
    pi_message("a", None, "hello"),
    pi_message("b", "a", WORDS),
    pi_message("c", "b", "noted"),
)
SESSION = [pi_header(), FIRST, CITED, LAST]
COMPACTION = {"type": "compaction", "id": "d", "parentId": "c", "summary": "so far", "firstKeptEntryId": "c"}
EDITED = [pi_header(), FIRST, pi_message("b", "a", "leases last one hour"), LAST]


def version_1(text):
    return {"type": "message", "message": {"role": "user", "content": [{"type": "text", "text": text}]}}


def codex(text, *, paginated=False):
    meta = {"type": "session_meta", "payload": {"id": "s", "cwd": "/src/shop"}}
    if not paginated:
        return [meta, {"type": "event_msg", "payload": {"type": "user_message", "message": text}}]
    payload = {"type": "item_completed", "item": {"type": "UserMessage", "content": [{"text": text}]}}
    return [meta | {"ordinal": 0}, {"ordinal": 1, "type": "event_msg", "payload": payload}]


CHANGES = {
    "growth": (PI, SESSION, [*SESSION, pi_message("d", "c", "more")], "indexed"),
    "an edit elsewhere": (PI, SESSION, [pi_header(), pi_message("a", None, "hi"), CITED, LAST], "indexed"),
    "compaction": (PI, SESSION, [*SESSION, COMPACTION], "indexed"),
    "compaction that drops it": (PI, SESSION, [pi_header(), LAST, COMPACTION], "indexed"),
    "pruning": (
        OMP,
        SESSION,
        [pi_header(), FIRST, pi_message("b", "a", "Superseded", prunedAt=1), LAST],
        "indexed",
    ),
    "Pi's migration": (PI, [pi_header(), version_1("hello"), version_1(WORDS)], SESSION, "indexed"),
    "Codex's migration": (CODEX, codex(WORDS), codex(WORDS, paginated=True), "indexed"),
    "an edit": (PI, SESSION, EDITED, "content_mismatch"),
    "an edit with a compaction": (PI, SESSION, [*EDITED, COMPACTION], "content_mismatch"),
    "an edit with a migration": (CODEX, codex(WORDS), codex("other", paginated=True), "content_mismatch"),
    "removal": (PI, [*SESSION, COMPACTION], [pi_header(), FIRST, LAST, COMPACTION], "content_mismatch"),
    "an emptied file": (PI, SESSION, [], "content_mismatch"),
    "another folder": (PI, SESSION, [pi_header() | {"cwd": "/src/mall"}, *SESSION[1:]], "context_mismatch"),
    "another session": (PI, SESSION, [pi_header() | {"id": "s-other"}, *SESSION[1:]], "context_mismatch"),
    "a new title": (PI, SESSION, [pi_header() | {"title": "Leases"}, *SESSION[1:]], "indexed"),
    "a rewind": (PI, SESSION, [*SESSION, pi_message("d", "a", "never mind")], "context_mismatch"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_state_after_a_change_to_the_transcript(learner, name):
    path, before, after, state = CHANGES[name]
    learner.transcript(path, *before)
    memory = learner.cite("short leases", WORDS)
    learner.transcript(path, *after)
    inspected = learner.inspect(memory)
    assert inspected["provenanceState"] == inspected["anchors"][0]["state"] == state
    assert inspected["provenanceOutcome"] == ("verified" if state == "indexed" else "quarantined")
    result = learner.call("recall", query="leases")
    assert (len(result["candidates"]), len(result["warnings"])) == ((1, 0) if state == "indexed" else (0, 1))
    [found] = learner.call("recall", query="leases", include_invalid=True)["candidates"]
    assert found["quarantined"] == (state != "indexed")


@pytest.mark.parametrize("name", ["another folder", "another session"])
def test_a_header_that_changed_before_the_citation_quarantines_nothing(learner, name):
    learner.transcript(PI, *SESSION)
    learner.locator(WORDS)
    learner.transcript(PI, *CHANGES[name][2])
    assert learner.inspect(learner.cite("short leases", WORDS))["provenanceState"] == "indexed"


def test_an_anchor_saves_facts_and_no_text_and_outlives_its_file(learner, machine):
    file = learner.transcript(PI, *SESSION)
    memory = learner.cite("short leases", WORDS)
    assert (memory["provenanceOutcome"], memory["provenance"]) == ("verified", {"kind": "verified"})
    assert memory["scope"]["project"].startswith("project:shop-")
    file.unlink()
    shutil.rmtree(machine.store / "cache")
    inspected = learner.inspect(memory, window=1)
    [anchor] = inspected["anchors"]
    assert (inspected["provenanceOutcome"], anchor["inspection"]["outcome"]) == ("verified", "archived")
    assert [span["text"] for span in anchor["inspection"]["window"]] == ["hello", WORDS, "noted"]
    assert WORDS not in str(anchor["saved"])
    assert anchor["saved"].items() <= anchor["current"].items()
    assert learner.cite("cited from the archive", WORDS)["outcome"] == "created"


def test_quarantine_outlasts_the_file_spares_children_and_ends_with_its_cause(learner):
    file = learner.transcript(PI, *SESSION)
    memory = learner.cite("short leases", WORDS)
    learner.create("child on leases", {"kind": "derived", "parents": [parent(memory)], "evidence_ids": []})
    learner.transcript(PI, *EDITED)
    assert learner.found("leases") == ["child on leases"]
    cited = {"kind": "verified", "evidence_ids": memory["evidenceIds"]}
    assert "edited" in learner.refusal("write", operation="create", interpretation="x", provenance=cited)
    file.unlink()
    assert learner.found("leases") == ["child on leases"]
    learner.transcript(PI, *SESSION)
    assert len(learner.found("leases")) == 2


def test_what_an_inspection_saw_holds_until_another_one_verifies(learner, machine):
    learner.transcript(PI, *SESSION)
    memory = learner.cite("short leases", WORDS)
    learner.transcript(PI, *EDITED)
    for _ in range(2):
        assert learner.inspect(memory)["provenanceOutcome"] == "quarantined"
    learner.transcript(PI, *SESSION)
    shutil.rmtree(machine.store / "cache")
    assert learner.found("leases") == []
    [held] = learner.call("recall", query="leases", include_invalid=True)["candidates"]
    assert held["provenanceState"] == held["anchors"][0]["state"] == "content_mismatch"
    inspected = learner.inspect(memory)
    assert (inspected["provenanceOutcome"], inspected["lifecycle"]["metadataVersion"]) == ("verified", 1)
    assert learner.found("leases") == ["short leases"]
    log = machine.run("log", "--space", "learned", "--oneline").stdout
    assert (log.count("Quarantine memory"), log.count("Release memory")) == (1, 1)


def test_removing_a_root_deauthorizes_until_it_is_back_even_elsewhere(learner, machine):
    root = learner.transcript("old/a.jsonl", *SESSION).parent
    machine.run("source", "add", "pi", root)
    memory = learner.cite("short leases", WORDS)
    machine.run("source", "remove", "pi", root)
    [anchor] = learner.inspect(memory)["anchors"]
    assert (anchor["state"], anchor["current"], anchor["inspection"]["window"]) == ("deauthorized", None, [])
    machine.run("source", "add", "pi", root.rename(machine.home / "new"))
    assert learner.inspect(memory)["provenanceState"] == "indexed"


def test_an_echo_or_the_same_span_twice_cannot_be_cited(learner):
    echo = pi_message("d", "c", "ours", "toolResult", toolName="memkit_recall")
    line = learner.transcript(PI, *SESSION, echo).read_bytes().splitlines()[-1]
    locator = learner.locator(WORDS)
    uri = "memkit://" + "/".join(locator.split(":")[1:])
    for cited, cause in [
        ([locator, uri], "twice"),
        ([f"memkit:pi:{blake3(line).hexdigest(12)}:message.content.0.text"], "own output"),
    ]:
        provenance = {"kind": "current_context", "context_note": "n", "evidence_ids": cited}
        assert cause in learner.refusal(
            "write", operation="create", interpretation="x", provenance=provenance, scope=GLOBAL
        )


def test_erasing_the_cited_text_quarantines_and_erasing_other_text_does_not(learner, machine):
    learner.transcript(PI, pi_header(), pi_message("b", None, WORDS, greeting="hello"))
    memory = learner.cite("short leases, says quokkaberry", WORDS)
    for erased, state in [("quokkaberry", "indexed"), ("hello", "indexed"), ("ten minutes", "unavailable")]:
        machine.run("erase", "--text", erased, "--yes")
        inspected = learner.inspect(memory)
        assert inspected["provenanceState"] == state
        assert erased not in str(inspected)
    assert inspected["anchors"][0]["inspection"]["outcome"] == "erased"
    assert learner.found("quokkaberry", include_invalid=True) == []


def test_a_memory_of_work_that_the_first_release_took_for_abandoned_is_not_quarantined(machine):
    learner, chat = (
        Learner(machine),
        Chat(machine).user("build it").assistant("The walrus needs a bigger pool."),
    )
    call = chat.line(
        "assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}]
    )
    chat.write(chat.line("user", [{"type": "tool_result", "tool_use_id": "t", "content": "built"}]) + call)
    older = released(machine)
    [hit] = older.json("recall", '"built"')["candidates"]
    assert hit["branchState"] == "off_branch"

    async def remember():
        async with older.serve() as session:
            provenance = {"kind": "verified", "evidence_ids": [hit["evidenceId"]]}
            arguments = {"operation": "create", "interpretation": "It builds", "provenance": provenance}
            return await session.call_tool("memkit_memory_write", arguments | {"scope": {"kind": "global"}})

    assert not anyio.run(remember).is_error
    assert machine.json("recall", '"built"')["candidates"][0]["branchState"] == "current"
    assert learner.found("builds") == ["It builds"]
