"""The real program, on a disk that is really full or read-only, and really short of descriptors."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.machine import MEMKIT
from support.team import Caller, arguments, numbered
from support.teammates import Teammate

READS = [
    ("recall", "row locks"),
    ("brief",),
    ("search", "postgresql"),
    ("log",),
    ("show", numbered(1)),
    ("fsck",),
]


@pytest.fixture
def ann(tmp_path):
    return Teammate(tmp_path, "ann")


def fill_store(ann, run):
    ann.say("We need row locks, so take PostgreSQL.")
    run("capture")
    run("record", "Use PostgreSQL", "--id", numbered(1))


def assert_readable(run):
    for read in READS:
        printed = run(*read).stdout
        assert "PostgreSQL" in printed or "no damage" in printed, printed


def assert_explained(done, *causes):
    """It worked, or it said why not."""
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    said = (done.stdout + done.stderr).lower()
    assert done.returncode == 0 or (done.returncode == 1 and any(cause in said for cause in causes)), done


def state_of(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("with_cache", [False, True])
def test_a_read_only_backup_is_read_without_being_written_to(ann, tmp_path, with_cache):
    fill_store(ann, ann.run)
    copy = tmp_path / "backup"
    shutil.copytree(ann.store, copy) if with_cache else ann.run("backup", copy)
    subprocess.run(["chmod", "-R", "a-w", copy], check=True)
    ann.say("Said after the backup.")
    before = state_of(copy)
    try:
        assert_readable(lambda *words: ann.run("--store", copy, *words))
        ann.run("--store", copy, "status")
        ann.run("--store", copy, "backup", tmp_path / "second")
        for words in [
            ("record", "More"),
            ("capture",),
            ("sync", tmp_path / "remote"),
            ("erase", "--text=locks", "-y"),
        ]:
            assert "read-only" in ann.run("--store", copy, *words, code=1).stderr
        assert state_of(copy) == before
    finally:
        subprocess.run(["chmod", "-R", "u+w", copy], check=True)


def work(ann, turn):
    """One of everything that writes, caches included."""
    ann.say(f"Turn {turn} was about word{turn}x.")
    return [
        ("record", f"Event {turn}", "--id", numbered(100 + turn)),
        ("capture",),
        ("recall", f"word{turn}x"),
        ("search", "event"),
        ("sync", ann.home / "remote"),
        ("erase", "--text", f"word{turn - 1}x", "--yes"),
        ("rebuild",),
        ("brief",),
    ]


def assert_recovers(ann, run, turns):
    for words in work(ann, turns):
        if words[0] != "rebuild":
            run(*words)
    assert_readable(run)
    assert f"word{turns}x" in run("recall", f"word{turns}x").stdout


@pytest.mark.full
def test_too_many_open_files_is_explained_and_passes(ann):
    fill_store(ann, ann.run)
    acknowledged, failures = [], 0
    for turn, limit in enumerate([6, 8, 10, 13, 17]):
        for words in work(ann, turn):
            command = ["sh", "-c", f'ulimit -n {limit} && exec "$@"', "sh", MEMKIT, *map(str, words)]
            done = subprocess.run(
                command, cwd=ann.shop, env=ann.env, capture_output=True, text=True, timeout=120
            )
            assert_explained(done, "too many open files", "open-file", "nothing in the store matches")
            failures += done.returncode
            acknowledged += words[1:2] * (words[0] == "record" and done.returncode == 0)
    assert failures and acknowledged
    assert_recovers(ann, ann.run, turn + 1)
    assert set(acknowledged) <= set(ann.titles())


class Volume:
    """A small tmpfs, in a mount namespace of its own."""

    def __init__(self, teammate, folder):
        self.teammate, self.folder = teammate, folder
        folder.mkdir(parents=True)
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo ready && exec cat'
        self._holder = subprocess.Popen(
            ["unshare", "--mount", *as_root, "sh", "-c", script, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n", "cannot mount a tmpfs in a namespace"
        as_root = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.enter = [
            "nsenter",
            f"--target={self._holder.pid}",
            "--mount",
            *as_root,
            "env",
            "-C",
            teammate.shop,
        ]

    def call(self, *command):
        command = [*map(str, [*self.enter, *command])]
        return subprocess.run(command, env=self.teammate.env, capture_output=True, text=True, timeout=300)

    def run(self, *words):
        done = self.call(MEMKIT, *words)
        assert done.returncode == 0, done
        return done

    def leave(self, kilobytes):
        """Fill it, but for this much."""
        self.call(
            "sh", "-c", f'cat /dev/zero >>"$0"; truncate -s -{kilobytes}K "$0"', self.folder / "ballast"
        )

    def free(self):
        self.call("rm", self.folder / "ballast")

    def close(self):
        self._holder.communicate()


@pytest.fixture
def volume(ann):
    mounted = Volume(ann, ann.store.parent)
    fill_store(ann, mounted.run)
    yield mounted
    mounted.close()


@pytest.mark.full
def test_a_full_disk_is_explained_and_passes(ann, volume):
    acknowledged, failures = [], 0
    for turn, kilobytes in enumerate([0, 24, 100, 300]):
        for words in work(ann, turn):
            volume.leave(kilobytes)
            done = volume.call(MEMKIT, *words)
            assert_explained(done, "space", "nothing in the store matches")
            failures += done.returncode
            acknowledged += words[1:2] * (words[0] == "record" and done.returncode == 0)
        volume.free()
    assert failures and acknowledged
    assert_recovers(ann, volume.run, turn + 1)
    events = json.loads(volume.run("brief", "--json").stdout)["recent_events"]
    assert set(acknowledged) <= {event["title"] for event in events}


@pytest.mark.full
@pytest.mark.anyio
async def test_a_server_outlives_a_full_disk(ann, volume):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    command, *rest = map(str, [*volume.enter, MEMKIT, "serve"])
    server = StdioServerParameters(command=command, args=rest, env=ann.env)
    with (ann.home / "log").open("w") as log:
        async with stdio_client(server, errlog=log) as streams, ClientSession(*streams) as session:
            await session.initialize()
            for turn, kilobytes in enumerate([0, 8, 24, 48, 100, 200]):
                ann.say(f"Turn {turn} was about word{turn}x.")
                calls = [
                    ("record_project_memory", arguments(f"word{turn}x", request_id=numbered(100 + turn))),
                    ("memkit_recall", {"query": f"word{turn}x"}),
                    ("search_project_memory", {"query": f"word{turn}x"}),
                ]
                for call in calls:
                    volume.leave(kilobytes)
                    reply = await session.call_tool(*call)
                    assert not reply.is_error or "space" in reply.content[0].text.lower(), reply
                volume.free()
                for call, key in zip(calls, ["event", "candidates", "results"], strict=True):
                    reply = await session.call_tool(*call)
                    assert f"word{turn}x" in json.dumps(reply.structured_content[key]), reply
    assert "Traceback" not in Path(log.name).read_text()
    volume.run("fsck")


@pytest.mark.full
def test_a_read_only_mount_is_read_and_refuses_writes(ann, volume):
    assert volume.call("mount", "-o", "remount,ro", volume.folder).returncode == 0
    assert_readable(volume.run)
    for words in work(ann, 1):
        assert_explained(volume.call(MEMKIT, *words), "read-only")
    assert volume.call("mount", "-o", "remount,rw", volume.folder).returncode == 0
    assert_recovers(ann, volume.run, 2)


def test_a_hundred_projects_fit_in_the_open_files_that_macos_allows(machine):
    for number in range(100):
        (folder := machine.home / f"project{number}").mkdir()
        Caller.owner(machine.store, folder).record("Feed the walrus")
    for words in (["project", "list"], ["rebuild"], ["erase", "--text", "walrus", "--yes"], ["fsck"]):
        command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", MEMKIT, *words]
        done = subprocess.run(command, env=machine.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
