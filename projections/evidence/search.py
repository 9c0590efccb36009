"""A search of the evidence, by relevance or by time. The order depends on the log alone."""

from collections import Counter
from heapq import nlargest

import tantivy

from memkit.projections.evidence.chronology import Order, by_time
from memkit.projections.evidence.copies import group_copies, text_key
from memkit.projections.evidence.messages import BYTES_KEPT_MAX, read_terms
from memkit.projections.evidence.query import Query
from memkit.projections.evidence.ranking import Hit, rank
from memkit.projections.evidence.retrieval import FIELDS, Retrieval
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.scoring import NEIGHBOUR_WEIGHTS, Scorer
from memkit.projections.evidence.tables import ACTIVITY_BIT, TIERS, Span, Tag, Tier
from memkit.projections.search.analysis import indexable
from memkit.store.errors import Damaged

_MESSAGES_RANKED_MIN = 24
_RANKED_PER_HIT = 5
# Once a message holds this share of the query, tool activity counts only if it holds all of it, in order.
_ANSWERED_SHARE = 0.7
_ACTIVITY_TRIED = 2
_CHARACTERS_SCORED_MAX = 64 * 1024
_WIDENINGS_MAX = 5


class Search:
    def __init__(self, query: Query, scope: Scope, limit: int) -> None:
        self._query, self._scope, self._view, self._limit = query, scope, scope.view, limit
        self.retrieval = Retrieval(query, scope)
        # Spans that matched, and whose archived bytes could not be read.
        self.damaged = 0

    def hits(self, order: Order) -> list[Hit]:
        if order == "relevance":
            return self._by_relevance()
        queries = {
            FIELDS[f][0]: query for f in ("message", "activity") if (query := self.retrieval.any_term(f))
        }
        return by_time(self._scope, queries, order, self._limit, collapse=True)

    def with_keys(self, keys: list[int], order: Order) -> list[Span]:
        """The first texts, by time, of these places or threads."""
        wanted = tantivy.Query.term_set_query(self._view.schema, "key", keys)
        evidence = wanted.and_must_not_match(
            tantivy.Query.term_query(self._view.schema, "key", int(Tag.ECHO))
        )
        hits = by_time(self._scope, dict.fromkeys(TIERS, evidence), order, self._limit, collapse=False)
        return [hit.span for hit in hits]

    def _by_relevance(self) -> list[Hit]:
        retrieval, query, limit = self.retrieval, self._query, self._limit
        ranked = max(_MESSAGES_RANKED_MIN, _RANKED_PER_HIT * limit)
        any_term = retrieval.any_term("message")
        groups = self._candidates("talk", retrieval.whole("message"), limit + 5)
        groups += self._candidates("talk", any_term, ranked)
        # BM25 passes over a long message, although a passage of it may hold all that is asked for.
        groups += self._candidates("talk", retrieval.rarest_terms(), limit)
        if period := query.period:
            around = self._scope.between(period.start_ms - period.margin_ms, period.end_ms + period.margin_ms)
            groups += self._candidates("talk", any_term, ranked // 2, around)
        scorer = Scorer(query, retrieval.weights())
        scorer.know(retrieval.present("message"))
        spans = {span.id: span for group in groups for span in group}
        self._measure(scorer, [group[0] for group in groups])
        if not query.is_phrase:
            spans |= self._promoted_neighbours(scorer, spans)
        groups = group_copies(self._view, spans.values())
        measured = [group[0].id for group in groups if group[0].id in scorer.measures]
        if sum(scorer.measures[span].is_exact for span in measured) < limit:
            is_answered = len(measured) >= limit and max(map(scorer.coverage, measured)) >= _ANSWERED_SHARE
            groups += self._activity(scorer, groups, is_exact_only=is_answered)
        return rank(self._view, scorer, groups, period, limit)

    def _activity(self, scorer: Scorer, talk: list[list[Span]], *, is_exact_only: bool) -> list[list[Span]]:
        """Tool activity is scored from the archive, which is slow: a few first, more if one placed."""
        exact = self._candidates("activity", self.retrieval.whole("activity"), self._limit)
        if is_exact_only and not exact:
            return []
        scorer.know(self.retrieval.present("activity"))
        any_term = None if is_exact_only else self.retrieval.any_term("activity")
        taken = {span.id for group in exact for span in group}
        others = [g for g in self._candidates("activity", any_term, self._limit) if g[0].id not in taken]
        first, rest = others[:_ACTIVITY_TRIED], others[_ACTIVITY_TRIED:]
        self._measure(scorer, [group[0] for group in exact + first])
        if rest:
            hits = rank(self._view, scorer, talk + exact + first, self._query.period, self._limit)
            if len(hits) == self._limit and {g[0].id for g in first}.isdisjoint(hit.span.id for hit in hits):
                return exact + first
            self._measure(scorer, [group[0] for group in rest])
        return exact + others

    def _candidates(
        self, tier: Tier, query: tantivy.Query | None, wanted: int, *also: tantivy.Query
    ) -> list[list[Span]]:
        """Groups of copies with `wanted` different texts, however many copies rank above them."""
        depth = wanted
        for _ in range(_WIDENINGS_MAX):
            ids = {span: score for score, span in self.retrieval.top(tier, query, depth, *also)}
            spans = list(filter(self._view.is_evidence, self._view.spans(ids).values()))
            spans.sort(key=lambda span: (-ids[span.id], span.precedence))
            texts = list(dict.fromkeys(text_key(self._view, span) for span in spans))
            if len(texts) >= min(wanted, 2 * self._limit) or len(ids) < depth:
                break
            depth = 4 * len(ids)
        kept = set(texts[:wanted])
        seen: Counter[tuple[int, int]] = Counter()
        groups = []
        for group in group_copies(self._view, (s for s in spans if text_key(self._view, s) in kept)):
            seen[key := text_key(self._view, group[0])] += 1
            if seen[key] <= self._limit:
                groups.append(group)
        return groups

    def _measure(self, scorer: Scorer, spans: list[Span]) -> None:
        """These texts, and the neighbours that they borrow from."""
        steps = () if self._query.is_phrase else NEIGHBOUR_WEIGHTS
        talk = [span.id for span in spans if not span.id & ACTIVITY_BIT]
        terms = (
            read_terms(self._view.db, {span + step for span in talk for step in (0, *steps)}) if talk else {}
        )
        for span in sorted({span.id: span for span in spans}.values(), key=lambda s: (s.strand, s.offset)):
            kept = terms.get(span.id)
            try:
                is_whole = kept is not None and len(kept) < BYTES_KEPT_MAX
                scorer.measure(
                    span.id, kept if kept and is_whole else self._terms_near_match(self._view.seen(span))
                )
            except Damaged:
                self.damaged += 1
        borrowers = [span for span in talk if span in scorer.measures and scorer.borrows(span)]
        for lender in sorted({span + step for span in borrowers for step in steps} - scorer.measures.keys()):
            if lender in terms:
                scorer.measure(lender, terms[lender])

    def _terms_near_match(self, text: str) -> bytes:
        if len(text) > _CHARACTERS_SCORED_MAX:
            start = max(0, self._query.anchor(text) - _CHARACTERS_SCORED_MAX // 2)
            text = text[start : start + _CHARACTERS_SCORED_MAX]
        return indexable(text).lower()

    def _promoted_neighbours(self, scorer: Scorer, known: dict[int, Span]) -> dict[int, Span]:
        """A neighbour can be a hit too, if it holds at least one word of the query itself."""
        alone = {number for number, unit in enumerate(self._query.units, 1) if unit.alone}
        others = [
            s for s, m in scorer.measures.items() if s not in known and not alone.isdisjoint(m.frequency)
        ]
        scores = {span: round(scorer.in_context(span), 9) for span in others}
        least = min(nlargest(2 * self._limit, scores.values()), default=0)
        spans = self._view.spans(span for span in others if scores[span] >= least).values()
        return {span.id: span for span in spans if self._scope.admits(span) and self._view.is_evidence(span)}
