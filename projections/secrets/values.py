"""Where a value ends. Any punctuation may be part of it, unless it belongs to what is around it."""

import re
from typing import NamedTuple

from memkit.projections.secrets.reading import ESCAPED_BREAK, ESCAPED_TAB, Reading
from memkit.projections.secrets.wording import is_random
from memkit.store.patterns import lazy


class Value(NamedTuple):
    start: int
    end: int
    text: str
    # Empty if it is bare.
    quote: str
    # The start of what follows it on its line.
    after: str


_CLOSERS = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "«": "»", "「": "」"}
_BRACKETS = {")": "(", "]": "[", "}": "{", ">": "<"}
_OPENING = lazy(
    r"""(?:\*\*|__)?+(?:[bfru@LN]?(\\*+)("{3}|'{3}|`{1,3}+|["'“‘«「])|<(?:code|b|strong)>|<!\[CDATA\[)?"""
)
_BOLD = ("**", "__")
_QUOTED_CHARACTERS_MAX = 4096
# Where a bare value may end. Chinese and Japanese put no space after it.
_STOP = lazy(
    r"""[\s\u2502-\u2551\u3000-\u30ff\u4e00-\u9fff\uff01-\uff1f“”]|\Z"""
    r"""|</[\w:.-]{1,40}>|<br ?/?>|\]\]>|&&[a-z]{2,12} """
    r"""|(?P<slashes>(?<!\\)\\*+)(?P<quote>["'`])"""
    r"""|(?P<joint>[,;&])\\{0,8}["']?(?P<field>[A-Za-z_](?:[\w.-]| (?=[A-Z])){0,40}+)\\{0,8}["']?[=:]"""
    r"|(?P<mark>[&#|])"
)
# The name of a next field, as in `;Server=`. Little in a random password looks like one.
_FIELD_NAME = lazy(r"[A-Za-z][a-z]{2}|[A-Z_]{3,}\Z|(?:id|db)\Z")
_AFTER = lazy(r"[^\n]{0,120}")
_LOOK_BACK_MAX = 300


def read_value(reading: Reading, position: int, name_start: int) -> Value | None:
    """The value that starts at `position`, or just inside the quotes or emphasis that do."""
    text = reading.marked
    opening = _OPENING.match(text, position)
    start = opening.end() if opening else position
    quote = (opening and opening[2]) or ""
    end = _closing(text, start, opening[1], quote) if opening and quote else None
    if end is None:
        if quote and text[position].isalpha():
            start = position
        end, quote = _bare_end(reading, start, name_start), ""
    if end <= start:
        return None
    after = _AFTER.match(reading.text, end)
    value = text[start:end].replace(ESCAPED_BREAK, r"\n").replace(ESCAPED_TAB, r"\t")
    return Value(start, end, value, quote, after[0] if after else "")


def _closing(text: str, start: int, slashes: str, quote: str) -> int | None:
    """The closing quote has as many backslashes as the opening one. One with more is content."""
    closer = _CLOSERS.get(quote, quote)
    limit = text.find("\n", start, start + _QUOTED_CHARACTERS_MAX)
    limit = start + _QUOTED_CHARACTERS_MAX if limit < 0 else limit
    at = text.find(closer, start, limit)
    while at >= 0:
        escapes = _slashes_before(text, at, start)
        # SQL and YAML write a quote as two, and a careless paste leaves one in the middle of a word.
        is_inside = text[at + len(closer) : at + len(closer) + 1].isalnum() and " " not in text[start:at]
        if at > start and text.startswith(2 * closer, at) and text[at + 2 : at + 3].isalnum():
            at += 1
        elif escapes % (2 * len(slashes) + 2) == len(slashes) and not (is_inside and at > start):
            return at - len(slashes)
        elif escapes < len(slashes):
            return None
        at = text.find(closer, at + 1, limit)
    return None


def _slashes_before(text: str, position: int, floor: int = 0) -> int:
    before = text[max(floor, position - 32) : position]
    return len(before) - len(before.rstrip("\\"))


def _bare_end(reading: Reading, start: int, name_start: int) -> int:
    text = reading.marked
    before = text[max(0, name_start - _LOOK_BACK_MAX) : start]
    line = before.rpartition("\n")[2]
    lead = text[max(0, name_start - 1) : name_start]
    position = start
    while (stop := _STOP.search(text, position)) and not _ends_value(stop, line, lead):
        position = stop.start() + 1
    return _without_surroundings(text, start, stop.start() if stop else len(text), before)


def _ends_value(stop: re.Match[str], line: str, lead: str) -> bool:
    """`line` leads up to the value, and `lead` is the character before its name."""
    if quote := stop["quote"]:
        # Only a quote that was opened can be closed, and then no letter follows it.
        opened = line.rfind(quote)
        if opened < 0:
            return len(line) >= _LOOK_BACK_MAX and not stop.string[stop.end() : stop.end() + 1].isalnum()
        is_followed = stop.string[stop.end() : stop.end() + 1].isalnum()
        return not is_followed and len(stop["slashes"]) <= _slashes_before(line, opened)
    if mark := stop["mark"] or stop["joint"]:
        if (lead in ("?", "&") and mark in "&#") or (mark == "|" and "|" in line):
            return True
        if stop[0].endswith('":') and stop[0].count('"') == 2:
            return True
        if not stop["field"] or (stop[0][-1] == ":" and not (mark == "," and "{" in line)):
            return False
        is_field = _FIELD_NAME.match(stop["field"]) is not None and not is_random(stop["field"])
        return lead == mark or is_field
    if stop[0] in (ESCAPED_BREAK, ESCAPED_TAB):
        # Outside a string nothing is escaped, so the backslash is the value's own.
        return len(line) >= _LOOK_BACK_MAX or any(mark in line for mark in f"\"'`{ESCAPED_BREAK}")
    return True


def _without_surroundings(text: str, start: int, end: int, before: str) -> int:
    """Leaves out a sentence's last mark, and whatever closes something that was opened before the value."""
    unclosed = {
        closer: text.count(closer, start, end) - text.count(opener, start, end) if opener in before else 0
        for closer, opener in _BRACKETS.items()
    }
    while end > start:
        last = text[end - 1]
        if text.endswith(_BOLD, start, end) and text[end - 2 : end] in before:
            end -= 2
        elif last in ".,;\\" + ESCAPED_BREAK and not text.endswith("...", start, end):
            end -= 1
        elif unclosed.get(last, 0) > 0:
            unclosed[last] -= 1
            end -= 1
        else:
            break
    return end
