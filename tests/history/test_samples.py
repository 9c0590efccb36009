"""Transcripts that the real clients wrote, through the real server."""

import json
import shutil

import pytest

from support.history import call
from support.machine import SAMPLES, Machine
from support.more_clients import add_more_samples

pytestmark = pytest.mark.anyio

EXPECTED = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_text().split("\n") if line]


@pytest.fixture(autouse=True)
def samples(machine):
    machine.add_samples()
    machine.run("source", "add", "chatgpt", machine.home / "Downloads")


async def hits_holding(session, phrase):
    result = await call(session, "recall", query=phrase, limit=20)
    return [hit for hit in result["candidates"] if phrase in hit["excerpt"]]


async def test_every_expected_phrase_is_found_once_and_verified_and_no_echo_is(machine):
    async with machine.serve() as session:
        for wanted in EXPECTED:
            hits = await hits_holding(session, wanted["phrase"])
            if wanted.get("echo"):
                assert hits == [], wanted
                continue
            # The list counts a subagent's brief as a prompt, but no person typed it.
            role = "system" if wanted["role"] == "user" and wanted.get("subagent") else wanted["role"]
            right = [h for h in hits if h["role"].replace("toolResult", "tool") == role]
            assert {hit["sourceOrigin"] for hit in right} == {wanted["origin"]}, wanted
            if wanted["role"] != "tool" and not wanted.get("subagent"):
                assert len(right) == 1, (wanted, right)
            assert (right[0]["branchState"] == "off_branch") == bool(wanted.get("abandoned")), wanted
            for locator in (right[0]["evidenceId"], right[0]["evidenceUri"]):
                checked = await call(session, "inspect", evidence_id=locator)
                assert (checked["outcome"], checked["evidenceId"]) == ("verified", right[0]["evidenceId"]), (
                    wanted
                )


async def test_a_copied_store_answers_the_same_without_sources_or_cache(machine, tmp_path):
    queries = [wanted["phrase"] for wanted in EXPECTED] + ["the", "rounding tax", "file"]
    async with machine.serve() as session:
        before = [(await call(session, "recall", query=query))["candidates"] for query in queries]
    elsewhere = Machine(tmp_path / "elsewhere")
    shutil.copytree(machine.store, elsewhere.store, ignore=shutil.ignore_patterns("cache"))
    shutil.rmtree(machine.home)
    machine.home.mkdir()
    async with elsewhere.serve() as session:
        after = [(await call(session, "recall", query=query))["candidates"] for query in queries]
        assert after == before
        for locator in {hit["evidenceId"] for hits in after for hit in hits[:1]}:
            checked = await call(session, "inspect", evidence_id=locator)
            assert (checked["outcome"], checked["sourceState"]) == ("archived", "missing")


async def test_the_status_tool_counts_every_origin_and_names_no_full_path(machine):
    add_more_samples(machine)
    async with machine.serve() as session:
        status = await call(session, "status", ignored=True)
    assert (status["outcome"], status["coverage"], status["errors"]) == ("ready", "complete", 0)
    assert all(status["sourceFilesByOrigin"].values())
    assert str(machine.home) not in json.dumps(status)


async def test_five_hits_as_text_take_under_three_kilobytes(machine):
    async with machine.serve("--results", "text") as session:
        for query in ("log", "the", "file rows"):
            reply = await session.call_tool("memkit_recall", {"query": query})
            assert reply.structured_content is None
            assert reply.content[0].text.count("evidence_id=") == 5
            assert len(reply.content[0].text.encode()) < 3000


async def test_a_window_in_an_export_follows_the_conversation(machine):
    async with machine.serve() as session:
        [hit] = await hits_holding(session, "Kiln and Kettle sounds warm")
        window = (await call(session, "inspect", evidence_id=hit["evidenceId"], window=10))["window"]
        assert "pottery webshop" in window[0]["text"]
        assert {span["sessionId"] for span in window} == {hit["sessionId"]}
        assert not any("Mud Emporium" in span["text"] for span in window)
        bare = hit["sessionId"].rpartition(":")[2]
        assert (await call(session, "recall", query="pottery", session_id=bare))["outcome"] == "matches"


def test_show_prints_a_locator_by_prefix_and_a_whole_conversation(machine):
    hit = machine.json("recall", "integer minor units")["candidates"][0]
    shown = machine.run("show", hit["evidenceId"][:28]).stdout
    assert "verified" in shown and "round the basket total twice" in shown
    whole = machine.run("show", "11111111").stdout
    assert whole.index("basket total twice") < whole.index("integer minor units") < whole.index("half cents")
    assert "cobalt ledger" not in whole
    assert "Archive claude-code" in machine.run("log", "--oneline").stdout
