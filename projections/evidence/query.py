"""What a query asks for, and how well a text answers it. It is never parsed as engine syntax."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from memkit.projections.evidence.period import Period, split_period
from memkit.projections.search.analysis import fold, is_emoji, is_unspaced, parts, words
from memkit.projections.search.forms import forms

_QUOTES = ('""', "''", "“”", "‘’")
# Hebrew, Arabic and the scripts from India to Laos write vowels as marks, which `\w` leaves out.
_MARKS = "\\u0591-\\u05bd\\u064b-\\u065f\\u0900-\\u0963\\u0981-\\u0ece"
_RUN = rf"[^\W_](?:[^\W_]|[{_MARKS}])*"
_TERM = re.compile(rf"{_RUN}(?:-{_RUN})*")
_VERSION = re.compile(r"(?<![\w.])[vV]?([0-9]+(?:\.[0-9]+)+)")
_STOP_WORDS = frozenset(
    "a an and are as at be by did do does for from how i in is it of on or should the to was we what when "
    "where which with".split()
)
# These stay in `lexicalTerms`, as the contract has it, but say too little to rank by.
_WEAK_WORDS = frozenset(
    "about am any been being but can could had has have he her hers him his if into its me might my our she "
    "so some than that their them there these they this those us were who whom whose why will would you your "
    "во на не но он по со из за от до же бы ли мы вы ты их то это что как для при где или был была было были "
    "чем почему зачем когда".split()
)
_UNITS_MAX = 48
_PART_WEIGHT = 0.3
_PASSAGE_CHARACTERS = 160
_PLACES_MAX = 16


class Unit(NamedTuple):
    """One word of the query, in all its forms."""

    word: str
    forms: tuple[str, ...]
    weight: float = 1.0
    # False if it only finds a text as part of a sequence.
    alone: bool = True


class Explanation(NamedTuple):
    is_exact: bool
    matched: list[str]
    missing: list[str]

    @property
    def coverage(self) -> float:
        return len(self.matched) / len(self.matched + self.missing) if self.matched else float(self.is_exact)


class Query:
    def __init__(self, typed: str) -> None:
        typed = unicodedata.normalize("NFC", typed.strip())
        self.is_phrase = _is_one_quotation(typed)
        self.text = typed[1:-1].strip() if self.is_phrase else typed
        if self.is_phrase and self.text.count('"') == self.text.count('\\"'):
            self.text = self.text.replace('\\"', '"')
        self.words = words(self.text)
        self.terms = [t for t in _terms(self.text.lower()) if len(t) > 1 and t not in _STOP_WORDS]
        self.period: Period | None = None
        self.units: list[Unit] = []
        # Runs of words, any of which finds a text: hyphenated terms, camelCase parts, CJK pairs.
        self.sequences: list[tuple[str, ...]] = []
        if self.is_phrase or not self.terms:
            self.units = [Unit(word, (word,), alone=len(self.words) == 1) for word in self.words]
        else:
            self._choose_units()
        self._add_versions()
        self.units = list({unit.word: unit for unit in reversed(self.units)}.values())[::-1][:_UNITS_MAX]
        self.sequences = list(dict.fromkeys(self.sequences))[:_UNITS_MAX]

    def _choose_units(self) -> None:
        period, rest = split_period(self.text)
        wanted = set(self.terms)
        spelled = [term for term in _terms(rest) if term.lower() in wanted]
        if spelled:
            self.period = period
        else:
            spelled = [term for term in _terms(self.text) if term.lower() in wanted]
        for term in [term for term in spelled if term.lower() not in _WEAK_WORDS] or spelled:
            self._add_term(term)
        self.units += [Unit(word, (word,)) for c in self.text if is_emoji(c) for word in words(c)]

    def _add_term(self, term: str) -> None:
        own = words(term)
        if len(own) == 1:
            self.units.append(Unit(own[0], forms(term.lower())))
            if 1 < len(pieces := parts(term)) <= 8 and not term.islower():
                self.units += [Unit(piece, (piece,), _PART_WEIGHT, alone=False) for piece in pieces]
                self.sequences.append(tuple(pieces))
        elif any(map(is_unspaced, own)):
            for unspaced, group in groupby(own, is_unspaced):
                run = list(group)
                self.units += [Unit(word, (word,), alone=not unspaced or len(run) == 1) for word in run]
                self.sequences += pairwise(run) if unspaced else ()
        elif own:
            self.units += [Unit(word, forms(word), alone=False) for word in own]
            self.sequences.append(tuple(own))

    def _add_versions(self) -> None:
        """`1.2` finds `v1.2.3`, and `v1.2` finds `1.2`."""
        for found in _VERSION.finditer(self.text):
            first, *rest = found[1].split(".")
            spellings = first, f"v{first}"
            self.units = [unit for unit in self.units if unit.word not in spellings]
            self.units += [Unit(first, spellings, alone=False), *(Unit(n, (n,), alone=False) for n in rest)]
            if not self.is_phrase or found[0] == self.text:
                self.sequences += [(spelling, *rest) for spelling in spellings]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The whole query, in any case and across any white space."""
        return re.compile(r"\s+".join(map(re.escape, self.text.split())), re.IGNORECASE)

    def explain(self, text: str) -> Explanation:
        lowered = text.lower()
        folded = _plain(lowered)
        needle = " ".join(self.text.lower().split())
        is_exact = needle in lowered or (self._may_be_in(lowered) and needle in " ".join(lowered.split()))
        matched = [term for term in self.terms if _term_is_in(term, lowered, folded)]
        return Explanation(is_exact, matched, [term for term in self.terms if term not in matched])

    def anchor(self, text: str) -> int:
        """Where an excerpt should look: at the whole query, else at the passage that has most of it."""
        lowered = text.lower()
        if self._may_be_in(lowered) and (found := self.pattern.search(text)):
            return found.start()
        places = sorted((at, term) for term in self.terms for at in _places(term, lowered))
        best, best_weight, end = 0, 0, 0
        for start, (at, _) in enumerate(places):
            while end < len(places) and places[end][0] < at + _PASSAGE_CHARACTERS:
                end += 1
            # A longer word tends to be a rarer one.
            if (weight := sum(map(len, {term for _, term in places[start:end]}))) > best_weight:
                best, best_weight = at, weight
        return min(best, len(text))

    def _may_be_in(self, lowered: str) -> bool:
        return all(word in lowered for word in self.text.lower().split())


def _places(term: str, lowered: str) -> Iterator[int]:
    """The first few places of a term, in the nearest spelling that the text has."""
    pairs = map("".join, pairwise(term)) if is_unspaced(term[0]) else ()
    spelling = next(
        (s for s in chain([term, _bare(term)], _shortest_forms(term), pairs) if s in lowered), None
    )
    at = -1
    for _ in range(_PLACES_MAX):
        if spelling is None or (at := lowered.find(spelling, at + 1)) < 0:
            return
        yield at


@lru_cache(maxsize=1024)
def _shortest_forms(term: str) -> tuple[str, ...]:
    """Every form of a term begins with one of these."""
    shortest: list[str] = []
    for form in forms(term):
        if not (shortest and form.startswith(shortest[-1])):
            shortest.append(form)
    return tuple(shortest)


def _is_one_quotation(typed: str) -> bool:
    """`"a" or "b"` is not. A pasted error that has quotes of its own is, and so is `'don't'`."""
    if len(typed) < 3 or typed[0] + typed[-1] not in _QUOTES:
        return False
    inner = typed[1:-1]
    if typed[0] == "“":
        return "”" not in inner.partition("“")[0]
    before, quote, after = inner.partition('"') if typed[0] == '"' else ("", "", "")
    closes = quote and before[-1:].strip() not in ("", "\\") and after[:1] in " ,;"
    return not closes


def _terms(text: str) -> list[str]:
    return list(dict.fromkeys(_TERM.findall(text)))


def _bare(term: str) -> str:
    return next(
        (
            term.removesuffix(end)
            for end in ("ing", "ed", "s")
            if term.endswith(end) and len(term) - len(end) > 1
        ),
        term,
    )


def _plain(text: str) -> str:
    return text if text.isascii() else fold(text)


def _term_is_in(term: str, lowered: str, folded: str) -> bool:
    if _bare(term) in lowered or _plain(term).strip() in folded:
        return True
    own = words(term)
    if len(own) > 1:
        return own[0] in folded and re.search(r"[\W_]+".join(own), folded) is not None
    return any(start in folded for start in _shortest_forms(term)) and any(
        form in folded and re.search(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", folded)
        for form in forms(term)
    )
