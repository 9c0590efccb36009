"""Turns: a prompt, all that the agent then did, and its closing answer."""

from memkit.projections.evidence.catalogue import Catalogue
from memkit.projections.evidence.tables import Span, talk_range

_ANSWERS = "SELECT id FROM shapes WHERE role = 'assistant' AND channel = 'message' AND NOT (echo OR repeat)"


def closing_answer(catalogue: Catalogue, span: Span) -> Span | None:
    """The last thing that the agent said in a span's turn, which may be that span."""
    first, last = talk_range(span.thread)
    first = span.prompt or first
    later_turn = "SELECT id FROM spans WHERE id BETWEEN ? AND ? AND turn != ? ORDER BY id LIMIT 1"
    if found := catalogue.db.execute(later_turn, (first, last, span.turn)).fetchone():
        last = found[0] - 1
    answer = (
        f"SELECT * FROM spans WHERE id BETWEEN ? AND ? AND shape IN ({_ANSWERS}) ORDER BY id DESC LIMIT 1"
    )
    row = catalogue.db.execute(answer, (first, last)).fetchone()
    return Span(*row) if row else None
