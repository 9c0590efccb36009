"""The first stage of a search: BM25 picks candidates from the index."""

import re
from collections.abc import Callable
from functools import partial
from math import log

import tantivy
from tantivy import Occur

from memkit.projections.evidence.query import Query, Unit
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.tables import ECHO, Tag, Tier
from memkit.projections.search.index import TEXT, best

_HASH_PREFIX = re.compile(r"(?=.*[0-9])[0-9a-f]{7,63}")
_PHRASE_WORDS_MAX = 64
_RAREST_MAX = 3
_INFLECTED = ("ed", "es", "ing", "ion", "ions")


# The tier and the index field of each kind of text.
FIELDS: dict[str, tuple[Tier, str]] = {
    "message": ("talk", TEXT),
    "activity": ("activity", TEXT),
    "echo": ("activity", ECHO),
}


def idf(holding: int, total: int) -> float:
    return log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


class Retrieval:
    def __init__(self, query: Query, scope: Scope) -> None:
        self._query, self._scope = query, scope
        self._searchers, self._schema = scope.view.searchers, scope.view.schema
        self._present: dict[str, list[dict[str, int]]] = {}

    def present(self, field: str) -> list[dict[str, int]]:
        """For each unit, the forms that occur in a field, and in how many spans."""
        if field not in self._present:
            self._present[field] = [self._occurring(field, unit) for unit in self._query.units]
        return self._present[field]

    def _occurring(self, field: str, unit: Unit) -> dict[str, int]:
        searcher, name = self._searchers[FIELDS[field][0]], FIELDS[field][1]
        if _HASH_PREFIX.fullmatch(unit.word):
            # The text may have more of a hash than the query, or less.
            longer = dict(sorted(searcher.terms_with_prefix(name, unit.word))[:16])
            return longer | {form: count for form in unit.forms if (count := searcher.doc_freq(name, form))}
        frequency, tried = self._frequency(field), unit.forms
        if field != "message" and unit.word.isascii():
            # Most long derivations exist nowhere. Outside messages, only those that a message has are tried.
            known = self.present("message")[self._query.units.index(unit)]
            tried = tuple(
                f
                for f in tried
                if f in known or len(f) <= len(unit.word) + 1 or f.endswith(_INFLECTED, 0, len(unit.word) + 4)
            )
        return {form: count for form in tried if (count := frequency(form))}

    def weights(self) -> list[float]:
        """Each unit's idf among the messages in scope: within a project, its own name says little."""
        scope, total = self._scope, self._scope.size("talk")
        weights = []
        for unit, found in zip(self._query.units, self.present("message"), strict=True):
            holding = sum(found.values())
            if holding and scope.clauses:
                holding = scope.count("talk", _any([self._term("message", form) for form in found]))
            weights.append(unit.weight * idf(min(holding, total), total))
        return weights

    def any_term(self, field: str) -> tantivy.Query | None:
        if not any(unit.alone for unit in self._query.units) and not self._query.sequences:
            return self.whole(field)
        total, clauses = self._searchers[FIELDS[field][0]].num_docs, []
        for unit, found in zip(self._query.units, self.present(field), strict=True):
            # A rare form of a common word is no more telling than the word.
            shared = idf(min(total, sum(found.values())), total)
            for form, count in found.items() if unit.alone else ():
                clauses.append(tantivy.Query.boost_query(self._term(field, form), shared / idf(count, total)))
        clauses += filter(None, (self._phrase(field, list(words)) for words in self._query.sequences))
        return _any(clauses) if clauses else None

    def rarest_terms(self) -> tantivy.Query | None:
        """Messages that hold all of the query's few most telling words."""
        units = zip(self._query.units, self.present("message"), strict=True)
        rarest = sorted(
            (found for unit, found in units if unit.alone and found), key=lambda f: sum(f.values())
        )
        clauses = [_any([self._term("message", form) for form in found]) for found in rarest[:_RAREST_MAX]]
        return tantivy.Query.boolean_query([(Occur.Must, c) for c in clauses]) if len(clauses) > 1 else None

    def whole(self, field: str) -> tantivy.Query | None:
        """The query's words, in order."""
        return self._phrase(field, self._query.words[:_PHRASE_WORDS_MAX])

    def top(
        self, tier: Tier, query: tantivy.Query | None, limit: int, *also: tantivy.Query
    ) -> list[tuple[float, int]]:
        if query is None:
            return []
        return best(self._searchers[tier], self._scope.within(query, *also), limit, "span")

    def echo_count(self) -> int:
        query = self.any_term("echo") if self._searchers["activity"].doc_freq("key", int(Tag.ECHO)) else None
        return self._scope.count("activity", query) if query else 0

    def _frequency(self, field: str) -> Callable[[str], int]:
        tier, name = FIELDS[field]
        return partial(self._scope.view.frequencies[tier], name)

    def _term(self, field: str, word: str) -> tantivy.Query:
        return tantivy.Query.term_query(self._schema, FIELDS[field][1], word, "freq")

    def _phrase(self, field: str, words: list[str]) -> tantivy.Query | None:
        if not words or not all(map(self._frequency(field), sorted(set(words), key=len)[::-1])):
            return None
        if len(words) == 1:
            return self._term(field, words[0])
        return tantivy.Query.phrase_query(self._schema, FIELDS[field][1], list(words))


def _any(queries: list[tantivy.Query]) -> tantivy.Query:
    return tantivy.Query.boolean_query([(Occur.Should, query) for query in queries])
