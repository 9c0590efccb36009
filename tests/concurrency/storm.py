"""Sixteen processes use one store at once, while this one kills them at random.

    python storm.py JOURNAL SEED STEPS KILLS

Run it in a repository under a scratch home. Each worker notes in JOURNAL what it is about to do, what
was acknowledged and what went wrong. The seed fixes every choice, though not the kernel's schedule.
"""

import faulthandler
import fcntl
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from memkit.projections.cache import discard_caches
from memkit.store.disk import TEMPORARY_PREFIX, Disk
from memkit.store.erasure import erasing
from memkit.store.store import Store
from memkit.tools.admin.erase.targets import ExactText
from memkit.tools.admin.rebuild import rebuild
from memkit.tools.common import settings
from memkit.tools.faces.mcp.learned import learned_tools
from memkit.tools.faces.mcp.spec import Call
from memkit.tools.history import background
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.history.refresh import Refresher
from memkit.tools.sync.operations import sync_project
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import resolve_project
from support.erasing import erase_from
from support.history import Chat
from support.learned import GLOBAL, UNANCHORED
from support.team import Caller, numbered

WORKERS = 16
STALL_S = 120


class OrderedDisk(Disk):
    """Fails whenever locks are taken out of order, so that a deadlock need not happen to be found."""

    def __init__(self):
        self._thread = threading.local()

    @contextmanager
    def lock(self, path, wait_s=None):
        if path.parent.name.startswith(TEMPORARY_PREFIX):
            # A builder's scratch folder is new, and others only try its lock, so nobody waits for it.
            with super().lock(path, 0):
                yield
            return
        held = getattr(self._thread, "held", [])
        is_cache = path.parent.parent.name == "cache"
        rank = (0, "") if path.name.startswith("sync-") else (2, "") if is_cache else (1, str(path.parent))
        assert all(earlier < rank for earlier in held), f"{path} was locked after {held}"
        with super().lock(path, wait_s):
            self._thread.held = [*held, rank]
            try:
                yield
            finally:
                self._thread.held = held


class Worker:
    """Even ones keep their store open and capture in the background, as a server does."""

    def __init__(self, journal, seed, slot, life):
        self.journal, self.random = journal, random.Random(f"{seed} {slot} {life}")
        self.is_server = slot % 2 == 0
        self.chat = Chat(SimpleNamespace(home=Path.home()), Path.cwd(), numbered(slot * 10_000 + life))
        self.open()
        if self.is_server:
            background.start(self.store)

    def open(self):
        self.store = Store(settings.store_path(), OrderedDisk())
        erasing.finish(self.store, discard_caches, wait_s=0)
        self.agent = Caller(self.store, Principal.owner(Path.cwd()))

    def note(self, *words):
        with self.journal.open("ab", buffering=0) as file:
            file.write(json.dumps(words).encode() + b"\n")

    def step(self):
        if not self.is_server:
            self.open()
        weights = {self.record: 6, self.retry: 3, self.capture: 3, self.recall: 6, self.learn: 1}
        weights |= {self.rebuild: 1.5, self.erase: 1, self.sync: 1, self.delete_cache: 0.5}
        [action] = self.random.choices(list(weights), list(weights.values()))
        action("".join(self.random.choices("bcdfghjklmnpqrtvwxz", k=12)))
        self.note("step", action.__name__)

    def record(self, word):
        self.note("recording", word)
        self.agent.record(f"Decided {word}", request_id=numbered(int(word, 36)))
        self.note("recorded", word)
        assert self.agent.found(word) == [f"Decided {word}"]

    def retry(self, word):
        """Send again what another process began, and may still be writing."""
        begun = [entry[1] for entry in read_journal(self.journal) if entry[0] == "recording"]
        self.record(self.random.choice(begun[-8:] or [word]))

    def capture(self, word):
        self.chat.user(f"We talked about {word} today")
        self.store.shared(Refresher).refresh()
        self.note("captured", word)

    def recall(self, word):
        self.chat.assistant(f"The answer is {word}")
        result = recall(self.store, RecallRequest(word))
        excerpts = [hit.excerpt for hit in result.candidates]
        may_be_behind = self.is_server and result.outcome == "inconclusive"
        assert excerpts == [f"The answer is {word}"] or may_be_behind, result

    def learn(self, word):
        tools = {tool.name: tool for tool in learned_tools(self.store, "memkit")}
        memory = {"operation": "create", "interpretation": word, "provenance": UNANCHORED, "scope": GLOBAL}
        reply = tools["memkit_memory_write"].run(Call(memory))
        assert not reply.is_error, reply.text
        self.note("learned", word)
        assert word in tools["memkit_memory_recall"].run(Call({"query": word})).text

    def rebuild(self, word):
        rebuild(self.store)

    def delete_cache(self, word):
        with self.no_sync_during_deletion(fcntl.LOCK_EX):
            shutil.rmtree(self.store.path / "cache", ignore_errors=True)

    @contextmanager
    def no_sync_during_deletion(self, mode):
        """A sync whose ledger is deleted under it may stop with an error, and goes on at its next run."""
        with self.journal.open() as file:
            fcntl.flock(file, mode)
            yield

    def erase(self, word):
        self.chat.user(f"Please forget {word} soon")
        self.agent.record(f"Leaked {word}")
        erase_from(self.store, ExactText(word))
        self.note("erased", word)
        assert not recall(self.store, RecallRequest(word)).candidates and not self.agent.found(word)

    def sync(self, word):
        project = resolve_project(self.store, Path.cwd())
        with self.no_sync_during_deletion(fcntl.LOCK_SH):
            problems = sync_project(self.store, project.id, str(Path.home() / "remote")).problems
        # An erasure that began meanwhile is named, and left to the next sync.
        assert all("holds erased text" in problem for problem in problems), problems


def read_journal(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def work(journal, seed, slot, life):
    worker = Worker(journal, seed, slot, life)
    while not journal.with_suffix(".stop").exists():
        faulthandler.dump_traceback_later(STALL_S, exit=True)
        try:
            worker.step()
        except Exception:
            worker.note("fault", traceback.format_exc())


def main(journal, seed, steps, kills):
    choose, lives = random.Random(seed), iter(range(10_000))

    def start(slot):
        process = multiprocessing.get_context("fork").Process(
            target=work, args=(journal, seed, slot, next(lives)), daemon=True
        )
        process.start()
        return process

    workers, killed = [start(slot) for slot in range(WORKERS)], 0
    while killed < kills and all(worker.is_alive() for worker in workers):
        time.sleep(choose.uniform(0, 0.05))
        if sum(entry[0] in ("step", "fault") for entry in read_journal(journal)) * kills > killed * steps:
            slot = choose.randrange(WORKERS)
            os.kill(workers[slot].pid, signal.SIGKILL)
            workers[slot].join()
            workers[slot], killed = start(slot), killed + 1
    journal.with_suffix(".stop").touch()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
