"""Passing JSON-RPC lines to a server, and its answers back."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from memkit.store.errors import MemkitError, Refusal, explain
from memkit.tools.common.json_rpc import INVALID_REQUEST, PARSE_ERROR, error_reply
from memkit.tools.common.text import visible_json
from memkit.tools.faces.bridge.config import Endpoint
from memkit.tools.faces.bridge.exchange import MESSAGE_BYTES_MAX, TIMEOUT_S, BadReply, bodies, exchange

Message = dict[str, Any]

CONCURRENT_MAX = 16
_IN_ORDER = ("initialize", "notifications/initialized")
_TRANSPORT_ERROR = -32000
_HEADER_VALUE = re.compile(r"[\x21-\x7e]{1,512}")
_WRITE_ADVICE = " The event may have been stored: read its request_id, then resend the identical call."


class Relay:
    def __init__(
        self,
        endpoint: Endpoint,
        output: BinaryIO,
        prepare: Callable[[Message], Message],
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        self._endpoint, self._output, self._prepare, self._timeout_s = endpoint, output, prepare, timeout_s
        self._session_headers: dict[str, str] = {}
        self._slots = threading.Semaphore(CONCURRENT_MAX)
        self._output_lock = threading.Lock()

    def run(self, source: BinaryIO) -> None:
        """Until the end of input and of the answers owed. No line, however bad, ends it sooner."""
        for line in _lines(source):
            if line is None:
                self._fail(None, INVALID_REQUEST, "A message holds at most 16 MiB.")
            elif line.strip():
                self._take(line.strip().removeprefix(b"\xef\xbb\xbf"))
        for _ in range(CONCURRENT_MAX):
            self._slots.acquire()
        with self._output_lock:
            # The last answer is written under this lock, just after its slot is freed.
            self._end_session()

    def _end_session(self) -> None:
        if "Mcp-Session-Id" in self._session_headers:
            with suppress(Exception), exchange(self._endpoint, "DELETE", self._session_headers, None, 5):
                pass

    def _take(self, line: bytes) -> None:
        try:
            message = _decode(line)
        except ValueError:
            return self._fail(None, PARSE_ERROR, "That line is not JSON.")
        if not isinstance(message, dict) or type(message.get("id")) not in (str, int, type(None)):
            return self._fail(
                None, INVALID_REQUEST, "A message is one object, whose id is a string or integer."
            )
        if message.get("method") in _IN_ORDER:
            self._send(message, line)
        elif self._slots.acquire(blocking=False):
            threading.Thread(
                target=self._send, args=(message, line, self._slots.release), daemon=True
            ).start()
        elif _is_request(message):
            self._fail(
                message["id"], _TRANSPORT_ERROR, f"{CONCURRENT_MAX} calls are running; this one was not sent."
            )
        return None

    def _send(self, message: Message, line: bytes, release: Callable[[], None] = lambda: None) -> None:
        prepared = None
        try:
            prepared = self._prepare(message)
            reply = self._post(message, line if prepared is message else json.dumps(prepared).encode())
        except Exception as error:
            reply = _failure(message, error, was_sent=prepared is not None)
        # The slot is free before the client sees the answer, so its next call is never turned away.
        with self._output_lock:
            release()
            if reply and _is_request(message):
                self._write(reply)

    def _post(self, message: Message, body: bytes) -> Message | None:
        """The answer to a request. Whatever the server sends before it is passed on at once."""
        is_handshake = message.get("method") == "initialize"
        headers = {} if is_handshake else self._session_headers | _routing_headers(message)
        with exchange(self._endpoint, "POST", headers, body, self._timeout_s) as response:
            if not _is_request(message):
                return None
            if response.status == 202:
                raise BadReply("HTTP 202, with no answer")
            for reply in map(_decode, bodies(response)):
                if not isinstance(reply, dict):
                    break
                if "method" in reply:
                    self._emit(reply)
                elif reply.get("id") == message["id"] and ("result" in reply or "error" in reply):
                    if is_handshake and isinstance(reply.get("result"), dict):
                        self._session_headers = _sendable(
                            ("Mcp-Session-Id", response.getheader("Mcp-Session-Id")),
                            ("MCP-Protocol-Version", reply["result"].get("protocolVersion")),
                        )
                    return reply
            raise BadReply(f"HTTP {response.status}, with no answer")

    def _fail(self, request_id: object, code: int, text: str) -> None:
        self._emit(error_reply(request_id, code, text))

    def _emit(self, message: Message) -> None:
        with self._output_lock:
            self._write(message)

    def _write(self, message: Message) -> None:
        # A client that has gone also closes the input, which ends the bridge.
        with suppress(OSError):
            self._output.write(json.dumps(_visible(message), separators=(",", ":")).encode() + b"\n")
            self._output.flush()


def _failure(message: Message, error: Exception, *, was_sent: bool) -> Message:
    """The reply to a message that failed. A local fault is worded as the server would word it."""
    if isinstance(error, MemkitError | OSError) and not was_sent:
        text = str(error) if isinstance(error, Refusal) else f"MEMORY_STORE_UNAVAILABLE: {explain(error)}"
        result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
        return {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
    cause = str(error) if isinstance(error, BadReply) else type(error).__name__
    advice = _WRITE_ADVICE if _params(message).get("name") == "record_project_memory" else ""
    return error_reply(message.get("id"), _TRANSPORT_ERROR, f"The request failed: {cause}.{advice}")


def _lines(source: BinaryIO) -> Iterator[bytes | None]:
    """None stands for a line that is too long."""
    while line := source.readline(MESSAGE_BYTES_MAX + 1):
        if len(line) > MESSAGE_BYTES_MAX and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = source.readline(65536)
            yield None
        else:
            yield line


def _decode(data: bytes) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(data.decode(), parse_constant=refuse)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _visible(message: Message) -> Message:
    """The server may be an older one, which sends invisible characters as they are."""
    shown: Message = json.loads(visible_json(json.dumps(message, ensure_ascii=False)))
    return shown | {"id": message["id"]} if "id" in message else shown


def _is_request(message: Message) -> bool:
    return "method" in message and message.get("id") is not None


def _params(message: Message) -> Message:
    params = message.get("params")
    return params if isinstance(params, dict) else {}


def _routing_headers(message: Message) -> dict[str, str]:
    """From protocol 2026-07-28 there is no handshake: each request repeats parts of itself in headers."""
    params = _params(message)
    meta = params.get("_meta")
    version = meta.get("io.modelcontextprotocol/protocolVersion") if isinstance(meta, dict) else None
    if version is None:
        return {}
    name = params.get("name", params.get("uri"))
    return _sendable(
        ("MCP-Protocol-Version", version), ("Mcp-Method", message.get("method")), ("Mcp-Name", name)
    )


def _sendable(*headers: tuple[str, object]) -> dict[str, str]:
    return {
        name: value for name, value in headers if isinstance(value, str) and _HEADER_VALUE.fullmatch(value)
    }
