"""What file-syncing services leave in and around a folder remote, after an erasure."""

import errno
import os
import shutil

import pytest
import zstandard

from memkit.store.blobs import hash_of, pack
from memkit.store.disk import Disk
from memkit.store.sync import folder_search
from support.inprocess import Desk
from support.replicas import PREFIX, Replica, every_byte, folder_remote
from support.teammates import ORIGIN

WORD = b"hunter2"
LARGE = "large " * 20_000
CONFLICT = " (Ann's conflicted copy 2026-03-01)"

# Paths below the folder that the service shares. The remote is `team/memkit`, and {own} is projects/1 there.
COPIES = [
    "{own}/{area}/.syncthing.{name}.tmp",
    "{own}/{area}/~syncthing~{name}.tmp",
    "{own}/{area}/{name}.sync-conflict-20260301-101010-ABCDEFG",
    "{own}/{area}/{name}" + CONFLICT,
    "{own}/{area}/.{name}.~4f2a9c",
    "{own}/{area}/{name}-ANNS-LAPTOP",
    "{own}/{area}/{name} 2",
    "{own}/{area}/.{name}.Xk29fQ",
    "{own}/{area}/.~tmp~/{name}",
    "{own}/{area}/.nfs00000000012345",
    "{own}/{area}/.tmp-0123456789abcdef",
    "{own}/heads/{name}.bak",
    "{own}/{area}" + CONFLICT + "/{name}",
    "{own} 2/{area}/{name}",
    "team/memkit/projects-ANNS-LAPTOP/1/{area}/{name}",
    "team/memkit/.stversions/projects/1/{area}/{name}~20260301-101010",
    "team/memkit/.dropbox.cache/old_files/{area}",
    "team/memkit/.tmp.drivedownload/{area}",
    "team/memkit/old/{name}",
    "team/memkit" + CONFLICT + "/projects/1/{area}/{name}",
    "team" + CONFLICT + "/memkit/projects/1/{area}/{name}",
    ".stversions/{own}/{area}/{name}~20260301-101010",
    ".sync/Archive/{own}/{area}/{name}",
    ".dropbox.cache/2026-03-01/{area} (deleted 5f3a)",
]


class Scene:
    """Ann has sent a secret in a segment and in a large blob. `packed` has the name and bytes of each."""

    def __init__(self, folder):
        self.shared = folder / "shared"
        (self.shared / "team").mkdir(parents=True)
        self.remote, self.ann = folder_remote(self.shared / "team/memkit"), Replica(folder, "ann")
        self.own = self.remote.root / PREFIX
        self.ann.write("keep", "a hunter2", LARGE + "hunter2")
        self.ann.sync(self.remote)
        self.packed = {path.parent.name: (path.name, path.read_bytes()) for path in self.own.glob("[sb]*/*")}

    def erase(self):
        self.ann.erase("hunter2")
        return self.ann.sync(self.remote)

    def leave(self, pattern, area, change=bytes):
        name, data = self.packed[area]
        path = self.shared / pattern.format(own=f"team/memkit/{PREFIX}", area=area, name=name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(change(data))
        return path

    def named(self, report):
        return {self.remote.root / leftover.path for leftover in report.leftovers}

    def assert_named_until_gone(self, paths):
        for _ in range(2):
            assert self.named(self.ann.sync(self.remote)) == set(paths)
            assert self.named(self.ann.exchange(self.remote).compare()) == set(paths)
        for path in paths:
            path.unlink()
        assert self.ann.exchange(self.remote).compare().leftovers == []
        assert self.ann.sync(self.remote).leftovers == []


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.mark.parametrize("is_late", [False, True])
def test_whole_copies_are_deleted_wherever_and_whenever_they_come(scene, is_late):
    if is_late:
        scene.erase()
    copies = [scene.leave(pattern, area) for pattern in COPIES for area in ("segments", "blobs")]
    if is_late:
        assert scene.named(scene.ann.exchange(scene.remote).compare()) == set(copies)
        assert all(path.exists() for path in copies)
    report = scene.ann.sync(scene.remote) if is_late else scene.erase()
    assert ([path for path in copies if path.exists()], report.leftovers) == ([], [])
    assert WORD not in every_byte(scene.shared)


@pytest.mark.parametrize("area", ["segments", "blobs"])
def test_an_object_that_comes_back_without_a_head_is_cleared_again(scene, tmp_path, area):
    scene.erase()
    late = scene.leave("{own}/{area}/{name}", area)
    assert scene.named(scene.ann.exchange(scene.remote).compare()) == {late}
    scene.leave("{own}/{area}/{name}", area)
    assert scene.ann.sync(scene.remote).objects_cleared == 1
    scene.leave("{own}/{area}/{name}", area)
    assert scene.ann.sync(scene.remote).objects_cleared == 1
    assert WORD not in every_byte(scene.shared)
    newcomer = Replica(tmp_path, "newcomer")
    assert (newcomer.sync(scene.remote).objects_missing, newcomer.texts()) == (0, scene.ann.texts())


def test_a_blob_that_a_lost_erasure_left_is_deleted_or_named(scene):
    def leave(text):
        scene.remote.put(f"{PREFIX}/blobs/{hash_of(text.encode())}", pack(text.encode()))
        return scene.own / "blobs" / hash_of(text.encode())

    lost, unrelated = leave("*****" + LARGE[5:] + "hunter2"), leave(LARGE.upper() + "another")
    assert (scene.erase().leftovers, lost.exists(), unrelated.exists()) == ([], False, True)
    scene.ann.erase("large", whole=True)
    lost = leave("*****" + LARGE[5:] + "hunter2")
    scene.ann.sync(scene.remote)
    scene.assert_named_until_gone([lost])


def test_what_is_not_provably_a_copy_is_named_and_kept(scene):
    scene.erase()
    scene.assert_named_until_gone(
        [
            scene.leave("{own}/{area}/.syncthing.{name}.tmp", "segments", lambda data: data[:-9]),
            scene.leave("{own}/{area}/{name}", "segments", lambda data: data[:-9]),
            scene.leave(".dropbox.cache/{name} (deleted)", "blobs", lambda data: data[:-9]),
            scene.leave("{own}/{area}/{name}.txt", "segments", zstandard.decompress),
            scene.leave("{own}/{area}/{name} my notes", "blobs", lambda data: b"Mine"),
            scene.leave("{own}/{area}/.tmp-mine", "blobs", lambda data: b"Mine"),
            scene.leave("{own}/{area}/.{name}.icloud", "blobs", lambda data: b"bplist00"),
            scene.leave("{own}/{area}/{name}.more", "blobs", lambda data: data + b"Mine"),
            scene.leave("{own}/mine.tar.zst", "blobs", lambda data: zstandard.compress(b"Mine")),
            scene.leave("team/memkit/projects.zip", "blobs", lambda data: b"PK"),
        ]
    )


def test_backups_and_other_remotes_are_named_and_left_whole(scene):
    folders = [scene.shared / "team/memkit-old", scene.remote.root / "nested"]
    shutil.copytree(scene.remote.root, folders[0])
    shutil.copytree(folders[0], folders[1])
    backup = shutil.copytree(scene.ann.path, scene.remote.root / "backup")
    scene.erase()
    in_backup = [
        path
        for path in backup.glob("projects/1/blobs/*/*")
        if WORD in zstandard.decompress(path.read_bytes())
    ]
    scene.assert_named_until_gone(
        in_backup + [path for f in folders for path in f.glob("projects/1/[sb]*/*")]
    )


def test_harmless_files_are_neither_named_nor_deleted_nor_read_twice(scene, tmp_path):
    scene.erase()
    shutil.copytree(scene.own / "segments", scene.own / f"segments{CONFLICT}")
    clean = next(scene.own.glob("segments/*"))
    clean.with_name(f".syncthing.{clean.name}.tmp").write_bytes(clean.read_bytes()[:-9])
    for name in (
        "{own}/.DS_Store",
        "{own}/{area}/._{name}",
        "team/memkit/README.txt",
        ".dropbox.cache/photo",
    ):
        scene.leave(name, "blobs", lambda data: b"Mine")
    # Nothing was erased in these spaces.
    for folder in ("projects/12", "projects/2 (conflicted copy)", "projects/1/library"):
        scene.leave(f"team/memkit/{folder}/{{area}}/{{name}}", "blobs")
    outside = scene.leave("private/{name}", "blobs")
    (scene.own / "linked").symlink_to(outside.parent)
    (scene.own / "blobs/link").symlink_to(outside)
    os.mkfifo(scene.own / "blobs/pipe")
    before, read = sorted(scene.shared.rglob("*")), []
    assert scene.ann.sync(scene.remote).leftovers == []

    class Watched(Disk):
        def read(self, path, *place):
            read.append(path)
            return super().read(path, *place)

    report = scene.ann.sync(folder_remote(scene.remote.root, Watched()))
    assert (report.leftovers, report.traffic.requests, read) == ([], 1, [])
    assert sorted(scene.shared.rglob("*")) == before


def test_the_only_copy_of_a_record_stays_until_it_has_been_taken(scene, tmp_path):
    bob, away = Replica(tmp_path, "bob"), folder_remote(tmp_path / "away")
    bob.sync(scene.remote)
    bob.write("only here")
    bob.exchange(away, "away").sync(bob.actor)
    [his] = away.root.glob("projects/1/segments/*")
    copy = shutil.copy(his, scene.own / f"segments/{his.name}{CONFLICT}")
    [leftover] = scene.erase().leftovers
    assert copy.exists() and leftover.reason.endswith(f"move it to {PREFIX}/segments/{his.name}")
    copy.rename(copy.with_name(his.name))
    assert scene.ann.sync(scene.remote).leftovers == []
    assert "only here" in scene.ann.texts() and WORD not in every_byte(scene.shared)


def test_a_copy_stays_while_this_store_has_lost_what_it_holds(scene):
    scene.erase()
    copy = scene.leave("{own}/{area}/{name} 2", "segments")
    scene.ann.space.blobs.path(scene.ann.notes()[0].blobs[0]).unlink()
    scene.assert_named_until_gone([copy])


def test_a_write_that_is_under_way_is_deleted_only_once_it_is_old(scene):
    scene.erase()
    part = scene.leave("{own}/{area}/.tmp-0123456789abcdef", "segments", lambda data: data[:-9])
    assert scene.named(scene.ann.sync(scene.remote)) == {part}
    os.utime(part, (1, 1))
    assert (scene.ann.sync(scene.remote).leftovers, part.exists()) == ([], False)


def test_what_cannot_be_searched_or_deleted_is_named(scene, monkeypatch):
    scene.erase()
    copy, closed = scene.leave("{own}/{area}/{name} 2", "blobs"), scene.own / "segments 2"
    closed.mkdir()

    class Refusing(Disk):
        def remove(self, path):
            raise OSError(errno.EACCES, "Permission denied")

        def names(self, folder):
            return self.remove(folder) if folder == closed else super().names(folder)

    assert scene.named(scene.ann.sync(folder_remote(scene.remote.root, Refusing()))) == {copy, closed}
    monkeypatch.setattr(folder_search, "ENTRIES_MAX", 3)
    assert "stopped here, after 3 other files" in scene.ann.sync(scene.remote).leftovers[-1].reason


def test_sync_and_status_name_a_file_until_it_is_gone(machine):
    desk, remote = Desk(machine.store, machine.repository("shop", ORIGIN)), machine.home / "remote"
    (desk.folder / "guide.md").write_text("Call Zanzibar.")
    desk.run("doc", "add", "guide.md", "--library")
    desk.run("sync", remote)
    [segment] = remote.glob("projects/*/library/segments/*")
    whole, part = segment.with_name(segment.name + " 2"), segment.with_name(os.fsdecode(b"part\xff\x1b"))
    whole.write_bytes(segment.read_bytes())
    part.write_bytes(segment.read_bytes()[:-9])
    desk.run("erase", "--text", "Zanzibar", "--yes")
    assert "erased text may remain in 3 places" in desk.run("status").stdout
    for verb in ("sync", "sync", "status"):
        said = "".join(desk.run(verb)[1:])
        assert f"{segment.parent}/part\\xff\\u{{1b}}: " in said and "up to date" not in said
    assert len(desk.json("sync")["problems"]) == len(desk.json("status")["remotes"][0]["leftovers"]) == 1
    part.unlink()
    assert not whole.exists()
    for verb in ("status", "sync"):
        said = "".join(desk.run(verb)[1:])
        assert "up to date" in said and "erased text" not in said
