"""Standing rules, closing, and what a brief leaves out, through the commands, the tools and the hook."""

import json
import re
import shlex

import pytest

from support.journal import remember
from support.released import released
from support.team import arguments, titles
from support.teammates import Teammate


def injected(machine, folder, name="SessionStart"):
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(folder)}
    printed = machine.run("hook", stdin=json.dumps(event)).stdout
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


def test_an_old_rule_leads_every_brief_and_the_command_lists_what_is_left_out(machine, shop, agent):
    old = ["--at", "2020-01-01"]
    machine.run("record", "NEVER migrate production", "--standing", *old, cwd=shop)
    marked = machine.json("record", "Prices are in cents", *old, cwd=shop)["event"]
    for number in range(20):
        agent.record(f"Choice {number:02}")
    assert "Prices are in cents" not in machine.run("brief", cwd=shop).stdout

    machine.run("standing", marked["id"][:8], cwd=shop)
    printed = machine.run("brief", cwd=shop).stdout
    for text in (printed, injected(machine, shop), agent.reply("get_project_brief").text):
        assert max(text.index("NEVER migrate"), text.index("in cents")) < text.index("Choice")
    assert agent.read(marked)["payload_hash"] == marked["payload_hash"]
    count, command = re.search(r"(\d+) more decisions in force: `memkit (.*)`", printed).groups()
    assert int(count) == 20 - printed.count("Choice ")
    assert machine.run(*shlex.split(command), cwd=shop).stdout.count("Choice ") == 20

    machine.run("standing", marked["id"][:8], "--undo", cwd=shop)
    assert "No longer a standing rule: " in injected(machine, shop, "UserPromptSubmit")
    assert titles(agent.brief()["standing_rules"]) == ["NEVER migrate production"]


def test_a_correction_of_a_rule_is_a_rule_unless_it_says_otherwise(agent):
    reworded = agent.correct(agent.record("Rule", standing=True), "Reworded")
    assert titles(agent.brief()["standing_rules"]) == ["Reworded"]
    agent.correct(reworded, "Only advice", standing=False)
    assert (agent.brief()["standing_rules"], titles(agent.brief()["decisions"])) == ([], ["Only advice"])
    refused = arguments(event_type="handoff", standing=True)
    assert agent.code("record_project_memory", **refused) == "INVALID_MEMORY_TYPE_OR_STATUS"


def test_closing_leaves_nothing_in_force_and_keeps_the_reason(machine, shop, agent):
    decision, handoff = agent.record("Use Redis"), agent.record("Half done", event_type="handoff")
    machine.run("close", decision["id"][:8], "-m", "Redis is too dear", cwd=shop)
    agent.record("Done", event_type="handoff", close=True, supersedes_id=handoff["id"])
    assert "No event is in force." in machine.run("brief", cwd=shop).stdout
    assert (agent.found("redis"), injected(machine, shop)) == ([], "")
    assert "Redis is too dear" in machine.run("show", decision["id"][:8], cwd=shop).stdout
    assert "already closed" in machine.run("close", decision["id"], cwd=shop, code=None).stderr
    assert agent.code("record_project_memory", **arguments(close=True)) == "INVALID_SUPERSEDES_ID"


def test_a_proposal_stands_apart_and_is_no_news_once_its_target_has_closed(machine, shop, agent):
    decision = agent.record("Use Redis")
    injected(machine, shop)
    agent.record("Maybe Kafka", event_status="proposed")
    agent.correct(decision, "Doubts about Redis", event_status="observed")
    brief = agent.brief()
    assert titles(brief["proposals"]) == ["Doubts about Redis", "Maybe Kafka"]
    assert titles(brief["decisions"]) == ["Use Redis"]
    agent.correct(decision, "Dropped", close=True)
    news = injected(machine, shop, "UserPromptSubmit")
    assert "Doubts" not in news and news.index("Dropped") < news.index("not in force") < news.index("Kafka")
    assert titles(agent.brief()["proposals"]) == ["Maybe Kafka"]


def test_the_hook_fills_its_budget_with_short_decisions(machine, shop, agent):
    for number in range(60):
        agent.record(f"Choice {number}")
    text = injected(machine, shop)
    assert 5800 < len(text) <= 6000 and f"{60 - text.count('Choice ')} more decisions in force" in text


@pytest.mark.parametrize(
    ("commands", "state"),
    [
        ([], "open"),
        (["merge --no-ff -m merged work"], "merged"),
        (["merge work", "branch -d work"], "merged"),
        (["merge --squash work", "commit -m squashed"], "merged"),
        (["branch -D work"], "gone"),
    ],
)
def test_a_handoff_says_what_became_of_its_branch_and_sinks(machine, shop, agent, commands, state):
    machine.git(shop, "switch", "-c", "waiting")
    remember(machine, shop, "handoff", "On a branch without commits")
    machine.git(shop, "switch", "-c", "work")
    (shop / "cart.py").write_text("cart = []")
    machine.git(shop, "add", ".")
    machine.git(shop, "commit", "-m", "Add a cart")
    for number in range(3):
        remember(machine, shop, "handoff", f"Cart {number}")
    machine.git(shop, "switch", "main")
    for command in commands:
        machine.git(shop, *command.split())
    states = [(event["branch"], event["branch_state"]) for event in agent.brief()["handoffs"]]
    assert states == [("work" if state == "open" else "waiting", "open"), ("work", state), ("work", state)]
    note = {
        "open": "branch work",
        "merged": "branch work, since merged",
        "gone": "branch work, which is gone",
    }
    printed = [machine.run(*verb, cwd=shop).stdout for verb in (["log", "--oneline"], ["search", "cart"])]
    assert all(note[state] in text for text in (injected(machine, shop), *printed))


def test_a_teammate_on_the_first_release_syncs_rules_and_closings(tmp_path):
    ann, bob, remote = Teammate(tmp_path, "ann"), Teammate(tmp_path, "bob"), tmp_path / "remote"
    old = released(bob)
    ids = {title: ann.json("record", title)["event"]["id"] for title in ("Marked", "Withdrawn")}
    ann.run("record", "Rule", "--standing")
    ann.run("standing", ids["Marked"])
    ann.run("close", ids["Withdrawn"])
    ann.run("sync", remote)
    old.run("sync", remote, cwd=bob.shop)
    assert titles(old.json("brief", cwd=bob.shop)["decisions"]) == ["Rule", "Marked"]
    old.run("record", "Marked, reworded", "--supersedes", ids["Marked"], cwd=bob.shop)
    old.run("fsck")

    # All that ann wrote reaches a third person only by way of the first release.
    old.run("sync", tmp_path / "other-remote", cwd=bob.shop)
    (cy := Teammate(tmp_path, "cy")).run("sync", tmp_path / "other-remote")
    brief = cy.json("brief")
    assert titles(brief["standing_rules"]) == titles(brief["recent_events"]) == ["Marked, reworded", "Rule"]
    assert bob.json("brief") == brief
