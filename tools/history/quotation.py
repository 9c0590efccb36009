"""Finding quoted words in a stored text, although they were copied from a tidied view of it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from memkit.projections.formats.texts import IMAGE
from memkit.projections.rewriting import Rewritten
from memkit.projections.terminal import as_seen
from memkit.store.patterns import lazy

_JSON_ESCAPE = lazy(r'\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')
# A tool's output can be JSON inside JSON.
_DECODINGS_MAX = 2
# How memkit shows a control or an invisible character.
_SHOWN_ESCAPE = lazy(r"\\u\{([0-9a-f]{1,5}|10[0-9a-f]{4})\}")
_SPACE = lazy(r"\s{2,}|[^\S ]")
_PLAIN = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
_CURLY = lazy("[‘’‚‛“”„‟]")
_DECOMPOSED = lazy("[^\u0300-\u036f\u3099\u309a][\u0300-\u036f\u3099\u309a]{1,8}")
# What a quoter or an excerpt puts around the words.
_ELLIPSES = lazy(r"\A(?:…|\.\.\.) ?| ?(?:…|\.\.\.)\Z")
_QUOTATION_MARKS = lazy(r"""\A["']|["']\Z""")
# What is shown with a text and is not in it: a slash command's name, a note's mark, a place for each image.
_ADDED = lazy(rf"\A(?:/\S+|#) |(?:\n{re.escape(IMAGE)})+\Z")


def range_of_quote(text: str, seen: str, quote: str) -> tuple[int, int] | None:
    """Where the stored text has the words. They must be in `seen`, not only in a client's wrapping."""
    if (shown := find_quote(seen, quote)) is None:
        return None
    if (offset := text.find(seen)) >= 0:
        return offset + shown[0], offset + shown[1]
    # Taking all that was seen first tells the quote from the same words in the wrapping.
    start, end = find_quote(text, _ADDED.sub("", seen)) or (0, len(text))
    passage = seen[shown[0] : shown[1]]
    found = find_quote(text[start:end], passage) or find_quote(text[start:end], _ADDED.sub("", passage))
    return (start + found[0], start + found[1]) if found else None


def find_quote(text: str, quote: str) -> tuple[int, int] | None:
    """The range of the first place in the text that reads as the quote does. A closer match wins."""
    if quote and (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    readings = [_evened(decoded) for decoded in _decodings(Rewritten(text))]
    for words in _bare_forms(quote):
        for reading in readings:
            if (start := reading.text.find(words)) >= 0:
                return reading.original_range(start, start + len(words))
        # A quoter gives a first word the case that fits their own sentence.
        for reading in readings if len(other := words[0].swapcase() + words[1:]) == len(words) else ():
            if (start := reading.text.find(other)) >= 0:
                return reading.original_range(start, start + len(other))
    return None


def _decodings(text: Rewritten) -> Iterator[Rewritten]:
    yield text
    for _ in range(_DECODINGS_MAX):
        if (decoded := text.replacing(_JSON_ESCAPE, _unescaped)) is text:
            return
        yield (text := decoded)


def _unescaped(found: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{found[0]}"'))
    return found[0]


def _evened(text: Rewritten) -> Rewritten:
    """Without the differences that a reader does not see, or does not keep in copying."""
    plain = as_seen(text).replacing(_SPACE, " ").replacing(_CURLY, lambda found: found[0].translate(_PLAIN))
    return plain.replacing(_DECOMPOSED, lambda found: unicodedata.normalize("NFC", found[0]))


def _bare_forms(quote: str) -> list[str]:
    """The quote as it is, and then with more and more of its surroundings taken off."""
    restored = Rewritten(quote).replacing(_SHOWN_ESCAPE, lambda found: chr(int(found[1], 16)))
    forms = [_evened(Rewritten(quote)).text.strip(), _evened(restored).text.strip()]
    for surrounding in (_ELLIPSES, _QUOTATION_MARKS, _ELLIPSES):
        forms.append(surrounding.sub("", forms[-1]).strip())
    return list(filter(None, dict.fromkeys(forms)))
