import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from memkit.projections.team.event import read_body
from memkit.store.store import Store
from memkit.tools.admin.fsck import FsckRequest, check_store
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.learned.switch import set_enabled
from support.erasing import holding
from support.machine import CHECKOUT
from support.team import Caller, numbered

QUERIES = ["talked about today", "answer", "please forget"]


def noted(journal, what):
    entries = map(json.loads, journal.read_bytes().split(b"\n")[:-1])
    return [value for name, value in entries if name == what]


def living_in_session(session):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, its_session = path.read_text().rpartition(")")[2].split()[:4]
            found += [path.parent.name] if int(its_session) == session and state != "Z" else []
    return found


def answers(store_path, shop):
    agent = Caller.owner(store_path, shop)
    recalls = [recall(agent.store, RecallRequest(query, limit=20)) for query in QUERIES]
    hits = [[hit.as_dict() for hit in result.candidates] for result in recalls]
    return hits, agent.brief(), agent.call("search_project_memory", query="decided leaked")


def check_copy(copy, shop, recorded_before):
    agent = Caller.owner(copy, shop)
    assert agent.brief() and agent.timeline() and recall(agent.store, RecallRequest("answer")).outcome
    damage = check_store(agent.store, FsckRequest()).damage
    events = {record.data["id"]: record for record in agent.space.records() if record.kind == "event"}
    assert {numbered(int(word, 36)) for word in recorded_before} <= set(events)
    hurt = {name for name, record in events.items() if read_body(agent.space, record)[1] == "damaged"}
    assert hurt <= {touched.ref for problem in damage for touched in problem.touches}


@pytest.mark.parametrize(
    ("seed", "steps", "kills"), [(1, 100, 20), pytest.param(2, 400, 100, marks=pytest.mark.full)]
)
def test_sixteen_processes_under_random_kills_lose_and_double_nothing(
    machine, tmp_path, monkeypatch, seed, steps, kills
):
    shop, journal = machine.repository("shop"), tmp_path / "journal"
    set_enabled(True)
    journal.touch()
    (machine.home / "remote").mkdir()
    machine.run("sync", machine.home / "remote", cwd=shop)
    command = [sys.executable, Path(__file__).with_name("storm.py"), journal, *map(str, (seed, steps, kills))]
    env = machine.env | {"PYTHONPATH": str(CHECKOUT / "tests")}
    copies = {}
    with subprocess.Popen(command, cwd=shop, env=env, start_new_session=True) as storm:
        while storm.poll() is None:
            time.sleep(0.1)
            if len(noted(journal, "step")) > (len(copies) + 1) * steps / 4 and len(copies) < 3:
                copy = tmp_path / f"copy-{len(copies)}"
                copies[copy] = noted(journal, "recorded")
                # It complains of files that vanish under it.
                subprocess.run(["cp", "-r", machine.store, copy], capture_output=True)
    assert not noted(journal, "fault"), "\n".join(noted(journal, "fault")[:5])
    assert storm.returncode == 0, "a worker died or stalled"
    assert not living_in_session(storm.pid)

    # Any command finishes an erasure that was cut short, and a space's next writer clears its leftovers.
    assert machine.json("fsck", cwd=shop)["damage"] == []
    store = Store(machine.store)
    for space in store.spaces():
        with space.write(space.actor_of(next(space.records())), wait_s=0):
            pass
    canonical = [path for path in machine.store.rglob("*") if "cache" not in path.parts[-4:]]
    assert not [p for p in canonical if p.name.startswith(".tmp") or p.parent.name in ("tmp", "erasing")]

    agent = Caller.owner(machine.store, shop)
    written = Counter(record.data["id"] for record in agent.space.records() if record.kind == "event")
    assert set(written.values()) == {1}
    for word in set(noted(journal, "recorded")):
        assert agent.read({"id": numbered(int(word, 36))})["title"] == f"Decided {word}"
    assert all(holding(machine.store / "learned", word) for word in noted(journal, "learned"))
    assert not holding(machine.store, *noted(journal, "erased"))

    # From here on only the archive can answer.
    monkeypatch.setenv("MEMKIT_AUTO_SOURCES", "0")
    for word in noted(journal, "captured"):
        assert len(recall(store, RecallRequest(word)).candidates) == 1
    before = answers(machine.store, shop)
    machine.run("rebuild")
    assert answers(machine.store, shop) == before and all(before[0][:2])
    assert copies
    for copy, recorded_before in copies.items():
        check_copy(copy, shop, recorded_before)
