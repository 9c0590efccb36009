"""A backup is only read until it is adopted, and can be merged into a store that has gone its own way."""

import shutil

import pytest

from support.erasing import Transcript, assert_sound, holding
from support.history import Chat, recalled
from support.machine import Machine

ORIGIN = "git@example.org:acme/shop.git"


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path / "laptop")


@pytest.fixture
def backup(machine, tmp_path):
    Chat(machine).user("On the desktop, an avocet.")
    machine.run("capture")
    machine.run("backup", tmp_path / "backup")
    return tmp_path / "backup"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_is_searched_and_never_written_until_it_is_adopted(laptop, backup):
    Chat(laptop).user("On the laptop, a bunting.")
    before = contents(backup)
    assert "desktop" in laptop.run("--store", backup, "recall", "avocet").stdout
    missed = laptop.json("recall", "bunting", env={"MEMKIT_STORE": str(backup)})
    assert not missed["candidates"] and "is a backup" in missed["warnings"][0]
    for verb in (["status"], ["log"], ["fsck"], ["secrets"], ["brief"]):
        laptop.run("--store", backup, *verb)
    for verb in (["capture"], ["record", "No"], ["erase", "--text", "avocet", "-y"], ["purge", "-y"]):
        assert "backup --restore" in laptop.run("--store", backup, *verb, code=1).stderr
    assert contents(backup) == before

    laptop.run("backup", "--adopt", backup)
    shutil.rmtree(backup / "cache")
    assert "laptop" in laptop.run("--store", backup, "recall", "bunting").stdout


def test_a_backup_that_is_copied_to_the_stores_place_is_adopted(laptop, backup):
    Chat(laptop).user("On the laptop, a bunting.")
    chosen = {"MEMKIT_STORE": str(laptop.home / "memory")}
    for place, env in ((laptop.store, {}), (laptop.home / "memory", chosen)):
        shutil.copytree(backup, place)
        assert recalled(laptop, "avocet", env=env) and recalled(laptop, "bunting", env=env)


def test_a_plain_copy_captures_nothing_until_someone_writes_to_it(machine, backup):
    copy = shutil.copytree(machine.store, machine.home / "copy")
    moved = machine.store.rename(machine.home / "moved")
    Chat(machine).user("Later, a bunting.")
    before = contents(copy)
    assert "Later" not in machine.run("--store", copy, "recall", "bunting").stdout
    assert contents(copy) == before
    assert "Later" in machine.run("--store", moved, "recall", "bunting").stdout
    machine.run("--store", copy, "record", "Mine now")
    assert "Later" in machine.run("--store", copy, "recall", "bunting").stdout


def test_a_backup_that_was_copied_into_the_store_is_named_until_it_is_merged_and_removed(laptop, backup):
    Chat(laptop).user("On the laptop, a bunting.")
    laptop.run("capture")
    nested = shutil.copytree(backup, laptop.store / "backup")
    assert laptop.json("recall", "avocet")["outcome"] == "inconclusive"
    assert "backup --restore" in laptop.run("status").stdout
    assert str(nested) in laptop.run("erase", "--text", "bunting", "--yes").stdout
    assert "out of the store" in laptop.run("backup", "--restore", nested).stderr
    shutil.rmtree(nested)
    assert recalled(laptop, "avocet") and laptop.json("status")["outcome"] == "ready"


def test_a_restore_merges_both_sides_and_can_be_repeated(machine, laptop, tmp_path):
    for side, word in ((machine, "avocet"), (laptop, "bunting")):
        Chat(side).user(f"Talk of the {word}.")
        side.run("capture")
        side.run("record", f"Feed the {word}", cwd=side.repository("shop", ORIGIN))
    machine.run("backup", backup := tmp_path / "backup")
    before = contents(backup)
    assert laptop.json("backup", "--restore", backup)["records_added"] > 0
    assert laptop.json("backup", "--restore", backup)["records_added"] == 0
    brief = laptop.run("brief", cwd=laptop.home / "shop").stdout
    assert all(word in brief and recalled(laptop, word) for word in ("avocet", "bunting"))
    assert contents(backup) == before
    assert_sound(laptop.store)
    assert "store itself" in laptop.run("backup", "--restore", laptop.store, code=2).stderr
    assert "no backup" in laptop.run("backup", "--restore", tmp_path / "absent", code=2).stderr


@pytest.mark.parametrize("eraser", ["backup", "store"])
@pytest.mark.parametrize("target", ["text", "conversation"])
def test_either_sides_erasure_holds_for_what_only_the_other_had(machine, tmp_path, eraser, target):
    """The two archived one file at different lengths, so they share no record and no chunk."""
    shop = machine.repository("shop", ORIGIN)
    talk = Transcript(machine, shop).say("the vault code is Quokka7Zephyr")

    def erase():
        machine.run("capture")
        machine.run("erase", "--yes", f"--{target}", "Quokka7Zephyr" if target == "text" else talk.session)

    def cite():
        [hit] = machine.json("recall", "vault")["candidates"]
        machine.run("record", "Mind the vault", "--cite", f"{hit['evidenceId']}#10-31", cwd=shop)

    erase() if eraser == "backup" else cite()
    machine.run("backup", backup := tmp_path / "backup")
    shutil.rmtree(machine.store)
    talk.say("an innocent remark")
    Transcript(machine, shop).say("an unrelated otter")
    erase() if eraser == "store" else cite()

    machine.run("backup", "--restore", backup)
    assert recalled(machine, "otter") and bool(recalled(machine, "innocent")) == (
        target == "text" or eraser == "backup"
    )
    assert holding(machine.store, "Quokka7") == []
    assert "Mind the vault" in machine.run("brief", cwd=shop).stdout
    assert machine.json("backup", "--restore", backup)["records_added"] == 0
    assert_sound(machine.store)


def test_an_old_backup_brings_back_nothing_that_was_erased_since(machine, backup):
    machine.run("erase", "--yes", "--text", "avocet")
    machine.run("purge", "--history", "--yes")
    shutil.rmtree(machine.home / ".claude")
    machine.run("backup", "--restore", backup)
    assert recalled(machine, "desktop") and holding(machine.store, "avocet") == []


def test_the_stores_exclusion_outlasts_a_backup_in_which_it_was_lifted(machine, laptop, tmp_path):
    for words in (["/srv/private"], ["--remove", "/srv/private"]):
        machine.run("exclude", *words)
    machine.run("backup", tmp_path / "backup")
    laptop.run("exclude", "/srv/private")
    laptop.run("backup", "--restore", tmp_path / "backup")
    assert laptop.run("exclude").stdout == "/srv/private\n"


def test_a_damaged_backup_gives_what_is_sound_and_fails(machine, laptop, tmp_path):
    for word in ("avocet", "bunting"):
        Chat(machine).user(f"Talk of the {word}.")
    machine.run("capture")
    machine.run("backup", backup := tmp_path / "backup")
    (backup / holding(backup, "avocet")[0]).write_bytes(b"rot")
    assert "damaged in 1 record" in laptop.run("backup", "--restore", backup, code=1).stderr
    assert recalled(laptop, "bunting")
