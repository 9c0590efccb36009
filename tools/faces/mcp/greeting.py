"""Answering a client's first requests before the SDK, which takes most of a second to import.

Codex starts without a server that keeps it waiting. Only the plainest openings are answered here, word for
word as the SDK would. The SDK is then told of them under other ids, so it stays in charge of the protocol.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, field

from memkit.tools import VERSION
from memkit.tools.faces.mcp.spec import Tool

_KEY = "io.modelcontextprotocol/"
_WITHOUT_HANDSHAKE = "2026-07-28"
_Handshake = Literal["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


class Identity(NamedTuple):
    name: str
    instructions: str
    has_resources: bool


class _Client(Struct):
    name: str
    version: str


class _Initialize(Struct, rename="camel"):
    protocol_version: _Handshake
    capabilities: dict[str, dict[str, Any]]
    client_info: _Client


class _Envelope(Struct):
    version: str = field(name=f"{_KEY}protocolVersion")
    client: _Client = field(name=f"{_KEY}clientInfo")
    capabilities: dict[str, dict[str, Any]] = field(name=f"{_KEY}clientCapabilities")


class _Message(Struct, forbid_unknown_fields=True, omit_defaults=True):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str | msgspec.UnsetType = msgspec.UNSET
    params: dict[str, Any] = {}


class Greeting:
    def __init__(self, identity: Identity, offers: Callable[[], Mapping[str, Tool]]) -> None:
        self._identity, self._offers = identity, offers
        self._last = ""
        # For the SDK, and the ids of those whose answers are to be dropped.
        self.replay: list[bytes] = []
        self.answered: set[str] = set()

    @property
    def is_over(self) -> bool:
        return self._last == "tools/list"

    def answer(self, line: bytes) -> str | None:
        """The line to send, which is empty for a notification. None leaves this and all else to the SDK."""
        try:
            message = msgspec.json.decode(line, type=_Message)
            result = self._result(message)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return None
        if result is None:
            return None
        self._last, reply = message.method, ""
        if message.id is not msgspec.UNSET:
            reply = msgspec.json.encode({"jsonrpc": "2.0", "id": message.id, "result": result}).decode()
            message.id = f"memkit-greeted-{len(self.replay)}"
            self.answered.add(message.id)
        self.replay.append(msgspec.json.encode(message))
        return reply

    def _result(self, message: _Message) -> dict[str, Any] | None:
        name, instructions, has_resources = self._identity
        server, params = {"name": name, "version": VERSION}, message.params
        capabilities: dict[str, object] = {"tools": {"listChanged": False}}
        capabilities |= {"resources": {"listChanged": False, "subscribe": False}} if has_resources else {}
        about = {"capabilities": capabilities, "instructions": instructions}
        complete = {"cacheScope": "private", "resultType": "complete", "ttlMs": 0}
        complete |= {"_meta": {f"{_KEY}serverInfo": server}}
        if message.id is msgspec.UNSET:
            return {} if (self._last, message.method) == ("initialize", "notifications/initialized") else None
        match self._last, message.method:
            case "", "server/discover" if _has_only_envelope(params):
                return about | complete | {"supportedVersions": [_WITHOUT_HANDSHAKE]}
            case "" | "server/discover", "initialize" if "_meta" not in params:
                version = msgspec.convert(params, _Initialize).protocol_version
                return about | {"protocolVersion": version, "serverInfo": server}
            case "" | "server/discover", "tools/list" if _has_only_envelope(params):
                return complete | self._listing()
            case "notifications/initialized", "tools/list" if _is_bare(params):
                return self._listing()
        return None

    def _listing(self) -> dict[str, Any]:
        return {"tools": [tool.listed() for tool in self._offers().values()]}


def _has_only_envelope(params: dict[str, Any]) -> bool:
    if list(params) != ["_meta"]:
        return False
    return msgspec.convert(params["_meta"], _Envelope).version == _WITHOUT_HANDSHAKE


def _is_bare(params: dict[str, Any]) -> bool:
    meta = params.get("_meta", {})
    return params.keys() <= {"_meta"} and isinstance(meta, dict) and meta.keys() <= {"progressToken"}
