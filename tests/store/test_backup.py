import errno
import json
import shutil
import subprocess
import threading

import pytest

from memkit.store.backup import copy_store
from memkit.store.blobs import hash_of
from memkit.store.disk import Disk
from memkit.store.erasure import erasing
from memkit.store.errors import Damaged
from memkit.store.manifest import read_manifest, verify
from memkit.store.record import Actor
from memkit.store.store import Store


def write(store, space, text):
    with store.space(space).write(Actor("tester")) as writer:
        writer.add("note", [writer.put(text.encode())])


def texts(store):
    return {s.read(r.blobs[0]).decode() for s in store.spaces() for r in s.records() if r.kind == "note"}


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def store(machine):
    store = Store(machine.store)
    for space in ("history", "library", "projects/7"):
        write(store, space, f"first of {space}")
    return store


def test_a_backup_is_a_private_store_with_a_manifest_and_a_receipt(machine, store):
    (store.path / "cache").mkdir()
    folder = machine.home / "backups/one"
    receipt = machine.json("backup", folder)

    flags = ["manifest_verified", "tamper_rejected", "restore_verified", "source_unchanged"]
    assert (receipt["status"], receipt["records"], [receipt[f] for f in flags]) == (
        "confirmed",
        3,
        [True] * 4,
    )
    assert json.loads((folder / "receipt.json").read_text()) == receipt
    manifest = json.loads((folder / "manifest.json").read_text())
    assert list(manifest) == ["file", "format", "bytes", "sha256", "created_at"]
    assert manifest["sha256"] == receipt["backup_sha256"]
    assert {p.stat().st_mode & 0o777 for p in [folder, *folder.rglob("*")] if p.is_dir()} == {0o700}
    assert {p.stat().st_mode & 0o777 for p in files(folder)} == {0o600}
    assert not (folder / "cache").exists()
    subprocess.run(["sha256sum", "--check", "--quiet", manifest["file"]], cwd=folder, check=True)

    expected = texts(store)
    shutil.rmtree(store.path)
    for target in (folder, folder / "manifest.json"):
        assert machine.json("backup", "--verify-only", target) == {
            "status": "confirmed",
            "manifest_verified": True,
        }
    shutil.copytree(folder, store.path)
    write(Store(store.path), "history", "after the restore")
    assert texts(Store(store.path)) == expected | {"after the restore"}


def test_a_folder_that_exists_or_lies_in_the_store_is_refused(machine, store):
    assert "already exists" in machine.run("backup", machine.home, code=1).stderr
    assert "inside the store" in machine.run("backup", store.path / "copy", code=1).stderr
    assert "no store" in machine.run("--store", "absent", "backup", "copy", code=1).stderr
    assert "not a backup" in machine.run("backup", "--verify-only", store.path, code=1).stderr


def test_a_change_to_any_file_fails_the_recheck(machine, store):
    folder, disk = machine.home / "copy", Disk()
    copy_store(store, folder)

    def recheck():
        verify(disk, folder, read_manifest(disk, folder / "manifest.json"))

    for path in files(folder):
        content = path.read_bytes()
        if path.name != "receipt.json":
            path.write_bytes(content[:12] + bytes([content[12] ^ 1]) + content[13:])
            with pytest.raises(Damaged):
                recheck()
            path.unlink()
            with pytest.raises(Damaged):
                recheck()
        path.write_bytes(content)
    recheck()
    write(Store(folder), "access", "slipped in")
    with pytest.raises(Damaged, match="was added"):
        recheck()


def test_a_backup_taken_during_writes_holds_all_that_was_acknowledged_before_it(machine, store):
    acknowledged, stop = [], threading.Event()

    def keep_writing(space):
        while not stop.is_set():
            text = f"{space} {len(acknowledged)}"
            write(Store(store.path), space, text)
            acknowledged.append(text)

    writers = [threading.Thread(target=keep_writing, args=(space,)) for space in ("history", "projects/7")]
    for writer in writers:
        writer.start()
    try:
        for number in range(3):
            before = set(acknowledged)
            copy_store(store, machine.home / f"copy{number}")
            assert before <= texts(Store(machine.home / f"copy{number}"))
    finally:
        stop.set()
        for writer in writers:
            writer.join()


class Interrupting(Disk):
    """Calls `interrupt` before it creates its nth file."""

    def __init__(self, nth, interrupt):
        self.left, self.interrupt = nth, interrupt

    def create(self, path, data):
        self.left -= 1
        if self.left == 0:
            self.interrupt()
        super().create(path, data)


@pytest.mark.parametrize("nth", range(1, 13))
def test_text_erased_during_the_copy_is_not_in_the_backup(machine, store, nth):
    doomed = hash_of(b"first of history")

    def erase():
        other = Store(store.path)
        with other.history.write(Actor()) as writer:
            erasing.erase(other, [(writer, erasing.Redactions(whole={doomed}))], lambda *_: None)

    folder = machine.home / "copy"
    copy_store(Store(store.path, Interrupting(nth, erase)), folder)
    assert doomed not in [path.name for path in files(folder)]
    assert Store(folder).history.erasures().is_whole(doomed)
    assert "first of projects/7" in texts(Store(folder))


def test_a_full_disk_leaves_no_half_backup(machine, store):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        copy_store(Store(store.path, Interrupting(5, fail)), machine.home / "copy")
    assert copy_store(store, machine.home / "copy").records == 3


def test_a_damaged_store_is_copied_but_not_confirmed(machine, store):
    store.history.blobs.path(hash_of(b"first of history")).write_bytes(b"rot")
    assert "not confirmed" in machine.run("backup", "copy", code=1).stderr
    assert not (machine.home / "copy/receipt.json").exists()
    assert Store(machine.home / "copy").project(7).read(hash_of(b"first of projects/7"))


def test_a_read_only_store_is_backed_up_untouched(machine, store):
    for lock in store.path.rglob("lock"):
        lock.unlink()
    store.path.chmod(0o500)
    before = files(store.path)
    assert copy_store(store, machine.home / "copy").records == 3
    assert files(store.path) == before
