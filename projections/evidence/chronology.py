"""The newest or the oldest texts that match."""

from typing import Literal

import tantivy

from memkit.projections.evidence.copies import group_copies
from memkit.projections.evidence.ranking import Hit
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.tables import Span, Tier

Order = Literal["relevance", "newest", "oldest"]


def by_time(
    scope: Scope, queries: dict[Tier, tantivy.Query], order: Order, limit: int, *, collapse: bool
) -> list[Hit]:
    """Texts with no time come last. With `collapse`, the copies of one text are one hit."""
    view, groups, dated = scope.view, list[list[Span]](), scope.between(1, 2**62)
    sign = -1 if order == "newest" else 1
    for part in (
        {tier: scope.within(query, dated) for tier, query in queries.items()},
        {tier: scope.within(query.and_must_not_match(dated)) for tier, query in queries.items()},
    ):
        fetch = 4 * limit
        while len(groups) < limit:
            ids, is_all = _first(scope, part, sign, fetch)
            spans = sorted(
                filter(view.is_evidence, view.spans(ids).values()),
                key=lambda span: (sign * (span.time_ms or 0), view.position(span)),
            )
            place = {span.id: n for n, span in enumerate(spans)}
            more = group_copies(view, spans) if collapse else [[span] for span in spans]
            if is_all or len(groups) + len(more) >= limit:
                in_order = (sorted(group, key=lambda span: place[span.id]) for group in more)
                groups += sorted(in_order, key=lambda group: place[group[0].id])
                break
            fetch *= 8
    return [Hit(group[0], len(group)) for group in groups[:limit]]


def _first(scope: Scope, queries: dict[Tier, tantivy.Query], sign: int, fetch: int) -> tuple[list[int], bool]:
    """All the matches up to some time, and whether there are no others."""
    direction = tantivy.Order.Desc if sign < 0 else tantivy.Order.Asc
    timed, ends = [], []
    for tier, query in queries.items():
        searcher = scope.view.searchers[tier]
        found = searcher.search(query, fetch, False, "time", order=direction).hits
        ids = searcher.fast_field_values("span", [address for _, address in found])
        timed += [(sign * time, int(span or 0)) for (time, _), span in zip(found, ids, strict=True)]
        # Spans of the last time fetched may have equals that were not.
        ends += [sign * found[-1][0]] if len(found) == fetch else []
    return [span for time, span in timed if not ends or time < min(ends)], not ends
