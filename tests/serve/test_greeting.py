"""What a server answers before it has imported the SDK is what the SDK would have answered."""

import sys

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from support.serving import piped, request

CLIENT = {"name": "codex-mcp-client", "version": "1"}
ENVELOPE = {"protocolVersion": LATEST_MODERN_VERSION, "clientInfo": CLIENT, "clientCapabilities": {}}
META = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in ENVELOPE.items()}}
PROBE = request(1, "server/discover", META)
WITHOUT_SDK = """
import sys, threading
class Never:
    def find_spec(self, name, *_):
        if name in ("mcp", "mcp_types", "pydantic"):
            threading.Event().wait()
sys.meta_path.insert(0, Never())
from memkit.tools.main import main
main()
"""


def handshake(version):
    hello = request(1, "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": CLIENT})
    return [hello, {"jsonrpc": "2.0", "method": "notifications/initialized"}, request(1, "tools/list")]


def answers(server, messages):
    return [server.ask(message) if "id" in message else server.send(message) for message in messages]


@pytest.mark.parametrize(
    ("profile", "opening"),
    [
        *(("team", handshake(version)) for version in HANDSHAKE_PROTOCOL_VERSIONS[:-1]),
        ("mooncite", [PROBE, *handshake(HANDSHAKE_PROTOCOL_VERSIONS[-1])]),
        ("all", [PROBE, request("list", "tools/list", META)]),
    ],
)
def test_the_opening_needs_no_sdk_and_is_the_same_as_its(machine, profile, opening):
    with piped(machine, "serve", "--profile", profile, program=(sys.executable, "-c", WITHOUT_SDK)) as server:
        greeted = answers(server, opening)
        server.process.kill()
    with piped(machine, "serve", "--profile", profile) as server:
        # A blank line is no opening that the greeting knows.
        server.send(b"")
        assert answers(server, opening) == greeted


@pytest.mark.parametrize(
    "opening", [handshake("1999-01-01"), handshake("2025-06-18")[:2], handshake("2025-06-18")]
)
def test_the_sdk_takes_over_at_any_point_and_answers_nothing_twice(machine, opening):
    with piped(machine, "serve") as server:
        assert all("result" in reply for reply in filter(None, answers(server, opening)))
        assert server.ask(request(1, "ping")) == {"jsonrpc": "2.0", "id": 1, "result": {}}
        assert not server.call("get_project_brief")["isError"]
