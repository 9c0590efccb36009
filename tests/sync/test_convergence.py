"""Three replicas do random things, then sync until quiet. MEMKIT_TEST_SEEDS=1000 makes a long run."""

import random
import shutil
from contextlib import suppress

import pytest

from memkit.store.sync import incoming, segment
from memkit.store.sync.remote import RemoteError
from support.machine import OUTER_ENV
from support.replicas import Courier, Interrupted, Replica, every_byte, folder_remote

SEEDS = int(OUTER_ENV.get("MEMKIT_TEST_SEEDS", 8))


class World:
    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.replicas = [Replica(folder, name) for name in ("ann", "bob", "cy")]
        # Odd seeds give each machine its own copy of the remote; even ones share a mount.
        self.folders = [folder / f"remote{n if seed % 2 else 0}" for n in range(3)]
        self.remotes = [folder_remote(path) for path in self.folders]
        self.courier = Courier(self.folders if seed % 2 else [])
        self.backups, self.written = [], {}
        for replica in self.replicas:
            replica.store.create()

    def step(self):
        number = self.rng.randrange(3)
        actions = [self.write, self.sync, self.interrupted_sync, self.deliver, self.erase, self.back_up]
        actions += [self.restore, self.clone, self.lose_cache, self.confirm, self.wipe]
        [action] = self.rng.choices(actions, [6, 6, 4, 5, 4, 1, 1, 1, 1, 1, 1])
        action(self.replicas[number], self.remotes[number])

    def write(self, replica, remote):
        for _ in range(self.rng.randint(1, 3)):
            words = [f"<{self.rng.getrandbits(48):012x}>" for _ in range(3)]
            text = " ".join(words) + " large" * self.rng.choice([0, 0, 100])
            self.written[replica.write(text)[0].id] = text

    def sync(self, replica, remote):
        replica.sync(remote)

    def interrupted_sync(self, replica, remote):
        with suppress(RemoteError):
            replica.sync(Interrupted(remote, self.rng.randrange(18), self.rng.random() < 0.5))

    def deliver(self, replica, remote):
        self.courier.deliver(self.rng, self.rng.choice([0.3, 0.7, 1]))

    def erase(self, replica, remote):
        # The oldest notes, so that erasures of one blob often meet.
        if words := [word for text in replica.texts()[:4] for word in text.split() if word[0] == "<"]:
            replica.erase(self.rng.choice(words), whole=self.rng.random() < 0.2)

    def back_up(self, replica, remote):
        self.backups.append(shutil.copytree(replica.path, self.folder / f"backup{len(self.backups)}"))

    def restore(self, replica, remote):
        if self.backups:
            replica.become_copy_of(self.rng.choice(self.backups))

    def clone(self, replica, remote):
        """Becomes another's twin, label and all, which forks that chain."""
        other = self.rng.choice([other for other in self.replicas if other is not replica])
        replica.label = other.label
        replica.become_copy_of(other.path)

    def lose_cache(self, replica, remote):
        shutil.rmtree(replica.path / "cache", ignore_errors=True)

    def confirm(self, replica, remote):
        replica.confirm()

    def wipe(self, replica, remote):
        """Someone empties the remote, and that reaches every machine."""
        self.courier.deliver(self.rng)
        shutil.rmtree(remote.root / "projects", ignore_errors=True)
        self.courier.deliver(self.rng)

    def round(self):
        """Returns whether anything changed."""
        before, moved = [sorted(folder.rglob("*")) for folder in self.folders], 0
        for replica, remote in zip(self.replicas, self.remotes, strict=True):
            self.courier.deliver(self.rng)
            report = replica.sync(remote)
            replica.confirm()
            # As a person would, who is told that a blob which nothing needs may hold erased text.
            for leftover in report.leftovers:
                if "no record needs it" in leftover.reason:
                    (remote.root / leftover.path).unlink()
            moved += report.pulled + report.pushed
        self.courier.deliver(self.rng)
        return moved or before != [sorted(folder.rglob("*")) for folder in self.folders]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_replicas_converge_and_one_more_sync_moves_nothing(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "BUNDLED_BYTES_MAX", 300)
    monkeypatch.setattr(segment, "RECORDS_MAX", 3)
    monkeypatch.setattr(incoming, "UNASKED_BLOBS_MAX", 1)
    world = World(tmp_path, seed)
    for _ in range(60):
        world.step()
    held = {record.id for replica in world.replicas for record in replica.space.records()}
    hidden = {
        word
        for replica in world.replicas
        for note, text in zip(replica.notes(), replica.texts(), strict=True)
        for word in world.written[note.id].split()[:3]
        if word not in text
    }

    assert not all(world.round() for _ in range(6))

    newcomer = Replica(tmp_path, "newcomer")
    assert newcomer.sync(world.remotes[0]).problems == []
    records = list(newcomer.space.records())
    assert held <= {record.id for record in records}
    for replica, remote in zip(world.replicas, world.remotes, strict=True):
        assert list(replica.space.records()) == records
        assert replica.texts() == newcomer.texts()
        assert replica.damage() == []
        report = replica.sync(remote)
        assert (report.pulled, report.pushed, report.ahead, report.behind) == (0, 0, 0, 0)
        assert (report.traffic.requests, report.problems, report.objects_missing) == (1, [], 0)
    for note, text in zip(newcomer.notes(), newcomer.texts(), strict=True):
        assert all(now in (was, "*") for now, was in zip(text, world.written[note.id], strict=True))
        if not newcomer.space.erasures().touches(note.blobs[0]):
            assert text == world.written[note.id]
    everything = b"".join(map(every_byte, [*world.folders, *(replica.path for replica in world.replicas)]))
    assert [word for word in hidden if word.encode() in everything] == []
