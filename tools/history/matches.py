"""Every text that matches a query, counted and paged: recall's hits first, then the rest by BM25."""

from contextlib import suppress
from typing import NamedTuple

from memkit.projections.evidence.key_search import keys_in
from memkit.projections.evidence.query import Query
from memkit.projections.evidence.ranking import Hit
from memkit.projections.evidence.retrieval import FIELDS, Retrieval
from memkit.projections.evidence.view import View
from memkit.store.errors import Damaged
from memkit.store.store import Store
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.hits import Candidate, candidate
from memkit.tools.history.inspect import Unresolved, find_spans
from memkit.tools.history.recall import Recall, recall, scope_of
from memkit.tools.history.results import with_fresh_view


class Matches(NamedTuple):
    best: Recall
    hits: list[Candidate]
    # None for a search by id or for a secret, which gives only the best.
    total: int | None
    damaged: int = 0


def matches(store: Store, request: RecallRequest, skip: int, size: int) -> Matches:
    best, query = recall(store, request), Query(request.query)
    leading = best.candidates[skip : skip + size]
    if not best.candidates:
        return Matches(best, [], 0)
    if keys_in(query.text) or any(hit.match.kind == "metadata_exact" for hit in best.candidates):
        return Matches(best, leading, None)

    def answer(view: View) -> Matches:
        scope, taken = scope_of(view, request, best.scope), set[int]()
        for hit in best.candidates:
            with suppress(Unresolved):
                taken |= {span.id for span in find_spans(view, hit.evidence_id)[1] if scope.admits(span)}
        retrieval, total, rest = Retrieval(query, scope), 0, list[int]()
        first, end = (max(0, at - len(best.candidates)) for at in (skip, skip + size))
        for field in ("message", "activity"):
            tier, wanted = FIELDS[field][0], retrieval.any_term(field)
            total += (count := scope.count(tier, wanted) if wanted else 0)
            if count and len(rest) < end:
                found = retrieval.top(tier, wanted, min(count, end + len(taken)))
                rest += [span for _, span in found if span not in taken]
        hits = list(leading)
        for span in rest[first:end]:
            with suppress(Damaged):
                hits.append(candidate(view, Hit(view.span(span)), query, best.query))
        damaged = len(leading) + len(rest[first:end]) - len(hits)
        return Matches(best, hits, max(0, total - len(taken)) + len(best.candidates), damaged)

    return with_fresh_view(store, lambda view, _: answer(view))
