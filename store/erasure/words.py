"""Finding an erased text by its hash alone, wherever it stands as whole words."""

import re
from collections.abc import Iterable

from memkit.store.erasure.marks import Words, fingerprint
from memkit.store.erasure.strings import unescape, windows

_UNBROKEN = rb'[^\s"\\]'
# Not inside a word, unless what comes before is an escape of nested JSON or the end of a colour code.
_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[0-9\[]m))"
_END = rb"(?![A-Za-z0-9])"


def words_of(text: str) -> Words:
    plain = text.encode(errors="surrogateescape")
    return Words(fingerprint(plain), len(plain), re.fullmatch(_UNBROKEN + b"+", plain) is not None)


def find_words(sought: Iterable[Words], blocks: Iterable[bytes]) -> set[str]:
    """Those of the texts that these bytes hold, as they are or with JSON's escapes."""
    wanted, found = set(sought), set[str]()
    for window in windows(blocks) if wanted else ():
        plain = unescape(window)
        for words in list(wanted):
            if text := _find(words, plain):
                wanted.remove(words)
                found.add(text.decode(errors="surrogateescape"))
    return found


def _find(words: Words, plain: bytes) -> bytes | None:
    if not 0 < words.length <= len(plain):
        return None
    if words.is_unbroken:
        plain = b" ".join(set(re.findall(b"%b{%d,}" % (_UNBROKEN, words.length), plain)))
    inside = _UNBROKEN if words.is_unbroken else b"."
    for place in re.finditer(b"%b(?=(%b{%d})%b)" % (_START, inside, words.length, _END), plain, re.DOTALL):
        if fingerprint(place[1]) == words.fingerprint:
            return place[1]
    return None
