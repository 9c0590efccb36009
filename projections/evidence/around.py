"""What was said around a tool call: the request that led to it, and the agent's words on both sides."""

from typing import NamedTuple

from memkit.projections.evidence.conversations import starting_calls, threads_of
from memkit.projections.evidence.nudges import says_something
from memkit.projections.evidence.tables import Span, Thread, talk_range, thread_range
from memkit.projections.evidence.turns import closing_answer
from memkit.projections.evidence.view import View

_SAID_BY = "SELECT id FROM shapes WHERE role = ? AND channel = 'message' AND NOT (echo OR repeat)"


class Around(NamedTuple):
    # The person's last prompt that says something.
    prompt: Span | None
    # If they only said "yes" after that: what they said it to.
    proposal: Span | None
    # The last thing of substance that they said in the middle of a turn, since the prompt.
    remark: Span | None
    before: Span | None
    after: Span | None
    answer: Span | None


class Surroundings:
    """Of the calls of one conversation."""

    def __init__(self, view: View, main: Thread) -> None:
        self._view, self._main = view, main
        self._starts: dict[int, Span] | None = None

    def in_main_thread(self, call: Span) -> Span:
        """The call itself, or the one that started its subagent, as far as that can be told."""
        if call.thread != self._main.id and self._starts is None:
            self._starts = starting_calls(self._view, threads_of(self._view, self._main))
        starts = dict(self._starts or {})
        while call.thread in starts:
            call = starts.pop(call.thread)
        return call

    def of(self, call: Span) -> Around:
        """Raises `Damaged`."""
        view, top = self._view, self.in_main_thread(call)
        prompt, nudge, remark = self._request(top)
        asked = self._nearest(nudge, "assistant", "<") if nudge else []
        answer = closing_answer(view, top)
        before, after = (
            next((span for span in self._nearest(call, "assistant", side) if span.turn == call.turn), None)
            for side in "<>"
        )
        answer = answer if answer and answer.arrival > top.arrival else None
        return Around(
            prompt, next(iter(asked), None), remark, before, None if after == answer else after, answer
        )

    def turn_of(self, call: Span) -> list[Span]:
        """All of its turn, and of the turns back to its prompt. Raises `Damaged`."""
        top = self.in_main_thread(call)
        prompt = self._request(top)[0]
        turns = {call.thread: (call.turn, call.turn), top.thread: ((prompt or top).turn, top.turn)}
        select = "SELECT * FROM spans WHERE id BETWEEN ? AND ? AND turn BETWEEN ? AND ?"
        return [
            Span(*row)
            for thread, between in turns.items()
            for row in self._view.db.execute(select, (*thread_range(thread), *between))
        ]

    def _request(self, call: Span) -> tuple[Span | None, Span | None, Span | None]:
        """The prompt, the first nudge after it, and the last remark."""
        view = self._view
        nudge = remark = None
        is_current = view.branch_state(call) == "current"
        for span in self._nearest(call, "user", "<", limit=-1):
            # A prompt that the person took back did not lead to what came after.
            if is_current and span.id != call.prompt and view.branch_state(span) != "current":
                continue
            is_prompt = view.shape(span).use == "prompt"
            if not says_something(view.seen(span)):
                nudge = span if is_prompt else nudge
            elif is_prompt:
                return span, nudge, remark
            else:
                remark = remark or span
        return (remark, None, None) if remark else (nudge, None, None)

    def _nearest(self, span: Span, role: str, side: str, limit: int = 1) -> list[Span]:
        rows = self._view.db.execute(
            f"""SELECT * FROM spans WHERE id BETWEEN ? AND ? AND arrival {side} ? AND shape IN ({_SAID_BY})
                ORDER BY id {"DESC" if side == "<" else "ASC"} LIMIT ?""",
            (*talk_range(span.thread), span.arrival, role, limit),
        )
        return [Span(*row) for row in rows]
