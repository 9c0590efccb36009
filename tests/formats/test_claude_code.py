"""Claude Code files much under `user` that no person typed, and writes some records late or twice."""

import pytest

from support.transcripts import abandoned, checked_scan, entries, evidence, jsonl, titles

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file "
    "edit, the new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)


def said(role, content, uuid="u", parent=None, **fields):
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": {"content": content}, **fields}


def result(text, **fields):
    return [{"type": "tool_result", "tool_use_id": "t", "content": text, **fields}]


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def read(*records):
    return checked_scan("claude-code", jsonl(*records))


def typed(*records):
    return [text for role, text in evidence(read(*records)) if role == "user"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (result(f"{REFUSAL}use tabs", is_error=True), "use tabs"),
        (
            result('User has answered your questions: "Which?"="The red one". You can now continue.'),
            "The red one",
        ),
        ("<command-message>review</command-message><command-name>/review</command-name>", "/review"),
        ("<command-name>/plan</command-name><command-args>the move</command-args>", "/plan the move"),
        ("<ide_selection>x = 1</ide_selection>\nwhy is this here?", "why is this here?"),
        ("<bash-input>ls -l</bash-input>", "ls -l"),
        ([{"type": "text", "text": "see this"}, {"type": "image", "source": {}}], "see this\n[image]"),
        (
            result(
                "ok\n<system-reminder>\nThe user sent the following message:\nstop there\n\n"
                "Please address this message and continue with your tasks.\n</system-reminder>"
            ),
            "stop there",
        ),
    ],
)
def test_what_the_person_typed_is_theirs_wherever_it_was_put(content, words):
    assert typed(said("user", content)) == [words]


@pytest.mark.parametrize(
    "record",
    [
        said("user", '<teammate-message teammate_id="a">the tests pass</teammate-message>'),
        said("user", "<task-notification><result>the tests pass</result></task-notification>"),
        said("user", "<ide_selection>the tests pass</ide_selection>"),
        said("user", "Stop hook feedback:\nthe tests pass"),
        said("user", "Implement the following plan:\n\nthe tests pass"),
        said("user", "check that the tests pass", isSidechain=True),
        said("user", "the tests pass", isCompactSummary=True),
        said("user", "the tests pass", origin={"kind": "coordinator"}),
        said("user", result(f"a file that quotes: {REFUSAL}the tests pass")),
        {"type": "system", "subtype": "away_summary", "content": "the tests pass"},
    ],
)
def test_nothing_else_is_the_persons_and_it_is_still_searched(record):
    [(role, text)] = evidence(read(record))
    assert role != "user" and "the tests pass" in text


def test_a_prompt_typed_in_mid_turn_counts_once_whether_or_not_it_is_written_again():
    absorbed = [queue("enqueue", "use tabs"), queue("remove")]
    attached = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "use tabs"}}
    assert typed(*absorbed) == typed(*absorbed, attached) == ["use tabs"]
    assert typed(queue("enqueue", "use tabs"), queue("dequeue"), said("user", "use tabs")) == ["use tabs"]
    assert typed(*absorbed, *absorbed) == ["use tabs", "use tabs"]


def test_output_is_seen_without_its_colours():
    assert evidence(read(said("user", result("\x1b[31mFAIL\x1b[0med twice")))) == [("tool", "FAILed twice")]


def test_a_result_that_is_written_before_its_call_abandons_nothing():
    call = [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}]
    found = read(
        said("user", "build it", "1"),
        said("assistant", "Building.", "2", "1"),
        said("user", result("built"), "4", "3"),
        said("assistant", call, "3", "2"),
        said("assistant", "Done.", "5", "4"),
    )
    assert len(entries(found)) == 5 and abandoned(found) == []


def test_records_that_a_compaction_writes_again_are_shown_once_and_abandon_nothing():
    old = [said("user", "build it", "1"), said("assistant", "Built.", "2", "1")]
    later = [said("user", "test it", "3", "2"), said("assistant", "Tested.", "4", "3")]
    found = read(*old, *later, *(record | {"slug": "x"} for record in old), said("user", "ship it", "5", "4"))
    assert [text for _, text in evidence(found)] == ["build it", "Built.", "test it", "Tested.", "ship it"]
    assert abandoned(found) == []


def test_a_summary_is_a_title_only_of_the_conversation_that_it_sums_up():
    def summary(words, leaf):
        return {"type": "summary", "summary": words, "leafUuid": leaf}

    found = read(
        summary("Theirs", "x"), summary("Ours", "u"), said("user", "hi"), summary("API Error: 500", "u")
    )
    assert titles(found) == ["Ours"]
