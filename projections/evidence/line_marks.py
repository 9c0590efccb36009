"""An edit's lines in four bytes each, in their order: a hash, and what the edit did with the line."""

from array import array
from collections import Counter
from typing import NamedTuple
from zlib import crc32

# A mark's two lowest bits say on which sides of the edit its line is.
_BEFORE, _AFTER = 1, 2
_HASH = 0xFFFFFFFC


class Side(NamedTuple):
    """The lines of an edit as they stood before it, or after it. Blank lines are left out."""

    hashes: list[int]
    # For each: whether the edit removed it, or wrote it. The others are context.
    changed: list[bool]


def squeezed(line: str) -> str:
    """Lines are compared without white space, which formatters change."""
    return "".join(line.split())


def hash_of(squeezed_line: str) -> int:
    return crc32(squeezed_line.encode(errors="replace")) & _HASH


def packed(diff: list[str]) -> bytes:
    lines = [(line[0], hash_of(text)) for line in diff if (text := squeezed(line[1:]))]
    sides = {"+": _AFTER, "-": _BEFORE}
    return array("I", [number | sides.get(sign, _BEFORE | _AFTER) for sign, number in lines]).tobytes()


def side_of(marks: bytes, *, after: bool) -> Side:
    own, other = (_AFTER, _BEFORE) if after else (_BEFORE, _AFTER)
    lines = array("I", marks)
    counts = Counter(lines)
    kept = [mark for mark in lines if mark & own]
    # A line that was only moved or indented was written by someone else.
    changed = [not mark & other and counts[mark] > counts.get(mark ^ own ^ other, 0) for mark in kept]
    return Side([mark & _HASH for mark in kept], changed)


def only_adds(marks: bytes) -> bool:
    """Whether the edit says nothing of what was there before, as when a file is written whole."""
    return not any(mark & _BEFORE for mark in array("I", marks))


def written_mark(line_hash: int) -> bytes:
    """What the marks of an edit that wrote this line hold."""
    return array("I", [line_hash | _AFTER]).tobytes()
