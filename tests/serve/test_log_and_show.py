import json
import subprocess

import pytest

from memkit.store import snapshot
from memkit.store.blobs import hash_of
from memkit.store.disk import Disk
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.records.listing import LogRequest, log
from support.machine import MEMKIT
from support.team import Caller
from support.terminal import on_a_terminal

SECRET = "gh" + "p_" + "a1B2" * 9
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e"


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "git@git.example:acme/shop.git")


def add_note(machine, *contents, space="library", actor=None):
    with Store(machine.store).space(space).write(actor or Actor("tester")) as writer:
        writer.add("future.note", [writer.put(content) for content in contents])
        return writer.commit()[0]


def add_conversation(machine, folder, identity=None):
    source = snapshot.Source("pi", "/root", f"{folder.name}.jsonl")
    source.projects = [(str(folder), snapshot.Project(str(folder), identity))]
    with Store(machine.store).history.write(Actor()) as writer:
        data = snapshot.Snapshot(source.key, None, 0, [1], hash_of(b"\n"), 0)
        snapshot.add_snapshot(writer, source, data, [writer.put(b"\n")])
        return writer.commit()[0].id


def listed(machine, cwd, **selection):
    return [entry.record for entry in log(Store(machine.store), LogRequest(cwd=cwd, **selection))]


def test_a_repository_lists_its_events_and_anywhere_else_lists_everything(machine, shop):
    agent = Caller.owner(machine.store, shop)
    first = agent.record("Use zstd")
    second = agent.correct(first, "Use zstd level 1")
    note = add_note(machine)

    lines = machine.run("log", "--oneline", cwd=shop).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [second["id"][:8], first["id"][:8]]
    assert "Use zstd level 1" in machine.run("show", lines[0].split()[0]).stdout
    full = machine.run("log", "-n", "1", cwd=shop).stdout
    assert full.startswith(f"event {second['id']} ") and "\nAuthor: " in full and "\nDate: " in full

    everything = [json.loads(line) for line in machine.run("log", "--json").stdout.splitlines()]
    assert (everything[0]["id"], everything[0]["space"]) == (note.id, "library")
    assert "does not know" in everything[0]["headline"]
    assert [entry["time"] for entry in everything] == sorted((e["time"] for e in everything), reverse=True)
    assert len(machine.run("log", "--oneline", "--all", cwd=shop).stdout.splitlines()) == len(everything)


def test_filters_choose_by_kind_type_space_project_and_date(machine, shop):
    agent = Caller.owner(machine.store, shop)
    agent.record("A decision")
    agent.record("A release", event_type="release")
    own = add_conversation(machine, machine.home / "clone", "origin:git.example/acme/shop")
    foreign = add_conversation(machine, machine.home / "blog")

    def kinds(**selection):
        return [record.kind for record in listed(machine, shop, **selection)]

    assert kinds(kind="release") == ["event"]
    assert kinds(kind="project") == ["project.link", "project"]
    assert kinds(space="history") == ["snapshot"] * 2
    assert kinds(space="projects") == ["event", "event", "project"]
    for name in ("shop", "."):
        assert kinds(project=name) == ["snapshot", "event", "event", "project"]
        assert listed(machine, shop, project=name)[0].id == own
    assert [record.id for record in listed(machine, shop, project="blog")] == [foreign]
    assert machine.run("log", "--since", "2999").stdout == ""
    assert machine.run("log", "--since", "yesterday", "--oneline", cwd=shop).stdout.count("\n") == 2
    assert "history, learned" in machine.run("log", "--space", "histroy", code=2).stderr


def test_the_newest_record_is_listed_without_reading_the_rest(machine):
    class Counting(Disk):
        byte_count = 0

        def read(self, *arguments):
            content = super().read(*arguments)
            self.byte_count += len(content)
            return content

    with Store(machine.store).history.write(Actor()) as writer:
        for _ in range(3000):
            writer.add("future.note")
    disk = Counting()
    assert next(log(Store(machine.store, disk), LogRequest())).record.clock == 3000
    assert disk.byte_count < 20_000


def test_an_empty_store_is_said_to_be_empty_and_is_not_made(machine):
    assert "Nothing has been recorded" in machine.run("log").stderr
    assert "nothing in" in machine.run("show", "abcd", code=1).stderr
    assert not machine.store.exists()


def test_a_blob_is_masked_unless_raw_and_raw_is_exact(machine):
    content = f"key {SECRET} {HOSTILE}\r\n".encode() + b"\xff"
    record = add_note(machine, content)
    prefix = record.blobs[0][:8]

    shown = machine.run("show", prefix).stdout
    assert (
        shown.startswith("key [secret:github-token] \\u{1b}")
        and shown.rstrip().replace("\n", "").isprintable()
    )
    assert SECRET not in json.dumps(machine.json("show", prefix))
    assert subprocess.check_output([MEMKIT, "show", "--raw", prefix], env=machine.env) == content
    assert machine.json("show", record.id[:8].upper())["blobs"] == record.blobs


def test_an_ambiguous_prefix_lists_its_choices(machine):
    seen = {}
    twin, content = next(
        (seen[prefix], content)
        for content in (str(number).encode() for number in range(10_000))
        if seen.setdefault(prefix := hash_of(content)[:4], content) != content
    )
    record = add_note(machine, twin, content)
    refusal = machine.run("show", record.blobs[0][:4], code=1).stderr
    assert "ambiguous" in refusal and all(name in refusal for name in record.blobs)


def test_a_damaged_blob_costs_only_its_own_entry(machine, shop):
    agent = Caller.owner(machine.store, shop)
    agent.record("Kept")
    registration = next(record for record in agent.space.records() if record.kind == "project")
    agent.space.blobs.path(registration.blobs[0]).write_bytes(b"rot")
    log = machine.run("log", "--oneline").stdout
    assert "Kept" in log and "unreadable" in log
    assert "memkit fsck" in machine.run("show", registration.blobs[0], code=1).stderr


def test_only_a_terminal_gets_colour_and_a_pager_and_stored_text_drives_neither(machine):
    record = add_note(machine, HOSTILE.encode(), actor=Actor(f"{HOSTILE}\nDate: never {SECRET}"))
    piped = machine.run("log").stdout
    assert "\x1b" not in piped and SECRET not in piped and piped.count("\nDate:") == 1
    log, blob = on_a_terminal(machine, "log"), on_a_terminal(machine, "show", "--raw", record.blobs[0])
    assert log.startswith("paged: \x1b[33m")
    assert not any(control in log + blob for control in ("\x1b]", "\x07", "\x9b", "\u202e"))


def test_a_projects_log_shows_that_an_erasure_happened(machine, shop):
    event = Caller.owner(machine.store, shop).record("Soon gone")
    machine.run("erase", "--event", event["id"], "--yes", cwd=shop)
    assert [record.kind for record in listed(machine, shop)] == ["erasure", "event"]
    assert "Soon gone" not in machine.run("log", cwd=shop).stdout


def test_odd_arguments_find_nothing_rather_than_fail(machine):
    add_conversation(machine, machine.home / "blog")
    assert "nothing in" in machine.run("show", "a\udcff", code=1).stderr
    for name in ("~no-such-user", "a\udcff"):
        assert listed(machine, machine.home, project=name) == []
