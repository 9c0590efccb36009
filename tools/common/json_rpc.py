"""JSON-RPC in lines: what the SDK would leave unanswered, and which requests still await an answer."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

PARSE_ERROR, INVALID_REQUEST = -32700, -32600
RequestId = int | str


class Incoming(NamedTuple):
    """One message, as the SDK takes it."""

    method: str | None
    line: str


class _Answer(msgspec.Struct):
    id: RequestId | None = None
    method: str | None = None


class _Batch(msgspec.Struct):
    """The SDK knows no batches, which protocol 2025-03-26 has. Their answers go back in one line."""

    answers: list[str] = []
    # It starts at one, so that nothing is sent before the whole batch has been read.
    waiting: int = 1


class _Owed(NamedTuple):
    method: str
    batch: _Batch | None


def error_reply(request_id: object, code: int, text: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}}


class Lines:
    """Stands between a client and the SDK. `send` writes one line to the client."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self.owed: dict[RequestId, _Owed] = {}

    def from_client(self, line: str) -> list[Incoming]:
        """The messages to pass on. Whatever is not a message is answered here."""
        if not (line := line.removeprefix("\ufeff").strip()):
            return []
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            self._refuse(None, PARSE_ERROR, "That line is not JSON.", None)
            return []
        if not (value and isinstance(value, list)):
            return [Incoming(value.get("method"), line)] if self._admit(value, None) else []
        batch = _Batch()
        passed = [
            Incoming(item.get("method"), json.dumps(item)) for item in value if self._admit(item, batch)
        ]
        self._settle(batch)
        return passed

    def from_server(self, line: str) -> str | None:
        """Returns the method of the request that this answers, if it answers one."""
        answer = msgspec.json.decode(line, type=_Answer)
        owed = None if answer.method or answer.id is None else self.owed.pop(answer.id, None)
        self._answer(line.rstrip(), owed.batch if owed else None)
        self._settle(owed.batch if owed else None)
        return owed.method if owed else None

    def _admit(self, message: Any, batch: _Batch | None) -> bool:
        fields = message if isinstance(message, dict) else {}
        if "method" not in fields and ("result" in fields or "error" in fields):
            # A client's response gets no reply, even if it is malformed.
            return True
        request_id = fields["id"] if _is_id(fields.get("id")) else None
        method, params = fields.get("method"), fields.get("params")
        is_call = isinstance(method, str) and isinstance(params, dict | list | None)
        is_sound = fields.get("jsonrpc") == "2.0" and is_call
        if not is_sound or ("id" in fields and request_id is None):
            advice = 'A message has "jsonrpc": "2.0" and a method. Its id is a string or an integer.'
            self._refuse(request_id, INVALID_REQUEST, advice, batch)
            return False
        if request_id in self.owed and (batch or self.owed[request_id].batch):
            # The two answers could not be told apart.
            self._refuse(request_id, INVALID_REQUEST, "A request with this id is still running.", batch)
            return False
        if request_id is not None:
            self.owed[request_id] = _Owed(fields["method"], batch)
            if batch:
                batch.waiting += 1
        elif (
            method == "notifications/cancelled"
            and isinstance(params, dict)
            and _is_id(params.get("requestId"))
        ):
            cancelled = self.owed.pop(params["requestId"], None)
            self._settle(cancelled.batch if cancelled else None)
        return True

    def _refuse(self, request_id: object, code: int, text: str, batch: _Batch | None) -> None:
        self._answer(json.dumps(error_reply(request_id, code, text)), batch)

    def _answer(self, line: str, batch: _Batch | None) -> None:
        if batch:
            batch.answers.append(line)
        else:
            self._send(line)

    def _settle(self, batch: _Batch | None) -> None:
        if batch:
            batch.waiting -= 1
            if batch.answers and not batch.waiting:
                self._send(f"[{','.join(batch.answers)}]")


def _is_id(value: object) -> bool:
    # A lone surrogate could not be sent back.
    return type(value) is int or (isinstance(value, str) and value.encode(errors="replace").decode() == value)
