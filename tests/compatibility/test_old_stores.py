import pytest

from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.records.description import describers
from support import every_kind
from support.erasing import holding
from support.fixture_store import FIXTURES, FORMAT_1, cases_of, open_copy, tour
from support.inprocess import Desk
from support.machine import CHECKOUT


def is_within(facts, answer):
    """Keys and items may be added, and lists reordered. An empty list stays empty."""
    if isinstance(facts, dict):
        return isinstance(answer, dict) and all(
            k in answer and is_within(v, answer[k]) for k, v in facts.items()
        )
    if isinstance(facts, list) and facts:
        return isinstance(answer, list) and all(any(is_within(f, item) for item in answer) for f in facts)
    return facts == answer


def records_of(store_path):
    return [record for space in Store(store_path).spaces() for record in space.records()]


def assert_answers(desk, fixture=FORMAT_1):
    for case in cases_of(fixture):
        # The work context's advice is prose, which the contract leaves free.
        if case.get("tool") == "get_work_context":
            case["facts"].pop("instructions")
        assert case["facts"] and is_within(case["facts"], answer := desk.ask(case)), (case, answer)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_store_gives_its_answers_and_can_still_be_written(machine, fixture):
    desk = open_copy(machine, fixture)
    assert_answers(desk, fixture)
    assert [(name, output) for name, is_done, output in tour(machine, desk, fixture) if not is_done] == []
    assert {r.id for r in records_of(fixture / "store")} < {r.id for r in records_of(machine.store)}


def test_the_fixtures_hold_every_kind_of_record_that_is_written(machine):
    held = {record.kind for fixture in FIXTURES for record in records_of(fixture / "store")}
    every_kind.fill(machine)
    written = {record.kind for record in records_of(machine.store)}
    assert written == set(describers()), "support/every_kind.py must write every kind that `log` knows"
    assert written <= held, "add a fixture with tests/compatibility/make_store.py"


def test_the_fixtures_name_no_place_where_they_were_made():
    assert not [path for fixture in FIXTURES for path in holding(fixture, f"{CHECKOUT}/", "pytest-")]


def test_a_kind_from_a_newer_memkit_is_kept_synced_and_reported_and_stops_nothing(machine):
    desk = open_copy(machine)
    for space in Store(machine.store).spaces():
        with space.write(Actor("A newer memkit")) as writer:
            writer.add("hologram", [writer.put(b"\x00 not yet invented")], {"id": 5, "lengths": "many"})
            writer.commit_rule("hologram.rule", [writer.put(b"[]")], {"key": [], "edits": None})
    newer = [record for record in records_of(machine.store) if record.kind.startswith("hologram")]
    assert_answers(desk)
    assert {entry["id"] for entry in desk.json("log", "--all")} >= {record.id for record in newer}
    assert (
        "hologram" in desk.run("log", "--all").stdout and "hologram" in desk.run("show", newer[0].id).stdout
    )
    notes = [note for note in desk.json("fsck")["notes"] if note["code"] == "unknown_kind"]
    assert len(notes) == len(newer)

    project_id = desk.json("brief")["project"]["id"]
    assert [(name, output) for name, is_done, output in tour(machine, desk) if not is_done] == []
    assert {record.line for record in newer} <= {record.line for record in records_of(machine.store)}
    assert Store(machine.store).history.read(newer[0].blobs[0]) == b"\x00 not yet invented"
    teammate = Desk(machine.home / "teammate", desk.folder)
    teammate.run("sync", machine.home / "remote")
    space = Store(teammate.store_path).project(project_id)
    arrived = [record for record in space.records() if record.kind.startswith("hologram")]
    assert [space.read(record.blobs[0]) for record in arrived] == [b"\x00 not yet invented", b"[]"]
