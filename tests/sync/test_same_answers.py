"""Three machines with wrong clocks use the real verbs at random, and end up giving the same answers."""

import json
import random
import shutil
from contextlib import suppress
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from memkit.store import log, system
from memkit.store.errors import MemkitError
from memkit.tools.faces.cli.app import app
from memkit.tools.sync import remotes
from support.machine import OUTER_ENV
from support.replicas import Interrupted, every_byte
from support.team import Caller, numbered
from support.teammates import ORIGIN

SEEDS = int(OUTER_ENV.get("MEMKIT_TEST_SEEDS", 2))
WORDS = ["cache", "queue", "index", "retry", "lock"]


class Team:
    def __init__(self, machine, monkeypatch, seed):
        self.rng, self.monkeypatch, self.home = random.Random(seed), monkeypatch, machine.home
        self.shop = machine.repository("shop", ORIGIN)
        self.skews = {
            name: timedelta(days=self.rng.randint(-4000, 4000)) for name in ("ann", "bob", "cy", "new")
        }
        self.name, self.steps = "ann", 0
        monkeypatch.chdir(self.shop)
        monkeypatch.setattr(system, "machine_name", lambda: self.name.encode())
        team = self

        class WrongClock(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.now(zone) + team.skews[team.name]

        monkeypatch.setattr(log, "datetime", WrongClock)

    def run(self, *words):
        done = CliRunner().invoke(
            app, ["--store", str(self.home / self.name), *map(str, words)], catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.stdout

    def sync(self):
        return json.loads(self.run("sync", self.home / "remote", "--json"))

    def step(self):
        self.name, self.steps = self.rng.choice(["ann", "bob", "cy"]), self.steps + 1
        actions = [self.record, self.correct, self.document, self.erase, self.sync, self.cut_sync, self.copy]
        [action] = self.rng.choices(actions, [5, 4, 4, 2, 5, 2, 1])
        # Such as a correction of an event that this machine has not seen.
        with suppress(MemkitError):
            action()

    def record(self, *more):
        title = f"{' '.join(self.rng.sample(WORDS, 2))} step{self.steps}x"
        # Few ids, so that two machines use one for different events.
        event_id = numbered(self.rng.randrange(1, 30 if more else 6))
        self.run("record", title, "--id", event_id, "--at", f"2026-01-0{self.rng.randint(1, 3)}", *more)

    def correct(self):
        self.record("--supersedes", numbered(self.rng.randrange(1, 6)))

    def document(self):
        name = self.rng.choice(["own", "shared"])
        (self.home / f"{name}.md").write_text(f"{self.rng.choice(WORDS)} step{self.steps}x\n")
        self.run("doc", "add", self.home / f"{name}.md", *["--library"] * (name == "shared"))

    def erase(self):
        targets = [("--event", numbered(self.rng.randrange(1, 6))), ("--document", "shared@1.0.0")]
        targets += [("--text", self.rng.choice(WORDS))]
        self.run("erase", *self.rng.choice(targets), "--yes")

    def cut_sync(self):
        connect, requests = remotes.connect, self.rng.randrange(15)
        with self.monkeypatch.context() as patch:
            patch.setattr(remotes, "connect", lambda *a, **k: Interrupted(connect(*a, **k), requests))
            self.sync()

    def copy(self):
        other = self.home / self.rng.choice([name for name in ("ann", "bob", "cy") if name != self.name])
        if other.exists():
            shutil.rmtree(self.home / self.name, ignore_errors=True)
            shutil.copytree(other, self.home / self.name)

    def round(self):
        moved = 0
        for name in self.skews:
            self.name = name
            report = self.sync()
            moved += report["pulled"] + report["pushed"] + report["objects_cleared"]
            if report["blobs_to_confirm"]:
                self.run("erase", "--confirm", "--yes")
        return moved

    def answers(self):
        caller = Caller.owner(self.home / self.name, self.shop)
        answers = [caller.brief(), caller.timeline(limit=50), caller.call("get_work_context")]
        for word in WORDS:
            answers += [
                caller.call("search_project_memory", query=word),
                caller.call("search_knowledge", query=word),
            ]
        answers = [{key: value for key, value in a.items() if key != "checked_at"} for a in answers]
        return [*answers, self.run("doc", "list"), self.run("project", "conflicts")]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_replicas_give_the_same_brief_timeline_search_and_conflicts(seed, machine, monkeypatch):
    team = Team(machine, monkeypatch, seed)
    for _ in range(45):
        team.step()
    assert not all(team.round() for _ in range(6))
    answers = []
    for name in team.skews:
        team.name = name
        answers.append(team.answers())
        team.run("fsck")
    assert answers[0][1]["events"]
    assert answers[1:] == answers[:-1]
    # The newcomer fetched only what erasures had left.
    kept = every_byte(machine.home / "new")
    on_remote = every_byte(machine.home / "remote")
    for step in range(1, 46):
        for word in WORDS:
            phrase = f"{word} step{step}x".encode()
            assert phrase in kept or phrase not in on_remote
