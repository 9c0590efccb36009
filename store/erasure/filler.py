"""Overwriting bytes without moving any: offsets into an erased blob stay true."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

import msgspec

from memkit.store.blobs import BLOB_BYTES_MAX

FILLER = "*"
Offset = Annotated[int, msgspec.Meta(ge=0, le=BLOB_BYTES_MAX)]


class Range(NamedTuple):
    """Bytes to overwrite. In JSON it covers whole escapes; in any text, whole characters."""

    start: Offset
    end: Offset
    # A JSON number stays valid only if its digits are overwritten with digits.
    filler: Literal["*", "9"] = "*"


def merged(ranges: Iterable[Range]) -> list[Range]:
    """The union of ranges, in its one canonical form. Where fillers overlap, `*` wins."""
    union: list[Range] = []
    for new in sorted(ranges, key=lambda r: (r.filler == FILLER, r.start)):
        if union and union[-1].filler == new.filler and new.start <= union[-1].end:
            union[-1] = union[-1]._replace(end=max(new.end, union[-1].end))
        elif new.start < new.end:
            union.append(new)
    return union


def fill(content: bytes, ranges: Iterable[Range]) -> bytes:
    filled = bytearray(content)
    for start, end, filler in merged(ranges):
        end = min(end, len(filled))
        filled[start:end] = filler.encode() * (end - start)
    return bytes(filled)


def is_filler(text: str) -> bool:
    return FILLER in text and not text.strip(FILLER + " \t\r\n")
