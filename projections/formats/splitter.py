"""Cutting a JSON file of any size into its conversations, and those into messages."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

CONVERSATION_BYTES_MAX = 128 * 1024 * 1024

_IN_STRING = rb'[^"\\]*+(?:\\[\s\S][^"\\]*+)*+'
_STRING_REST = re.compile(_IN_STRING)
_TO_BRACKET = re.compile(rb'[^"{}\[\]]*+(?:"' + _IN_STRING + rb'"[^"{}\[\]]*+)*+')
_KEY = re.compile(rb'"(mapping|chat_messages|items|messages|message)"\s*+:\s*+\Z')
_KEY_BYTES_MAX = 64
_QUOTE, _OPEN_OBJECT, _OPEN_ARRAY = b'"{['


class Slab(Struct):
    """One conversation's bytes, and where its message objects lie in them."""

    offset: int
    # None: longer than the limit.
    data: bytearray | None
    spans: list[tuple[int, int]]
    # For one that was cut short: the brackets that would close it after its last whole message.
    closing: bytes | None = None


class Splitter:
    """A conversation is an object at the top of the file, or in an array there.

    Its messages are the objects in `chat_messages`, `items` or `messages`, or at `mapping.*.message`.
    """

    def __init__(self) -> None:
        self.size = 0
        # Bytes from `_offset` on; those before `_position` have been looked at.
        self._buffer = bytearray()
        self._offset = self._position = 0
        self._in_string = self._oversized = False
        self._depth = 0
        self._container = b""
        self._message_start = -1
        self._spans: list[tuple[int, int]] = []
        self._closing = b""

    def split(self, chunks: Iterable[bytes]) -> Iterator[Slab]:
        for chunk in chunks:
            self.size += len(chunk)
            self._buffer += chunk
            yield from self._advance()
            self._oversized |= self._depth > 0 and self._position > CONVERSATION_BYTES_MAX
            if self._oversized or not self._depth:
                self._drop(self._position)
        if self._depth:
            yield Slab(self._offset, None if self._oversized else self._buffer, self._spans, self._closing)

    def _drop(self, count: int) -> None:
        del self._buffer[:count]
        self._offset += count
        self._position -= count
        self._spans = []

    def _advance(self) -> Iterator[Slab]:
        buffer = self._buffer
        while True:
            run = (_STRING_REST if self._in_string else _TO_BRACKET).match(buffer, self._position)
            at = self._position = run.end() if run else self._position
            if at == len(buffer) or (self._in_string and buffer[at] != _QUOTE):
                return
            mark = buffer[at]
            self._position += 1
            if mark == _QUOTE:
                self._in_string = not self._in_string
            elif mark == _OPEN_OBJECT or (mark == _OPEN_ARRAY and self._depth):
                self._depth += 1
                if self._depth <= 4:
                    self._open(at, mark == _OPEN_OBJECT)
            elif self._depth:
                self._depth -= 1
                if not self._depth:
                    fits = not self._oversized and at < CONVERSATION_BYTES_MAX
                    yield Slab(self._offset, buffer[: at + 1] if fits else None, self._spans)
                    self._oversized, self._message_start = False, -1
                    self._drop(at + 1)
                elif self._message_start >= 0 and self._depth == (3 if self._container == b"mapping" else 2):
                    self._spans.append((self._message_start, at + 1))
                    self._message_start = -1
                    self._closing = b"}}}" if self._container == b"mapping" else b"]}"

    def _open(self, at: int, is_object: bool) -> None:
        if self._depth == 1:
            self._drop(at)
        elif self._depth == 2:
            key = self._key_before(at)
            self._container = key if is_object == (key == b"mapping") and key != b"message" else b""
        elif is_object and self._container == b"mapping":
            if self._depth == 4 and self._key_before(at) == b"message":
                self._message_start = at
        elif is_object and self._container and self._depth == 3:
            self._message_start = at

    def _key_before(self, at: int) -> bytes:
        key = _KEY.search(self._buffer, max(0, at - _KEY_BYTES_MAX), at)
        return bytes(key[1]) if key else b""
