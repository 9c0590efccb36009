"""Learned memory through the real server and command line."""

import os
import shutil

import anyio
import pytest

from memkit.projections.formats.echoes import holds_memkit_output
from memkit.store.record import Actor
from memkit.tools.learned.status import learned_status
from support.erasing import holding
from support.learned import GLOBAL, UNANCHORED, guards, pi_header, pi_message

CREATE = {
    "operation": "create",
    "interpretation": "quokkaberry jam",
    "provenance": UNANCHORED,
    "scope": GLOBAL,
}


async def memory_tools(session):
    return sorted(tool.name for tool in (await session.list_tools()).tools if "_memory_" in tool.name)


@pytest.mark.anyio
async def test_it_is_off_until_enabled_and_guards_hold_between_servers(machine):
    assert machine.json("memory", "status") == {
        "kind": "derived_memory_config",
        "version": 1,
        "enabled": False,
        "configured": False,
        "databaseRetained": False,
        "reloadRequired": False,
    }
    async with machine.serve() as session:
        assert await memory_tools(session) == []
        assert "learnedMemory" not in (await session.call_tool("memkit_status", {})).structured_content
    assert not (machine.store / "learned").exists()
    assert machine.json("memory", "enable")["reloadRequired"]

    async with machine.serve() as one, machine.serve("--profile", "mooncite") as two:
        assert await memory_tools(two) == [
            f"mooncite_memory_{v}" for v in ("delete", "inspect", "recall", "write")
        ]
        memory = (await one.call_tool("memkit_memory_write", CREATE)).structured_content
        revise = CREATE | {"operation": "revise", "memory_id": memory["memoryId"], "expected_revision": 1}
        replies = []

        async def race(session, prefix):
            replies.append(await session.call_tool(f"{prefix}_memory_write", revise))

        async with anyio.create_task_group() as group:
            for session, prefix in [(one, "memkit"), (two, "mooncite")] * 4:
                group.start_soon(race, session, prefix)
        assert sorted(reply.structured_content["outcome"] for reply in replies) == ["failed"] * 7 + [
            "revised"
        ]
        assert all(holds_memkit_output(reply.content[0].text) for reply in replies)
        status = (await one.call_tool("memkit_status", {})).structured_content["learnedMemory"]
        assert (status["outcome"], status["memories"], status["revisions"]) == ("ready", 1, 2)
        assert not (await one.call_tool("memkit_recall", {"query": "quokkaberry"})).structured_content[
            "candidates"
        ]
        await two.call_tool("mooncite_memory_delete", {"kind": "memory", **guards(memory | {"revision": 2})})
        found = await one.call_tool("memkit_memory_recall", {"query": "quokkaberry"})
        assert found.structured_content["outcome"] == "no_match"

    assert machine.json("memory", "disable")["databaseRetained"]


@pytest.mark.anyio
async def test_a_broken_space_is_left_alone_and_disables_no_other_tool(learner, machine):
    learner.transcript(".pi/agent/sessions/p/a.jsonl", pi_header(), pi_message("a", None, "hello there"))
    learner.create("something")
    shutil.rmtree(machine.store / "learned/log")
    (machine.store / "learned/log").write_text("not a folder")
    async with machine.serve() as session:
        assert (await session.call_tool("memkit_recall", {"query": "hello"})).structured_content["candidates"]
        status = (await session.call_tool("memkit_status", {})).structured_content
        assert (status["outcome"], status["learnedMemory"]["outcome"]) == ("ready", "unavailable")
        for verb, arguments in [("write", CREATE), ("recall", {"query": "something"})]:
            reply = await session.call_tool(f"memkit_memory_{verb}", arguments)
            assert (reply.is_error, reply.structured_content["outcome"]) == (True, "unavailable")
    assert (machine.store / "learned/log").read_text() == "not a folder"


def test_the_status_tells_why_learned_memory_is_unavailable(learner, machine):
    learner.create("something")
    folder = machine.store / "learned"
    folder.symlink_to(folder.rename(machine.home / "elsewhere"))
    assert machine.json("memory", "status", code=1)["errorCode"] == "unsafe_storage"
    assert learner.reply("write", **CREATE).result["outcome"] == "unavailable"
    (machine.store / "FORMAT").write_text("memkit store, format 99\n")
    assert learned_status(learner.store).error_code == "unsupported_schema"


def test_a_deletion_waits_while_a_lost_record_has_left_its_only_copy(learner, machine):
    memory = learner.create("regretted")
    learner.create("the only copy")
    [log] = learner.store.space("learned").log.files()
    os.truncate(log.path, log.size() - 20)
    assert learner.reply("delete", kind="memory", **guards(memory)).result["outcome"] == "unavailable"
    assert holding(machine.store / "learned", "the only copy")
    assert "lost to damage" in learned_status(learner.store).message
    machine.run("erase", "--damaged", "--yes")
    assert not learned_status(learner.store).message
    assert learner.call("delete", kind="memory", **guards(memory))["outcome"] == "deleted"


def test_an_invalid_setting_means_off_and_says_so(learner, machine):
    (machine.home / ".config/memkit/learned-memory.json").write_text('{"version": 1, "enabled": "yes"}')
    assert "not valid, so learned memory is off" in machine.run("memory", "status").stdout


def test_log_and_show_cover_every_kind_of_record(learner, machine):
    token = "ghp_" + "a1B2" * 9
    memory = learner.revise(learner.create("first words"), f"second words {token}")
    learner.call("write", operation="reinforce", salience=9, **guards(memory))
    learner.call("delete", kind="memory", **guards(learner.create("regretted")))
    with learner.store.space("learned").write(Actor()) as writer:
        writer.add("memory.revision", data=next(writer.space.records()).data)
    log = machine.run("log", "--space", "learned", "--oneline").stdout
    for headline in (
        "Learn: first words",
        "Revise (revision 2): second",
        "to salience 9",
        "[erased]",
        "Delete memory",
    ):
        assert headline in log
    short = memory["memoryId"].partition(":")[2][:8]
    assert token not in log + machine.run("show", short).stdout
    assert token in machine.run("show", "--raw", memory["memoryId"]).stdout
    assert machine.json("show", f"{short}@1")["interpretation"] == "first words"
