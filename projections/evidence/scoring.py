"""The second stage of a search: scoring a candidate by its words, their nearness and its neighbours."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple, cast

from memkit.projections.evidence.query import Query
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT
from memkit.projections.search.analysis import PARTS_MARK, fold, spaced

# A reply often answers in other words than the question used, so a message borrows from those around it.
NEIGHBOUR_WEIGHTS = {-1: 0.4, 1: 0.2, -2: 0.25, 2: 0.12}
# A longer message speaks for itself, which spares measuring those around it.
BORROWS_WORDS_MAX = 150
# What a message borrows from the others of its turn that matched: the work on one request belongs together.
TURN_WEIGHT = 0.25
_WORDS_UNPENALISED = 60
# Query words that share a passage of a long message count nearly as they would in a short one.
_PASSAGE_WORDS = 30
_PASSAGE_FREQUENCY = 0.7
_NEAR_WORDS = 3
_NEAR_WEIGHT = 0.3
# Conversation outranks tool activity that matches as well, however often a log repeats a word.
_ACTIVITY_WEIGHT = 0.7


class Measure(NamedTuple):
    """Of one text: each unit's length-adjusted frequency, and the bonus for units that stand together."""

    frequency: dict[int, float]
    nearness: float
    is_exact: bool
    words: int


_NOTHING = Measure({}, 0.0, False, 0)


class Scorer:
    def __init__(self, query: Query, weights: list[float]) -> None:
        """Units are numbered from 1, in the order of `weights`."""
        self._weights = [0.0, *weights]
        self._unit_of: dict[bytes, int] = {}
        self._needle = b" ".join(fold(query.text).lower().encode().split())
        self._needle_words = self._needle.split()
        self._longest_word = max(self._needle_words, key=len, default=b"")
        self.measures: dict[int, Measure] = {}

    def know(self, forms: Iterable[Iterable[str]]) -> None:
        """The forms of each unit that the texts to be measured may hold."""
        for unit, found in enumerate(forms, 1):
            for form in found:
                self._unit_of.setdefault(form.encode(), unit)

    def measure(self, span: int, terms: bytes) -> None:
        """`terms` is the span's text as `analysis.indexable` gives it, in lower case."""
        units = list(map(self._unit_of.get, spaced(terms).split()))
        found = cast("list[tuple[int, int]]", list(compress(enumerate(units), units)))
        if not found:
            self.measures[span] = _NOTHING
            return
        share = min(1.0, _WORDS_UNPENALISED / len(units))
        frequency: dict[int, float] = {}
        last_at = [-_PASSAGE_WORDS] * (len(self._weights) + 1)
        pairs = set()
        for at, unit in found:
            frequency[unit] = frequency.get(unit, 0.0) + share
            if at - last_at[unit - 1] <= _NEAR_WORDS:
                pairs.add(unit)
            if at - last_at[unit + 1] <= _NEAR_WORDS:
                pairs.add(unit + 1)
            last_at[unit] = at
        if len(frequency) > 1 and min(frequency.values()) < _PASSAGE_FREQUENCY:
            for unit in self._best_passage(found):
                frequency[unit] = max(frequency[unit], _PASSAGE_FREQUENCY)
        nearness = 0.0
        for unit in sorted(pairs):
            nearness += _NEAR_WEIGHT * min(self._weights[unit - 1], self._weights[unit])
        self.measures[span] = Measure(
            frequency, nearness, self._is_exact(terms.partition(PARTS_MARK)[0]), len(units)
        )

    def _is_exact(self, terms: bytes) -> bool:
        if self._longest_word not in terms:
            return False
        if self._needle in terms:
            return True
        return all(word in terms for word in self._needle_words) and self._needle in b" ".join(terms.split())

    def _best_passage(self, found: list[tuple[int, int]]) -> list[int]:
        best, best_weight = list[int](), 0.0
        last_at: dict[int, int] = {}
        for at, unit in found:
            is_new = at - last_at.get(unit, -_PASSAGE_WORDS) >= _PASSAGE_WORDS
            last_at[unit] = at
            if is_new and len(inside := [u for u, seen in last_at.items() if at - seen < _PASSAGE_WORDS]) > 1:
                weight = sum(map(self._weights.__getitem__, inside))
                if weight > best_weight:
                    best, best_weight = inside, weight
        return best

    def alone(self, span: int) -> float:
        frequency, nearness, *_ = self.measures[span]
        if span & ACTIVITY_BIT:
            capped = {unit: min(value, 1.0) for unit, value in frequency.items()}
            return _ACTIVITY_WEIGHT * (self._saturate(capped) + nearness)
        return self._saturate(frequency) + nearness

    def borrows(self, span: int) -> bool:
        return not span & ACTIVITY_BIT and self.measures[span].words <= BORROWS_WORDS_MAX

    def in_context(self, span: int, turn: Iterable[int] = ()) -> float:
        """`turn` names the measured messages of its turn."""
        if span & ACTIVITY_BIT:
            return self.alone(span)
        lenders = dict.fromkeys((other for other in turn if other != span), TURN_WEIGHT)
        if self.borrows(span):
            lenders |= {span + step: weight for step, weight in NEIGHBOUR_WEIGHTS.items()}
        own, nearness, *_ = self.measures[span]
        frequency = dict(own)
        for lender, weight in lenders.items():
            for unit, value in self.measures.get(lender, _NOTHING).frequency.items():
                frequency[unit] = frequency.get(unit, 0.0) + weight * value
        return self._saturate(frequency) + nearness

    def coverage(self, span: int) -> float:
        """The share of the query's weight that a text holds."""
        return sum(self._weights[unit] for unit in self.measures[span].frequency) / (sum(self._weights) or 1)

    def conversations(self) -> dict[int, float]:
        """Each thread's score over the spans measured, the best being 1."""
        frequencies: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for span, measure in self.measures.items():
            for unit, value in measure.frequency.items():
                frequencies[span >> THREAD_SHIFT][unit] += min(value, 1.0) if span & ACTIVITY_BIT else value
        scores = {thread: self._saturate(frequency) for thread, frequency in frequencies.items()}
        top = max(scores.values(), default=0.0) or 1.0
        return {thread: score / top for thread, score in scores.items()}

    def _saturate(self, frequency: dict[int, float]) -> float:
        score, weights = 0.0, self._weights
        for unit, value in frequency.items():
            score += weights[unit] * 2 * value / (value + 1)
        return score
