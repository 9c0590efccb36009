"""Turns: a prompt, all that the agent then did, and its closing answer."""

from dataclasses import dataclass, field

from memkit.projections.evidence.catalogue import Catalogue
from memkit.projections.evidence.reading import in_reading_order
from memkit.projections.evidence.tables import Span, talk_range
from memkit.projections.evidence.view import View

_ANSWERS = "SELECT id FROM shapes WHERE role = 'assistant' AND channel = 'message' AND NOT (echo OR repeat)"
_PROMPTS = "SELECT id FROM shapes WHERE use = 'prompt'"


@dataclass
class Turn:
    # From 1. What was said before the first prompt is turn 0.
    number: int
    # Not always the person's: a client carries a plan over, and a subagent gets a brief.
    prompt: Span | None = None
    # What else the person typed in it: answers, corrections, and further parts of the prompt.
    typed: list[Span] = field(default_factory=list)
    # What the client kept of the conversation, if it was compacted in this turn.
    summary: Span | None = None
    answer: Span | None = None


def talk_of(view: View, thread: int) -> list[Span]:
    """Without its tool activity, in reading order."""
    return in_reading_order(view, thread, view.spans_between(*talk_range(thread)))


def turns_in(view: View, talk: list[Span]) -> list[Turn]:
    turns = [Turn(0)]
    for span in talk:
        shape, turn = view.shape(span), turns[-1]
        if shape.use == "prompt":
            turns.append(Turn(turn.number + 1, span))
        elif shape.role == "user":
            turn.typed.append(span)
        elif shape.role == "summary" and not shape.use:
            turn.summary = span
        # A reply that was generated again may be written after the one that was kept.
        elif (shape.role, shape.channel) == ("assistant", "message") and (
            turn.answer is None or is_abandoned(view, turn.answer) or not is_abandoned(view, span)
        ):
            turn.answer = span
    return turns if turns[0] != Turn(0) else turns[1:]


def count_turns(view: View, thread: int) -> int:
    """The number of the last of `turns_in`, for much less work."""
    select = f"SELECT * FROM spans WHERE id BETWEEN ? AND ? AND shape IN ({_PROMPTS})"
    prompts = [Span(*row) for row in view.db.execute(select, talk_range(thread))]
    return len(in_reading_order(view, thread, prompts))


def is_abandoned(view: View, span: Span) -> bool:
    return view.branch_state(span) == "off_branch"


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
