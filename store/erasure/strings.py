"""Finding JSON strings in bytes that may be damaged, cut short, or not JSON at all."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

import msgspec

from memkit.store.patterns import lazy

# Group 1 is the body; group 2 is empty if the line ends before the string does.
STRING = lazy(rb'"([^"\\\n]*+(?:\\.?[^"\\\n]*+)*+)("?)')
_ESCAPE = lazy(rb'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')
_SHORT_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
_WINDOW_BYTES = 2 * 1024 * 1024


def unescape(body: bytes) -> bytes:
    """A string's body as UTF-8. What is not a valid escape stays as it is."""
    if b"\\" not in body:
        return body
    try:
        return msgspec.json.decode(b'"%b"' % body, type=str).encode()
    except (msgspec.DecodeError, UnicodeError):
        return _ESCAPE.sub(lambda found: _meaning(found[0]), body)


def _meaning(escape: bytes) -> bytes:
    if len(escape) == 2:
        return bytes([_SHORT_ESCAPES[escape[1]]])
    units = bytes.fromhex(escape.replace(b"\\u", b"").decode())
    return units.decode("utf-16-be", "surrogatepass").encode("utf-8", "surrogatepass")


class Escapes:
    def __init__(self, body: bytes) -> None:
        # Where each escape starts and ends, in the body and in the unescaped form.
        self._raw, self._plain = [0], [0]
        for found in _ESCAPE.finditer(body):
            start = self._plain[-1] + found.start() - self._raw[-1]
            self._raw += found.span()
            self._plain += (start, start + len(_meaning(found[0])))

    def to_raw(self, start: int, end: int) -> tuple[int, int]:
        return _carry(start, self._plain, self._raw, 0), _carry(end, self._plain, self._raw, 1)

    def to_plain(self, start: int, end: int) -> tuple[int, int]:
        return _carry(start, self._raw, self._plain, 0), _carry(end, self._raw, self._plain, 1)


def _carry(offset: int, edges: list[int], other_edges: list[int], round_up: int) -> int:
    index = bisect_right(edges, offset) - 1
    if index % 2 and offset > edges[index]:
        return other_edges[index + round_up]
    return other_edges[index] + offset - edges[index]


def windows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only at the end of a line or, in a very long line, between strings."""
    pending: list[bytes] = []
    pending_bytes, wanted = 0, _WINDOW_BYTES
    for block in blocks:
        if pending_bytes >= wanted:
            buffer = b"".join(pending)
            cut = buffer.rfind(b"\n") + 1 or _last_string_start(buffer)
            if cut:
                yield buffer[:cut]
            pending, pending_bytes = [buffer[cut:]], len(buffer) - cut
            wanted = max(_WINDOW_BYTES, 2 * pending_bytes)
        pending.append(block)
        pending_bytes += len(block)
    if pending_bytes:
        yield b"".join(pending)


def _last_string_start(buffer: bytes) -> int:
    return max((found.start() for found in STRING.finditer(buffer)), default=0)


def lines(window: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    for line in window.split(b"\n"):
        yield offset, line.removesuffix(b"\r")
        offset += len(line) + 1
