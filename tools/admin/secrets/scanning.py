"""Occurrence secrets in stored bytes. JSON strings are decoded first, so that they read as they are shown."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from memkit.projections.formats.model import RECORD_BYTES_MAX
from memkit.projections.secrets import Secret
from memkit.projections.secrets.detector import merged, overlapped
from memkit.store.erasure.strings import STRING, Escapes, unescape
from memkit.store.errors import Damaged
from memkit.store.snapshot import Chunk
from memkit.store.space import Space
from memkit.tools.admin.erase.needle import looks_like_json

Find = Callable[[str], list[Secret]]

# Outside JSON lines, a secret that crosses from one chunk to the next is seen whole up to this length.
_OVERLAP_BYTES = 16 * 1024
_LINE_BYTES_HELD_MAX = 1024 * 1024
# A string of several words that is longer than this is not taken for a key's value.
_VALUE_BYTES_MAX = 256


class Sighting(NamedTuple):
    # Of the file, or of the blob.
    offset: int
    line: int
    kind: str
    # With one level of JSON's escapes undone, and terminal codes left in.
    spelling: str


class _Scanned(NamedTuple):
    sightings: list[Sighting]
    # How many bytes, and lines, need not be read again with the next chunk.
    settled: int
    settled_lines: int


class Scanner:
    def __init__(self, find: Find) -> None:
        self._find = find
        # Clients log most output twice, and soon after.
        self._in_string = lru_cache(maxsize=256)(self._scan_string)
        # Versions of a file share most chunks.
        self._scanned: dict[object, _Scanned] = {}
        self._read = lru_cache(maxsize=8)(self._read_blob)
        self.is_damaged = False

    def in_blob(self, space: Space, name: str) -> list[Sighting]:
        content = self._read(space, name)
        return self._in_bytes(content, looks_like_json(content))

    def in_file(
        self, space: Space, chunks: list[Chunk], ends: set[int]
    ) -> Iterator[tuple[Chunk, list[Sighting]]]:
        """What could be seen once each chunk was there. A capture stopped at each of `ends`.

        A secret may be sighted again, and whole where a capture had cut it short.
        """
        is_json = bool(chunks) and looks_like_json(self._read(space, chunks[0].blob))
        held, start, line = list[Chunk](), 0, 1
        for chunk in chunks:
            is_end = chunk.offset + chunk.length in ends or chunk is chunks[-1]
            held = [c for c in held if c.offset + c.length > start] + [chunk]
            start = max(start, held[0].offset)
            key = (start - held[0].offset, is_json, is_end, *(c[1:] for c in held))
            if key not in self._scanned:
                data = b"".join(self._read(space, c.blob)[: c.length].ljust(c.length) for c in held)
                self._scanned[key] = self._scan(data[start - held[0].offset :], is_json, is_end)
            found, settled, settled_lines = self._scanned[key]
            yield chunk, [s._replace(offset=start + s.offset, line=line + s.line) for s in found]
            start, line = start + settled, line + settled_lines

    def _read_blob(self, space: Space, name: str) -> bytes:
        try:
            return space.read(name)
        except Damaged:
            self.is_damaged = True
            return b""

    def _scan(self, data: bytes, is_json: bool, is_end: bool) -> _Scanned:
        whole, settled = _cuts(data, is_json)
        sightings = self._in_bytes(data if is_end else data[:whole], is_json)
        return _Scanned(sightings, settled, data.count(b"\n", 0, settled))

    def _in_bytes(self, data: bytes, is_json: bool) -> list[Sighting]:
        sightings, line, position = [], 0, 0
        for start, end, kind in self._in_json(data) if is_json else self._in_text(data):
            line, position = line + data.count(b"\n", position, start), start
            spelling = unescape(data[start:end]) if is_json else data[start:end]
            sightings.append(Sighting(start, line, kind, spelling.decode(errors="surrogateescape")))
        return sightings

    def _in_text(self, data: bytes) -> list[Secret]:
        text, found, position, offset = data.decode(errors="surrogateescape"), [], 0, 0
        for start, end, kind in self._find(text):
            first = offset + len(text[position:start].encode(errors="surrogateescape"))
            position, offset = end, first + len(text[start:end].encode(errors="surrogateescape"))
            found.append(Secret(first, offset, kind))
        return found

    def _scan_string(self, body: bytes) -> list[Secret]:
        found = self._in_text(unescape(body))
        escapes = Escapes(body) if found else None
        return [Secret(*escapes.to_raw(start, end), kind) for start, end, kind in found] if escapes else []

    def _in_json(self, data: bytes) -> list[Secret]:
        """Scans each string by itself, and then the JSON around the strings, where keys name values."""
        in_texts: list[Secret] = []
        # The structure is in pieces: where each starts in it, and in `data`.
        pieces, starts, origins = list[bytes](), [0], [0]
        for string in STRING.finditer(data):
            if b" " in (body := string[1]) or b"\\" in body:
                at = string.start(1)
                in_texts += [Secret(at + start, at + end, kind) for start, end, kind in self._in_string(body)]
                if len(body) > _VALUE_BYTES_MAX:
                    pieces.append(data[origins[-1] : at])
                    starts.append(starts[-1] + len(pieces[-1]))
                    origins.append(string.end(1))
        named = []
        for start, end, kind in self._in_text(b"".join([*pieces, data[origins[-1] :]])):
            piece = bisect_right(starts, start) - 1
            shift = origins[piece] - starts[piece]
            named.append(Secret(start + shift, end + shift, kind))
        return merged([*in_texts, *(secret for secret in named if not overlapped(in_texts, secret))])


def _cuts(data: bytes, is_json: bool) -> tuple[int, int]:
    """Up to where nothing is cut in two, and from where to read again with the next chunk."""
    whole = data.rfind(b"\n") + 1
    if len(data) - whole <= _LINE_BYTES_HELD_MAX:
        is_record_end = is_json and data.endswith((b"}\n", b"}\r\n"), 0, whole) and data.startswith(b'{"')
        return whole, whole if is_record_end else data.rfind(b"\n", 0, max(0, whole - _OVERLAP_BYTES)) + 1
    # An export is one line. Its last few strings are read again, since they may name the next.
    starts = deque((string.start() for string in STRING.finditer(data, whole)) if is_json else (), maxlen=8)
    if starts and len(data) - starts[-1] <= RECORD_BYTES_MAX:
        return starts[-1], next(start for start in starts if starts[-1] - start <= _OVERLAP_BYTES)
    return len(data), len(data) - _OVERLAP_BYTES
