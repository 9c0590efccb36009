"""A conversation's title: whose it is, that it is found, and that it shares its conversation's fate."""

import pytest

from support.erasing import holding
from support.history import Chat, recalled, states
from support.released import released
from support.transcripts import jsonl

SHOP, BLOG = "01a2ac76-0000-7000-8000-00000000000a", "01a2ac76-0000-7000-8000-00000000000b"


def shown(machine, session):
    machine.run("capture")
    return machine.json("show", session)["title"]


def rollout(machine, session, folder, root="sessions/2026/03/01", **header):
    path = machine.home / ".codex" / root / f"rollout-2026-03-01T09-00-00-{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        jsonl(
            {"type": "session_meta", "payload": {"id": session, "cwd": folder, **header}},
            {
                "type": "event_msg",
                "payload": {"type": "user_message", "message": f"feed the walrus in {folder}"},
            },
        )
    )
    return path


def name(machine, session, words):
    with (machine.home / ".codex/session_index.jsonl").open("ab") as index:
        index.write(jsonl({"id": session, "thread_name": words, "updated_at": "2026-03-01T09:00:00Z"}))


def test_the_persons_title_outranks_the_clients_which_outranks_the_first_real_prompt(machine):
    chat = Chat(machine).write(jsonl({"type": "summary", "summary": "Of another", "leafUuid": "elsewhere"}))
    chat.user("<command-name>/model</command-name>").user("go on").user("Feed the walrus twice a day")
    chat.write(jsonl({"type": "summary", "summary": "API Error: 401", "leafUuid": chat.last}))
    assert shown(machine, chat.session) == "Feed the walrus twice a day"
    for record, expected in [
        ({"type": "ai-title", "aiTitle": "Feeding times"}, "Feeding times"),
        ({"type": "custom-title", "customTitle": "Zookeeping rota"}, "Zookeeping rota"),
        ({"type": "ai-title", "aiTitle": "Later guess"}, "Zookeeping rota"),
    ]:
        chat.write(jsonl(record))
        assert shown(machine, chat.session) == expected
    assert recalled(machine, "zookeeping") == ["Zookeeping rota"]
    assert recalled(machine, '"Of another"') == []


def test_codex_titles_are_shown_found_in_their_project_renamed_and_kept(machine):
    rollout(machine, SHOP, "/src/shop"), rollout(machine, BLOG, "/src/blog", root="archived_sessions")
    assert shown(machine, SHOP) == "feed the walrus in /src/shop"
    (
        name(machine, SHOP, "Stock leases"),
        name(machine, BLOG, "Comment leases"),
        name(machine, "gone", "Lost leases"),
    )
    assert (shown(machine, SHOP), shown(machine, BLOG)) == ("Stock leases", "Comment leases")
    [hit] = machine.json("recall", "leases", "--project", "/src/shop")["candidates"]
    assert hit["sessionId"].endswith(SHOP)
    assert machine.json("show", hit["evidenceId"])["outcome"] == "verified"
    status = machine.json("status")
    assert (status["outcome"], status["conversations"], status["problems"]) == ("ready", 2, [])
    assert f" {machine.home}/.codex/session_index.jsonl\n" in machine.run("status", "--all").stdout
    with (machine.home / ".codex/session_index.jsonl").open("ab") as index:
        index.write(b'{"id": "half a li\r\n\n')
    name(machine, SHOP, "Renamed")
    assert shown(machine, SHOP) == "Renamed"
    (machine.home / ".codex/session_index.jsonl").unlink()
    machine.run("rebuild")
    assert shown(machine, SHOP) == "Renamed"


@pytest.mark.parametrize("by", ["folder", "file", "erasure"])
def test_a_codex_title_is_excluded_and_erased_with_its_conversation(machine, by):
    shop = rollout(machine, SHOP, "/src/shop")
    rollout(machine, BLOG, "/src/blog")
    name(machine, SHOP, "Secret merger")
    if by == "erasure":
        machine.run("capture")
        machine.run("erase", "--conversation", SHOP, "--yes")
    else:
        machine.run("exclude", "/src/shop" if by == "folder" else shop)
    name(machine, BLOG, "Comments")
    assert shown(machine, BLOG) == "Comments"
    assert not holding(machine.store, "Secret merger")
    assert states(machine)["session_index.jsonl"] == ("archived", "")


def test_a_named_codex_subagent_stays_in_its_parents_conversation(machine):
    rollout(machine, SHOP, "/src/shop")
    rollout(machine, BLOG, "/src/shop", thread_source="subagent", parent_thread_id=SHOP)
    name(machine, SHOP, "Stock leases"), name(machine, BLOG, "Helper")
    assert machine.json("status")["conversations"] == 1
    assert shown(machine, BLOG) == "Stock leases"


def test_the_first_release_works_in_a_store_that_holds_codex_titles(machine):
    rollout(machine, SHOP, "/src/shop")
    name(machine, SHOP, "Stock leases")
    machine.run("capture")
    older = released(machine)
    assert older.json("recall", "walrus")["conclusive"]
    older.run("fsck")
