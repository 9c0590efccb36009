import json
import subprocess
import sys

import pytest
from mcp import MCPError

from memkit.tools.faces.mcp.large_results import LargeResults
from support.serving import piped, request

HISTORY = ["recall", "inspect", "status"]


def write_conversation(machine):
    """Eight long messages about one word."""
    header = {"type": "session", "version": 3, "id": "s1", "cwd": "/work/shop"}
    messages = [
        {
            "type": "message",
            "id": f"e{number}",
            "parentId": f"e{number - 1}" if number else None,
            "message": {"role": "user", "content": f"quokka {number} " + "and so on " * 300},
        }
        for number in range(8)
    ]
    path = machine.home / ".pi/agent/sessions/shop/s1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in [header, *messages]))


def test_the_default_server_offers_both_kinds_of_tool_in_under_9_kb(machine):
    write_conversation(machine)
    with piped(machine, "serve", "--results", "text") as server:
        instructions = server.initialize()["instructions"]
        assert "memkit_recall" in instructions[:250] and "get_project_brief" in instructions[:250]
        server.send(request(1, "tools/list"))
        listing = server.process.stdout.readline()
        names = [tool["name"] for tool in json.loads(listing)["result"]["tools"]]
        assert (names[:3], len(names)) == ([f"memkit_{verb}" for verb in HISTORY], 13)
        assert len(listing) < 9000

        for result, expected in [
            (server.call("memkit_recall", query="quokka"), "memkit:pi:"),
            (server.call("get_project_brief"), "home"),
        ]:
            assert "structuredContent" not in result and not result["isError"]
            assert expected in result["content"][0]["text"]


@pytest.mark.parametrize(("profile", "count", "absent"), [("history", 3, "brief"), ("team", 8, "recall")])
def test_a_profile_offers_and_teaches_only_its_own_tools(machine, profile, count, absent):
    write_conversation(machine)
    with piped(machine, "serve", "--profile", profile) as server:
        assert absent not in server.initialize()["instructions"]
        assert len(server.ask(request(1, "tools/list"))["result"]["tools"]) == count
        result = server.call("memkit_recall", query="quokka", limit=8)
    if profile == "team":
        assert result["isError"] and not machine.store.exists()
    else:
        assert len(result["structuredContent"]["candidates"]) == 8


@pytest.mark.anyio
async def test_mooncite_gets_a_short_reply_and_the_whole_as_a_resource(machine):
    write_conversation(machine)
    async with machine.serve("--profile", "mooncite") as session:
        assert [tool.name for tool in (await session.list_tools()).tools] == [
            f"mooncite_{v}" for v in HISTORY
        ]
        reply = await session.call_tool("mooncite_recall", {"query": "quokka", "limit": 8})
        short, link = reply.structured_content, reply.content[1]
        detail = short["resultDetail"]
        assert short["next"]["target"] == "mooncite_inspect" and "memkit_" not in reply.content[0].text
        assert (detail["inlineCandidates"], detail["totalCandidates"], detail["complete"]) == (3, 8, False)
        assert [len(candidate["excerpt"]) for candidate in short["candidates"]] == [640] * 3
        assert (link.type, link.uri) == ("resource_link", detail["fullResult"]["uri"])

        text = (await session.read_resource(link.uri)).contents[0].text
        whole = json.loads(text)
        assert len(text.encode()) == detail["fullResult"]["bytes"]
        assert (whole["tool"], whole["renderedText"]) == ("mooncite_recall", reply.content[0].text)
        assert len(whole["structuredContent"]["candidates"]) == 8
        with pytest.raises(MCPError, match="expired"):
            await session.read_resource("mooncite-result://artifact/unknown")

        arguments = {"evidence_id": short["candidates"][0]["evidenceId"], "window": 10}
        inspected = (await session.call_tool("mooncite_inspect", arguments)).structured_content
        assert "resultDetail" in inspected
        assert (len(inspected["window"]), len(inspected["target"]["text"]) > 640) == (8, True)


def test_mooncites_own_client_gets_everything_inline(machine):
    write_conversation(machine)
    with piped(machine, "serve", "--profile", "mooncite") as server:
        server.initialize("mooncite-pi")
        result = server.call("mooncite_recall", query="quokka", limit=8)
    assert (len(result["content"]), len(result["structuredContent"]["candidates"])) == (1, 8)


def test_shortening_spares_small_results_and_warnings_and_keeps_the_newest_twelve():
    results, warnings = LargeResults(), ["w" * 1000] * 9
    assert results.shorten("tool", "text", {"items": [1] * 9}) == ({"items": [1] * 9}, [])
    shortened = [results.shorten("tool", "text", {"warnings": warnings})[0] for _ in range(13)]
    assert shortened[0]["warnings"] == warnings
    uris = [result["resultDetail"]["fullResult"]["uri"] for result in shortened]
    assert [artifact.uri for artifact in results.artifacts()] == uris[1:]


def test_learned_memory_adds_four_tools_once_it_is_on(machine):
    machine.run("memory", "enable")
    with piped(machine, "serve", "--profile", "history") as server:
        server.initialize()
        tools = server.ask(request(1, "tools/list"))["result"]["tools"]
        assert (
            server.call("memkit_memory_recall", query="quokka")["structuredContent"]["outcome"] == "no_match"
        )
    hints = {tool["name"].removeprefix("memkit_"): tool["annotations"] for tool in tools}
    assert [name for name in hints if not hints[name]["readOnlyHint"]] == ["memory_write", "memory_delete"]
    assert (len(hints), [name for name in hints if hints[name]["destructiveHint"]]) == (7, ["memory_delete"])


def test_listing_the_tools_loads_no_search_and_no_history_operation(machine):
    machine.run("memory", "enable")
    code = """import pathlib, sys
from memkit.store.store import Store
from memkit.tools.faces.mcp.profiles import owner_offers
print(len(owner_offers(Store(pathlib.Path("store")), "all", False)), *sys.modules)"""
    offered, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"tantivy", "memkit.tools.history.recall", "memkit.tools.learned.write"}
    assert offered == "17" and not heavy & set(modules)
