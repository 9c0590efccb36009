"""What the person typed in a conversation, and which of it to keep when there is little room."""

import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memkit.projections.evidence.nudges import says_something
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.turns import Turn, is_abandoned, talk_of, turns_in
from memkit.projections.evidence.view import View
from memkit.store.patterns import lazy
from memkit.tools.common.frame import untagged
from memkit.tools.common.text import count
from memkit.tools.history.dialogue import is_clients_command
from memkit.tools.history.quotes import Quote, quote

_TEXT_BYTES_MAX = 2400
# Texts are cut to this length before any is left out. What room is then left makes them longer.
_WIDTHS = (220, 400, 800, 1400, _TEXT_BYTES_MAX)
# Of a very long conversation, this many of the first and of the last turns are read.
_TURNS_READ = 150
_RULE = lazy(
    r"(?i)\b(?:never|always|must|only|avoid|instead|stop|do ?n.?t|do not|should ?n.?t|make sure|remember"
    r"|from now on|никогда|всегда|нельзя)\b"
)


class Typed(NamedTuple):
    said: Quote
    # A correction or an answer, typed while the agent was at work.
    is_interjection: bool


class AllTyped(NamedTuple):
    """Oldest first, each text once, without "go on" and the like."""

    texts: list[Typed]
    turns_unread: int = 0


def live_turns(view: View, main: Thread) -> list[Turn]:
    turns = turns_in(view, talk_of(view, main.id))
    return [turn for turn in turns if not (turn.prompt and is_abandoned(view, turn.prompt))]


def typed_in(view: View, turns: list[Turn]) -> AllTyped:
    unread = max(0, len(turns) - 2 * _TURNS_READ)
    found: dict[str, Typed] = {}
    for turn in turns[:_TURNS_READ] + turns[_TURNS_READ + unread :]:
        for span in filter(None, (turn.prompt, *turn.typed)):
            said, is_interjection = quote(view, span, _TEXT_BYTES_MAX), span is not turn.prompt
            is_for_client = is_interjection and is_clients_command(said.text)
            if said.role == "user" and says_something(said.text) and not is_for_client:
                found.setdefault(said.text, Typed(said, is_interjection))
    return AllTyped(list(found.values()), unread)


def quoted_lines(label: str, said: Quote) -> list[str]:
    """For a frame. No stored text starts a line."""
    cut = f", {said.omitted_bytes:,} bytes left out" if said.omitted_bytes else ""
    body = "\n".join(filter(str.strip, untagged(said.text).splitlines()))
    return [f"{label} ({said.evidence_id}{cut}):", textwrap.indent(body, "  ")]


def typed_lines(typed: AllTyped, fits: Callable[[list[str]], bool]) -> list[str]:
    """As much as fits, in its order, and a count of the rest."""

    def lines(kept: list[int], width: int) -> list[str]:
        shown = [line for n in sorted(kept) for line in quoted_lines("User", typed.texts[n].said.cut(width))]
        return [*shown, *_omissions(len(typed.texts) - len(kept), typed.turns_unread)]

    kept: list[int] = []
    for number in _by_worth(typed.texts):
        kept += [number] if fits(lines([*kept, number], _WIDTHS[0])) else []
    widest = next((width for width in reversed(_WIDTHS) if fits(lines(kept, width))), _WIDTHS[0])
    return lines(kept, widest)


def _omissions(texts: int, turns: int) -> Iterator[str]:
    left = [count(texts, "more message")] * bool(texts) + [count(turns, "turn")] * bool(turns)
    yield from [f"Not shown: {' and '.join(left)} of the user."] if left else []


def _by_worth(texts: list[Typed]) -> list[int]:
    """The first and the last; then what may be a rule, which holds however old it is; then the newest."""

    def worth(number: int) -> tuple[bool, int, int]:
        said, is_interjection = texts[number]
        # In a long text such a word is more often part of something pasted.
        is_rule = bool(_RULE.search(said.cut(_WIDTHS[0]).text))
        is_whole = len(said.text.encode()) <= _WIDTHS[0]
        return number in (0, len(texts) - 1), 2 * is_rule + (is_rule and is_whole) + is_interjection, number

    return sorted(range(len(texts)), key=worth, reverse=True)
