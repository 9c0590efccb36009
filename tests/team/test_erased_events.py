import pytest

from memkit.store.errors import Refusal
from memkit.store.record import Actor
from memkit.tools.team import authoring, linking
from memkit.tools.team.registry import load_registry
from support.team import arguments, numbered, titles


def test_an_erased_correction_keeps_its_place_and_revives_nothing_even_after_a_link(
    machine, shop, agent, registry
):
    wrong = agent.record("Wrong")
    correction = agent.correct(wrong, "Confidential", request_id=numbered(1))
    agent.record("Later, by marmoset")
    assert agent.found("confidential") == ["Confidential"]
    machine.run("erase", "--event", correction["id"], "--yes", cwd=shop)
    machine.run("erase", "--text", "marmoset", "--yes", cwd=shop)

    assert [e["state"] for e in agent.timeline()["events"]] == ["redacted", "erased", "intact"]
    assert "erased" in agent.reply("read_project_memory", request_id=correction["id"]).text
    assert (
        titles(agent.brief()["decisions"])
        == agent.found("later confidential wrong")
        == ["Later, by ********"]
    )
    retry = arguments(
        "Confidential", event_type="correction", event_status="confirmed", supersedes_id=wrong["id"]
    )
    again = agent.call("record_project_memory", **retry, request_id=numbered(1))
    assert (again["replayed"], again["event"]["state"]) == (True, "erased")

    load_registry(agent.store, registry, Actor())
    linking.link(agent.store, shop, "demo", Actor())
    assert [e["state"] for e in agent.timeline()["events"]] == ["erased", "erased", "intact"]
    assert agent.brief()["decisions"] == []


def test_an_erased_document_version_stays_erased_and_the_older_one_readable(machine, shop, agent, editor):
    guide = shop / "guide.md"
    for text in ("First text", "Confidential text"):
        guide.write_text(text)
        authoring.add(editor, guide, {})
    assert agent.call("search_knowledge", query="confidential")["results"]
    machine.run("erase", "--document", "guide@1.1.0", "--yes", cwd=shop)
    assert "erased" in agent.reply("read_document", document_id="guide").text
    assert "erased" in agent.call("get_work_context")["warnings"][0]
    assert agent.call("search_knowledge", query="confidential")["results"] == []
    assert agent.call("read_document", document_id="guide", version="1.0.0")["content"] == "First text"
    with pytest.raises(Refusal, match="was erased"):
        authoring.add(editor, guide, {})
    authoring.settle(editor, "guide", "1.0.0")
    assert agent.call("read_document", document_id="guide")["content"] == "First text"


def test_a_project_that_was_erased_can_be_written_to_again(machine, shop, agent):
    agent.record("Old")
    machine.run("erase", "--project", "shop", "--yes", cwd=shop)
    event = agent.record("New")
    brief = agent.brief()
    assert (brief["project"]["name"], brief["decisions"], event["state"]) == ("shop", [event], "intact")
    assert event["actor"].endswith(" via tests")
