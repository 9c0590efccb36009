"""`memkit sync --history`: one person's conversations on all their machines."""

import json
import random
import shutil
import subprocess
import time

import pytest

from support.erasing import holding
from support.learned import GLOBAL, UNANCHORED
from support.machine import MEMKIT
from support.own_machines import PASSPHRASE, Own, decrypted
from support.serving import piped
from support.work import Work, listed

KEY = "ghp_" + "k3Jd9sLq0Zx7Vb2Nm5Tr8Wy1Hc4Fg6PaEu0i"
CODE = "def total_cents(basket):\n    return sum(item.cents * item.count for item in basket)\n"


@pytest.fixture
def desk(tmp_path):
    return Own(tmp_path, "desk")


@pytest.fixture
def lap(tmp_path):
    return Own(tmp_path, "lap")


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_everything_works_on_the_other_machines_conversations(desk, lap):
    work = desk.work().user("Total the marmalade in cents")
    work.use("Write", {"file_path": f"{desk.shop}/cart.py", "content": CODE}).assistant("Done.")
    for own in (desk, lap):
        own.run("memory", "enable")
    with piped(desk, "serve") as server:
        server.initialize()
        memory = {"operation": "create", "interpretation": "Jam is sticky", "provenance": UNANCHORED}
        assert not server.call("memkit_memory_write", **memory, scope=GLOBAL)["isError"]
    first = desk.run("sync", "--history", desk.remote, "--name", "desk")
    assert "cannot be recovered" in first.stderr
    assert lap.join()["other_machines"] == ["desk"]

    [hit] = lap.json("recall", "marmalade", "--project", ".", cwd=lap.shop)["candidates"]
    assert hit["machine"] == "desk" and "claude-code on desk" in lap.run("recall", "marmalade").stdout
    assert [own.json("show", hit["evidenceId"])["outcome"] for own in (desk, lap)] == ["verified", "archived"]
    assert [one["machine"] for one in listed(lap)] == ["desk"]
    (lap.shop / "cart.py").write_text(CODE)
    assert "claude-code on desk" in lap.run("why", "cart.py:2", cwd=lap.shop).stdout
    event = lap.json("record", "Use cents", "--cite", hit["evidenceId"], cwd=lap.shop)["event"]
    assert "Total the marmalade" in lap.run("show", event["id"], cwd=lap.shop).stdout
    with piped(lap, "serve") as server:
        server.initialize()
        assert "Jam is sticky" in str(server.call("memkit_memory_recall", query="jam"))
    assert "Total the marmalade" in lap.run("continue", "--print", cwd=lap.shop).stdout

    [restored] = lap.json("restore", work.session, "--into", lap.shop)["files"]
    assert "lap-shop" in restored["path"] and files_of(lap.home / ".claude") == {
        lap.home / restored["path"]: work.path.read_bytes()
    }
    assert len(lap.found("marmalade")) == 1


def test_the_remote_shows_nothing_and_the_format_page_is_enough_to_read_it(desk):
    noise = random.Random(1).randbytes(200_000).hex()
    desk.work().turn("The gate code is tangerine-walrus", noise)
    desk.join()
    stored = b"".join(
        bytes(path.relative_to(desk.remote)) + data for path, data in files_of(desk.remote).items()
    )
    hashes = [path.name for path in desk.store.glob("history/blobs/*/*")]
    for secret in ("tangerine", "desk", ".claude", noise[:16], *hashes):
        assert secret.encode() not in stored
    assert not any(bytes.fromhex(name) in stored for name in hashes)
    assert b"tangerine-walrus" in decrypted(desk.remote) and noise[:99].encode() in decrypted(desk.remote)

    settings = desk.home / ".config/memkit/history-remotes.json"
    master = json.loads(settings.read_text())["remotes"][0]["key"]["master"]
    desk.run("backup", desk.home / "backup")
    assert settings.stat().st_mode & 0o777 == 0o600
    assert holding(desk.store, master, PASSPHRASE) == holding(desk.home / "backup", master) == []


def test_a_passphrase_is_checked_before_any_write_and_can_be_changed(desk, lap, tmp_path):
    def refusal(own, passphrase):
        env = {"MEMKIT_PASSPHRASE": passphrase}
        done = own.run("sync", "--history", own.remote, env=env, code=None)
        assert done.returncode and not own.store.exists()
        return done.stderr

    assert "too short" in refusal(desk, "hunter2") and not desk.remote.exists()
    assert "no remote yet" in desk.run("sync", "--history", code=2).stderr
    desk.work().turn("Hello marmalade", "Hi")
    desk.join()
    before = files_of(desk.remote)
    assert "does not open" in refusal(lap, "another long passphrase") and files_of(desk.remote) == before
    lap.join()

    before, new = files_of(desk.remote), "a new and longer one"
    desk.run("sync", "--history", "--change-passphrase", env={"MEMKIT_NEW_PASSPHRASE": new})
    assert {path.parent.name for path in before.keys() ^ files_of(desk.remote).keys()} == {"keys"}
    del lap.env["MEMKIT_PASSPHRASE"]
    assert lap.sync()["problems"] == []
    third = Own(tmp_path, "third")
    assert "does not open" in refusal(third, PASSPHRASE)
    third.join(env={"MEMKIT_PASSPHRASE": new})
    assert third.found("marmalade") == [("Hello marmalade", "desk")]


def test_two_machines_that_set_up_at_once_end_with_one_key(desk, lap):
    def start(own):
        own.work().user(f"marmalade of {own.name}")
        command = [MEMKIT, "sync", "--history", own.remote, "--name", own.name]
        return subprocess.Popen(command, env=own.env, cwd=own.home, stderr=subprocess.PIPE, text=True)

    for process in [start(desk), start(lap)]:
        errors = process.communicate(timeout=120)[1]
        assert process.returncode == 0 or "no history was sent" in errors, errors
    for own in (desk, lap, desk):
        assert own.join()["problems"] == []
    assert len(list(desk.remote.glob("private/keys/*"))) == 1
    assert desk.found("marmalade") == lap.found("marmalade") and len(lap.found("marmalade")) == 2


def test_an_erased_key_comes_back_from_no_machine_and_leaves_the_remote(desk, lap):
    desk.work().turn(f"Use {KEY} to deploy", "Deployed.")
    held = lap.work().turn("Hello", "Hi")
    for own in (desk, lap, desk):
        own.join()
    # The laptop is offline, and says it in a message that the desk has never seen.
    held.user(f"Is {KEY} still good?")
    lap.run("capture")
    assert "Not yet taken by: lap" in desk.run("erase", "--text", KEY, "--yes").stdout
    assert desk.sync()["erasures_not_taken_by"] == ["lap"]
    assert KEY.encode() not in decrypted(desk.remote)

    lap.sync()
    held.assistant("It is not.")
    for own in (lap, desk, lap, desk):
        report = own.sync()
        assert report["problems"] == [] and KEY.encode() not in decrypted(desk.remote)
    assert report["erasures_not_taken_by"] == []
    for own in (desk, lap):
        assert holding(own.store, KEY) == [] and own.found("still good") and own.found("It is not")
        own.run("fsck")


def test_a_large_incoming_erasure_waits_for_confirmation(desk, lap):
    for number in range(12):
        desk.work().user(f"marmalade {number}")
    desk.join(), lap.join()
    desk.run("erase", "--text", "marmalade", "--yes")
    desk.sync()
    assert lap.sync()["blobs_to_confirm"] > 10 and lap.found("marmalade") == []
    assert holding(lap.store, "marmalade") and desk.sync()["erasures_not_taken_by"] == ["lap"]
    lap.run("erase", "--confirm", "--yes")
    lap.sync()
    assert holding(lap.store, "marmalade") == [] and desk.sync()["erasures_not_taken_by"] == []


def test_an_exclusion_holds_for_the_other_machines_clone(desk, lap):
    desk.work().user("marmalade on the desk")
    desk.join(), lap.join()
    lap.work().user("marmalade before it knew")
    lap.run("capture")
    desk.run("exclude", desk.shop, "--erase", "--yes")
    desk.sync()
    lap.work().user("marmalade not yet captured")
    Work(lap, "/src/blog").user("marmalade elsewhere")
    lap.sync(), desk.sync()
    assert desk.found("marmalade") == lap.found("marmalade") == [("marmalade elsewhere", "lap")]
    assert decrypted(desk.remote).count(b"marmalade") == 1


@pytest.mark.parametrize("area", ["segments", "blobs"])
@pytest.mark.parametrize("harm", ["changed", "swapped", "truncated", "withheld"])
def test_a_harmed_object_is_never_indexed_and_makes_a_miss_inconclusive(desk, lap, area, harm):
    rng = random.Random(2)
    for word in ("marmalade", "chutney"):
        desk.work().turn(word, rng.randbytes(50_000).hex())
        desk.join()
    whole, (*_, other, target) = (
        files_of(desk.remote),
        sorted(desk.objects(area), key=lambda p: p.stat().st_size),
    )
    data = whole[target]
    if harm == "withheld":
        target.unlink()
    else:
        harmed = {"changed": data[:40] + bytes([data[40] ^ 1]) + data[41:], "swapped": whole[other]}
        target.write_bytes(harmed.get(harm, data[:-1]))
    report = lap.join()
    assert report["objects_missing"] or report["behind"]
    assert "inconclusive" in [lap.json("recall", word)["outcome"] for word in ("marmalade", "chutney")]
    lap.run("fsck")

    desk.sync("--repair"), lap.sync()
    assert len(lap.found("marmalade chutney")) == 2 and lap.json("recall", "zq")["outcome"] == "no_match"


def test_the_remote_heals_a_store_and_a_store_the_remote(desk, lap):
    desk.work().turn("marmalade", random.Random(3).randbytes(200_000).hex())
    desk.join(), lap.join()
    for blob in lap.store.glob("history/blobs/*/*"):
        blob.write_bytes(b"rot")
    lap.run("fsck", code=1)
    lap.run("fsck", "--repair")
    shutil.rmtree(desk.remote / "private")
    assert any("has lost" in problem for problem in lap.sync()["problems"])
    assert lap.found("marmalade") == [("marmalade", "desk")] and b"marmalade" in decrypted(desk.remote)


def test_cost_follows_what_is_new_beside_a_teams_remote(desk, lap):
    work = desk.work().turn("Hello", "Hi")
    desk.run("record", "Use cents", cwd=desk.shop)
    desk.run("sync", desk.remote, cwd=desk.shop)
    desk.join()
    assert desk.sync()["traffic"]["requests"] <= 4
    costs = []
    for number in range(40):
        work.turn(f"marmalade {number}", "Done.")
        costs.append(desk.sync()["traffic"]["requests"])
    assert sorted(costs)[30] <= 8 and len(desk.objects("segments")) < 30
    lap.join()
    assert lap.found('"marmalade 39"') and lap.json("sync", desk.remote, cwd=lap.shop)["problems"] == []


def test_a_server_keeps_it_up_and_purge_stops_it(desk, lap):
    desk.join(), lap.join()
    desk.work().user("marmalade")
    with piped(desk, "serve") as sender, piped(lap, "serve") as receiver:
        sender.initialize(), receiver.initialize()
        deadline = time.monotonic() + 120
        while not receiver.call("memkit_recall", query="marmalade")["structuredContent"]["candidates"]:
            assert time.monotonic() < deadline
            # A write of its own has the laptop sync before its idle minute is over.
            lap.work().user("Hello")
            time.sleep(0.5)
    assert "encrypted history of desk, lap" in lap.run("status").stdout
    assert "Stops syncing" in lap.run("purge", "--history", "--yes").stderr
    lap.run("sync", "--history", code=2)
