"""Knowing one secret in all its spellings: escaped, coloured, indented or percent-encoded."""

from collections.abc import Iterator
from urllib.parse import quote, unquote

from memkit.projections.secrets.detector import find_secrets, merged
from memkit.projections.secrets.reading import Secret, readings
from memkit.store.patterns import lazy

_KEY_LINE = lazy(r"[A-Za-z0-9+/]{40,}")
# A letter or digit just before a copy makes it part of a longer word, unless it ends one of these.
_CODE_BEFORE = lazy(r"(?:%[0-9A-F]{2}|\\[bf0]|[\[;]\d\d?m)\Z")


def plain(spelling: str) -> str:
    """The secret as the person saw it."""
    return next(readings(spelling)).text


def identity(spelling: str) -> str:
    """Equal for all spellings of one secret."""
    seen = plain(spelling)
    # A key block is indented, numbered and wrapped in many ways.
    if seen.startswith("-----BEGIN ") and (lines := _KEY_LINE.findall(seen)):
        return "".join(lines)
    return unquote(seen).replace("\\", "")


def find_copies(text: str, spelling: str, kind: str) -> list[Secret]:
    """Wherever `text` holds the same secret, even with no name beside it to give it away."""
    wanted, seen = identity(spelling), plain(spelling)
    if seen.startswith("-----BEGIN "):
        found = find_secrets(text) if "PRIVATE" in text else []
        return [secret for secret in found if identity(text[secret.start : secret.end]) == wanted]
    encodings = {seen, unquote(seen), quote(unquote(seen), safe="", errors="replace")}
    return merged(
        Secret(*reading.original_range(start, start + len(encoding)), kind)
        for reading in readings(text)
        for encoding in sorted(encodings)
        for start in _whole_words(reading.text, encoding)
    )


def _whole_words(text: str, word: str) -> Iterator[int]:
    start = text.find(word) if word else -1
    while start >= 0:
        end = start + len(word)
        is_inside = _joins(text, start) and not _CODE_BEFORE.search(text, max(0, start - 4), start)
        if not is_inside and not _joins(text, end):
            yield start
        start = text.find(word, end)


def _joins(text: str, position: int) -> bool:
    pair = text[max(0, position - 1) : position + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
