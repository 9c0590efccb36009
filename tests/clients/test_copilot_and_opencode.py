"""The real Copilot CLI and OpenCode 2, connected by `memkit install` and driven by a scripted model."""

import json
import shlex
import shutil

import pytest

from memkit.store.store import Store
from support.job import PROMPT, assert_job_is_read, job
from support.journal import remember
from support.real_clients import OPENCODE_CONFIG, RealClients

pytestmark = pytest.mark.full


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "https://example.invalid/team/shop.git")


def test_copilot_is_briefed_does_a_job_and_resumes_after_restore(machine, shop):
    clients = RealClients(machine)
    machine.run("install", "--yes", "--client", "copilot-cli")
    decision = remember(machine, shop, "decision", "Prices are whole cents")
    calls = job("copilot-cli", shop)
    first = clients.run(shop, "copilot", "--allow-all", "-p", PROMPT, prompt=PROMPT, calls=calls)
    assert first.seen().count(decision) == 2, "once in the brief, once from the tool"
    assert "Search earlier agent conversations" in json.dumps(first.requests[0]), "the skill is offered"
    # Only a hook can have archived the end of the job.
    shutil.rmtree(next(machine.home.glob(".copilot/session-state/*/events.jsonl")).parent)
    session = assert_job_is_read(machine, "copilot-cli", shop, "archived")

    _, where, _, *command = shlex.split(machine.json("restore", session)["command"])
    remember(machine, shop, "correction", "Prices are whole mills", supersedes_id=decision)
    second = clients.run(where, *command, "--allow-all", "-p", "Carry on").seen()
    assert PROMPT in second
    assert "correction: Prices are whole mills" in second and second.count("brief of the project") == 1
    assert machine.json("recall", '"whole mills"', code=None)["candidates"] == [], "memory is not evidence"


def test_opencode_2_does_a_job_and_its_event_names_its_conversation(machine, shop):
    clients = RealClients(machine)
    clients.write(".config/opencode/opencode.json", OPENCODE_CONFIG)
    machine.run("install", "--yes", "--client", "opencode")
    decision = remember(machine, shop, "decision", "Prices are whole cents")
    # It waits for no server, and tells the model when one has arrived.
    wait = {"name": "shell", "input": {"command": "sleep 0.5"}, "until": "tools.memkit."}
    event = {"event_type": "handoff", "title": "Gates", "summary": "Noted", "shared_safe": True}
    code = f"return await tools.memkit.record_project_memory({json.dumps(event)})"
    calls = [wait, *job("opencode", shop), {"name": "execute", "input": {"code": code}}]
    run = clients.run(shop, "opencode", "run", "--standalone", PROMPT, prompt=PROMPT, calls=calls)
    assert decision in json.dumps(run.requests)
    assert "Search earlier agent conversations" in json.dumps(run.requests), "the skill is offered"
    session = assert_job_is_read(machine, "opencode", shop)

    store = Store(machine.store)
    [space] = map(store.project, store.project_ids())
    assert session.endswith(f":{space.actor_of(list(space.records())[-1]).conversation}")
