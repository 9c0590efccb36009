"""Putting scored candidates in order."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from memkit.projections.evidence.conversations import main_thread
from memkit.projections.evidence.copies import text_key
from memkit.projections.evidence.period import Period
from memkit.projections.evidence.scoring import Scorer
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT, Span
from memkit.projections.evidence.view import View

CONVERSATION_WEIGHT = 0.5
# What was said comes before what was only thought.
REASONING_WEIGHT = 0.8
# The best hit of another conversation goes ahead of a second from the same, if it has this share of the best
# score. So does that of another turn.
SPREAD_SHARE_MIN = 0.5
SPREAD_PLACES = 5
_INEXACT = 2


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
    tiers = {n: bool(n & ACTIVITY_BIT) if measures[n].is_exact else _INEXACT for n in hits}
    dated = {n: period.weight(hit.span.time_ms) if period else 1.0 for n, hit in hits.items()}

    turns = defaultdict(list)
    for n in sorted(n for n in hits if not n & ACTIVITY_BIT):
        turns[_turn(hits[n].span)].append(n)
    weights = {
        n: REASONING_WEIGHT if view.shape(h.span).channel == "reasoning" else 1 for n, h in hits.items()
    }
    alone = {n: weights[n] * scorer.alone(n) for n in hits}
    in_context = {n: weights[n] * scorer.in_context(n, turns[_turn(hit.span)]) for n, hit in hits.items()}
    top, conversations = max(in_context.values(), default=0.0) or 1.0, scorer.conversations()
    scores = {
        n: dated[n] * (score / top + CONVERSATION_WEIGHT * conversations.get(n >> THREAD_SHIFT, 0.0))
        for n, score in in_context.items()
    }

    def ordered(by: dict[int, float]) -> list[int]:
        return sorted(hits, key=lambda n: (tiers[n], -round(by[n], 9), hits[n].span.precedence))

    final = ordered(scores)
    place_alone = {n: place for place, n in enumerate(ordered({n: dated[n] * alone[n] for n in hits}))}
    for place, n in enumerate(final):
        hits[n].via_neighbour = tiers[n] == _INEXACT and place < place_alone[n] and in_context[n] > alone[n]
    spread: list[Hit] = []
    for is_exact in (True, False):
        alike = [hits[n] for n in final if (tiers[n] != _INEXACT) == is_exact]
        spread += _spread(view, alike, scores, min(limit, SPREAD_PLACES) - len(spread))
    return _varied(view, spread, limit)


def _turn(span: Span) -> tuple[int, int]:
    return span.thread, span.turn


def _spread(view: View, hits: list[Hit], scores: dict[int, float], places: int) -> list[Hit]:
    """The first places go to different conversations, and those that are left over to different turns."""
    good = [hit for hit in hits if scores[hit.span.id] >= SPREAD_SHARE_MIN * scores[hits[0].span.id]]
    leading: dict[int, Hit] = {}
    for key in (lambda span: main_thread(view, view.thread(span.thread)).id, _turn):
        taken = {key(hit.span) for hit in leading.values()}
        for hit in good:
            if len(leading) < places and (name := key(hit.span)) not in taken:
                taken.add(name)
                leading[hit.span.id] = hit
    return [*leading.values(), *(hit for hit in hits if hit.span.id not in leading)]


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
