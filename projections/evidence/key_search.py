"""Searching for a key. Keys of one provider share their first words, so only the whole of it counts."""

import re

import tantivy
from tantivy import Occur

from memkit.projections.evidence.chronology import Order
from memkit.projections.evidence.copies import group_copies
from memkit.projections.evidence.ranking import Hit
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.tables import ACTIVITY_BIT, ECHO, Span, Tag
from memkit.projections.search.analysis import words
from memkit.projections.search.index import TEXT
from memkit.projections.secrets import Secret, find_secrets
from memkit.projections.secrets.copies import find_copies, identity, plain
from memkit.projections.secrets.detector import merged
from memkit.projections.secrets.wording import is_random
from memkit.store.errors import Damaged
from memkit.store.patterns import lazy

# A key of no known shape: one word with a long run of letters and digits in both cases, or a prefix and hex.
_UNKNOWN_KEY = lazy(r"[\w+/=.~-]{20,}", re.ASCII)
_TELLING_RUN = lazy(r"[A-Za-z0-9]{16,}")
_PREFIXED_HEX = lazy(r"(?:[a-z]+[_-])+[0-9a-f]{32,}")
_PIECE_CHARACTERS = 6
_PIECES_MAX = 5


def keys_in(query: str) -> list[tuple[str, str]]:
    """Each key that a query holds, with its kind."""
    if secrets := find_secrets(query):
        return [(query[start:end], kind) for start, end, kind in secrets]
    runs = _TELLING_RUN.findall(query) if _UNKNOWN_KEY.fullmatch(query) and query.count("/") < 3 else []
    is_mixed = any(run.lower() != run != run.upper() and not run.isalpha() and is_random(run) for run in runs)
    return [(query, "credential")] if is_mixed or _PREFIXED_HEX.fullmatch(query) else []


class KeySearch:
    def __init__(self, keys: list[tuple[str, str]], scope: Scope, limit: int) -> None:
        self._keys, self._scope, self._view, self._limit = keys, scope, scope.view, limit
        self.spellings = [spelling for spelling, _ in keys]
        # Spans that may hold a key, and whose archived bytes could not be read.
        self.damaged = 0

    @property
    def is_indexed(self) -> bool:
        """A run of letters and digits that is too long for a term is in no index."""
        return all(words(plain(spelling)) for spelling in self.spellings)

    def copies_in(self, text: str) -> list[Secret]:
        return merged(copy for key in self._keys for copy in find_copies(text, *key))

    def hits(self, order: Order) -> list[Hit]:
        """By relevance, messages come before tool activity, and then the newest first."""
        sign = 1 if order == "oldest" else -1

        def place(span: Span) -> tuple[object, ...]:
            is_activity = order == "relevance" and bool(span.id & ACTIVITY_BIT)
            return is_activity, span.time_ms is None, sign * (span.time_ms or 0), self._view.position(span)

        groups = group_copies(self._view, sorted(self._candidates(echoes=False), key=place))
        hits = []
        for group in sorted(groups, key=lambda group: min(map(place, group))):
            if holder := self._holder(group):
                hits.append(Hit(holder, len(group)))
            if len(hits) == self._limit:
                break
        return hits

    def echo_count(self) -> int:
        has_echoes = self._view.searchers["activity"].doc_freq("key", int(Tag.ECHO))
        return sum(bool(self._holder([span])) for span in self._candidates(echoes=True)) if has_echoes else 0

    def _holder(self, copies: list[Span]) -> Span | None:
        for span in copies:
            try:
                return span if self.copies_in(self._view.seen(span)) else None
            except Damaged:
                self.damaged += 1
        return None

    def _candidates(self, *, echoes: bool) -> list[Span]:
        """A key may be glued to other letters, so any piece of it makes a candidate."""
        view, field, clauses = self._view, ECHO if echoes else TEXT, []
        for spelling in self.spellings:
            patterns = (f"[a-z0-9]*{piece}[a-z0-9]*" for piece in _pieces(spelling))
            clauses += [tantivy.Query.regex_query(view.schema, field, pattern) for pattern in patterns]
            terms = [tantivy.Query.term_query(view.schema, field, word) for word in words(plain(spelling))]
            clauses.append(tantivy.Query.boolean_query([(Occur.Must, term) for term in terms]))
        query, ids = tantivy.Query.boolean_query([(Occur.Should, clause) for clause in clauses]), []
        for tier, searcher in view.searchers.items():
            found = searcher.search(
                self._scope.within(query), max(1, self._scope.count(tier, query)), count=False
            )
            ids += searcher.fast_field_values("span", [address for _, address in found.hits])
        spans = view.spans(int(span or 0) for span in ids).values()
        return [span for span in spans if echoes or view.is_evidence(span)]


def _pieces(spelling: str) -> list[str]:
    """Spread over the key's later part, since keys of one provider start alike."""
    runs = re.findall(f"[a-z0-9]{{{_PIECE_CHARACTERS}}}", identity(spelling).lower())
    later = runs[len(runs) // 3 :]
    return later[:: -(-len(later) // _PIECES_MAX)] if later else []
