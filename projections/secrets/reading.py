"""A text as the detector reads it: with escapes undone, and without whatever a person would not see."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memkit.projections.invisible import INVISIBLE_RUN, has_invisible
from memkit.projections.rewriting import Rewritten
from memkit.projections.terminal import as_seen, with_codes_as_spaces
from memkit.store.patterns import lazy


class Secret(NamedTuple):
    """`text[start:end]` is the secret itself, without the name that it was assigned to."""

    start: int
    end: int
    kind: str


# These stand for `\n` and `\t`, which are escapes in a JSON string but may be part of a password.
ESCAPED_BREAK, ESCAPED_TAB = "\v", "\f"

# JSON inside JSON doubles the backslashes, so any number of them opens an escape.
_BACKSLASHES = r"\\(?<!\\\\)\\*+"
# A terminal's link or title ends in ESC and a backslash, which must not be read as an escape.
_TERMINATOR = lazy(r"\x1b\\|\\(?<!\\\\)(\\{0,7}+)u001[bB]\\\1\\\1|\\u\{1b\}\\")
_BREAK, _TAB = lazy(_BACKSLASHES + "[nr]"), lazy(_BACKSLASHES + "t")
_CHARACTER = lazy(
    _BACKSLASHES
    + r"(?:u(?P<high>[dD][89abAB]\w\w)\\++u(?P<low>[dD][c-fC-F]\w\w)|u(?P<short>[0-9a-fA-F]{4})"
    r"|u\{(?P<braced>0?[0-9a-f]{1,5})\}|U(?P<long>000[0-9a-fA-F]{5})|x(?P<byte>1[bB]|07|9[bB])"
    r"|(?P<escape>(?:033|[eE])(?=[\[(\]]))|(?P<punctuation>[/_*.+#!$-]))".replace(r"\w", "[0-9a-fA-F]")
)
_BACKSPACE = lazy(r"\\(?<=([^\\])\\)\\*+b(?:(?=\1)|(?<=_\\b)|(?<=_\\\\b))")
# How `cat -v`, `less` and GitHub write the escape character.
_PICTURED_ESCAPE = lazy(r"(?:\^\[|␛|ESC)(?=\[[0-9;?]*+[A-Za-z]|\(B)")
_ENTITIES = {"quot": '"', "#34": '"', "apos": "'", "#39": "'", "#x27": "'"}
_ENTITIES |= {"amp": "&", "lt": "<", "gt": ">", "nbsp": " "}
_ENTITY = lazy(f"&({'|'.join(_ENTITIES)});")
_LOOK_BACK_MAX = 300


class Reading:
    """Its three strings have the same length, so an offset means the same in each."""

    def __init__(self, rewritten: Rewritten) -> None:
        self.original_range = rewritten.original_range
        # Only here can an escaped line break or tab be told from a real one.
        self.marked = rewritten.text
        self.text = self.marked.replace(ESCAPED_BREAK, "\n").replace(ESCAPED_TAB, "\t")
        # U+0130 is the one character that lower-cases to two, which would shift every position.
        self.lowered = self.text.replace("\u0130", "I").lower()

    def line_before(self, position: int) -> str:
        """The line up to a position, or only its last part if it is long."""
        return self.text[max(0, position - _LOOK_BACK_MAX) : position].rpartition("\n")[2]


def readings(text: str) -> Iterator[Reading]:
    """The text as a person saw it. If it hid codes or characters, then also with a space for each."""
    unescaped = _unescaped(Rewritten(text))
    seen = _replacing_invisible(as_seen(unescaped), "")
    yield Reading(seen)
    if seen is not unescaped:
        yield Reading(_replacing_invisible(with_codes_as_spaces(unescaped), " "))


def _replacing_invisible(text: Rewritten, replacement: str) -> Rewritten:
    return text.replacing(INVISIBLE_RUN, replacement) if has_invisible(text.text) else text


def _unescaped(text: Rewritten) -> Rewritten:
    """Quotes keep their backslashes, whose number tells which quote closes which."""
    if "\\" in text.text:
        if "\x1b" in text.text or "u001" in text.text or "{1b}" in text.text:
            text = text.replacing(_TERMINATOR, "\a")
        text = text.replacing(_BREAK, ESCAPED_BREAK).replacing(_TAB, ESCAPED_TAB)
        text = text.replacing(_CHARACTER, _character).replacing(_BACKSPACE, "\b")
    if "^[" in text.text or "␛" in text.text or "ESC[" in text.text:
        text = text.replacing(_PICTURED_ESCAPE, "\x1b")
    if "&" in text.text:
        text = text.replacing(_ENTITY, lambda found: _ENTITIES[found[1]])
    return text


def _character(found: re.Match[str]) -> str:
    if found["high"]:
        return bytes.fromhex(found["high"] + found["low"]).decode("utf-16-be")
    if digits := found["short"] or found["braced"] or found["long"] or found["byte"]:
        return chr(int(digits, 16))
    return found["punctuation"] or "\x1b"
