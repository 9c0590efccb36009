import json
import random

import msgspec
import pytest

from memkit.projections.cache import discard_caches
from memkit.store.event import key_of
from memkit.store.record import Actor
from memkit.tools.team import authoring
from memkit.tools.team.conflicts import conflicts
from memkit.tools.team.library import is_listed, library_records_for
from memkit.tools.team.registry import load_registry
from support.team import SOURCES, Caller, arguments, copy_records, numbered, titles

WORDS = "cache caches cached queue retry index price order tax mail login token bucket shard".split()
FIXED = {"occurred_at": "2026-01-01T00:00:00Z", "source_refs": SOURCES}


@pytest.fixture
def replica(machine, shop):
    return lambda number: Caller.owner(machine.home / f"store-{number}", shop, replica=f"{number:016x}")


def exchange(one, other):
    copy_records(one.space, other.space)
    copy_records(other.space, one.space)


def answers(caller):
    timeline = caller.timeline(limit=50) | {"checked_at": None}
    queries = ("cache", "retry order tax", " ".join(WORDS))
    return json.dumps(
        [caller.brief(), timeline, [caller.call("search_project_memory", query=q) for q in queries]]
    )


@pytest.mark.parametrize("seed", range(2))
def test_the_same_records_give_the_same_answers_in_any_order_and_after_a_rebuild(replica, seed):
    chance, writers = random.Random(seed), [replica(number) for number in range(3)]
    for _ in range(90):
        writer = chance.choice(writers)
        given = arguments(
            " ".join(chance.choices(WORDS, k=3)),
            summary=" ".join(chance.choices(WORDS, k=chance.randint(1, 30))),
            request_id=numbered(chance.randint(1, 45)),
            event_type=chance.choice(["decision", "handoff", "correction", "correction"]),
            event_status=chance.choice(["confirmed", "confirmed", "proposed"]),
            supersedes_id=chance.choice(["", numbered(chance.randint(1, 45))]),
            occurred_at=f"2026-01-0{chance.randint(1, 3)}T00:00:00Z",
            source_refs=SOURCES,
        )
        writer.reply("record_project_memory", **given)
        if chance.random() < 0.05:
            exchange(*chance.sample(writers, 2))
    for pair in ((0, 1), (1, 2), (0, 1)):
        exchange(*(writers[number] for number in pair))

    latecomer, records = replica(9), list(writers[0].space.records())
    chance.shuffle(records)
    for start in range(0, len(records), 7):
        copy_records(writers[0].space, latecomer.space, records[start : start + 7])
        latecomer.found("cache")
    expected = answers(latecomer)
    assert "Conflict" in expected
    assert [answers(writer) for writer in writers] == [expected] * 3
    discard_caches(latecomer.store)
    assert answers(latecomer) == expected


def test_one_payload_written_twice_is_one_event(replica):
    one, other = replica(1), replica(2)
    for writer in (one, other):
        writer.record("Same", request_id=numbered(1), **FIXED)
    exchange(one, other)
    assert (one.brief()["scanned_events"], one.brief()["warnings"], one.found("same")) == (1, [], ["Same"])
    assert answers(one) == answers(other)


def test_two_payloads_under_one_id_are_both_kept_until_superseded(machine, shop, replica):
    one, other = replica(1), replica(2)
    one.record("Tabs", request_id=numbered(1))
    event = other.record("Spaces", request_id=numbered(1))
    exchange(one, other)
    shown = one.read(event)
    assert {shown["title"], shown["other_payloads"][0]["title"]} == {"Tabs", "Spaces"}
    assert conflicts(one.store, event["project"])[0].subject == event["id"]
    for title in ("Tabs", "Spaces"):
        assert one.call("record_project_memory", **arguments(title, request_id=numbered(1)))["replayed"]
    for verb in (["log"], ["show", event["id"]]):
        printed = machine.run("--store", one.store.path, *verb, cwd=shop).stdout
        assert all(word in printed for word in ("Tabs", "Spaces", "CONFLICT"))
    one.correct(event, "Spaces, agreed")
    assert conflicts(one.store, event["project"]) == []


def test_a_correction_may_arrive_before_its_target(replica):
    author, reader = replica(1), replica(2)
    author.correct(author.record("Wrong"), "Right")
    *_, correction = author.space.records()
    copy_records(author.space, reader.space, [correction])
    assert (titles(reader.brief()["recent_events"]), reader.brief()["decisions"]) == (["Right"], [])
    copy_records(author.space, reader.space)
    assert titles(reader.brief()["decisions"]) == titles(reader.brief()["recent_events"]) == ["Right"]


def test_malformed_records_break_no_read(machine, shop, agent, editor):
    sound = agent.record("Sound")
    (shop / "guide.md").write_text("Text")
    authoring.add(editor, shop / "guide.md", {})
    models, chance = list(agent.space.records()), random.Random(5)
    oddities = [
        None,
        1,
        -1,
        2**70,
        "",
        "x",
        "0000-99-99T99:99:99+00:00",
        numbered(3),
        key_of("x"),
        [],
        ["x"],
        {},
    ]
    with agent.space.write(Actor()) as writer:
        junk = [writer.put(blob) for blob in (b"", b"\xff", b"[]", b'{"id":1}', b"[" * 100_000)]
        for number in range(150):
            model = chance.choice(models)
            data = dict(model.data) | ({"id": numbered(number + 10)} if model.kind == "event" else {})
            data[chance.choice([*data, "supersedes_id", "cites", "recorded_at", "parents"])] = chance.choice(
                oddities
            )
            blobs = chance.choice([model.blobs, [], chance.sample(junk, len(model.blobs))])
            (writer.commit_rule if model.is_rule else writer.add)(model.kind, blobs, data)
    assert agent.read(sound) == sound and agent.found("sound") == ["Sound"]
    assert agent.brief()["project"]["name"] == "shop"
    agent.timeline(limit=50)
    agent.call("get_work_context")
    agent.call("search_knowledge", query="text")
    machine.run("log", cwd=shop)
    machine.run("doc", "list", cwd=shop)


def test_concurrent_document_versions_conflict_alike_everywhere_until_settled(shop, replica):
    callers = replica(1), replica(2)
    desks = [authoring.Editor(caller.store, caller.principal, Actor()) for caller in callers]

    def add(editor, name, text):
        (shop / name).write_text(text)
        return authoring.add(editor, shop / name, {}).document

    def read(caller):
        return caller.call("read_document", document_id="guide")

    for editor, name in zip(desks, ("one.md", "other.md"), strict=True):
        add(editor, "guide.md", "The same on both")
        add(editor, name, "Only here")
    exchange(*callers)
    context = callers[0].call("get_work_context")
    assert ({ref["id"] for ref in context["reference_documents"]}, context["warnings"]) == (
        {"guide", "one", "other"},
        [],
    )
    versions = {
        text: add(editor, "guide.md", text) for editor, text in zip(desks, ("Tabs", "Spaces"), strict=True)
    }
    exchange(*callers)
    assert read(callers[0]) == read(callers[1])
    [loser] = set(versions) - {read(callers[0])["content"]}
    assert versions[loser].revision in read(callers[0])["warnings"][0]
    authoring.settle(desks[0], "guide", versions[loser].revision)
    exchange(*callers)
    assert [(read(caller)["content"], read(caller)["warnings"]) for caller in callers] == [(loser, [])] * 2


def test_only_the_listed_library_documents_travel_with_a_project(agent, registry):
    load_registry(agent.store, registry, Actor())
    agent.record("This binds the folder, in the library")
    travelling = library_records_for(agent.store, 2)
    library = agent.store.space("library")
    assert [msgspec.json.decode(library.read(record.blobs[0]))["id"] for record in travelling] == [
        "other-guide"
    ]
    assert list(filter(is_listed(agent.store, 2), library.records())) == travelling
