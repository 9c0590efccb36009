"""The part of the evidence that a recall looks in."""

from dataclasses import dataclass, field

import tantivy
from tantivy import Occur

from memkit.projections.evidence.tables import ROLE_KEYS, TIERS, Span, Tag, Tier, index_time
from memkit.projections.evidence.view import View
from memkit.store.errors import UsageError


class InvalidScope(UsageError):
    pass


@dataclass
class Scope:
    """None means any."""

    view: View
    places: set[int] | None = None
    threads: set[int] | None = None
    origin: str | None = None
    role: str | None = None
    after_ms: int | None = None
    before_ms: int | None = None
    settings: set[int] | None = None
    clauses: list[tuple[Occur, tantivy.Query]] = field(init=False)

    def __post_init__(self) -> None:
        view, self.clauses = self.view, []
        if self.origin or view.rules.has_hidden_roots:
            allowed = {
                place.id
                for place in view.places().values()
                if self.origin in (None, place.origin) and not view.rules.hides(place.origin, place.root)
            }
            self.places = allowed if self.places is None else self.places & allowed
        for tag, numbers in (
            (Tag.PLACE, self.places),
            (Tag.THREAD, self.threads),
            (Tag.SETTING, self.settings),
        ):
            if numbers is not None:
                self._require(tantivy.Query.term_set_query(view.schema, "key", [tag | n for n in numbers]))
        if self.role:
            self._require(tantivy.Query.term_query(view.schema, "key", ROLE_KEYS[self.role]))
        if self.after_ms is not None or self.before_ms is not None:
            self._require(
                self.between(self.after_ms or 0, 2**62 if self.before_ms is None else self.before_ms)
            )

    def _require(self, query: tantivy.Query) -> None:
        self.clauses.append((Occur.Must, tantivy.Query.const_score_query(query, 0.0)))

    def between(self, first_ms: int, last_ms: int) -> tantivy.Query:
        bounds = index_time(first_ms), index_time(last_ms)
        return tantivy.Query.range_query(self.view.schema, "time", tantivy.FieldType.Unsigned, *bounds)

    def within(self, query: tantivy.Query, *also: tantivy.Query) -> tantivy.Query:
        required = [*self.clauses, *((Occur.Must, tantivy.Query.const_score_query(q, 0.0)) for q in also)]
        # Left bare, a union of terms can skip whole blocks that cannot make the top.
        return tantivy.Query.boolean_query([(Occur.Must, query), *required]) if required else query

    def count(self, tier: Tier, query: tantivy.Query) -> int:
        return int(self.view.searchers[tier].search(self.within(query), 1, count=True).count)  # type: ignore[attr-defined]

    def size(self, tier: Tier) -> int:
        """How many spans of evidence it has."""
        searcher, others = self.view.searchers[tier], [int(Tag.ECHO), int(Tag.REPEAT)]
        if not self.clauses:
            return searcher.num_docs - sum(searcher.doc_freq("key", key) for key in others)
        excluded = tantivy.Query.term_set_query(self.view.schema, "key", others)
        return self.count(tier, tantivy.Query.all_query().and_must_not_match(excluded))

    def span_count(self) -> int:
        return sum(map(self.size, TIERS))

    def admits(self, span: Span) -> bool:
        if self.after_ms is not None and (span.time_ms is None or span.time_ms < self.after_ms):
            return False
        if self.before_ms is not None and (span.time_ms is None or span.time_ms > self.before_ms):
            return False
        return (
            (self.places is None or span.place in self.places)
            and (self.threads is None or span.thread in self.threads)
            and (self.settings is None or span.setting in self.settings)
            and (self.role is None or ROLE_KEYS[self.role] == ROLE_KEYS[self.view.shape(span).role])
        )
