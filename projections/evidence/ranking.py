"""Putting scored candidates in order."""

from collections import Counter
from dataclasses import dataclass

from memkit.projections.evidence.copies import text_key
from memkit.projections.evidence.period import Period
from memkit.projections.evidence.scoring import Scorer
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT, Span
from memkit.projections.evidence.view import View

CONVERSATION_WEIGHT = 0.5


@dataclass
class Hit:
    span: Span
    copies: int = 1
    # Matched by a locator, id, project or session rather than by words.
    is_direct: bool = False
    # On its own words it would not have placed this high.
    via_neighbour: bool = False


def rank(
    view: View, scorer: Scorer, groups: list[list[Span]], period: Period | None, limit: int
) -> list[Hit]:
    """Exact matches in messages, then in tool activity, then the rest by score. One hit for each group."""
    measures, hits = scorer.measures, {}
    for group in groups:
        if span := next((span for span in group if span.id in measures), None):
            hits[span.id] = Hit(span, len(group))
    tiers = {n: bool(n & ACTIVITY_BIT) if measures[n].is_exact else 2 for n in hits}
    dated = {n: period.weight(hit.span.time_ms) if period else 1.0 for n, hit in hits.items()}

    def ordered(scores: dict[int, float]) -> list[int]:
        return sorted(
            hits, key=lambda n: (tiers[n], -round(scores[n] * dated[n], 9), hits[n].span.precedence)
        )

    alone = {n: scorer.alone(n) for n in hits}
    in_context = {n: scorer.in_context(n) for n in hits}
    top, conversations = max(in_context.values(), default=0.0) or 1.0, scorer.conversations()
    final = ordered(
        {
            n: s / top + CONVERSATION_WEIGHT * conversations.get(n >> THREAD_SHIFT, 0.0)
            for n, s in in_context.items()
        }
    )
    place_alone = {n: place for place, n in enumerate(ordered(alone))}
    for place, n in enumerate(final):
        hits[n].via_neighbour = tiers[n] == 2 and place < place_alone[n] and in_context[n] > alone[n]
    return _varied(view, [hits[n] for n in final], limit)


def _varied(view: View, hits: list[Hit], limit: int) -> list[Hit]:
    """The same words from other conversations take at most two of the leading places."""
    seen: Counter[tuple[int, int]] = Counter()
    leading, trailing = list[Hit](), list[Hit]()
    for hit in hits:
        seen[key := text_key(view, hit.span)] += 1
        (leading if seen[key] <= 2 else trailing).append(hit)
        if len(leading) == limit:
            break
    return (leading + trailing)[:limit]
