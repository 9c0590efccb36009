"""A team in which only some have upgraded."""

import shutil

from support.inprocess import Desk
from support.mock_s3 import MockS3
from support.released import released
from support.teammates import ORIGIN


def test_what_the_release_left_unreadable_or_incomplete_is_mended_for_it_too(machine):
    older, shop, remote = released(machine), machine.repository("shop", ORIGIN), machine.home / "remote"
    desk = Desk(machine.store, shop)

    def old(*arguments, code=0):
        return older.run(*arguments, cwd=shop, code=code).stdout

    (shop / "runbook.md").write_text("# Runbook\nCall Zorblax on failure.\n")
    desk.run("doc", "add", "runbook.md")
    desk.run("sync", remote)
    desk.run("erase", "--text", "Zorblax", "--yes")
    old("doc", "approve", "runbook", code=1)
    old("sync")
    shutil.rmtree(remote / "projects")
    old("sync")
    assert "incomplete" in old("--store", machine.home / "first", "sync", remote)

    assert "Call ******* on failure." in desk.run("show", "runbook").stdout
    desk.run("fsck", "--repair")
    desk.run("sync")
    assert "incomplete" not in old("--store", machine.home / "second", "sync", remote)
    assert "Call ******* on failure." in old("--store", machine.home / "second", "show", "runbook")


def test_the_release_uses_a_bucket_that_is_remembered_with_its_settings(machine):
    shop = machine.repository("shop", ORIGIN)
    with MockS3() as bucket:
        env = {"AWS_ENDPOINT_URL": bucket.url, "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
        Desk(machine.store, shop).run("record", "Ours")
        machine.run("sync", "s3://bucket", cwd=shop, env=env)
        assert "s3://bucket: up to date" in released(machine).run("sync", cwd=shop, env=env).stdout


def test_the_release_reads_a_remote_whose_small_segments_were_merged(machine):
    older, shop, remote = released(machine), machine.repository("shop", ORIGIN), machine.home / "remote"
    desk = Desk(machine.store, shop)

    def old(store, *arguments):
        return older.run("--store", machine.home / store, *arguments, cwd=shop)

    for number in range(40):
        desk.run("record", f"Choice {number}")
        desk.run("sync", remote)
        if number == 5:
            old("early", "sync", remote)
    assert len(list(remote.glob("projects/*/segments/*"))) < 30
    for store in ("early", "late"):
        assert old(store, "sync", remote).stderr == ""
        assert old(store, "log", "--oneline").stdout.count("Choice") == 40
