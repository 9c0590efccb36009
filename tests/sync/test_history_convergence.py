"""Three machines with equal paths do random things, then sync until quiet. See MEMKIT_TEST_SEEDS."""

import random
import shutil
from contextlib import closing, contextmanager, suppress

import pytest

from memkit.store.sync import merging, segment
from memkit.store.sync.remote import RemoteError
from memkit.tools.admin.erase.targets import ExactText
from memkit.tools.admin.fsck import FsckRequest, check_store
from memkit.tools.admin.history_sync import HistorySyncRequest, sync_history
from memkit.tools.api.opening import store_at
from memkit.tools.capture.live import capture_all
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.sync.history import HistoryPairing
from support.erasing import erase_from, holding
from support.history import Chat
from support.machine import OUTER_ENV, Machine
from support.own_machines import PASSPHRASE, decrypted
from support.replicas import Interrupted

SEEDS = int(OUTER_ENV.get("MEMKIT_TEST_SEEDS", 5))
NAMES = ("desk", "lap", "box")


class World:
    """Each machine's home takes its turn at one path."""

    def __init__(self, machine, folder, seed, patch):
        self.machine, self.folder, self.rng, self.patch = machine, folder, random.Random(seed), patch
        self.chats, self.backups, self.said, self.erased = {}, {}, [], set()
        for name in NAMES:
            Machine(folder / name)

    @contextmanager
    def at(self, name):
        home, own = self.machine.home, self.folder / name / "home"
        home.rename(self.folder / "idle")
        own.rename(home)
        try:
            with closing(store_at(self.machine.store)) as store:
                yield store
        finally:
            home.rename(own)
            (self.folder / "idle").rename(home)

    def step(self):
        actions = [self.grow, self.rewrite, self.sync, self.interrupted_sync, self.erase]
        actions += [self.back_up, self.restore, self.lose_cache]
        [action], name = self.rng.choices(actions, [8, 2, 5, 3, 2, 1, 1, 1]), self.rng.choice(NAMES)
        with self.at(name) as store:
            action(name, store)

    def chat(self, name):
        session = f"5e551017-0000-4000-8000-00000000000{self.rng.randrange(2)}"
        return self.chats.setdefault((name, session), Chat(self.machine, session=session))

    def grow(self, name, store):
        self.said.append(word := f"w{self.rng.getrandbits(48):012x}")
        self.chat(name).user(f"ledger {word} " + "large " * self.rng.choice([0, 0, 100]))
        capture_all(store)

    def rewrite(self, name, store):
        if (path := self.chat(name).path).exists():
            path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[1:]))

    def sync(self, name, store):
        return sync_history(
            store, HistorySyncRequest(str(self.folder / "remote"), name), lambda _: PASSPHRASE
        )

    def interrupted_sync(self, name, store):
        sealed, after = HistoryPairing.sealed, (self.rng.randrange(14), self.rng.random() < 0.5)
        with self.patch.context() as patch, suppress(RemoteError):
            patch.setattr(HistoryPairing, "sealed", lambda pairing: Interrupted(sealed(pairing), *after))
            self.sync(name, store)

    def erase(self, name, store):
        if self.said and store.exists():
            word = self.rng.choice(self.said)
            if erase_from(store, ExactText(word)).erased:
                self.erased.add(word)
                # Otherwise a restored backup could undo it before anyone had heard.
                self.sync(name, store)

    def back_up(self, name, store):
        if store.exists():
            copy = self.folder / f"backup{self.rng.getrandbits(32)}"
            self.backups[name] = shutil.copytree(store.path, copy, ignore=shutil.ignore_patterns("cache"))

    def restore(self, name, store):
        if name in self.backups:
            shutil.rmtree(store.path)
            shutil.copytree(self.backups[name], store.path)

    def lose_cache(self, name, store):
        shutil.rmtree(store.cache_path, ignore_errors=True)

    def round(self):
        moved = 0
        for name in NAMES:
            with self.at(name) as store:
                report = self.sync(name, store)
            moved += report.pulled + report.pushed
        return moved


def answers(store, word):
    found = recall(store, RecallRequest(word, 20))
    return found.outcome, [(hit.evidence_id, hit.excerpt, hit.machine) for hit in found.candidates]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_machines_end_with_the_same_recall_results(seed, machine, tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "BUNDLED_BYTES_MAX", 600)
    monkeypatch.setattr(segment, "INLINE_BYTES_MAX", 900)
    monkeypatch.setattr(merging, "MERGED_AT", 4)
    monkeypatch.setattr("memkit.store.sync.incoming.UNASKED_BLOBS_MAX", 1000)
    monkeypatch.chdir(tmp_path)
    world = World(machine, tmp_path, seed, monkeypatch)
    for _ in range(45):
        world.step()
    assert not all(world.round() for _ in range(6))

    results = []
    for name in NAMES:
        with world.at(name) as store:
            report = world.sync(name, store)
            assert (report.problems, report.behind, report.erasures_not_taken_by) == ([], 0, [])
            assert check_store(store, FsckRequest()).damage == []
            results.append({word: answers(store, word) for word in ("ledger", *world.said)})
            assert holding(store.path, *world.erased) == []
    assert results[0] == results[1] == results[2]
    live = b"".join(path.read_bytes() for path in tmp_path.glob("*/home/.claude/projects/*/*"))
    on_remote = decrypted(tmp_path / "remote")
    for word in world.said:
        if word in world.erased:
            assert word.encode() not in on_remote and results[0][word] == ("no_match", [])
        elif word.encode() in live:
            assert results[0][word][0] == "matches"
