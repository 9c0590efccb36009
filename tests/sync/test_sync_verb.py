import json
import shutil
import socket
import subprocess
import sys
import time

import anyio
import pytest

from memkit.store.store import Store
from support.machine import MEMKIT
from support.replicas import every_byte
from support.team import arguments, numbered
from support.teammates import Teammate

KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-too"}


@pytest.fixture
def ann(tmp_path):
    return Teammate(tmp_path, "ann")


@pytest.fixture
def bob(tmp_path):
    return Teammate(tmp_path, "bob")


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "remote"


@pytest.fixture
def silent_endpoint():
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.getsockname()[1]}"} | KEYS


def point_at(teammate, address):
    path = teammate.home / ".config/memkit/remotes.json"
    settings = json.loads(path.read_text())
    settings["remotes"][0]["remote"] = address
    path.write_text(json.dumps(settings))


def test_a_teammate_checks_the_cited_words_and_nothing_else_leaves(ann, bob, remote):
    words = "We need row locks, so take PostgreSQL."
    ann.say("private-before", words, "private-after")
    locator = ann.json("recall", "row locks")["candidates"][0]["evidenceId"]
    ann.run("record", "Use PostgreSQL", "--cite", locator, "--id", numbered(1))
    other = ann.repository("other", "git@git.example:acme/other.git")
    ann.run("record", "private-project", cwd=other)
    for name, text, option in (
        ("style", "Use tabs.", "--reference"),
        ("pay", "private-document", "--unlisted"),
    ):
        (ann.home / f"{name}.md").write_text(text)
        ann.run("doc", "add", ann.home / f"{name}.md", "--library", option)
    ann.run("token", "create", "private-client")
    sent = ann.json("sync", remote)["pushed"]

    assert bob.json("sync", remote)["pulled"] == sent
    [citation] = bob.json("show", numbered(1))["event"]["citations"]
    assert (citation["text"], citation["state"], citation["locator"]) == (words, "pinned", locator)
    assert "Use tabs." in bob.run("show", "style").stdout
    shared = every_byte(remote) + every_byte(bob.store)
    assert b"private-" not in shared
    assert str(ann.home).encode() not in shared

    ann.run("erase", "--text", "row locks", "--yes")
    assert "Cleared 1 object" in ann.run("sync").stdout
    assert "deleted text from 1 stored text" in bob.run("sync").stdout
    assert b"row locks" not in every_byte(remote) + every_byte(bob.store)


def test_text_that_an_offline_teammate_wrote_again_is_erased_too(ann, bob, remote):
    ann.run("record", "First", "-m", "The door code is tangerine.")
    ann.run("erase", "--text", "tangerine", "--yes")
    ann.run("sync", remote)
    bob.run("record", "Second", "-m", "The door code is tangerine.")
    bob.run("sync", remote)
    assert b"tangerine" not in every_byte(remote) + every_byte(bob.store)
    ann.run("sync")
    summaries = [event["summary"] for event in ann.json("brief")["recent_events"]]
    assert summaries == ["The door code is *********."] * 2


def test_status_shows_how_far_apart_they_are_and_a_conflict_is_no_failure(ann, bob, remote):
    ann.run("record", "Ours", "--id", numbered(1))
    ann.run("sync", remote)
    bob.run("record", "Theirs", "--id", numbered(1))
    assert "\nConflict: Two replicas" in bob.run("sync", remote).stdout
    ann.run("record", "Later")
    assert f"{remote}: 1 record to send, 2 records to fetch" in ann.run("status").stdout

    remote.rename(remote.with_name("away"))
    assert "Mount it" in ann.run("sync", code=1).stderr
    [status] = ann.json("status")["remotes"]
    assert (status["ahead"], status["reached"], "Mount it" in status["error"]) == (1, False, True)
    assert not remote.exists()
    assert "Forgot" in ann.run("sync", "--forget").stdout
    assert "no remote yet" in ann.run("sync", code=2).stderr


def test_fsck_heals_from_the_remote(ann, remote):
    project_id = ann.json("record", "Kept safe")["event"]["project"]
    ann.run("sync", remote)
    shutil.rmtree(Store(ann.store).project(project_id).blobs.folder)
    ann.run("fsck", code=1)
    ann.run("fsck", "--repair")
    assert ann.titles() == ["Kept safe"]


def test_a_wrong_remote_is_explained_and_not_remembered(ann, silent_endpoint):
    (ann.shop / "file").touch()
    no_keys = dict.fromkeys(
        ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"], silent_endpoint["AWS_ENDPOINT_URL"]
    )
    for typed, env, said in [
        ("origin", {}, "write it as ./origin"),
        ("https://git.example/x", {}, "Give a folder, or s3://"),
        ("./file", {}, "is a file"),
        (ann.store / "inner", {}, "is a store, or inside one"),
        ("./absent/deeper", {}, "Mount it or make it"),
        ("s3://bucket/../up", silent_endpoint, "not an S3 address"),
        ("s3://bucket", no_keys, "no S3 credentials were found"),
    ]:
        done = ann.run("sync", typed, env=env, code=None)
        assert done.returncode and said in done.stderr, done.stderr
    assert not (ann.home / ".config/memkit/remotes.json").exists()


def test_s3_without_its_library_says_what_to_install(ann, silent_endpoint):
    script = "import sys; sys.modules['obstore'] = None; from memkit.tools.main import main; main()"
    command = [sys.executable, "-c", script, "sync", "s3://bucket"]
    done = subprocess.run(
        command, cwd=ann.shop, env=ann.env | silent_endpoint, capture_output=True, text=True
    )
    assert (done.returncode, "`s3` extra" in done.stderr) == (1, True)


@pytest.mark.anyio
async def test_a_server_sends_what_any_process_writes_and_fetches_at_start(ann, bob, remote):
    ann.run("sync", remote)
    bob.run("record", "From bob")
    bob.run("sync", remote)
    async with ann.serve("--profile", "team", cwd=ann.shop):
        await until(lambda: ann.titles() == ["From bob"])
        ann.run("record", "From ann")
        await until(lambda: b"From ann" in every_byte(remote))


@pytest.mark.anyio
async def test_a_silent_remote_holds_up_no_tool_or_status(ann, remote, silent_endpoint):
    ann.run("sync", remote)
    point_at(ann, "s3://bucket/prefix")
    # A request would wait for two minutes.
    with anyio.fail_after(100):
        async with ann.serve("--profile", "team", cwd=ann.shop, env=silent_endpoint) as session:
            await until(lambda: len(list(ann.store.glob("cache/sync-*.project"))) == 2)
            assert not (await session.call_tool("record_project_memory", arguments())).is_error
            assert ann.json("status", env=silent_endpoint)["remotes"][0]["error"] == "a sync is under way."
        [status] = ann.json("status", env=silent_endpoint)["remotes"]
        assert (status["ahead"], status["reached"]) == (2, False)


async def until(holds):
    deadline = time.monotonic() + 90
    while not holds():
        assert time.monotonic() < deadline
        await anyio.sleep(0.2)


def test_a_server_exits_while_a_request_is_unanswered(ann, remote):
    ann.run("sync", remote)
    point_at(ann, "s3://bucket/prefix")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(90)
        env = ann.env | KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with (
            subprocess.Popen([MEMKIT, "serve"], cwd=ann.shop, env=env, **pipes) as server,
            listener.accept()[0],
        ):
            assert (server.communicate(timeout=60), server.returncode) == ((b"", b""), 0)
