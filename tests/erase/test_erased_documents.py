import hashlib

import msgspec
import pytest

from memkit.projections.team.documents import read_documents
from memkit.store import document
from memkit.store.record import Actor
from support.erasing import assert_sound, holding
from support.inprocess import Desk
from support.replicas import every_byte
from support.team import Caller, example_registry
from support.teammates import ORIGIN

RUNBOOK = "# Runbook\nCall Zorblax on failure.\n"
LEFT = "# Runbook\nCall ******* on failure.\n"


@pytest.fixture
def desk(machine):
    return Desk(machine.store, machine.repository("shop", ORIGIN))


def add(desk, name, text, *options, code=0):
    (desk.folder / f"{name}.md").write_text(text)
    return desk.run("doc", "add", f"{name}.md", *options, code=code)


def erase(desk, *target):
    return desk.run("erase", *target, "--yes").stdout


def read(desk, name, **arguments):
    return desk.call("read_document", document_id=name, **arguments)


def listed(desk):
    return [(d["id"], d["version"], d["title"]) for d in desk.json("doc", "list")["documents"]]


def held(desk, name):
    caller = Caller.owner(desk.store_path, desk.folder)
    return read_documents(caller.store, int(caller.space.name.partition("/")[2]))[name]


def write_as_before(desk, name, content=None, **changes):
    """A next version as the first release wrote it: its text is stored as it was read, with filler."""
    known = held(desk, name)
    item = msgspec.structs.replace(known.current.item, **changes)
    with known.space.write(Actor()) as writer:
        text = (content or known.content(known.current)).encode()
        blobs = [writer.put_json(item), writer.put(text)]
        writer.add(document.KIND, blobs, document.Revision(known.key, known.latest))


@pytest.mark.parametrize("place", [[], ["--library"]])
def test_every_verb_leaves_a_partly_erased_document_readable(desk, machine, place):
    add(desk, "runbook", RUNBOOK, *place)
    erase(desk, "--text", "Zorblax")
    add(desk, "runbook", "# Runbook\nCall anyone.\n")
    for verb, *rest in (["settle", "1.0.0"], ["approve", "--required"], ["share"]):
        desk.run("doc", verb, "runbook", *rest)
        assert read(desk, "runbook")["content"] == LEFT
    teammate = Desk(machine.home / "teammate", desk.folder)
    for store in (desk, teammate):
        store.run("sync", machine.home / "remote")
    assert (read(teammate, "runbook")["content"], read(teammate, "runbook")["status"]) == (LEFT, "approved")
    desk.run("doc", "deprecate", "runbook")
    erase(desk, "--text", "failure")
    assert read(desk, "runbook")["content"] == LEFT.replace("failure", "*******")
    assert holding(machine.store, "Zorblax", "on failure") == []
    assert_sound(machine.store)


@pytest.mark.parametrize(
    "text",
    [
        "Zorblax",
        "zorblax",
        "Plan",
        "guide",
        "acme/shop",
        hashlib.sha256(b"# Plan\nZorblax\n").hexdigest()[9:19],
    ],
)
def test_an_erasure_in_any_field_leaves_it_listed_and_open_to_change(desk, machine, text):
    add(desk, "zorblax-notes", "# Plan\nZorblax\n")
    erase(desk, "--text", text)
    [(name, _, _)] = listed(desk)
    assert name == "zorblax-notes".replace(text, "*" * len(text))
    desk.run("doc", "approve", name, "--required")
    assert read(desk, name)["content"] == "# Plan\nZorblax\n".replace(text, "*" * len(text))
    assert len(desk.call("get_work_context")["required_documents"]) == 1
    if text == "zorblax":
        assert "Give another id" in add(desk, "zorblax-notes", "Other", code=1).stderr
    else:
        add(desk, "zorblax-notes", "Other")
        assert read(desk, name)["content"] == "Other"
    assert text.encode() not in every_byte(machine.store / "projects")
    assert_sound(machine.store)
    erase(desk, "--document", name)
    assert listed(desk) == []


def test_adding_what_an_erasure_left_makes_no_erasure_wait(desk, machine):
    add(desk, "runbook", RUNBOOK)
    erase(desk, "--text", "Zorblax")
    add(desk, "runbook", LEFT)
    erase(desk, "--document", "runbook@1.0.0")
    assert read(desk, "runbook")["content"] == LEFT
    assert_sound(machine.store)
    erase(desk, "--document", "runbook")
    assert "was erased" in add(desk, "runbook", LEFT, code=1).stderr


def test_a_link_copies_what_is_left_and_an_erasure_reaches_both_projects(desk, machine):
    other = Desk(machine.store, machine.repository("depot", "git@git.example:acme/depot.git"))
    other.run("record", "Started")
    add(desk, "runbook", RUNBOOK)
    desk.run("doc", "approve", "runbook")
    erase(desk, "--text", "Zorblax")
    for copied in (1, 0):
        assert desk.json("project", "link", "depot")["documents_copied"] == copied
        desk.run("project", "unlink")
    page = read(other, "runbook")
    assert (page["content"], page["status"]) == (LEFT, "approved")
    assert page["sha256"] == hashlib.sha256(LEFT.encode()).hexdigest()
    assert_sound(machine.store)
    desk.run("project", "link", "depot")
    erase(other, "--document", "runbook@1.0.0")
    assert holding(machine.store, "on failure", "# Runbook") == []


def test_loading_a_registry_again_after_an_erasure_in_a_title_writes_nothing(desk, machine):
    registry = example_registry(machine.home / "registry")
    desk.run("registry", "load", registry)
    erase(desk, "--text", read(desk, "other-guide")["title"][:8])
    assert desk.json("registry", "load", registry)["documents"]["changed"] == []


def test_a_version_that_the_first_release_could_not_read_is_read_and_written_again(desk, machine):
    add(desk, "runbook", RUNBOOK)
    erase(desk, "--text", "Zorblax")
    write_as_before(desk, "runbook", status="observed")
    assert read(desk, "runbook")["content"] == LEFT
    first, misnamed = held(desk, "runbook").versions
    assert "holds the same bytes" in erase(desk, "--document", f"runbook@{first.revision}")
    assert [note["code"] for note in desk.json("fsck")["notes"]] == ["misnamed_text"]
    assert desk.json("fsck", "--repair")["healed"]["documents"] == 1
    assert_sound(machine.store)
    last = held(desk, "runbook").current
    assert (last.record.blobs[1], last.item) == (first.record.blobs[1], misnamed.item)
    assert read(desk, "runbook")["content"] == LEFT


@pytest.mark.parametrize(
    "fault", [{"content": "Not what was hashed"}, {"status": "approved"}, {"id": "other"}, {"title": 5}]
)
def test_fsck_notices_a_version_that_cannot_be_read(desk, machine, fault):
    add(desk, "runbook", RUNBOOK)
    write_as_before(desk, "runbook", **{"version": "2.0.0"} | fault)
    assert desk.reply("read_document", document_id="runbook").is_error
    assert desk.json("doc", "list")["damaged"] == ("content" not in fault)
    checkup = desk.json("fsck", code=1)
    assert [problem["code"] for problem in checkup["damage"]] == ["document"]
    assert "erase --damaged" in checkup["advice"][0]
    erase(desk, "--damaged")
    assert read(desk, "runbook")["content"] == RUNBOOK
    assert_sound(machine.store)


def test_erasing_the_newest_versions_makes_the_one_before_current(desk):
    for word in ("tabs", "spaces", "both"):
        add(desk, "style", f"# Style\nUse {word}.\n", "--required")
        desk.run("doc", "approve", "style")
    for version in ("1.1.0", "1.2.0"):
        erase(desk, "--document", f"style@{version}")
    context = desk.call("get_work_context")
    assert [ref["version"] for ref in context["required_documents"]] == ["1.0.0"]
    assert "1.0.0 is current again" in context["warnings"][0]
    assert listed(desk) == [("style", "1.0.0", "Style")]
    assert "Use tabs." in desk.run("show", "style").stdout
    assert "Use tabs." in desk.run("search", "--documents", "tabs").stdout
    desk.run("doc", "settle", "style", "1.0.0")
    assert desk.call("get_work_context")["warnings"] == []
    assert len(held(desk, "style").latest) == 1


def test_a_title_follows_the_heading_unless_a_person_gave_it(desk):
    for text, options, title in [
        ("# One\n", [], "One"),
        ("# Two\n", [], "Two"),
        ("No heading\n", [], "plan"),
        ("# Three\n", [], "Three"),
        ("# Four\n", ["--title", "Ours"], "Ours"),
        ("# Five\n", [], "Ours"),
    ]:
        add(desk, "plan", text, *options)
        assert read(desk, "plan")["title"] == title


@pytest.mark.parametrize("target", [["--document", "plan@1.0.0"], ["--text", '# Buy "Zörblax"']])
@pytest.mark.parametrize(("later", "title"), [("# Our plan\nWait.\n", "Our plan"), ("Wait.\n", "plan")])
def test_an_erased_heading_goes_from_the_titles_that_were_taken_from_it(desk, machine, target, later, title):
    add(desk, "plan", '# Buy "Zörblax"\nSoon.\n')
    # The first release carried a title on to every later version.
    add(desk, "plan", later, "--title", 'Buy "Zörblax"')
    desk.run("sync", machine.home / "remote")
    assert "document plan 1.1.0" in erase(desk, *target)
    desk.run("doc", "approve", "plan")
    desk.run("sync")
    assert (listed(desk), read(desk, "plan")["content"]) == ([("plan", "1.1.0", title)], later)
    assert holding(machine.store, "Zörblax") == holding(machine.home / "remote", "Zörblax") == []
    assert_sound(machine.store)


def test_a_heading_that_another_version_has_too_stays(desk):
    for body in ("Soon.", "Wait."):
        add(desk, "plan", f"# Our plan\n{body}\n")
    assert "1.1.0" not in erase(desk, "--document", "plan@1.0.0")


@pytest.mark.parametrize("eraser_first", [False, True])
def test_the_title_goes_from_an_approval_that_the_eraser_never_saw(desk, machine, eraser_first):
    teammate, remote = Desk(machine.home / "teammate", desk.folder), machine.home / "remote"
    add(desk, "plan", "# Buy Zorblax\nSoon.\n")
    for store in (desk, teammate):
        store.run("sync", remote)
    teammate.run("doc", "approve", "plan")
    erase(desk, "--document", "plan")
    for store in [desk, teammate, desk] if eraser_first else [teammate, desk, teammate]:
        store.run("sync")
    assert b"Zorblax" not in b"".join(map(every_byte, (remote, machine.store, teammate.store_path)))
