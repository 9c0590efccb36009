"""On a disk without extended attributes, and in its archives, macOS keeps a `._NAME` beside each file."""

from support.fixture_store import open_copy, tour
from support.inprocess import Desk
from support.team import example_registry

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        ".ljust(4096, b"\0")


def litter(folder):
    for path in list(folder.rglob("*")):
        if not path.name.startswith(("._", ".DS_Store")):
            path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE)
            path.with_name(".DS_Store").write_bytes(b"Bud1")


def test_a_folder_that_holds_only_litter_can_become_a_store(machine):
    machine.store.mkdir(parents=True)
    for name in ("._.", "._.DS_Store", ".DS_Store"):
        (machine.store / name).write_bytes(APPLE_DOUBLE)
    machine.run("record", "Use Postgres")
    assert "Use Postgres" in machine.run("brief").stdout


def test_litter_in_a_store_remote_backup_or_registry_changes_nothing(machine):
    desk, registry = open_copy(machine), example_registry(machine.home / "registry")
    remote, backup = machine.home / "shared", machine.home / "copy"
    for verb in (["sync", remote, "--once"], ["backup", backup], ["rebuild"]):
        desk.run(*verb)
    checked = desk.json("fsck")
    for folder in (machine.store, remote, backup, registry):
        litter(folder)

    assert desk.json("fsck") == checked
    assert "no damage" in Desk(backup, desk.folder).run("fsck").stdout
    newcomer = Desk(machine.home / "newcomer", desk.folder)
    report = newcomer.json("sync", remote, "--once")
    assert report["pulled"] and (report["problems"], report["objects_missing"]) == ([], 0)
    newcomer.run("registry", "load", registry)
    assert [(name, output) for name, is_done, output in tour(machine, desk) if not is_done] == []
    litter(machine.store)
    desk.run("purge", "--history", "--learned", "--yes")
    desk.run("fsck")
