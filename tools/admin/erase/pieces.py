"""The strings, lines and conversations that an archived file is made of."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memkit.projections.formats.documents import DocumentReader
from memkit.projections.formats.model import Entry, Text
from memkit.projections.formats.splitter import Splitter
from memkit.store.erasure.filler import is_filler
from memkit.store.erasure.strings import STRING, lines, unescape, windows
from memkit.tools.admin.erase.versions import Version

# Matches ids, times and names of kinds. These are structure, and stay unless a message says them.
TOKEN = re.compile(rb"[\w.:+-]{0,64}\Z")
_STRUCTURAL_KEYS = (b"type", b"role", b"content_type", b"sender", b"channel", b"recipient")
_KEY_END = re.compile(rb"\s*:")
# A shorter id may be that of a message in any conversation.
WITNESS_BYTES_MIN = 8

Span = tuple[int, int]


class Piece(NamedTuple):
    """A JSON string that is a value, or a line of plain text."""

    start: int
    end: int
    plain: bytes


class Spans:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = sorted(spans)

    def around(self, offset: int) -> Span | None:
        index = bisect_right(self.spans, offset, key=lambda span: span[0]) - 1
        return self.spans[index] if index >= 0 and offset < self.spans[index][1] else None


def strings_of(entry: Entry, text: Text) -> set[bytes]:
    """The strings of a record, or the lines of a side file, that make up one of its texts."""
    if entry.kind == "side_file":
        return {line for _, line in lines(entry.raw) if line.strip(b"* \t")}
    value: Any = None
    with suppress(ValueError, RecursionError):
        value = json.loads(entry.raw.decode(errors="replace"), strict=False)
    for step in text.part.split("."):
        if isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
    found = [value] if isinstance(value, str) else list(_values(value))
    said = (s for s in found if s is value or s in text.text or not TOKEN.match(utf8(s)))
    return {utf8(string) for string in said if string.strip() and not is_filler(string)}


def _values(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def pieces_of(version: Version) -> Iterator[Piece]:
    offset = 0
    is_side_file = version.is_side_file
    for window in windows(version.blocks()):
        if is_side_file:
            yield from (Piece(offset + at, offset + at + len(line), line) for at, line in lines(window))
        key = b""
        for string in () if is_side_file else STRING.finditer(window):
            if _KEY_END.match(window, string.end()):
                key = string[1]
            elif key != b"cwd" and not (key in _STRUCTURAL_KEYS and TOKEN.match(string[1])):
                yield Piece(offset + string.start(1), offset + string.end(1), unescape(string[1]))
        offset += len(window)


def documents_of(version: Version) -> Spans:
    """Where each conversation lies, in a file that is one JSON document."""
    slabs = Splitter().split(version.blocks()) if isinstance(version.reader(), DocumentReader) else ()
    return Spans((slab.offset, slab.offset + len(slab.data)) for slab in slabs if slab.data)


def identity_of(entry: Entry) -> str | int:
    """What a fork keeps of a message: its id, if that is the client's own, else its time."""
    own_id = utf8(entry.id)
    is_own = len(own_id) >= WITNESS_BYTES_MIN and own_id in entry.raw
    return entry.id if is_own else entry.time_ms or entry.session.id


def span_of(entry: Entry) -> Span:
    return entry.offset, entry.offset + len(entry.raw)


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
