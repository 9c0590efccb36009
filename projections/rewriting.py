"""A text with parts replaced, which can still say where each of its ranges lies in the original."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property

Replacement = str | Callable[[re.Match[str]], str]


class Rewritten:
    def __init__(self, text: str, step: "_Step | None" = None) -> None:
        self.text, self._step = text, step

    def replacing(self, pattern: re.Pattern[str], replacement: Replacement) -> "Rewritten":
        """One more step. A replacement that is a string must hold no backslash."""
        text, count = pattern.subn(replacement, self.text)
        return Rewritten(text, _Step(self, pattern, replacement)) if count else self

    def original_range(self, start: int, end: int) -> tuple[int, int]:
        """It takes in what was dropped inside the range, and leaves out what was dropped at its edges."""
        if self._step is None:
            return start, end
        return self._step.source.original_range(*self._step.range_in_source(start, end))


class _Step:
    def __init__(self, source: Rewritten, pattern: re.Pattern[str], replacement: Replacement) -> None:
        self.source, self._pattern, self._replacement = source, pattern, replacement

    @cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        """Where each replaced part starts and ends, before and after. Most texts are never asked for it."""
        before, after = [0], [0]
        for found in self._pattern.finditer(self.source.text):
            new = self._replacement if isinstance(self._replacement, str) else self._replacement(found)
            start = after[-1] + found.start() - before[-1]
            before += found.span()
            after += (start, start + len(new))
        return before, after

    def range_in_source(self, start: int, end: int) -> tuple[int, int]:
        before, after = self._edges
        # An odd index lies inside a replaced part, which is taken whole.
        first, last = bisect_right(after, start) - 1, max(0, bisect_left(after, end) - 1)
        start = before[first] + (0 if first % 2 else start - after[first])
        end = before[last + 1] if last % 2 else before[last] + end - after[last]
        return start, max(start, end)
