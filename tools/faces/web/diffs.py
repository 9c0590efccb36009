"""A unified diff as the rows of a table."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

_HUNK = re.compile(r"@@ -([0-9]+)\S* \+([0-9]+)")
_KINDS = {" ": "same", "-": "removed", "+": "added"}


@dataclass
class Row:
    kind: str
    old_line: int | None = None
    new_line: int | None = None
    # The line is these three. `changed` is set where the line replaces a similar one.
    before: str = ""
    changed: str = ""
    after: str = ""


def rows_of(hunks: list[str]) -> list[Row]:
    rows: list[Row] = []
    old = new = 0
    for line in hunks:
        if found := _HUNK.match(line):
            old, new = int(found[1]), int(found[2])
            rows += [Row("gap")] if rows else []
            continue
        in_old, in_new = line[0] != "+", line[0] != "-"
        rows.append(Row(_KINDS[line[0]], old if in_old else None, new if in_new else None, line[1:]))
        old, new = old + in_old, new + in_new
    runs = [list(run) for _, run in groupby(rows, lambda row: row.kind)]
    for removed, added in pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("removed", "added"):
            for pair in zip(removed, added, strict=False):
                _single_out_change(*pair)
    return rows


def _single_out_change(old: Row, new: Row) -> None:
    sides = [re.findall(r"\w+|\W", row.before) for row in (old, new)]
    head = _in_common(*sides)
    tail = _in_common(*(side[head:][::-1] for side in sides))
    if head + tail > 2:
        for row, side in zip((old, new), sides, strict=True):
            end = len(side) - tail
            row.before, row.changed, row.after = map("".join, (side[:head], side[head:end], side[end:]))


def _in_common(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
