"""The cells that a secret's name heads: those beside it in its row, and those below it in its column."""

import re
from collections.abc import Iterator

from memkit.projections.secrets.names import Name
from memkit.projections.secrets.reading import Reading
from memkit.projections.secrets.values import Value
from memkit.projections.secrets.wording import is_password_like, is_random
from memkit.store.patterns import lazy

_ROW_CHARACTERS_MAX = 2000
_HEADINGS_CHARACTERS_MAX = 500
_BARS = "|│┃║"
# Markdown and drawn tables, then TSV, aligned columns and CSV.
_DIVIDERS = (lazy(rf"(?<!\\)[{_BARS}]"), lazy(r"\t"), lazy(r"(?<=\S) {2,}"), lazy(",(?! )"), lazy(";(?! )"))
_ENDS_CELL = lazy(rf"""(?: \([\w ]{{1,20}}\))?[*`"\\:]{{0,6}}+(?: *+[{_BARS}]|\t|  |[,;](?! )|\r?\n)""")
_HEADING = lazy(r"""[\s\d→*`"\\]*+(?:[^\W\d][\w()/#.-]{0,40}+(?: [\w()/#.-]{1,20}+){0,3})?[*`"\\:\s]*+""")
_OPENS_ROW = lazy(rf"""(?:.*":)?[\s\d→"\\]*+[{_BARS}]""")
_RULE = lazy(r"[\s\d→]*+[|+:= \u2500-\u257f-]++\r?")
_CONTENT = lazy(r"""\s*+(?:\*\*)?(\\*+["'`])?+(.*?)(?(1)\\*+["'`]|(?:\\*+"[}\]\\"]*+)?)(?:\*\*)?\s*+""")


def cells_beside(reading: Reading, name: Name) -> Iterator[Value]:
    """In a table with bars, the value need not be in the very next cell."""
    text = reading.text
    ending = _ENDS_CELL.match(text, name.end)
    if not ending or ending[0][-1] not in _BARS or text.startswith("|", ending.end()):
        return
    # Bars alone do not make a table, since a regular expression has them too.
    if " " in ending[0] or _OPENS_ROW.match(reading.line_before(name.start)):
        cells = _cells(text, ending.end(), _row_end(text, ending.end()), _DIVIDERS[0])
        yield from filter(None, (_value(text, *cell) for cell in cells[:4]))


def cells_below(reading: Reading, name: Name) -> Iterator[Value]:
    text = reading.text
    if not _ENDS_CELL.match(text, name.end):
        return
    line = reading.line_before(name.start)
    # A table may begin inside a JSON string.
    start = name.start - len(line.rpartition('":"')[2].rpartition('": "')[2])
    end = _row_end(text, name.end)
    if end - start > _HEADINGS_CHARACTERS_MAX:
        return
    for divider in _DIVIDERS:
        headings = _cells(text, start, end, divider)
        titles = [text[first:last] for first, last in headings if text[first:last].strip()]
        if len(titles) > 1 and all(map(_is_heading, titles)):
            column = sum(last < name.end for _, last in headings)
            yield from _column(text, end + 1, divider, column, len(headings))
            return


def _is_heading(cell: str) -> bool:
    return _HEADING.fullmatch(cell) is not None and not is_random(cell) and not is_password_like(cell)


def _column(text: str, start: int, divider: re.Pattern[str], column: int, width: int) -> Iterator[Value]:
    """A table ends at the first row of another width."""
    while start < len(text):
        end = _row_end(text, start)
        if not _RULE.fullmatch(text, start, end):
            cells = _cells(text, start, end, divider)
            if len(cells) != width:
                return
            first, last = cells[column]
            yield _value(text, first, last) or Value(first, first, "", "", "")
        start = end + 1


def _row_end(text: str, position: int) -> int:
    limit = min(len(text), position + _ROW_CHARACTERS_MAX)
    end = text.find("\n", position, limit)
    return limit if end < 0 else end


def _cells(text: str, start: int, end: int, divider: re.Pattern[str]) -> list[tuple[int, int]]:
    edges = [start, *(edge for found in divider.finditer(text, start, end) for edge in found.span()), end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _value(text: str, start: int, end: int) -> Value | None:
    if len(text[start:end].split()) == 1 and (content := _CONTENT.fullmatch(text, start, end)):
        return Value(*content.span(2), content[2], "", "")
    return None
