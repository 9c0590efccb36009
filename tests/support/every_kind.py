"""Filling a store with every kind of record, through the verbs and tools that write them."""

import json
import zipfile
from unittest import mock

from memkit.store import system
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.secrets.stored import keep_number, stored_secret
from support.history import Chat
from support.inprocess import Desk
from support.learned import GLOBAL, UNANCHORED, guards
from support.own_machines import PASSPHRASE
from support.team import numbered

ORIGIN = "https://git.example.invalid/team/shop.git"
SESSION, REWRITTEN_SESSION = numbered(101), numbered(102)
DECISION, CORRECTION, HANDOFF, ERASED_EVENT, TWICE_ERASED, ADOPTED = map(numbered, range(1, 7))


def fill(machine):
    """Returns a desk in the project, and the ids that were made on the way."""
    (machine.home / ".gitconfig").write_text("[user]\nname = Test Author\n")
    desk = Desk(machine.store, machine.repository("shop", ORIGIN))
    with _as_replica("first"):
        ids = _history(machine, desk)
        _events(desk, ids)
        _documents(machine, desk)
        _access(desk)
        ids |= _learned(desk, ids["cited"])
        ids["quarantined"] = _quarantined(machine, desk)
        _erasures(desk, ids)
        _erased_secret(machine, desk)
        _sync(machine, desk)
        _sync_history(machine, desk)
        desk.run("fsck")
    return desk, ids


def _as_replica(name):
    return mock.patch.object(system, "machine_name", name.encode)


def _locator(desk, query):
    return desk.json("recall", query)["candidates"][0]["evidenceId"]


def _history(machine, desk):
    chat = Chat(machine, desk.folder, SESSION).user("Which database should hold the orders?")
    desk.run("capture")
    chat.assistant("PostgreSQL, because orders need transactions.").tool("17 migrations applied", "make db")
    chat.user("The door code is heliotrope and the kettle is broken.").user("Forget the marmalade recipe.")
    rewritten = Chat(machine, desk.folder, REWRITTEN_SESSION).user("Цены кэшируются десять минут.")
    desk.run("capture")
    rewritten.path.unlink()
    rewritten.user("Prices are cached for an hour.")
    _export(machine.home / "exports")
    desk.run("source", "add", "chatgpt", machine.home / "exports")
    Chat(machine, desk.folder, numbered(103), root="attic").user("The attic holds a gramophone.")
    desk.run("source", "add", "claude-code", machine.home / "attic")
    desk.run("exclude", machine.repository("private"))
    Chat(machine, machine.home / "private", numbered(104)).user("The diary mentions a zeppelin.")
    desk.run("capture")
    names = {"cited": "transactions", "rewritten": "кэшируются", "zipped": "invoices", "hidden": "gramophone"}
    ids = {name: _locator(desk, word) for name, word in (names | {"erased": "marmalade"}).items()}
    desk.run("source", "remove", "claude-code", machine.home / "attic")
    return ids


def _export(folder):
    message = {"id": "m1", "author": {"role": "user"}, "create_time": 1772355600}
    message["content"] = {"content_type": "text", "parts": ["Round the invoices half to even."]}
    mapping = {"m1": {"id": "m1", "message": message, "parent": None, "children": []}}
    conversation = {"title": "Rounding", "mapping": mapping, "current_node": "m1", "id": numbered(105)}
    folder.mkdir()
    with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps([conversation]))


def _record(desk, event_id, title, *options):
    day = f"2026-03-{int(event_id[-2:], 16):02}T12:00:00Z"
    desk.run("record", title, "--id", event_id, "--at", day, "--source", "ci:build-81", *options)


def _events(desk, ids):
    _record(desk, DECISION, "Use MySQL", "-m", "It is what we know.")
    _record(desk, CORRECTION, "Use PostgreSQL", "--supersedes", DECISION, "--cite", ids["cited"])
    desk.run("standing", CORRECTION)
    _record(desk, HANDOFF, "Checkout is half done", "--type", "handoff", "--details", "Refunds are next.")
    _record(desk, ERASED_EVENT, "A note about the walrus")
    _record(desk, TWICE_ERASED, "Keep vermilion apart from turquoise")


def _documents(machine, desk):
    guide, standard = machine.home / "guide.md", machine.home / "standard.md"
    guide.write_text("# Release guide\n\nRelease on Mondays.\n")
    desk.run("doc", "add", guide)
    guide.write_text("# Release guide\n\nRelease on Tuesdays.\n")
    desk.run("doc", "add", guide)
    desk.run("doc", "approve", "guide", "--required")
    standard.write_text("# Naming standard\n\nTables have plural names.\n")
    desk.run("doc", "add", standard, "--library")
    desk.run("registry", "example", machine.home / "registry")
    desk.run("registry", "load", machine.home / "registry")


def _access(desk):
    desk.run("token", "create", "builder", "--write")
    desk.run("token", "create", "leaver")
    desk.run("token", "revoke", "leaver")


def _learned(desk, cited):
    def write(operation, **arguments):
        return desk.call("memkit_memory_write", operation=operation, **arguments)

    desk.run("memory", "enable")
    anchored = {"kind": "verified", "evidence_ids": [cited]}
    first = write("create", interpretation="Orders live in a database.", provenance=anchored)
    revision = {"memory_id": first["memoryId"], "expected_revision": 1, "provenance": anchored}
    memory = write("revise", interpretation="Orders live in PostgreSQL.", **revision)
    write("reinforce", salience=80, **guards(memory))
    skill = {"name": "migrate", "description": "Apply migrations", "instructions": "Run make db."}
    sources = [{"memory_id": memory["memoryId"], "revision": 2}]
    candidate = write("propose_skill_candidate", sources=sources, artifact=skill)["candidate"]["candidateId"]
    review = {"expected_state": "pending_review", "decision": "approved", "review_note": "It works."}
    write("review_skill_candidate", candidate_id=candidate, **review)
    doomed = write("create", interpretation="The narwhal is a hunch.", provenance=UNANCHORED, scope=GLOBAL)
    desk.call("memkit_memory_delete", kind="memory", **guards(doomed))
    return {"memory": memory["memoryId"], "candidate": candidate}


def _quarantined(machine, desk):
    chat = Chat(machine, desk.folder, numbered(106)).user("Parcels leave at noon.")
    provenance = {"kind": "verified", "evidence_ids": [_locator(desk, "parcels")]}
    memory = desk.call(
        "memkit_memory_write", operation="create", interpretation="Noon.", provenance=provenance
    )
    chat.path.write_bytes(chat.path.read_bytes().replace(b"noon", b"midnight"))
    desk.call("memkit_memory_inspect", kind="revision", memory_id=memory["memoryId"])
    return memory["memoryId"]


def _erasures(desk, ids):
    desk.run("erase", "--text", "heliotrope", "--yes")
    desk.run("erase", ids["erased"], "--yes")
    desk.run("erase", "--event", ERASED_EVENT, "--yes")


def _erased_secret(machine, desk):
    Chat(machine, desk.folder).user("Push with gh" + "p_" + "a1B2" * 9)
    store = Store(machine.store)
    secret = stored_secret(store, 1)
    keep_number(store, secret, Actor())
    store.close()
    desk.run("erase", "--text", secret.spellings[0], "--yes")


def _sync(machine, desk):
    """A teammate adds an event, and both erase from one blob at once."""
    remote, teammate = machine.home / "remote", Desk(machine.home / "teammate", desk.folder)
    remote.mkdir()
    desk.run("sync", remote, "--once")
    with _as_replica("second"), mock.patch.dict("os.environ", MEMKIT_AUTO_SOURCES="0"):
        teammate.run("sync", remote, "--once")
        _record(teammate, ADOPTED, "Ship from the northern warehouse")
        teammate.run("erase", "--text", "turquoise", "--yes")
        teammate.run("sync", remote, "--once")
    desk.run("erase", "--text", "vermilion", "--yes")
    desk.run("sync", remote, "--once")


def _sync_history(machine, desk):
    """A second machine joins, and takes the erasures."""
    remote, laptop = machine.home / "own-remote", Desk(machine.home / "laptop", desk.folder)
    elsewhere = {"MEMKIT_AUTO_SOURCES": "0", "XDG_CONFIG_HOME": str(machine.home / "laptop-settings")}
    with mock.patch.dict("os.environ", MEMKIT_PASSPHRASE=PASSPHRASE):
        desk.run("sync", "--history", remote, "--name", "desk", "--once")
        with _as_replica("third"), mock.patch.dict("os.environ", elsewhere):
            laptop.run("sync", "--history", remote, "--name", "laptop", "--once")
        desk.run("sync", "--history", remote, "--once")
