"""Work done on a simulated disk, the promises that it makes, and their check after a crash."""

import json
import os
import shutil
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from memkit.projections.cache import discard_caches
from memkit.store import adoption, backup, fsck, manifest, repair
from memkit.store.blobs import hash_of, unpack
from memkit.store.erasure import erasing
from memkit.store.erasure.filler import Range
from memkit.store.errors import MemkitError
from memkit.store.purge import purge
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.store.sync import keys, segment
from memkit.store.sync.folder import MARKER, FolderRemote
from memkit.tools.capture.run import Capture
from support.journal import record_as
from support.replicas import PREFIX, Replica, every_byte, label_of
from support.simulated_disk import Killed, Platter, SimulatedDisk, UnflushedDisk, lay_out
from support.team import arguments, numbered

ACTOR = Actor("someone")
KEY = keys.Key(bytes(32))
STORE = "data/memkit/store"
CHANGES = ("create", "write", "overwrite", "flush", "rename", "remove", "make_folder")


class Promise(NamedTuple):
    """Placed in the trace when an operation answers. It must hold in every later state."""

    text: str
    holds: object


class World:
    """Each operation runs as a new process would, with a Store of its own."""

    def __init__(self, folder):
        self.folder, self.root, self.turn = folder, folder / "disk", 0
        (self.root / "share").mkdir(parents=True)
        self.disk, self._running, self._was_cut = SimulatedDisk(self.root), None, False

    def stay_running(self):
        """From now on operations share a process, as in a server."""
        self._running = self.replica()

    def lose_power(self, fate):
        """Go on from one crash state. Caches are kept whole, so they may know more than the log does."""
        *_, (platter, promises) = moments(self.disk)
        cache, aside = self.root / STORE / "cache", self.folder / "cache-aside"
        if cache.exists():
            cache.rename(aside)
        shutil.rmtree(self.root)
        lay_out(platter.image(fate), self.root)
        self.disk = SimulatedDisk(self.root)
        self.disk.trace += promises
        self.disk.start = len(self.disk.trace)
        if aside.exists():
            aside.rename(cache) if (
                cache.parent / "FORMAT"
            ).exists() and not cache.exists() else shutil.rmtree(aside)

    def run(self, *operations):
        """Each is the name of a method below."""
        for operation in operations:
            getattr(self, operation)()
            self.turn += 1

    def kill(self, operation, call):
        """Start an operation, and kill it at its nth change to the disk. False if it finished first."""
        return self.fail(operation, call, Killed, lasting=True, only=CHANGES) is not None

    def fail(self, operation, call, make_error, lasting, only):
        """Returns what the operation raised, True if it bore the fault, or None if the fault never came."""
        left, came = call, False

        def fault(name):
            nonlocal left, came
            if name in only:
                left -= 1
                if left == -1 or (left < 0 and lasting):
                    came = True
                    raise make_error()

        self.disk.fault, self._was_cut = fault, True
        try:
            getattr(self, operation)()
        except (Killed, OSError, MemkitError) as error:
            assert came, error
            return error
        finally:
            self.disk.fault = lambda name: None
        return came or None

    def promise(self, text, holds, *given):
        self.disk.trace.append(Promise(text, partial(holds, *given)))

    def replica(self):
        replica = self._running or Replica(self.root / "data/memkit", "store", self.disk)
        # As every verb does first.
        erasing.finish(replica.store, discard_caches)
        return replica

    def _promise_records(self, text, space, records):
        self.promise(text, _has_records, STORE, space.name, {record.id for record in records})

    # Operations. One that is run again in the same turn is a retry.

    def write(self):
        replica = self.replica()
        texts = [f"note {self.turn}.{number} holds <marker> and <other>" for number in range(4)]
        self._promise_records("a write lasts", replica.space, replica.write(*texts))

    def write_large(self):
        replica = self.replica()
        written = replica.write(f"{self.turn} <marker> " + "large " * 12_000)
        self._promise_records("a write lasts", replica.space, written)

    def record(self):
        store, given = self.replica().store, arguments(request_id=numbered(self.turn + 1))
        event = record_as(ACTOR, store, self.folder, given)
        space = store.project(event.project)
        held = [r for r in space.records() if r.data.get("id") == event.id]
        assert len(held) == 1
        self._promise_records("an event lasts", space, held + space.rules())
        if not self._was_cut:
            self._promise_records("a link lasts", store.space("library"), store.space("library").records())

    def talk(self):
        """Not memkit's doing: a transcript grows."""
        folder = self.folder / ".claude/projects/-src-shop"
        folder.mkdir(parents=True, exist_ok=True)
        for session in (numbered(1), numbered(2)):
            message = {"role": "user", "content": f"Turn {self.turn} of {session}"}
            line = {"type": "user", "sessionId": session, "uuid": numbered(self.turn), "cwd": "/src/shop"}
            with (folder / f"{session}.jsonl").open("a") as file:
                print(json.dumps(line | {"timestamp": "2026-01-01T00:00:00Z", "message": message}), file=file)

    def capture(self):
        store, home = self.replica().store, os.environ["HOME"]
        os.environ["HOME"] = str(self.folder)
        try:
            capture = Capture(store)
            capture.look(everywhere=True)
            list(capture.run())
        finally:
            os.environ["HOME"] = home
        assert store.history.exists()
        self._promise_records("a capture lasts", store.history, store.history.records())

    def cache(self):
        """Stands for a cache that holds the text."""
        home = self.root / STORE / "cache/projects-1.words"
        shutil.rmtree(home.parent, ignore_errors=True)
        for folder in (home.parent, home):
            self.disk.make_folder(folder)
        self.disk.create(home / "build", " ".join(self.replica().texts()).encode())
        self.disk.flush(home / "build", home, home.parent, home.parent.parent)

    def erase(self, word="<marker>"):
        replica = self.replica()
        names = {r.blobs[0] for r, text in zip(replica.notes(), replica.texts(), strict=True) if word in text}
        if names:
            self.promise("an erasure is whole or absent", _is_erased_or_not, names, word)
            with replica.space.write(ACTOR) as writer:
                starts = {name: replica.space.read(name).index(word.encode()) for name in names}
                cuts = erasing.Redactions(
                    ranges={name: [Range(at, at + len(word))] for name, at in starts.items()}
                )
                erasing.erase(replica.store, [(writer, cuts)], discard_caches)
        self._promise_erased(replica, STORE)

    def _promise_erased(self, replica, place):
        old = set(replica.space.erasures().outdated)
        texts = [text.encode() for text in self._seen_texts() if hash_of(text.encode()) in old]
        self.promise(f"erased text is gone from {place}", _lacks, place, texts)

    def _seen_texts(self):
        for turn in range(self.turn + 1):
            yield from (f"note {turn}.{number} holds <marker> and <other>" for number in range(4))
            yield f"{turn} <marker> " + "large " * 12_000

    def _remote(self):
        remote = FolderRemote(self.root / "share/remote", self.disk)
        remote.prepare()
        return remote

    def sync(self):
        replica = self.replica()
        report = replica.sync(self._remote())
        assert (report.ahead, report.behind, report.objects_missing) == (0, 0, 0)
        ids = {record.id for record in replica.space.records()}
        self._promise_records("what a sync fetched lasts", replica.space, replica.space.records())
        self.promise("what a sync sent lasts", _remote_has, ids)
        self._promise_erased(replica, "share")

    def _key_file(self):
        file = keys.KeyFile(keys.FORMAT, bytes(16), 1, 1, 128, b"wrapped", self.turn + 1)
        return replace(file, check=file.check_under(KEY))

    def set_key(self):
        assert keys.set_up(self._remote(), KEY, self._key_file())
        self.promise("the remote has a key", lambda root: _key_files(root) and all(_key_files(root).values()))

    def change_key(self):
        keys.change(self._remote(), KEY, file := self._key_file())
        self.promise(
            "the old key file is gone", lambda root: list(_key_files(root)) == [file.name_under(KEY)]
        )

    def teammate(self):
        """Someone else writes, and syncs through the same folder."""
        teammate = Replica(self.folder, "teammate", UnflushedDisk())
        teammate.write(*(f"theirs {self.turn}.{number}" for number in range(4)))
        teammate.sync(self._remote())

    def teammate_erases(self):
        teammate = Replica(self.folder, "teammate", UnflushedDisk())
        teammate.sync(self._remote())
        teammate.erase("<marker>")
        teammate.sync(self._remote())

    def back_up(self):
        store = self.replica().store
        place = f"backups/{len(self.disk.trace)}"
        backup.copy_store(store, self.root / place)
        self.promise("a backup lasts", _is_backup, place)
        for space in store.spaces():
            ids = {record.id for record in space.records()}
            self.promise("a backup holds every record", _has_records, place, space.name, ids)

    def purge(self):
        """It withdraws what earlier operations promised."""
        self.disk.trace[:] = [step for step in self.disk.trace if not isinstance(step, Promise)]
        self.disk.start = min(self.disk.start, len(self.disk.trace))
        purge(self.replica().store, ["history"], ACTOR, discard_caches)
        self.promise("purged blobs are gone", lambda root: not any(_open(root).history.blobs.names()))

    def lose_tip(self):
        for file in self.replica().space.log.files():
            self.disk.remove(file.tip_path)
            self.disk.flush(file.tip_path.parent)

    def repair(self):
        with self.replica().space.write(ACTOR) as writer:
            repair.restore_tips(writer)


def _open(root, place=STORE):
    return Store(root / place, UnflushedDisk(), label_of("store"))


def _has_records(place, space, ids, root):
    return ids <= {record.id for record in _open(root, place).space(space).records()}


def _lacks(place, texts, root):
    everything = every_byte(root / place) if texts else b""
    return not any(text[:40] in everything for text in texts)


def _is_erased_or_not(names, word, root):
    space = _open(root).project(1)
    held = names & {name for record in space.records() for name in record.blobs}
    return len({word.encode() in space.read(name) for name in held}) <= 1


def _remote_has(ids, root):
    """Within reach of the heads, which is all that a teammate's routine sync lists."""
    folder, reached = root / "share/remote" / PREFIX, set()
    names = [path.name for path in folder.glob("heads/[!.]*")]
    for name in names:
        if (folder / "segments" / name).exists():
            found = segment.decode(unpack(name, (folder / "segments" / name).read_bytes()), PREFIX)
            reached |= {record.id for record in found.records}
            names += [parent for parent in found.parents if parent not in names]
    return ids <= reached and _has_records("newcomer", PREFIX, ids, root)


def _key_files(root):
    """By name, whether each is whole."""
    files = root.glob("share/remote/private/keys/[!.]*")
    return {file.name: file.read_bytes().endswith(b"}\n") for file in files}


def _is_backup(place, root):
    return (root / place / adoption.RECEIPT).exists()


def _damage(store):
    return [f"{f.path} {f.message}" for f in fsck.check(store).findings if f.is_damage]


def check(image, promises, root):
    """Lay out one crash state, and return what is wrong with it."""
    shutil.rmtree(root, ignore_errors=True)
    lay_out(image, root)
    try:
        return _faults(root, promises)
    except (MemkitError, OSError) as error:
        return [repr(error)]


def _faults(root, promises):
    store = _open(root)
    faults = _damage(store) + _remote_faults(root, store)
    for folder in (root / "backups").glob("*"):
        # An unfinished backup must not pass for a finished one, nor for a sound store.
        if (folder / adoption.MANIFEST).exists() or (folder / adoption.RECEIPT).exists():
            manifest.verify(
                store.disk, folder, manifest.read_manifest(store.disk, folder / adoption.MANIFEST)
            )
        if (folder / "FORMAT").exists() and not (copy := _open(folder.parent, folder.name)).lost_format():
            faults += _damage(copy)
    # Before anything else is opened: an erasure that has answered must not need finishing.
    faults += [f"broken: {promise.text}" for promise in promises if not promise.holds(root)]
    erasing.finish(store, discard_caches)
    space = store.project(1)
    if hidden := [r for r in erasing.waiting(space) if r.replica.startswith(store.replica)]:
        faults.append(f"erasure {hidden[0].id} was left half done")
    for each in dict.fromkeys([space, *store.spaces()]):
        with each.write(ACTOR) as writer:
            writer.add("note", [writer.put(b"after the crash")])
            [added] = writer.commit()
        if added not in _open(root).space(each.name).records():
            faults.append("a write after the crash cannot be read")
    return faults + _damage(_open(root))


def _remote_faults(root, store):
    remote = FolderRemote(root / "share/remote", store.disk)
    if not (remote.root / MARKER).exists():
        return []
    newcomer = Replica(root, "newcomer", store.disk)
    # A copy, since the newcomer would mend it.
    report = newcomer.sync(FolderRemote(shutil.copytree(remote.root, root / "remote-copy"), store.disk))
    faults = report.problems + ["the remote names what it lacks"] * (report.behind + report.objects_missing)
    sent = {r.id for r in newcomer.space.records() if r.replica.startswith(store.replica)}
    if not sent <= {record.id for record in store.project(1).records()}:
        faults.append("a record left before it was durable")
    return faults


def moments(disk, skipped=None):
    """After each step of a trace, yield the platter and the promises made so far."""
    platter, promises = Platter(skipped), []
    for number, step in enumerate(disk.trace):
        if isinstance(step, Promise):
            promises = [*promises, step]
        else:
            platter.apply(step)
        if number >= disk.start - 1:
            yield platter, promises
