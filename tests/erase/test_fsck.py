import gc
import os
import shutil
from collections import Counter
from contextlib import contextmanager

import pytest

from memkit.store.errors import Damaged, StoreUnavailable
from memkit.store.progress import Progress
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.erase.run import confirm_erasures, preview_confirm, preview_target
from memkit.tools.admin.erase.targets import Event, ExactText, Unhealed
from memkit.tools.admin.fsck import FsckRequest, check_store
from support.erasing import Transcript, assert_sound, contents, erase, holding, is_found, locator, outcome
from support.team import Caller, copy_records

MARKER = "Quokka7Zephyr"


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x20
    path.write_bytes(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


HARMS = [flip, truncate, os.unlink]


@pytest.fixture
def talk(machine):
    talk = Transcript(machine, machine.repository("shop")).say("talk of the walrus")
    cited = locator(machine.store, "walrus")
    talk.say(f"talk of the otter and {MARKER}")
    team = Caller.owner(machine.store, talk.cwd)
    team.record("Feed the walrus", source_refs=[{"kind": "evidence", "ref": cited}])
    team.record("Feed the otter")
    assert is_found(machine.store, "otter")
    return talk


def repair(path, *places):
    store = Store(path)
    return check_store(store, FsckRequest(True, list(map(str, places))))


def readable(path):
    """What the store returns as checked, by space, record and blob."""
    found = {}
    for space in Store(path).spaces():
        for record in space.records():
            found[space.name, record.id] = record.line
            for name in (record.actor, *record.blobs):
                try:
                    found[space.name, name] = space.read(name)
                except Damaged:
                    continue
    return found


def blob_holding(store_path, words):
    [path] = [path for path in holding(store_path, words) if "/blobs/" in path]
    return store_path / path


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_any_file_is_named_costs_only_that_and_heals_from_a_backup(machine, talk, tmp_path, harm):
    erase(machine.store, ExactText(MARKER))
    shutil.rmtree(machine.store / "cache")
    talk.path.unlink()
    whole = readable(machine.store)
    files = [path.relative_to(machine.store) for path, data in contents(machine.store) if data]
    assert {file.suffix for file in files} == {"", ".jsonl", ".tip"}
    for number, file in enumerate(files):
        path = shutil.copytree(machine.store, tmp_path / f"store-{number}")
        harm(path / file)
        checkup, left = check_store(Store(path), FsckRequest()), readable(path)
        assert str(file) in [problem.path for problem in checkup.damage + checkup.notes], file
        assert checkup.ok == (file.suffix == ".tip"), file
        assert left.items() <= whole.items()
        lost = whole.keys() - left.keys()
        assert all(str(file).startswith(space) for space, _ in lost)
        assert len(lost) == ("blobs" in file.parts) or file.suffix == ".jsonl"
        assert repair(path, machine.store).ok, file
        assert readable(path) == whole


def test_fsck_names_the_event_and_the_conversation_and_the_command_to_run(machine, talk):
    assert "no damage" in machine.run("fsck").stdout
    # Both are found first: the search decompresses every blob, and a flipped one may not decompress.
    for path in [blob_holding(machine.store, words) for words in ("Feed the otter", "talk of the otter")]:
        flip(path)
    event_id = next(r.data["id"] for r in Caller.owner(machine.store, talk.cwd).space.log.newest_first())
    said = machine.run("fsck", code=1).stdout
    assert event_id in said and talk.session in said and "memkit fsck --repair" in said
    assert len(machine.json("fsck", code=1)["damage"]) == 2
    assert Caller.owner(machine.store, talk.cwd).found("walrus") and is_found(machine.store, "walrus")

    damaged = blob_bytes(machine.store / "projects")
    repaired = machine.json("fsck", "--repair", code=1)
    assert (repaired["healed"]["blobs"], len(repaired["damage"])) == (1, 1)
    assert blob_bytes(machine.store / "projects") == damaged
    talk.path.unlink()
    assert outcome(machine.store, locator(machine.store, "talk of the otter")) == "archived"


def blob_bytes(folder):
    return {path: path.read_bytes() for path in folder.glob("*/blobs/*/*")}


def test_a_repair_fetches_from_the_remote(machine, talk):
    (machine.home / "remote").mkdir()
    machine.run("sync", machine.home / "remote", cwd=talk.cwd)
    blob_holding(machine.store, "Feed the otter").unlink()
    truncate(max((machine.store / "projects").glob("*/log/*.jsonl"), key=os.path.getsize))
    machine.run("fsck", "--repair")
    assert Caller.owner(machine.store, talk.cwd).found("otter") == ["Feed the otter"]


@pytest.mark.parametrize("from_backup", [True, False])
def test_a_repair_from_bytes_older_than_an_erasure_does_not_undo_it(machine, talk, tmp_path, from_backup):
    backup = shutil.copytree(machine.store, tmp_path / "backup")
    erase(machine.store, ExactText(MARKER))
    if from_backup:
        talk.path.unlink()
    blob_holding(machine.store, "talk of the otter").unlink()
    assert repair(machine.store, *[backup][:from_backup]).ok
    assert is_found(machine.store, "talk of the otter") and holding(machine.store, MARKER) == []


def test_while_an_erasure_record_is_lost_no_missing_blob_is_fetched(machine, talk, tmp_path):
    backup = shutil.copytree(machine.store, tmp_path / "backup")
    erase(machine.store, ExactText(MARKER))
    flip(next((machine.store / "history/log").glob("*-rules.*.jsonl")))
    assert not repair(machine.store, backup).ok
    assert holding(machine.store, MARKER) == []


def lose_last_record(space):
    [log] = [file for file in space.log.files() if "rules" not in file.name]
    os.truncate(log.path, log.size() - 20)


@pytest.mark.parametrize("is_given_up", [True, False])
def test_no_erasure_takes_the_blobs_of_a_lost_record_unasked(machine, talk, tmp_path, is_given_up):
    team = Caller.owner(machine.store, talk.cwd)
    first = team.record("To be erased")
    team.record(f"The only copy, with {MARKER}")
    backup = shutil.copytree(machine.store, tmp_path / "backup")
    lose_last_record(team.space)
    for target in (ExactText(MARKER), Event(first["id"])):
        with pytest.raises(Damaged, match=r"only copy.*--damaged"):
            erase(machine.store, target)
    assert blob_holding(machine.store, "The only copy")
    if is_given_up:
        assert erase(machine.store, Unhealed()).leftover_files == 1
    else:
        assert repair(machine.store, backup).ok
    erase(machine.store, ExactText(MARKER))
    repair(machine.store, backup)
    assert holding(machine.store, MARKER) == []
    assert bool(holding(machine.store, "The only copy")) != is_given_up


def test_an_erasure_from_a_teammate_keeps_the_blobs_of_a_lost_record(machine, talk, tmp_path):
    team = Caller.owner(machine.store, talk.cwd)
    event = team.record("To be erased")
    other = Store(shutil.copytree(machine.store, tmp_path / "other"))
    erase(other.path, Event(event["id"]))
    team.record("The only copy")
    lose_last_record(team.space)
    copy_records(other.space(team.space.name), team.space)
    confirm_erasures(team.store, preview_confirm(team.store))
    assert holding(machine.store / "projects", "To be erased") == []
    assert blob_holding(machine.store, "The only copy")


@pytest.mark.parametrize("claim", [{"kept": 2**50}, {"kept": 2**50, "parent": None}, {"lengths": [2**50]}])
def test_a_snapshot_that_claims_a_huge_size_does_not_stop_an_erasure(machine, talk, claim):
    history = Store(machine.store).history
    last = next(history.log.newest_first())
    talk.path.unlink()
    with history.write(Actor()) as writer:
        writer.add(last.kind, last.blobs, last.data | {"parent": last.id} | claim)
    erase(machine.store, ExactText(MARKER))
    assert holding(machine.store, MARKER) == []


def test_checking_and_erasing_tell_how_far_they_are(machine, talk):
    totals, done = Counter(), Counter()

    class Counting(Progress):
        @contextmanager
        def step(self, name, total, *, in_bytes=False):
            totals[name] += total
            yield lambda amount: done.update({name: amount})

    check_store(Store(machine.store), FsckRequest(), Counting())
    preview_target(Store(machine.store), ExactText(MARKER), Counting())
    assert done["Checking history"] and done["Searching transcripts"]
    assert done == totals


def test_text_cannot_be_erased_past_a_damaged_blob_until_that_is_given_up(machine, talk):
    flip(blob_holding(machine.store, "Feed the otter"))
    with pytest.raises(Damaged, match="--damaged"):
        erase(machine.store, ExactText(MARKER))
    erase(machine.store, Unhealed())
    erase(machine.store, ExactText(MARKER))
    assert_sound(machine.store)


@pytest.mark.parametrize("line", [0, 1])
def test_the_text_of_a_lost_snapshot_comes_back_from_the_live_file(machine, talk, line):
    [log] = (machine.store / "history/log").glob("*.jsonl")
    lines = log.read_bytes().split(b"\n")
    lines[line] = lines[line].replace(b"snapshot", b"snapshoT")
    log.write_bytes(b"\n".join(lines))
    assert "erase --damaged" in repair(machine.store).advice[-1]
    talk.path.unlink()
    erase(machine.store, Unhealed())
    assert check_store(Store(machine.store), FsckRequest()).ok
    assert is_found(machine.store, "talk of the walrus") and is_found(machine.store, "talk of the otter")


def test_the_lost_path_of_a_snapshot_comes_back_from_the_live_file(machine, talk):
    flip(blob_holding(machine.store, talk.path.name))
    checkup = repair(machine.store)
    assert checkup.ok and checkup.healed.blobs == 1


def test_a_torn_tail_and_an_unknown_kind_are_notes(machine, talk):
    store = Store(machine.store)
    with store.history.log.files()[0].path.open("ab") as log:
        log.write(b'{"id":"12')
    with store.history.write(Actor()) as writer:
        writer.add("from-the-future")
    checkup = check_store(store, FsckRequest())
    assert checkup.ok and {note.code for note in checkup.notes} == {"bad_bytes", "unknown_kind"}


def test_a_store_without_its_format_file_is_read_but_not_written(machine, talk):
    (machine.store / "FORMAT").unlink()
    assert is_found(machine.store, "walrus")
    with pytest.raises(StoreUnavailable, match="fsck --repair"), Store(machine.store).history.write(Actor()):
        pass
    machine.run("fsck", "--repair")
    assert_sound(machine.store)


def test_a_read_only_store_is_checked_without_a_write(machine, talk):
    flip(blob_holding(machine.store, "Feed the otter"))
    machine.store.chmod(0o500)
    before = {path: path.stat().st_mtime_ns for path in machine.store.rglob("*")}
    assert "read-only" in machine.run("fsck", code=1).stdout
    assert {path: path.stat().st_mtime_ns for path in machine.store.rglob("*")} == before
    machine.store.chmod(0o700)


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_any_cache_file_heals_unasked_or_is_found_by_fsck(machine, talk, harm):
    def cache_files():
        assert is_found(machine.store, "walrus")
        # Closes the caches, as the end of a process would.
        gc.collect()
        found = (
            path for path in (machine.store / "cache").rglob("*") if path.is_file() and path.stat().st_size
        )
        return {(path.relative_to(machine.store).parts[1], path.suffix): path for path in found}

    for kind in [kind for kind in cache_files() if kind[0].startswith("history") and "-" not in kind[1]]:
        harm(cache_files()[kind])
        if harm is flip:
            assert check_store(Store(machine.store), FsckRequest()).ok
        assert is_found(machine.store, "talk of the otter"), kind


def test_fsck_finds_and_drops_a_silently_damaged_index(machine, talk):
    flip(max((machine.store / "cache").glob("history.*/**/*.pos"), key=os.path.getsize))
    assert [note.code for note in check_store(Store(machine.store), FsckRequest()).notes] == ["cache"]
    assert_sound(machine.store)
