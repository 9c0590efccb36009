"""One answer to what belongs to a project or a folder, whoever asks."""

import gzip
import json
import os
import shutil
import unicodedata
import uuid
from hashlib import sha256

import pytest

from memkit.store.snapshot import Project
from memkit.store.store import Store
from memkit.tools.capture.exclusions import exclude
from memkit.tools.common.area import Area
from memkit.tools.history.refresh import Refresher
from support.erasing import holding
from support.history import Chat, recalled
from support.released import released
from support.transcripts import jsonl

ORIGIN = "git@example.org:acme/shop.git"
TIME = "2026-03-01T09:00:00.000Z"


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(*records))


def codex(machine, text, folder, **header):
    thread = str(uuid.uuid4())
    payloads = [
        ("session_meta", {"id": thread, "cwd": str(folder), **header}),
        ("event_msg", {"type": "user_message", "message": text}),
    ]
    path = machine.home / f".codex/sessions/2026/03/01/rollout-2026-03-01T09-00-00-{thread}.jsonl"
    write(path, *({"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in payloads))


def gemini(machine, text, folder):
    digest = sha256(str(folder).encode()).hexdigest()
    header = {"sessionId": str(uuid.uuid4()), "projectHash": digest}
    message = {"id": str(uuid.uuid4()), "timestamp": TIME, "type": "user", "content": text}
    write(machine.home / f".gemini/tmp/{digest}/chats/session-1.jsonl", header, message)


@pytest.fixture
def shop(machine):
    """Each conversation says one bird's name, and `flock`."""
    shop = machine.repository("shop", ORIGIN)
    (shop / "client/deep").mkdir(parents=True)
    machine.git(shop, "worktree", "add", machine.home / "gone")
    shutil.rmtree(machine.home / "gone")
    (machine.home / "alias").symlink_to(shop)
    clone = machine.repository("clone", "https://example.org/acme/shop")
    for bird, folder in {
        "avocet": shop,
        "bunting": shop / "client",
        "corncrake": shop / "deleted",
        "dunlin": clone / "client",
        "egret": machine.home / "gone",
        "fulmar": machine.home / "alias/client",
        "wren": machine.repository("shop-two", "git@example.org:acme/other.git"),
    }.items():
        Chat(machine, folder).user(f"flock {bird}")
    codex(machine, "flock gannet", machine.home / ".codex/worktrees/1a/shop", git={"repository_url": ORIGIN})
    codex(machine, "flock yellowhammer", machine.home / ".codex/worktrees/2b/shop")
    gemini(machine, "flock heron", shop)
    gemini(machine, "flock ibis", shop / "client/deep")
    gemini(machine, "flock zebrafinch", machine.home)
    return shop


IN_CLIENT = {"bunting", "dunlin", "fulmar", "ibis"}
IN_SHOP = IN_CLIENT | {"avocet", "corncrake", "egret", "gannet", "heron"}
EVERY = IN_SHOP | {"wren", "yellowhammer", "zebrafinch"}


def stored(machine):
    return {bird for bird in EVERY if holding(machine.store, bird)}


@pytest.mark.parametrize(("below", "birds"), [("", IN_SHOP), ("client", IN_CLIENT)])
@pytest.mark.parametrize("when", ["first", "later", "after an upgrade"])
def test_an_exclusion_keeps_out_what_it_would_erase(machine, shop, below, birds, when):
    if when != "first":
        (machine if when == "later" else released(machine)).run("capture")
    done = machine.run("exclude", "--erase", "--yes", shop / below)
    assert f"matches {0 if when == 'first' else len(birds)} archived conversations" in done.stdout
    machine.run("capture")
    assert stored(machine) == EVERY - birds


@pytest.mark.parametrize("name", ["./shop", "./alias/client", "shop"])
def test_recall_log_and_erase_mean_the_same_conversations(machine, shop, name):
    machine.run("capture")
    name = "acme/shop" if name == "shop" else name
    assert {text.split()[1] for text in recalled(machine, "flock", "-n", 20, "--project", name)} == IN_SHOP
    assert len(machine.run("log", "--oneline", "--project", name).stdout.splitlines()) == len(IN_SHOP)
    machine.run("erase", "--project", name, "--yes")
    assert stored(machine) == EVERY - IN_SHOP


def test_a_plain_folder_covers_what_is_below_it_and_a_linked_fork_is_one_project(machine):
    (notes := machine.home / "notes").mkdir()
    upstream, fork = machine.repository("up", ORIGIN), machine.repository("fork", "git@example.org:me/shop")
    machine.run("record", "Start", cwd=upstream)
    machine.run("project", "link", "shop", cwd=fork)
    for bird, folder in (("avocet", notes), ("bunting", notes / "a"), ("egret", upstream), ("wren", fork)):
        Chat(machine, folder).user(f"flock {bird}")
    for folder, birds in ((notes, ["avocet", "bunting"]), (fork, ["egret", "wren"])):
        assert sorted(recalled(machine, "flock", "--project", folder)) == [f"flock {b}" for b in birds]
        machine.run("erase", "--project", folder, "--yes")
        assert stored(machine).isdisjoint(birds)


def test_a_conversation_that_passed_through_an_excluded_folder_loses_that_stretch(machine):
    shop = machine.repository("shop")
    chat = Chat(machine, shop).user("flock avocet")
    (side := chat.path.with_suffix("") / "tool-results").mkdir(parents=True)
    for folder, bird in ((shop, "egret"), (shop / "client", "bunting")):
        chat.folder = str(folder)
        (side / f"output-{len(bird)}.txt").write_text(f"long output of the {bird}")
        chat.tool(f"<persisted-output>Saved to {side}/output-{len(bird)}.txt</persisted-output>")
    chat.user("flock dunlin")
    machine.run("capture")
    assert machine.json("exclude", "--erase", "--yes", shop / "client")["archivedConversations"] == 1
    assert stored(machine) == {"avocet", "egret"}


@pytest.mark.parametrize("now", ["elsewhere/{}", "elsewhere/{}.gz", "{folder}/{}.gz"])
def test_excluding_a_moved_or_packed_transcript_erases_what_was_archived_before(machine, now):
    chat = Chat(machine).user("flock dunlin")
    Chat(machine).user("flock egret")
    machine.run("capture")
    assert stored(machine) == {"dunlin", "egret"}
    moved = chat.path.parents[1] / now.format(chat.path.name, folder=chat.path.parent.name)
    moved.parent.mkdir(exist_ok=True)
    moved.write_bytes((gzip.compress if now.endswith(".gz") else bytes)(chat.path.read_bytes()))
    chat.path.unlink()
    assert machine.json("exclude", "--erase", "--yes", moved)["archivedConversations"] == 1
    assert stored(machine) == {"egret"}


@pytest.fixture
def folding_disk(monkeypatch):
    """As on macOS, a path finds its file in any case and any Unicode form."""
    listdir = os.listdir

    def fold(name):
        return unicodedata.normalize("NFD", name).casefold()

    def found(path):
        if (
            not isinstance(path, str | os.PathLike)
            or not (path := os.fspath(path)).startswith("/")
            or path == "/"
        ):
            return path
        parent, name = os.path.split(path.rstrip("/"))
        try:
            names = listdir(parent := found(parent))
        except OSError:
            names = []
        return os.path.join(parent, next((own for own in names if fold(own) == fold(name)), name))

    for name in ("stat", "lstat", "listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, *a, real=real, **k: real(found(path), *a, **k))


def test_another_spelling_on_a_disk_that_ignores_case_is_excluded_too(machine, folding_disk):
    (folder := machine.home / unicodedata.normalize("NFD", "Café")).mkdir()
    for bird, name in (("avocet", "CAFÉ"), ("bunting", "café/Deleted"), ("wren", "Cafeteria")):
        Chat(machine, machine.home / name).user(f"flock {bird}")
    store = Store(machine.store)
    assert exclude(store, str(machine.home / "cAFÉ"))[0].path == str(folder)
    store.shared(Refresher).refresh()
    assert stored(machine) == {"wren"}


def test_on_other_disks_case_tells_two_folders_apart(machine):
    (machine.home / "Shop").mkdir()
    area, other = Area(Store(machine.store), {}).add_folder(f"{machine.home}/Shop"), f"{machine.home}/shop"
    assert area.holds(other, Project(other)) == os.path.exists(other)


def test_an_exclusion_holds_after_its_own_words_were_erased(machine):
    machine.run("exclude", "/srv/Zorblax")
    machine.run("erase", "--text", "Zorblax", "--yes")
    Chat(machine, "/srv/Zorblax/app").user("flock avocet")
    assert json.loads(machine.run("capture", "--json").stdout)["archivedFiles"] == 0
