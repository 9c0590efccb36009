import signal
import sys
from pathlib import Path

import pytest

from support.machine import Machine
from support.serving import piped, request, tool_call

PROGRAM = (sys.executable, str(Path(__file__).with_name("faulty_server.py")))
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "codex-mcp-client", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("stdio"))
    with piped(machine, env={"CLAUDE_CODE_SESSION_ID": "c-1"}, program=PROGRAM) as pipe:
        # As Claude Code and Codex open. Having probed, a client is still free to use the handshake.
        probed = pipe.ask(request("probe", "server/discover", {"_meta": ENVELOPE}))
        assert "2026-07-28" in probed["result"]["supportedVersions"]
        assert pipe.initialize("claude-code")["protocolVersion"] == "2025-11-25"
        yield pipe


def test_a_call_knows_its_client_and_stray_output_misses_the_protocol(server):
    result = server.call("caller")
    assert result["structuredContent"] == {"client": "claude-code", "conversation": "c-1"}
    assert result["content"] == [{"type": "text", "text": "rendering"}]


@pytest.mark.parametrize("how", ["error", "panic", "surrogate"])
def test_a_fault_inside_a_tool_is_masked(server, how):
    result = server.call("fault", how=how)
    assert (result["isError"], result["structuredContent"]) == (True, {"outcome": "unavailable"})
    assert "private" not in str(result)


@pytest.mark.parametrize(
    ("line", "request_id", "code"),
    [
        (b"{", None, -32700),
        (b"\xff\xfe", None, -32700),
        (b"[" * 100_000, None, -32700),
        (b'{"jsonrpc": "2.0", "id": 4, "method": "ping", "params": {"a": "\\ud800"}}', 4, -32700),
        (b"[]", None, -32600),
        (b"7", None, -32600),
        (b'{"id": [], "params": 1}', None, -32600),
        (b'{"jsonrpc": "2.0", "method": 1}', None, -32600),
        (b'{"jsonrpc": "2.0", "id": "\\ud800", "method": "ping"}', None, -32600),
        (b'{"jsonrpc": "2.0", "id": 5}', 5, -32600),
        (b'{"jsonrpc": "2.0", "id": 6, "method": "ping", "params": []}', 6, -32600),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_line_that_is_no_message_gets_its_error(server, line, request_id, code):
    reply = server.ask(line)
    assert (reply["id"], reply["error"]["code"]) == (request_id, code)


def test_a_batch_is_answered_in_one_line_without_its_notifications(server):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "dropped"}}
    batch = [tool_call("nap", "sleep", seconds=0.1), request(10**30, "ping"), request("nap", "ping"), 7]
    batch += [tool_call("dropped", "sleep", seconds=600), request("odd", "no/such"), cancel]
    answers = {(reply["id"], reply.get("error", {}).get("code")) for reply in server.ask(batch)}
    assert answers == {("nap", None), (10**30, None), ("nap", -32600), (None, -32600), ("odd", -32601)}
    for unanswered in (b"", b" \r", [cancel], {"jsonrpc": "2.0", "id": 9, "result": {}}):
        server.send(unanswered)
    assert server.ask(b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": "next", "method": "ping"}\r')["id"] == "next"


def test_an_unknown_tool_does_not_end_the_server(server):
    result = server.call("no_such_tool")
    assert result["isError"]
    assert "caller, fault" in result["content"][0]["text"]


def test_a_slow_call_does_not_hold_up_the_next(server):
    server.send(tool_call("slow", "sleep", seconds=600))
    assert server.ask(tool_call("quick", "sleep", seconds=0))["id"] == "quick"


def test_structured_content_is_whole_however_large(server):
    assert server.call("large")["structuredContent"]["text"] == "я" * 30_000


def test_text_results_fit_20_kb_and_answers_owed_outlive_the_input(machine):
    with piped(machine, "text", program=PROGRAM) as server:
        server.initialize()
        result = server.call("large")
        assert "structuredContent" not in result
        assert 19_000 < len(result["content"][0]["text"].encode()) <= 20_000
        assert "more characters were left out" in result["content"][0]["text"]

        server.send(tool_call("cancelled", "sleep", seconds=600))
        server.send(
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "cancelled"}}
        )
        server.send(tool_call("owed", "sleep", seconds=0.2))
        server.process.stdin.close()
        assert server.receive()["id"] == "owed"
        assert server.process.wait(60) == 0


def test_a_client_may_skip_the_handshake_and_a_signal_ends_a_busy_server(machine):
    with piped(machine, env={"CLAUDE_CODE_SESSION_ID": "inherited"}, program=PROGRAM) as server:
        server.ask(request(1, "server/discover", {"_meta": ENVELOPE}))
        for meta, conversation in (({"threadId": "t-1"}, "t-1"), ({}, None)):
            reply = server.ask(request(2, "tools/call", {"name": "caller", "_meta": ENVELOPE | meta}))
            assert reply["result"]["structuredContent"] == {
                "client": "codex-mcp-client",
                "conversation": conversation,
            }
        server.send(
            request(3, "tools/call", {"name": "sleep", "arguments": {"seconds": 600}, "_meta": ENVELOPE})
        )
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
