"""A capture large enough for workers: the same result with any number, and whoever is killed."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from memkit.projections.evidence.cache import Evidence
from memkit.store.store import Store
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.history.refresh import Refresher
from support.machine import MEMKIT, Machine
from support.serving import piped
from support.work import Work

WORDS = "alpha beta gamma delta epsilon zeta eta theta".split()
PADDING = b'{"type":"mode","note":"%s"}\n' % (b"x" * 100_000)


def answers(machine):
    queries = [("alpha",), ("beta gamma zeta",), ('"eta theta"',), ("delta eta", "--order", "newest")]
    found = [machine.json("recall", *query, "-n", 20) for query in queries]
    return [(one["coverage"], one["scope"], one["candidates"]) for one in found]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    machine, rng = Machine(tmp_path_factory.mktemp("large")), random.Random(5)
    for number in range(30):
        work = Work(machine, f"/home/dev/p{number % 3}").write(PADDING * 12)
        for _ in range(20):
            prompt, output, answer = (" ".join(rng.choices(WORDS, k=6)) for _ in range(3))
            work.user(prompt).command("make", output).assistant(answer)
    machine.run("capture", env={"MEMKIT_WORKERS": "0"})
    machine.expected = answers(machine)
    return machine


@pytest.fixture
def fresh(large):
    shutil.rmtree(large.store)
    return large


def workers_of(process):
    while process.poll() is None:
        with suppress(OSError):
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            children = [int(child) for file in lists for child in file.read_text().split()]
            if found := [pid for pid in children if b"w.work()" in Path(f"/proc/{pid}/cmdline").read_bytes()]:
                return found
        time.sleep(0.005)
    return []


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


@pytest.mark.parametrize(("count", "victim"), [(1, None), (3, None), (2, "worker"), (2, "parent")])
def test_the_result_is_the_same_for_any_number_of_workers_and_after_a_kill(fresh, count, victim):
    env = fresh.env | {"MEMKIT_WORKERS": str(count)}
    with subprocess.Popen([MEMKIT, "capture"], env=env, cwd=fresh.home) as process:
        workers = workers_of(process)
        assert workers
        if victim:
            os.kill(workers[0] if victim == "worker" else process.pid, signal.SIGKILL)
    assert process.returncode == (-signal.SIGKILL if victim == "parent" else 0)
    deadline = time.monotonic() + 60
    while not all(map(has_ended, workers)):
        assert time.monotonic() < deadline, "a worker outlives its parent"
        time.sleep(0.01)
    fresh.run("capture")
    assert answers(fresh) == fresh.expected and "no damage" in fresh.run("fsck").stdout
    assert not list(fresh.store.glob("cache/*evidence/*/*/lock"))


def test_a_command_answers_from_what_is_ready_and_says_what_is_not(fresh, monkeypatch):
    monkeypatch.setenv("HOME", str(fresh.home))
    store = Store(fresh.store)
    refresher, evidence = store.shared(Refresher), store.shared(Evidence)
    refresher.patience_s = 1e-9
    found = recall(store, RecallRequest("alpha"))
    assert (found.outcome, found.coverage) == ("inconclusive", "partial")
    assert "older ones may be missing. `memkit capture` finishes it." in found.warnings[0]

    list(refresher.capture.run())
    while evidence.view(lambda view: "talk" in view.unindexed, catch_up=False):
        evidence.advance()
    monkeypatch.setattr("memkit.tools.history.refresh._INLINE_BYTES_MAX", 0)
    found = recall(store, RecallRequest("alpha"))
    assert found.outcome == "matches" and "every prompt and reply is searchable" in found.warnings[0]
    store.close()
    assert answers(fresh) == fresh.expected


def test_an_erasure_redoes_only_what_held_the_word_and_equals_a_rebuild(fresh):
    fresh.run("capture")
    own = Work(fresh).turn("alpha marmalade", "beta")
    fresh.run("capture")
    before = {file.name for file in fresh.store.glob("cache/*evidence/*/activity/*.idx")}
    fresh.run("erase", "--text", "marmalade", "--yes")
    erased = answers(fresh)
    assert before and before <= {file.name for file in fresh.store.glob("cache/*evidence/*/activity/*.idx")}
    assert fresh.json("recall", "marmalade")["outcome"] == "no_match"
    fresh.run("rebuild")
    assert answers(fresh) == erased
    own.path.unlink()


def test_a_server_keeps_nothing_of_what_its_searches_read(fresh):
    fresh.run("capture")
    with piped(fresh, "serve") as server:
        server.initialize()
        sizes_mb = []
        for number in range(120):
            found = server.call("memkit_recall", query=WORDS[number % len(WORDS)], limit=10)
            assert found["structuredContent"]["candidates"]
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            sizes_mb.append(int(status.split("RssAnon:")[1].split()[0]) / 1e3)
    assert max(sizes_mb) - sizes_mb[10] < 8
