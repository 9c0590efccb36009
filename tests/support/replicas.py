"""Replicas of one space, remotes that fail on cue, and a folder that travels between machines badly."""

import shutil
from pathlib import Path

import zstandard

from memkit.projections.cache import discard_caches
from memkit.store import fsck
from memkit.store.blobs import hash_of, pack
from memkit.store.disk import Disk
from memkit.store.erasure import erasing
from memkit.store.erasure.filler import Range
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.folder import FolderRemote
from memkit.store.sync.remote import RemoteError

PREFIX = "projects/1"


def label_of(name):
    return hash_of(name.encode())[:16]


class Replica:
    """Writes plain `note` records, so that the mechanism is tested apart from any one kind."""

    def __init__(self, folder, name, disk=None):
        self.path, self.actor, self.disk = Path(folder) / name, Actor(name), disk
        self.label = label_of(name)
        self.reopen()

    def reopen(self):
        self.store = Store(self.path, self.disk, self.label)
        self.space = self.store.project(1)

    def write(self, *texts):
        with self.space.write(self.actor) as writer:
            for text in texts:
                writer.add("note", [writer.put(text.encode())])
            return writer.commit()

    def notes(self):
        return [record for record in self.space.records() if record.kind == "note"]

    def texts(self):
        return [self.space.read(record.blobs[0]).decode() for record in self.notes()]

    def erase(self, word, whole=False):
        """Returns whether any note held the word."""
        with self.space.write(self.actor) as writer:
            cuts = erasing.Redactions()
            for name in {record.blobs[0] for record in self.notes()}:
                if (at := self.space.read(name).find(word.encode())) < 0:
                    continue
                if whole:
                    cuts.whole.add(name)
                else:
                    cuts.ranges[name] = [Range(at, at + len(word))]
            if cuts.whole or cuts.ranges:
                erasing.erase(self.store, [(writer, cuts)], discard_caches)
        return bool(cuts.whole or cuts.ranges)

    def confirm(self):
        if waiting := erasing.waiting(self.space):
            with self.space.write(self.actor) as writer:
                erasing.confirm(self.store, writer, waiting, discard_caches)

    def exchange(self, remote, name="remote"):
        self.store.create()
        (self.path / "cache").mkdir(exist_ok=True)
        return Exchange(
            self.store, self.space, remote, self.space.name, self.path / "cache" / name, discard_caches
        )

    def sync(self, remote, **options):
        return self.exchange(remote).sync(self.actor, **options)

    def become_copy_of(self, path):
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(path, self.path)
        self.reopen()

    def damage(self):
        return [finding for finding in fsck.check(self.store).findings if finding.is_damage]


def folder_remote(path, disk=None):
    remote = FolderRemote(Path(path), disk or Disk())
    remote.prepare()
    return remote


def plant(remote, content, head=True):
    """Put a segment on a remote as someone with write access could."""
    name = hash_of(content)
    remote.put(f"{PREFIX}/segments/{name}", pack(content))
    if head:
        remote.put(f"{PREFIX}/heads/{name}", b"")
    return name


class Interrupted:
    """A remote whose connection drops after some requests; the last one may or may not take effect."""

    concurrency = 1

    def __init__(self, remote, requests, takes_effect=False):
        self._remote, self._left, self._takes_effect = remote, requests, takes_effect

    def __getattr__(self, method):
        def request(*arguments):
            self._left -= 1
            if self._left >= 0:
                return getattr(self._remote, method)(*arguments)
            if self._left == -1 and self._takes_effect:
                getattr(self._remote, method)(*arguments)
            raise RemoteError("the connection dropped")

        return request


class Courier:
    """Copies one machine's changes to the others as Syncthing does: late, in any order, and in part."""

    def __init__(self, folders):
        self.folders = folders
        self._seen = {folder: self._files(folder) for folder in folders}
        self._latest = {}
        self._pending = {}

    def deliver(self, rng, share=1.0):
        for folder in self.folders:
            now, before = self._files(folder), self._seen[folder]
            for name in sorted(now.keys() | before.keys()):
                if now.get(name) != before.get(name):
                    self._latest[name] = now.get(name)
                    self._pending |= {(other, name): None for other in self.folders}
        for folder, name in list(self._pending):
            if rng.random() >= share:
                continue
            content, path = self._latest[name], folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content and share < 1 and not path.exists() and rng.random() < 0.2:
                path.write_bytes(content[: rng.randrange(len(content))])
                continue
            path.unlink(missing_ok=True) if content is None else path.write_bytes(content)
            del self._pending[folder, name]
        self._seen = {folder: self._files(folder) for folder in self.folders}

    @staticmethod
    def _files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def every_byte(folder):
    """All files under a folder, decompressed where they can be."""
    pieces = []
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file():
            pieces.append(path.read_bytes())
            try:
                pieces.append(zstandard.ZstdDecompressor().decompressobj().decompress(pieces[-1]))
            except zstandard.ZstdError:
                continue
    return b"\n".join(pieces)
