"""Showing a message so that a link lands on the words that it is about."""

from typing import NamedTuple

from markupsafe import Markup

from memkit.projections.evidence.query import Query
from memkit.tools.faces.web.markup import markdown, marked, plain_lines
from memkit.tools.history.conversation import Message

WORDS = "words"
# In the reader. The rest is a link away, on pages of its own.
_CHARACTERS_MAX = 16_000
_LEAD_CHARACTERS = 2000


class Cited(NamedTuple):
    text: str
    # In the stored text, so only near where they are in the text that is shown.
    start: int


class Body(NamedTuple):
    html: Markup
    is_markdown: bool
    characters_before: int
    characters_after: int
    has_cited: bool


def body_of(message: Message, query: Query | None, is_target: bool, cited: Cited | None) -> Body:
    text, cited = plain_lines(message.text), cited and cited._replace(text=plain_lines(cited.text))
    found = _nearest(text, cited) if is_target and cited else -1
    at = found if found >= 0 else query.anchor(text) if is_target and query else 0
    length = len(cited.text) if cited and found >= 0 else 0
    start = 0
    if at + length + _LEAD_CHARACTERS > _CHARACTERS_MAX < len(text):
        start = max(0, at - _LEAD_CHARACTERS)
        start = text.find("\n", start, at) + 1 or start
    end = min(len(text), max(start + _CHARACTERS_MAX, at + length))
    # What a person typed is no Markdown, and a part of a text may begin inside a block.
    is_markdown = not (message.role == "user" or message.channel.startswith("tool") or start or length)
    if length:
        pieces = map(marked, (text[start:at], text[at : at + length], text[at + length : end]))
        html = Markup('{}<mark id="{id}">{}</mark>{}').format(*pieces, id=WORDS)
    else:
        html = (markdown if is_markdown else marked)(text[start:end].strip("\n"), query)
        if is_target:
            html = _with_landing(html, marked(text[start:at], query).count(Markup("<mark>")))
    return Body(html, is_markdown, start, len(text) - end, bool(length))


def _nearest(text: str, cited: Cited) -> int:
    places = text.find(cited.text, cited.start), text.rfind(cited.text, 0, cited.start + len(cited.text))
    return min((at for at in places if at >= 0), key=lambda at: abs(at - cited.start), default=-1)


def _with_landing(html: Markup, marks_before: int) -> Markup:
    # Stored text is escaped, so these tags are all the viewer's own.
    pieces = str(html).split("<mark>")
    if len(pieces) == 1:
        return Markup('<span id="{}"></span>{}').format(WORDS, html)
    at = min(marks_before + 1, len(pieces) - 1)
    return Markup(f'{"<mark>".join(pieces[:at])}<mark id="{WORDS}">{"<mark>".join(pieces[at:])}')
