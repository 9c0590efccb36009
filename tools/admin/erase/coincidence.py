"""Telling a text from the same characters inside a time, an id or the name of a field.

Erasing `2026` must not take the year out of every timestamp. No one said those, so they stay.
"""

from collections.abc import Callable, Iterable

from memkit.projections.formats.model import Entry
from memkit.store.patterns import lazy

# A longer text does not turn up in an id by chance: whoever erases it means that id.
CHANCE_BYTES_MAX = 8

_TIME = (
    rb"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.-]{5,24}(?:Z|\+[0-9:]{4,5})?|\Z)|\A[0-9]{4}/[0-9]{2}/[0-9]{2}(?=/)"
)
# A UUID, a hash, an id such as `toolu_01AbC…`, or base64.
_ID = (
    rb"(?:[a-z]{1,12}_)?[0-9a-f][0-9a-f-]{7,}+(?![A-Za-z_])"
    rb"|[a-z]{1,12}_[A-Za-z0-9]{16,}+|[A-Za-z0-9+/=]{64,}+"
)
_TIMES, _IDS = lazy(_TIME), lazy(_ID)
_NAME = lazy(rb"[A-Za-z_$][A-Za-z0-9_]{0,63}")
_TOKENS = lazy(rb'"([\w$:.+/=-]++)"|(?<![\w"])([0-9][0-9.]*+)')
# The fields of memkit's own blobs that hold times and ids. All the others hold what someone wrote.
_OWN_FIELDS = lazy(
    rb"time|locator|id|event|memory|candidate|conversation|path|member|review_due|reviewed_at"
    rb"|\w*(?:sha256|Digest|Id)"
)

# Given a string or number that holds the text only by chance, says whether it is left as it is.
Spare = Callable[[bytes], bool]


def in_value(value: bytes, start: int, end: int) -> bool:
    """Whether a transcript's string is a time or an id, which these bytes of it are only a part of."""
    is_short = end - start <= CHANCE_BYTES_MAX and end - start < len(value)
    return bool(_TIMES.fullmatch(value) or (is_short and _IDS.fullmatch(value)))


def in_name(name: bytes, start: int, end: int) -> bool:
    return end - start < len(name) and _NAME.fullmatch(name) is not None


def in_number(number: bytes, start: int, end: int) -> bool:
    return end - start <= CHANCE_BYTES_MAX and end - start < len(number)


def in_own_field(field: bytes, value: bytes, start: int, end: int) -> bool:
    """Here the time or id may be part of the value, as in a locator or the name of a transcript."""
    if not _OWN_FIELDS.fullmatch(field):
        return False
    tokens = [*_TIMES.finditer(value), *(_IDS.finditer(value) if end - start <= CHANCE_BYTES_MAX else ())]
    return any(token.start() <= start and end <= token.end() for token in tokens)


def said_tokens(entries: Iterable[Entry], holds: Callable[[bytes], bool]) -> set[bytes]:
    """The times, ids and names that are part of a message's own text, such as a tool call's arguments."""
    said = set()
    for entry in entries:
        if holds(entry.raw) and (texts := [t for text in entry.texts if holds(t := text.text.encode())]):
            tokens = {string or number for string, number in _TOKENS.findall(entry.raw)}
            said |= {token for token in tokens if holds(token) and any(token in text for text in texts)}
    return said
