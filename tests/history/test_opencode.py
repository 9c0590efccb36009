"""OpenCode's one database: across its upgrade, as it grows, and beside the released memkit."""

import pytest

from memkit.projections.formats import opencode_dump
from memkit.store.store import Store
from memkit.tools.capture.live import capture_all
from support.erasing import holding
from support.history import call, recalled
from support.opencode import OpenCode, text
from support.released import released


@pytest.fixture
def client(machine):
    return OpenCode(machine.home)


def snapshots(machine):
    return sum(record.kind == "snapshot" for record in Store(machine.store).history.records())


def test_a_session_that_the_upgrade_copied_appears_once_and_goes_on(machine, client):
    session = client.session("ses_old", "Wading birds")
    prompt = client.old_message(
        session, "user", text("notes on curlews", synthetic=True), text("an old avocet")
    )
    [before] = machine.json("recall", "avocet")["candidates"]
    client.upgrade().message(session, "user", copy_of=prompt, text="an old avocet")
    client.message(session, "synthetic", copy_of=("msg_split", prompt[1]), text="notes on curlews")
    assert machine.json("capture")["archivedFiles"] == 0

    client.message(session, "user", text="a new bunting")
    assert machine.json("recall", "avocet")["candidates"] == [before]
    [hit] = machine.json("recall", "bunting")["candidates"]
    assert hit["sessionId"] == before["sessionId"]
    assert {machine.json("show", h["evidenceId"])["outcome"] for h in (before, hit)} == {"verified"}
    whole = machine.run("show", session).stdout
    assert whole.count("an old avocet") == whole.count("notes on curlews") == 1
    assert whole.index("avocet") < whole.index("bunting")
    assert machine.json("status")["outcome"] == "ready"


@pytest.mark.anyio
async def test_only_the_session_that_changed_is_read_again(machine, client, monkeypatch):
    client.upgrade()
    for number in range(12):
        folder = "/srv/private" if number == 1 else "/srv/shop"
        client.message(client.session(f"ses_{number}", folder=folder), "user", text=f"words{number}")
    machine.run("exclude", "/srv/private")
    machine.run("capture")
    read, lines_v2 = [], opencode_dump.lines_v2

    def noting(database, session, *others):
        read.append(session["id"])
        yield from lines_v2(database, session, *others)

    monkeypatch.setattr(opencode_dump, "lines_v2", noting)

    def read_again():
        read.clear()
        capture_all(Store(machine.store))
        return read

    client.message("ses_11", "user", text="a bunting")
    assert read_again() == ["ses_11"]
    client.sql("UPDATE session_message SET data = replace(data, 'bunting', 'dunnock')")
    assert read_again() == ["ses_11"]
    # The client counts a change in place to a session that has long been idle.
    client.sql("UPDATE session_message SET data = replace(data, 'words2', 'corncrake')")
    client.sql("INSERT INTO event_sequence VALUES ('ses_2', 9)")
    assert read_again() == ["ses_2"]
    async with machine.serve() as session:
        for word in ("dunnock", "corncrake"):
            [hit] = (await call(session, "recall", query=word))["candidates"]
            assert (await call(session, "inspect", evidence_id=hit["evidenceId"]))["outcome"] == "verified"


def test_a_session_that_moved_to_an_excluded_folder_or_from_one_stays_out(machine, client):
    machine.run("exclude", "/srv/private")
    client.upgrade()
    for name, first, last in (
        ("ses_in", "/srv/shop", "/srv/private"),
        ("ses_out", "/srv/private", "/srv/shop"),
    ):
        client.message(client.session(name, folder=last), "user", text="an avocet")
        places = {"location": {"directory": last}, "previous": {"location": {"directory": first}}}
        client.message(name, "location-switched", **places)
    client.message(client.session("ses_own"), "user", text="another avocet")
    assert recalled(machine, "avocet") == ["another avocet"]


def test_what_the_release_archived_is_only_appended_to_and_what_it_erased_stays_gone(machine, client):
    for name, bird in (("ses_kept", "avocet"), ("ses_erased", "bunting"), ("ses_other", "curlew")):
        client.old_message(client.session(name, "Birds"), "assistant", text(f"a rare {bird}"), modelID="m")
    older = released(machine)
    [before] = older.json("recall", "avocet")["candidates"]
    older.run("erase", "--yes", "--conversation", "ses_erased")
    assert [hit["evidenceId"] for hit in machine.json("recall", "avocet")["candidates"]] == [
        before["evidenceId"]
    ]
    assert holding(machine.store, "bunting") == []

    # The two write a session differently, and must not undo each other's work at every change.
    counts = []
    for _ in range(3):
        client.old_message("ses_other", "user", text("once more"))
        older.run("capture")
        machine.run("capture")
        counts.append(snapshots(machine))
    assert counts[2] - counts[1] == 2
