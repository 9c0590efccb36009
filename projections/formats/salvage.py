"""Finding the whole records in a damaged line."""

import re
from array import array
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

# White space, the NUL runs that a crash leaves, and the bytes of a byte-order mark.
PADDING = b" \t\r\0\xef\xbb\xbf"
_TOKEN = re.compile(rb'\\[\\"]|["{}]')
_OBJECT_START = re.compile(rb'\{\s*+"')
_PASSES_MAX = 8


def salvage(line: bytes, parse: Callable[[bytes], T | None]) -> Iterator[tuple[int, bytes, T | None]]:
    """The start, bytes and value of each record in order, and of the damage between them with None."""
    position = 0
    # Nested candidates could make the work quadratic.
    budget = _PASSES_MAX * len(line)
    for start, end in sorted(_candidates(line)):
        if start < position or end - start > budget:
            continue
        budget -= end - start
        raw = line[start:end]
        if (record := parse(raw)) is not None:
            if damage := line[position:start].strip(PADDING):
                yield position, damage, None
            yield start, raw, record
            position = end
    if damage := line[position:].strip(PADDING):
        yield position, damage, None


def _candidates(line: bytes) -> Iterator[tuple[int, int]]:
    """Balanced objects that do not sit inside another as a value.

    A record may have been cut inside a string or outside one, so braces are matched under both
    readings of the quotes.
    """
    opened, other = array("I"), array("I")
    for token in _TOKEN.finditer(line):
        mark = token[0]
        if mark == b'"':
            opened, other = other, opened
        elif mark == b"{":
            opened.append(token.start())
        elif mark == b"}" and opened:
            start, end = opened.pop(), token.end()
            if _OBJECT_START.match(line, start) and not _is_a_value(line, start, end):
                yield start, end


def _is_a_value(line: bytes, start: int, end: int) -> bool:
    before, after = line[max(0, start - 8) : start].rstrip(), line[end : end + 8].lstrip()
    return before.endswith((b":", b",", b"[")) and after.startswith((b",", b"}", b"]"))
