import errno
import json

import pytest

from memkit.projections.team.timeline import Timeline
from memkit.store.disk import Disk
from memkit.store.event import canonical_hash
from memkit.store.store import Store
from memkit.tools.team.principal import Principal
from support.team import SOURCES, Caller, arguments, numbered, titles

HASHED_KEYS = """id project application_id event_type title summary details event_status occurred_at
source_refs supersedes_id"""
SECRET = "pass" + "word=" + "Zx81kQp0" * 2


def test_the_payload_hash_covers_the_normalised_event(agent):
    event = agent.record(
        "  Café ",
        request_id="{00000000-0000-4000-8000-00000000000A}",
        occurred_at="2026-11-07T11:00:00.000+02:00",
        source_refs=[{"kind": "git", "ref": " abc "}],
        supersedes_id="",
    )
    assert (event["id"], event["title"], event["source_refs"]) == (numbered(10), "Café", SOURCES)
    assert (event["occurred_at"], event["supersedes_id"]) == ("2026-11-07T09:00:00+00:00", None)
    assert event["payload_hash"] == canonical_hash({key: event[key] for key in HASHED_KEYS.split()})


def test_defaults_come_from_the_repository(machine, shop, agent):
    machine.git(shop, "config", "user.name", "Test Author")
    event = agent.record()
    assert event["source_refs"] == [{"kind": "git", "ref": f"main@{machine.git(shop, 'rev-parse', 'HEAD')}"}]
    assert (event["details"], event["event_status"], event["branch"]) == ("A summary", "observed", "main")
    assert event["actor"].endswith(" via tests")


def test_a_retry_is_a_replay_even_after_the_defaults_have_moved(machine, shop, agent):
    given = arguments(request_id=numbered(1))
    first = agent.call("record_project_memory", **given)
    machine.git(shop, "commit", "--allow-empty", "-m", "Later")
    written = list(agent.space.records())
    again = agent.call("record_project_memory", **given)
    assert (first["replayed"], again["replayed"], again["event"]) == (False, True, first["event"])
    for change in ({"title": "Other"}, {"source_refs": SOURCES}, {"occurred_at": "2020-01-01T00:00:00Z"}):
        assert agent.code("record_project_memory", **given | change) == "MEMORY_REQUEST_ID_CONFLICT"
    assert list(agent.space.records()) == written


# In the order in which they are checked.
MISTAKES = [
    ("SHARED_MEMORY_REQUIRES_NON_SENSITIVE_CONTENT", "shared_safe", [False, None, "true", 1]),
    ("PROJECT_NOT_AVAILABLE", "project_id", [7, 0, -1, 10**30, "nowhere"]),
    ("APPLICATION_NOT_AVAILABLE", "application_id", ["other", "\ud800"]),
    ("INVALID_MEMORY_REQUEST_ID", "request_id", ["abc", "", 5]),
    ("INVALID_MEMORY_TYPE_OR_STATUS", "event_type", ["idea", None, ["decision"]]),
    ("INVALID_MEMORY_TEXT", "title", [" \n", "x" * 160 + " ", None, 5, "a\ud800"]),
    ("POSSIBLE_SECRET_REFUSED", "summary", [SECRET, json.dumps({"api" + "_key": "Zx81kQp0" * 2})]),
    ("INVALID_MEMORY_TEXT", "details", ["", "x" * 8001]),
    (
        "MEMORY_TIMESTAMP_REQUIRES_TIMEZONE",
        "occurred_at",
        ["2026-01-01T00:00", "soon", 5, "0001-01-01T00:00+01:00"],
    ),
    ("MEMORY_SOURCE_REQUIRED", "source_refs", [[], SOURCES * 9, "abc"]),
    ("INVALID_SUPERSEDES_ID", "supersedes_id", ["abc", 0]),
]
BAD_SOURCES = [
    "abc",
    {"kind": "git"},
    SOURCES[0] | {"more": 1},
    {"kind": [], "ref": "a"},
    {"kind": "ci", "ref": SECRET},
]


def test_each_mistake_gets_its_code_in_order_and_stores_nothing(machine, agent):
    def code(**changes):
        return agent.code("record_project_memory", **arguments() | changes)

    for index, (expected, name, values) in enumerate(MISTAKES):
        later = {other: wrong[0] for _, other, wrong in MISTAKES[index + 1 :]}
        for value in values:
            assert code(**later, **{name: value}) == expected, (name, value)
    for source in BAD_SOURCES:
        assert code(source_refs=[source]) == "INVALID_MEMORY_SOURCE"
    assert code(project_id=True) == "INVALID_PROJECT"
    assert code(application_id=3) == "INVALID_APPLICATION"
    assert code(event_status="done") == "INVALID_MEMORY_TYPE_OR_STATUS"
    assert code(request_id=numbered(1), supersedes_id=numbered(1)) == "MEMORY_CANNOT_SUPERSEDE_SELF"
    assert code(supersedes_id=numbered(1)) == "SUPERSEDED_MEMORY_NOT_AVAILABLE"
    assert code(supersedes=numbered(1)) == "INVALID_ARGUMENT"
    assert not machine.store.exists()


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("read_project_memory", {"request_id": "abc"}, "INVALID_MEMORY_REQUEST_ID"),
        ("get_project_timeline", {"cursor": -1}, "INVALID_PAGINATION"),
        ("get_project_timeline", {"cursor": 2**48 + 5}, "INVALID_PAGINATION"),
        ("get_project_timeline", {"limit": 51}, "INVALID_PAGINATION"),
        ("get_project_timeline", {"event_type": "idea"}, "INVALID_MEMORY_TYPE_OR_STATUS"),
        ("search_project_memory", {"query": " "}, "INVALID_MEMORY_QUERY"),
        ("search_project_memory", {"query": "a", "limit": 21}, "INVALID_MEMORY_QUERY"),
        ("search_project_memory", {"query": SECRET}, "POSSIBLE_SECRET_REFUSED"),
    ],
)
def test_a_bad_read_gets_its_code(agent, tool, given, expected):
    assert agent.code(tool, **given) == expected


def test_a_refusal_names_the_field_and_the_words_and_talk_of_secrets_is_recorded(agent):
    source = {"kind": "ci", "ref": SECRET}
    for field, given in (
        ("details", {"details": f"Log in.\nUse {SECRET}"}),
        ("source_refs[0].ref", {"source_refs": [source]}),
    ):
        advice = agent.reply("record_project_memory", **arguments(**given)).text
        assert f": {field} seems to hold" in advice and "[secret:password]" in advice
        assert SECRET[-6:] not in advice
    talk = "Refresh token: localStorage is no longer used"
    assert agent.record(talk)["title"] == talk
    assert agent.found(talk) == [talk]


def test_no_json_value_in_any_argument_breaks_a_tool(agent):
    event = agent.record()
    valid = arguments(request_id=event["id"], query="title", document_id="guide")
    for name, tool in agent.tools.items():
        base = {key: value for key, value in valid.items() if key in tool.input_schema["properties"]}
        for key in tool.input_schema["properties"]:
            for value in (True, -1, 1.5, 1e300, 10**400, "", "\ud800", "٣", "a" * 50_000, [[]], {"a": {}}):
                agent.reply(name, **base | {key: value}).text.encode()


def test_only_a_confirmed_event_closes_another_and_the_category_follows_the_chain(agent):
    decision = agent.record("Use MySQL")
    doubt = agent.call(
        "record_project_memory", **arguments("Doubt", event_type="correction", supersedes_id=decision["id"])
    )
    assert "closes nothing" in doubt["warnings"][0]
    assert titles(agent.brief()["decisions"]) == ["Use MySQL"]
    assert titles(agent.brief()["proposals"]) == ["Doubt"]
    first = agent.correct(decision, "Use SQLite")
    second = agent.correct(first, "Use PostgreSQL")
    brief = agent.brief()
    assert [(e["title"], e["event_type"]) for e in brief["decisions"]] == [("Use PostgreSQL", "correction")]
    assert (titles(brief["recent_events"]), brief["scanned_events"]) == (["Use PostgreSQL"], 4)
    assert agent.found("use") == ["Use PostgreSQL"]
    assert len(agent.timeline()["events"]) == 4
    stored = agent.read(decision)
    assert (stored["superseded_by"], stored["disputed_by"]) == ([first["id"]], [doubt["event"]["id"]])
    agent.correct(second, "Shipped", event_type="release")
    assert agent.brief()["decisions"] == []


def test_competing_corrections_are_a_conflict_until_one_is_closed(agent):
    decision = agent.record()
    one, other = agent.correct(decision, "One"), agent.correct(decision, "Other")
    assert other["competes_with"] == [one["id"]]
    assert one["id"] in agent.brief()["warnings"][0]
    assert "CONFLICT" in agent.reply("get_project_brief").text
    agent.correct(one, "One was wrong", close=True)
    assert (agent.brief()["warnings"], agent.read(other)["competes_with"]) == ([], [])


def test_the_brief_keeps_old_decisions_behind_any_number_of_newer_events(agent):
    for number in range(1, 18):
        agent.record(f"Decision {number}", request_id=numbered(number), occurred_at="2020-01-01T00:00:00Z")
    for number in range(14):
        agent.record(f"Handoff {number}", event_type="handoff")
    brief = agent.brief()
    assert titles(brief["decisions"]) == [f"Decision {number}" for number in range(17, 2, -1)]
    assert titles(brief["handoffs"]) == ["Handoff 13", "Handoff 12", "Handoff 11"]
    assert (len(brief["recent_events"]), brief["history_truncated"]) == (12, False)


def test_paging_neither_repeats_nor_skips_while_others_write(agent):
    for number in range(1, 8):
        agent.record(str(number), occurred_at=f"2026-01-01T00:00:00.{number - 1}Z")
    assert titles(agent.timeline(cursor=2, limit=2)["events"]) == ["5", "4"]
    seen, cursor = [], 0
    while cursor is not None:
        page = agent.timeline(cursor=cursor, limit=3, event_type="decision")
        seen, cursor = seen + titles(page["events"]), page["next_cursor"]
        agent.record("Newer")
    assert seen == list("7654321")


def test_a_damaged_event_costs_only_itself(agent):
    damaged, sound = agent.record("Damaged"), agent.record("Sound")
    record = next(r for r in agent.space.records() if r.data.get("id") == damaged["id"])
    agent.space.blobs.path(record.blobs[0]).write_bytes(b"junk")
    assert agent.code("read_project_memory", request_id=damaged["id"]) == "MEMORY_STORED_EVENT_INVALID"
    brief = agent.brief()
    assert brief["decisions"] == [sound] and damaged["id"] in brief["warnings"][0]
    assert [event["state"] for event in agent.timeline()["events"]] == ["intact", "damaged"]
    assert agent.found("summary") == ["Sound"]


def test_a_failed_flush_is_an_unknown_outcome_that_a_retry_settles(machine, shop, agent):
    class Failing(Disk):
        def flush(self, *paths):
            if any(path.suffix == ".jsonl" for path in paths):
                raise OSError(errno.EIO, "Input/output error")
            super().flush(*paths)

    agent.record("First")
    given = arguments("Second", request_id=numbered(1))
    unlucky = Caller(Store(machine.store, Failing()), Principal.owner(shop))
    assert unlucky.code("record_project_memory", **given) == "MEMORY_WRITE_OUTCOME_UNKNOWN"
    assert agent.call("record_project_memory", **given)["replayed"]
    assert titles(agent.timeline()["events"]) == ["Second", "First"]


def test_a_full_disk_after_the_write_is_named_and_a_retry_is_a_replay(monkeypatch, agent):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    agent.record("First")
    given = arguments("Second", request_id=numbered(1))
    with monkeypatch.context() as patched:
        patched.setattr(Timeline, "apply", full)
        text = agent.reply("record_project_memory", **given).text
    assert text.startswith("MEMORY_WRITE_READBACK_REQUIRED") and "No space left" in text
    assert agent.call("record_project_memory", **given)["replayed"]


def test_the_largest_results_fit_in_text_and_say_how_to_get_the_rest(agent):
    wide = {"summary": "😀" * 1000, "details": "\x1b😀" * 3999 + "!", "event_type": "handoff"}
    events = [agent.record("😀" * 160, **wide) for _ in range(51)]
    page = agent.reply("get_project_timeline", limit=50)
    assert all(event["id"] in page.text for event in events[1:])
    assert f"cursor={page.result['next_cursor']}" in page.text and "shortened" in page.text
    text, offset = "", 0
    while offset is not None:
        piece, _, more = agent.reply(
            "read_project_memory", request_id=events[0]["id"], offset=offset
        ).text.partition("\n[")
        text, offset = text + piece, int(more.rpartition("=")[2][:-1]) if more else None
    assert text.count("😀") == 160 + 1000 + 3999 and "\x1b" not in text


def test_the_tool_definitions_are_small(agent):
    listed = [
        {"name": t.name, "description": t.description, "inputSchema": t.input_schema}
        for t in agent.tools.values()
    ]
    assert len(listed) == 8 and len(json.dumps(listed)) < 5500
    assert [tool.name for tool in agent.tools.values() if not tool.read_only] == ["record_project_memory"]
