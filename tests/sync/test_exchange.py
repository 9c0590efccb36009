import os
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from memkit.store import repair
from memkit.store.blobs import BLOB_BYTES_MAX, hash_of, pack
from memkit.store.errors import Busy
from memkit.store.fsck import check
from memkit.store.record import CLOCK_MAX, Actor, seal
from memkit.store.sync import incoming, look, pull, segment
from memkit.store.sync.folder import MARKER
from memkit.store.sync.remote import RemoteError
from memkit.store.sync.repair_source import RemoteSource
from memkit.store.sync.segment import Segment
from support.replicas import PREFIX, Interrupted, Replica, every_byte, folder_remote, plant

LARGE = "large " * 20_000


@pytest.fixture
def remote(tmp_path):
    return folder_remote(tmp_path / "remote")


@pytest.fixture
def ann(tmp_path):
    return Replica(tmp_path, "ann")


@pytest.fixture
def bob(tmp_path):
    return Replica(tmp_path, "bob")


def objects(remote, area):
    return sorted((remote.root / PREFIX / area).glob("*"))


def forged(clock=1, prev=None, replica="e" * 16, text=b"forged"):
    """A segment with one record, made without memkit's checks."""
    fields = {"prev": prev, "replica": replica, "clock": clock, "time": "2026-01-01T00:00:00.000000Z"}
    record = seal(fields | {"kind": "note", "actor": hash_of(b"{}"), "blobs": [hash_of(text)], "data": {}})
    return Segment(records=[record], bundled={hash_of(b"{}"): b"{}", hash_of(text): text})


def test_records_arrive_unchanged_and_an_idle_sync_is_one_request(ann, bob, remote):
    ann.write("one", LARGE)
    bob.write("two")
    assert (ann.sync(remote).pushed, bob.sync(remote).pulled, ann.sync(remote).pulled) == (2, 2, 1)
    assert [record.line for record in ann.space.records()] == [record.line for record in bob.space.records()]
    assert sorted(bob.texts()) == [LARGE, "one", "two"]
    assert (len(objects(remote, "heads")), len(objects(remote, "blobs"))) == (1, 1)
    assert ann.sync(remote).traffic.requests == bob.sync(remote).traffic.requests == 1


def test_cost_follows_what_is_new(ann, bob, remote):
    costs = []
    # Neither is a turn at which small segments are merged.
    for stored in (1, 66):
        for number in range(stored):
            ann.write(f"old {stored} {number}")
            ann.sync(remote)
        bob.sync(remote), ann.sync(remote)
        ann.write("new")
        costs.append((ann.sync(remote).traffic.requests, bob.sync(remote).traffic.requests))
    assert costs == [(4, 2), (4, 2)]


def test_comparing_counts_both_ways_and_moves_nothing(ann, bob, remote):
    ann.write("a", "b", "c")
    ann.sync(remote)
    bob.write("d")
    before = every_byte(remote.root)
    report = bob.exchange(remote).compare()
    assert (report.ahead, report.behind, bob.texts()) == (1, 3, ["d"])
    assert every_byte(remote.root) == before
    assert bob.sync(remote).pulled == 3


def test_a_sync_cut_at_any_request_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "RECORDS_MAX", 2)
    for requests in range(100):
        folder = tmp_path / str(requests)
        folder.mkdir()
        ann, bob, remote = Replica(folder, "ann"), Replica(folder, "bob"), folder_remote(folder / "remote")
        bob.write("b", LARGE + "b")
        bob.sync(remote)
        ann.write("one", LARGE, "three")
        try:
            ann.sync(Interrupted(remote, requests, takes_effect=requests % 2))
            break
        except RemoteError:
            ann.sync(remote)
            bob.sync(remote)
        assert ann.texts() == bob.texts()
        assert (len(ann.texts()), len(objects(remote, "segments")), len(objects(remote, "heads"))) == (
            5,
            3,
            1,
        )
    assert 10 < requests < 99


def test_no_request_is_made_under_the_lock_of_the_space(ann, bob, remote):
    class Watchful:
        concurrency = 1

        def __getattr__(self, method):
            try:
                with bob.space.write(Actor(), wait_s=0):
                    return getattr(remote, method)
            except Busy:
                pytest.fail(f"{method} was called under the lock")

    ann.write("a secret", LARGE)
    bob.write("b secret")
    bob.sync(remote)
    ann.sync(remote)
    ann.erase("secret")
    ann.sync(remote)
    bob.write(LARGE + "b")
    assert bob.sync(Watchful()).pulled == 3


def test_a_record_waits_for_its_blob_and_its_successor_only_for_a_while(ann, bob, remote, monkeypatch):
    ann.write("one", LARGE, "three")
    ann.sync(remote)
    [blob] = objects(remote, "blobs")
    whole = blob.read_bytes()
    blob.write_bytes(whole[:20])
    assert (bob.sync(remote).behind, bob.texts(), bob.damage()) == (2, ["one"], [])
    monkeypatch.setattr(pull, "PREDECESSOR_WAIT_S", 0)
    report = bob.sync(remote)
    assert (report.behind, bob.texts()) == (1, ["one", "three"])
    assert "are lacking" in report.problems[0]
    blob.write_bytes(whole)
    assert (bob.sync(remote).behind, bob.texts(), bob.damage()) == (0, ann.texts(), [])


@pytest.mark.parametrize("emptied", [False, True])
def test_a_rolled_back_remote_is_reported_and_filled_again(ann, bob, remote, tmp_path, emptied):
    ann.write("one")
    ann.sync(remote)
    shutil.copytree(remote.root / "projects", tmp_path / "earlier")
    ann.write("two", LARGE)
    ann.sync(remote)
    shutil.rmtree(remote.root / "projects")
    if not emptied:
        shutil.copytree(tmp_path / "earlier", remote.root / "projects")
    assert "rolled back" in ann.sync(remote).problems[0]
    assert (bob.sync(remote).problems, ann.sync(remote).problems) == ([], [])
    assert bob.texts() == ann.texts() == ["one", "two", LARGE]


def erased_once(ann, bob, remote):
    """Returns the name of the segment that the erasure cleared."""
    ann.write("a secret")
    ann.sync(remote)
    [cleared] = objects(remote, "segments")
    ann.erase("secret")
    ann.sync(remote)
    bob.write("two")
    bob.sync(remote)
    return cleared.name


def assert_complete(remote, folder):
    newcomer = Replica(folder, "newcomer")
    report = newcomer.sync(remote)
    assert (report.problems, report.objects_missing, report.behind) == ([], 0, 0)
    assert (sorted(newcomer.texts()), newcomer.sync(remote).traffic.requests) == (["a ******", "two"], 1)


def test_a_remote_that_is_wiped_after_an_erasure_is_complete_once_refilled(ann, bob, remote, tmp_path):
    erased_once(ann, bob, remote)
    shutil.rmtree(remote.root / "projects")
    for replica in (ann, bob):
        replica.sync(remote)
    assert_complete(remote, tmp_path)


def test_a_remote_that_the_first_release_refilled_is_made_complete(ann, bob, remote, tmp_path):
    cleared = erased_once(ann, bob, remote)
    shutil.rmtree(remote.root / "projects")
    # It named the cleared segment as a parent, although what said that it was gone had been wiped.
    plant(remote, Segment(parents=[cleared], replaces=["0" * 64]).encode(PREFIX))
    bob.sync(remote)
    assert_complete(remote, tmp_path)


def test_a_ledger_of_the_first_release_makes_nothing_be_sent_again(ann, bob, remote):
    erased_once(ann, bob, remote)
    with closing(sqlite3.connect(bob.exchange(remote).ledger)) as db:
        db.execute("DROP TABLE announces")
    assert (bob.sync(remote).traffic.bytes_sent, bob.sync(remote).traffic.requests) == (0, 1)


def test_a_segment_that_nobody_remembers_is_waited_for_only_so_long(ann, bob, remote, tmp_path, monkeypatch):
    erased_once(ann, bob, remote)
    plant(remote, Segment(parents=["0" * 64]).encode(PREFIX))
    assert (ann.sync(remote).objects_missing, ann.sync(remote).objects_missing) == (1, 1)
    with monkeypatch.context() as patch:
        patch.setattr(look, "ARRIVAL_WAIT_S", 0)
        assert "has lost 1 of its segments" in ann.sync(remote).problems[0]
    assert_complete(remote, tmp_path)


def test_rewritten_objects_are_refused_and_repair_mends_them(ann, bob, remote):
    ann.write("we chose Postgres", LARGE)
    ann.sync(remote)
    for path in objects(remote, "segments") + objects(remote, "blobs"):
        content = zstandard.decompress(path.read_bytes())
        path.write_bytes(pack(content.replace(b"Postgres", b"MariaDB!").replace(b"large la", b"small la")))
    assert "do not match their names" in bob.sync(remote).problems[0]
    assert bob.texts() == []
    ann.sync(remote, repair=True)
    report = bob.sync(remote)
    assert (report.problems, report.objects_missing, bob.texts()) == ([], 0, ["we chose Postgres", LARGE])


def test_an_impossible_clock_is_refused_and_stops_no_write(ann, bob, remote):
    plant(remote, forged(clock=CLOCK_MAX).encode(PREFIX))
    plant(remote, forged(clock=pull.CLOCK_LEAD_MAX, text=b"far").encode(PREFIX))
    assert "impossibly far ahead" in ann.sync(remote).problems[0]
    ann.write("later")
    ann.sync(remote, repair=True)
    assert (bob.sync(remote).problems, bob.texts()) == ([], ["far", "later"])


def test_a_record_must_follow_its_predecessor(ann, remote):
    [first] = ann.write("one")
    plant(remote, forged(clock=1, prev=first.id, replica=ann.label).encode(PREFIX))
    plant(remote, forged(clock=2, prev=first.id).encode(PREFIX))
    assert "and 1 more were refused: it does not follow" in ann.sync(remote).problems[0]
    assert ann.texts() == ["one"]


def test_series_are_bounded(ann, remote, monkeypatch):
    monkeypatch.setattr(pull, "LABELS_MAX", 2)
    for number in range(3):
        plant(remote, forged(replica=f"{number:016x}").encode(PREFIX))
    assert "already has 2 series" in ann.sync(remote).problems[0]
    assert len(ann.space.log.files()) == 2


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'"projects/1"', b'"projects/2"', "another project"),
        (b'"parents":[]', b'"parents":["../../x"]', "header is malformed"),
        (b'"large":[]', b'"large":["/etc/passwd"]', "header is malformed"),
        (b'"records":1', b'"records":1001', "more than 1,000 records"),
        (b'"records":1', b'"records":2', "length differs"),
        (b'"clock":1', b'"clock":2', "does not match its hash"),
        (b'"format":1', b'"format":2', "newer memkit"),
    ],
)
def test_a_malformed_segment_is_refused_and_blocks_nothing(ann, bob, remote, old, new, reason):
    plant(remote, forged().encode(PREFIX).replace(old, new))
    ann.write("one")
    assert reason in ann.sync(remote).problems[0]
    bob.sync(remote)
    assert bob.texts() == ["one"]


def test_a_label_cannot_be_a_path():
    with pytest.raises(ValueError, match="not the fields of a record"):
        forged(replica="../../../escape")


def test_bombs_links_and_pipes_are_not_read(ann, remote, tmp_path):
    bomb = bytes(BLOB_BYTES_MAX + 1)
    remote.put(f"{PREFIX}/segments/{hash_of(bomb)}", zstandard.compress(bomb))
    folder, linked = remote.root / PREFIX / "segments", forged().encode(PREFIX)
    (tmp_path / "elsewhere").write_bytes(pack(linked))
    (folder / hash_of(linked)).symlink_to(tmp_path / "elsewhere")
    os.mkfifo(folder / ("f" * 64))
    with (folder / ("a" * 64)).open("wb") as sparse:
        sparse.truncate(2**40)
    assert ["over 64 MiB" in problem for problem in ann.sync(remote).problems] == [True, True]
    assert ann.texts() == []

    (tmp_path / "private").mkdir()
    (remote.root / PREFIX / "blobs").symlink_to(tmp_path / "private")
    ann.write(LARGE)
    with pytest.raises(RemoteError, match="is a link"):
        ann.sync(remote)
    assert list((tmp_path / "private").iterdir()) == []


def test_an_empty_mount_point_is_not_taken_for_the_remote(ann, remote):
    ann.write("one")
    (remote.root / MARKER).unlink()
    with pytest.raises(RemoteError, match="Mount it"):
        ann.sync(remote)
    assert list(remote.root.iterdir()) == []


def test_files_take_the_mode_of_the_remotes_folder(ann, remote):
    remote.root.chmod(0o2770)
    ann.write("one")
    ann.sync(remote)
    assert {path.stat().st_mode & 0o7777 for path in (remote.root / "projects").rglob("*")} == {0o2770, 0o660}


@pytest.mark.parametrize("whole", [False, True])
def test_an_erasure_spreads_clears_the_remote_and_outlasts_a_backup(ann, bob, remote, tmp_path, whole):
    ann.write("keep", "a hunter2", LARGE + "hunter2")
    ann.sync(remote)
    bob.sync(remote)
    old_store = shutil.copytree(bob.path, tmp_path / "old-store")
    old_remote = shutil.copytree(remote.root, tmp_path / "old-remote")
    [first] = objects(remote, "segments")
    shutil.copy(first, f"{first} (conflicted copy)")
    shutil.copy(first, first.with_name(".tmp-0123"))
    ann.erase("hunter2", whole)
    assert ann.sync(remote).objects_cleared == 2
    assert b"hunter2" not in every_byte(remote.root)
    assert bob.sync(remote).blobs_erased == 2

    bob.become_copy_of(old_store)
    shutil.copytree(old_remote, remote.root, dirs_exist_ok=True)
    bob.sync(remote)
    assert b"hunter2" not in every_byte(remote.root) + every_byte(bob.path)
    newcomer = Replica(tmp_path, "newcomer")
    assert newcomer.sync(remote).problems == []
    assert newcomer.texts() == bob.texts() == ann.texts()
    assert newcomer.texts()[:2] == ["keep", "*********" if whole else "a *******"]


def test_a_large_incoming_erasure_hides_and_waits(ann, bob, remote):
    texts = [f"note {number} slip" for number in range(incoming.UNASKED_BLOBS_MAX + 1)]
    ann.write(*texts)
    ann.sync(remote)
    bob.sync(remote)
    ann.erase("slip")
    ann.sync(remote)
    for _ in range(2):
        report = bob.sync(remote)
        assert (report.blobs_erased, report.blobs_to_confirm) == (0, len(texts))
    assert bob.texts() == ann.texts()
    assert b"note 0 slip" in every_byte(bob.path)
    shutil.rmtree(remote.root / "projects")
    assert bob.sync(remote).ahead == 0
    assert b"slip" not in every_byte(remote.root)
    bob.confirm()
    assert b"slip" not in every_byte(bob.path)


def test_concurrent_erasures_of_one_blob_both_hold(ann, bob, remote, tmp_path):
    ann.write("first middle second")
    ann.sync(remote)
    bob.sync(remote)
    ann.erase("first")
    bob.erase("second")
    newcomer = Replica(tmp_path, "newcomer")
    for replica in (ann, bob, ann, newcomer):
        replica.sync(remote)
    assert ann.texts() == bob.texts() == newcomer.texts() == ["***** middle ******"]
    assert b"first middle" not in every_byte(tmp_path)
    assert b"middle second" not in every_byte(tmp_path)


def test_a_damaged_record_is_not_sent_and_a_remote_heals_it(ann, bob, remote):
    _, second, third, _ = ann.write("one", "two", LARGE, "four")
    ann.sync(remote)
    log = ann.space.log.files()[0].path
    log.write_bytes(log.read_bytes().replace(second.id.encode(), b"0" * 64, 1))
    ann.space.blobs.path(third.blobs[0]).write_bytes(b"rot")
    source = RemoteSource(remote, [ann.space], pytest.fail)
    with ann.space.write(ann.actor) as writer:
        assert repair.restore_records(writer, [source]) == 1
        hurt = [finding for finding in check(ann.store).findings if finding.code == "blob"]
        repair.restore_blobs(writer, [source], hurt)
    assert (ann.texts(), ann.damage()) == (["one", "two", LARGE, "four"], [])

    [fifth, _] = ann.write("five", "six")
    ann.space.blobs.path(fifth.blobs[0]).unlink()
    report = ann.sync(remote)
    assert (report.pushed, report.ahead, "damaged here" in report.problems[0]) == (1, 1, True)
    bob.sync(remote)
    assert bob.texts() == ["one", "two", LARGE, "four", "six"]


@pytest.mark.parametrize("harm", [lambda data: b"", lambda data: data[:5000], lambda data: data[::-1]])
def test_a_damaged_ledger_heals(ann, remote, harm):
    ann.write("one")
    ann.sync(remote)
    ledger = ann.exchange(remote).ledger
    ledger.write_bytes(harm(ledger.read_bytes()))
    ann.write("two")
    assert ann.sync(remote).pushed == 1
