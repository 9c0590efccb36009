"""A process that has seen damage gives whole answers again as soon as another has repaired it."""

import shutil

import pytest

from memkit.store.store import Store
from memkit.tools.team.access.grants import tokens
from support.erasing import Transcript
from support.inprocess import Desk
from support.teammates import ORIGIN

CALLS = [
    ("get_work_context", {}),
    ("read_document", {"document_id": "guide"}),
    ("read_document", {"document_id": "standard"}),
    ("search_knowledge", {"query": "walrus"}),
    ("get_project_brief", {}),
    ("search_project_memory", {"query": "walrus"}),
    ("memkit_recall", {"query": "walrus"}),
]


@pytest.fixture
def desk(machine):
    desk = Desk(machine.store, machine.repository("shop", ORIGIN))
    Transcript(machine, desk.folder).say("The walrus eats herring.").say("The word is tangerine.")
    for name, options in (("guide", []), ("standard", ["--library"])):
        (desk.folder / f"{name}.md").write_text(f"# A {name}\nFeed the walrus.\n")
        desk.run("doc", "add", f"{name}.md", *options)
    desk.run("record", "Keep a walrus")
    desk.run("token", "create", "builder")
    desk.run("erase", "--text", "tangerine", "--yes")
    shutil.copytree(machine.store, machine.home / "backup")
    return desk


def lose_blobs(store_path, is_chosen):
    for space in Store(store_path).spaces():
        for record in space.records():
            for place, blob in enumerate(record.blobs):
                for file in space.erasures().files_for(blob) if is_chosen(record.kind, place) else ():
                    space.blobs.path(file).write_bytes(b"rot")


@pytest.mark.anyio
@pytest.mark.parametrize(
    "is_chosen",
    [lambda kind, place: place == 0, lambda kind, place: place > 0],
    ids=["descriptions", "texts"],
)
async def test_a_server_forgets_damage_that_was_repaired(machine, desk, is_chosen):
    async def answers(session):
        replies = [await session.call_tool(*call) for call in CALLS]
        results = [reply.structured_content or {"error": reply.content[0].text} for reply in replies]
        results[-1] = {"excerpts": [hit["excerpt"] for hit in results[-1].get("candidates", [])]}
        return [{key: value for key, value in r.items() if key != "checked_at"} for r in results]

    whole = [desk.call(tool, **arguments) for tool, arguments in CALLS]
    lose_blobs(machine.store, is_chosen)
    shutil.rmtree(machine.store / "cache")
    async with machine.serve(cwd=desk.folder) as session:
        damaged = await answers(session)
        assert "error" in damaged[1] and damaged[3]["results"] == []
        desk.run("fsck", "--repair", "--from", machine.home / "backup")
        healed = await answers(session)
    assert healed[:-1] == [{k: v for k, v in r.items() if k != "checked_at"} for r in whole[:-1]]
    assert "The walrus eats herring." in healed[-1]["excerpts"]


def test_tokens_and_the_marks_of_erasures_are_read_again(machine, desk):
    lose_blobs(machine.store, lambda kind, place: kind in ("token", "erasure"))
    running = Store(machine.store)
    assert (tokens(running), running.history.erasures().marks.holders) == ([], {})
    desk.run("fsck", "--repair", "--from", machine.home / "backup")
    assert [token.state for token in tokens(running)] == ["active"]
    assert running.history.erasures().marks.holders
