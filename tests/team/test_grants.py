import json

import pytest

from memkit.store.project import LISTING, Listing
from memkit.store.record import Actor
from memkit.tools.team import authoring
from memkit.tools.team.documents import health
from memkit.tools.team.principal import READ
from memkit.tools.team.registry import load_registry
from support.team import arguments, editing, numbered, titles, token_holder


@pytest.fixture
def store(agent, registry):
    with editing(registry / "projects.json") as file:
        demo, other = file["projects"]
        demo["applications"][0]["reference_documents"] = []
        hidden = {
            "id": "hidden-app",
            "name": "Hidden",
            "required_documents": [],
            "reference_documents": ["cache-research"],
        }
        demo["applications"].append(hidden)
        other["aliases"] = ["demo"]
    load_registry(agent.store, registry, Actor())
    return agent.store


def test_a_caller_sees_no_trace_of_what_it_was_not_granted(store):
    narrow, wide = token_holder(store, {1: ["demo-app"]}), token_holder(store, {1: None, 2: None})
    narrow.record("Prices are cached", project_id="demo")

    def everything():
        replies = [
            narrow.reply("get_project_brief", project_id=1),
            narrow.reply("search_project_memory", project_id=1, query="prices cached"),
            narrow.reply("read_project_memory", project_id=1, request_id=numbered(1)),
            narrow.reply("get_project_brief", project_id=2),
            narrow.reply("get_project_brief", project_id=1, application_id="hidden-app"),
            narrow.reply("record_project_memory", **arguments(project_id=1, supersedes_id=numbered(1))),
            narrow.reply("search_knowledge", query="the prices"),
        ]
        return json.dumps([(reply.result, reply.text) for reply in replies])

    before = everything()
    hidden = wide.record(
        "Prices of a long kind", project_id=1, application_id="hidden-app", request_id=numbered(1)
    )
    for _ in range(2):
        wide.correct(hidden, project_id=1, application_id="hidden-app")
    assert everything() == before
    assert not any(word in before for word in ("hidden-app", "Other", "other-guide", "cache-research"))
    assert titles(narrow.timeline(project_id=1)["events"]) == ["Prices are cached"]
    assert narrow.reply("get_project_brief", project_id=2) == narrow.reply("get_project_brief", project_id=3)
    for name in ("other-guide", "cache-research"):
        assert narrow.code("read_document", document_id=name) == "DOCUMENT_NOT_AVAILABLE"
        assert wide.call("read_document", document_id=name)["id"] == name


def test_ids_are_unique_per_project_and_the_actor_is_the_token(store):
    wide = token_holder(store, {1: ["demo-app"], 2: None}, client_id="build-bot")
    events = [wide.record(f"In {project}", project_id=project, request_id=numbered(1)) for project in (1, 2)]
    assert [(e["project"], e["actor"], e["branch"]) for e in events] == [
        (1, "build-bot", None),
        (2, "build-bot", None),
    ]


def test_the_contract_vector_is_reproduced(store):
    event = token_holder(store, {1: ["demo-app"]}).record(
        "Café",
        summary="S",
        details="D",
        project_id=1,
        request_id=numbered(1),
        occurred_at="2026-11-07T09:00:00Z",
        source_refs=[{"kind": "git", "ref": "abc"}],
    )
    assert event["payload_hash"] == "99326061e05122d486b4f415eb4de4ea47c954134afbd422447a44dce354df78"


def test_a_choice_that_is_not_exactly_one_must_be_made(store):
    wide = token_holder(store, {1: None, 2: None})
    assert wide.code("get_project_brief", project_id="demo") == "AMBIGUOUS_PROJECT"
    assert wide.code("get_project_brief") == "PROJECT_NOT_AVAILABLE"
    assert wide.code("record_project_memory", **arguments(project_id=1)) == "AMBIGUOUS_APPLICATION"
    assert wide.code("get_work_context", project="1") == "AMBIGUOUS_APPLICATION"
    event = wide.record(project_id=1, application_id="demo-app")
    across = arguments(project_id=1, application_id="hidden-app", supersedes_id=event["id"])
    assert wide.code("record_project_memory", **across) == "SUPERSEDED_MEMORY_NOT_AVAILABLE"


def test_a_reader_has_no_tool_that_writes(store):
    reader = token_holder(store, {1: None}, [READ])
    assert len(reader.tools) == 7 and "record_project_memory" not in reader.tools


def test_a_document_that_leaves_its_lists_does_not_become_public(store, registry):
    with editing(registry / "projects.json") as file:
        file["projects"][1]["applications"][0]["reference_documents"] = []
    load_registry(store, registry, Actor())
    assert (
        token_holder(store, {1: None}).code("read_document", document_id="other-guide")
        == "DOCUMENT_NOT_AVAILABLE"
    )
    assert token_holder(store, {2: None}).call("read_document", document_id="other-guide")


def test_the_snapshot_is_the_registrys_and_ignores_later_work_that_was_not_granted(store, agent, tmp_path):
    narrow = token_holder(store, {1: ["demo-app"]})

    def snapshot():
        return narrow.call("get_work_context", project="demo", application_id="demo-app")["snapshot_id"]

    def add(name, project, application=None):
        (tmp_path / f"{name}.md").write_text(f"New text of {name}.")
        editor = authoring.Editor(store, agent.principal, Actor(), project, application)
        authoring.add(editor, tmp_path / f"{name}.md", {})

    before = snapshot()
    assert before == health(store).snapshot_id
    add("notes", None)
    add("plans", "2")
    add("other-guide", "2")
    add("hidden", "1", "hidden-app")
    assert snapshot() == before
    add("ours", "1", "demo-app")
    assert snapshot() != before


def test_a_listing_from_elsewhere_opens_no_library_document_to_a_token(store):
    with store.project(1).write(Actor()) as writer:
        writer.commit_rule(LISTING, [writer.put_json(Listing("demo-app", "other-guide", "reference"))])
    narrow = token_holder(store, {1: ["demo-app"]})
    assert narrow.code("read_document", document_id="other-guide") == "DOCUMENT_NOT_AVAILABLE"
    assert narrow.call("get_work_context", project="demo")["reference_documents"] == []
