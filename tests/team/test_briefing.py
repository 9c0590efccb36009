import subprocess
import sys
from contextlib import ExitStack

import msgspec

from memkit.projections.cache import discard_caches
from memkit.projections.team import at_once
from memkit.tools.team import briefing as hook_reads
from memkit.tools.team.briefing import news_since
from support.team import Caller, copy_records


def briefing(store, folder):
    return hook_reads.briefing(store, folder, 6000)


def titles(events):
    return [event.title for event in events]


def test_the_briefing_has_this_branchs_handoff_and_the_corrections(machine, shop, agent):
    assert briefing(agent.store, shop).events == [] and not machine.store.exists()
    handoff = agent.record("On main", event_type="handoff")
    machine.git(shop, "checkout", "-b", "feature")
    agent.correct(handoff, "On main, corrected")
    for _ in range(3):
        agent.record("On feature", event_type="handoff")
    machine.git(shop, "checkout", "main")
    seen = briefing(agent.store, shop)
    assert titles(seen.branch_handoffs) == titles(seen.corrections) == ["On main, corrected"]
    assert titles(seen.events) == ["On feature"] * 3 + ["On main, corrected"]


def test_the_hook_gets_the_brief_of_the_tool_even_with_a_damaged_event(shop, agent):
    agent.record("Sound")
    agent.record("Damaged")
    agent.space.blobs.path(list(agent.space.records())[-1].blobs[0]).write_bytes(b"junk")
    seen = briefing(agent.store, shop)
    assert msgspec.to_builtins(seen.events) == agent.brief()["decisions"]
    assert seen.warnings == agent.brief()["warnings"]
    assert titles(seen.events) == ["Sound"] and "fails its hash" in seen.warnings[0]


def test_news_follows_arrival_and_survives_a_rebuild(machine, shop, agent):
    teammate = Caller.owner(machine.home / "other", shop, replica="1" * 16)
    teammate.record("Written long ago", occurred_at="2001-01-01T00:00:00Z")
    decision = agent.record("Known")
    cursor = briefing(agent.store, shop).reach.cursor
    assert news_since(agent.store, shop, cursor).arrivals == []
    discard_caches(agent.store)
    agent.correct(decision, "Corrected")
    copy_records(teammate.space, agent.space)
    news = news_since(agent.store, shop, cursor)
    assert {(a.event.title, a.actor.client, a.target and a.target.title) for a in news.arrivals} == {
        ("Corrected", "tests", "Known"),
        ("Written long ago", "tests", None),
    }
    assert news_since(agent.store, shop, news.cursor).arrivals == []
    assert news_since(teammate.store, shop, news.cursor) is None


def test_a_briefing_answers_while_every_lock_is_held(machine, shop, agent):
    agent.correct(agent.record("Wrong"), "Right")
    discard_caches(agent.store)
    with ExitStack() as held:
        for lock in list(machine.store.rglob("lock")):
            held.enter_context(agent.store.disk.lock(lock))
        seen = briefing(agent.store, shop)
        assert titles(seen.events) == ["Right"]
        assert [a.event.title for a in news_since(agent.store, shop, {}).arrivals] == ["Right"]
        assert news_since(agent.store, shop, seen.reach.cursor).arrivals == []


def test_without_its_cache_a_briefing_reads_the_newest_records_and_the_rules(
    machine, monkeypatch, shop, agent
):
    monkeypatch.setattr(at_once, "RECORDS_MAX", 3)
    agent.correct(agent.record("Rule", standing=True), "Rule, reworded")
    agent.correct(agent.record("Withdrawn rule", standing=True), "No more", close=True)
    old = [agent.record(f"Old {number}") for number in range(4)]
    agent.correct(old[3], "New")
    discard_caches(agent.store)
    with ExitStack() as held:
        for lock in list(machine.store.rglob("lock")):
            held.enter_context(agent.store.disk.lock(lock))
        seen = briefing(agent.store, shop)
    assert (titles(seen.events), seen.reach.is_whole) == (["New", "Old 2", "Rule, reworded"], False)
    assert news_since(agent.store, shop, {}) is None
    agent.brief()
    assert briefing(agent.store, shop).reach.is_whole


def test_the_light_paths_import_nothing_heavy():
    code = "import sys, memkit.tools.faces.hook.brief, memkit.tools.history.cited_by; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"tantivy", "click", "rich", "mcp", "memkit.tools.team.requests"} & set(modules)
