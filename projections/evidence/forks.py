"""The conversations that one was forked from, or that were forked from it."""

from typing import Literal

from memkit.projections.evidence.tables import Span, Tag, Thread, talk_range
from memkit.projections.evidence.view import View

# `same_start`: one is a copy of the other's beginning, and the files do not say which came first.
Relation = Literal["parent", "fork", "same_start"]


def forks_of(view: View, main: Thread, said: list[Span]) -> list[tuple[Relation, Thread]]:
    """`said` is the main thread's talk, in reading order."""
    found: dict[int, Relation] = {}
    # A copy begins where its original did, or at one of its compactions.
    summaries = [span for span in said[1:] if view.compaction_state(span) == "summary"]
    for span in [*said[:1], *summaries]:
        for copy in _copies(view, span):
            is_first_there = _first_record(view, copy.thread) == copy.entry_hash
            if span is said[0]:
                found[copy.thread] = "same_start" if is_first_there else "parent"
            elif is_first_there:
                found.setdefault(copy.thread, "fork")
    if main.forked_from:
        parents = _main_threads(view, main, "session", main.forked_from)
        found |= {thread.id: "parent" for thread in parents}
        for thread in () if parents else _main_threads(view, main, "forked_from", main.forked_from):
            found[thread.id] = "same_start"
    found |= {thread.id: "fork" for thread in _main_threads(view, main, "forked_from", main.session)}
    related = [(relation, view.thread(thread)) for thread, relation in found.items() if thread != main.id]
    return sorted(related, key=lambda pair: (pair[1].last_ms or 0, pair[1].session))


def _main_threads(view: View, beside: Thread, column: str, session: str) -> list[Thread]:
    where = f"{column} = ? AND origin = ? AND agent = '' AND side_file = '' AND said"
    return view.threads(where, session, beside.origin)


def _copies(view: View, span: Span) -> list[Span]:
    """The same message in the main threads of other sessions."""
    own = view.thread(span.thread)
    alike = view.with_key(Tag.ENTRY | span.entry_hash) if span.time_ms else []
    return [
        other
        for other in alike
        if (other.text_hash, other.time_ms) == (span.text_hash, span.time_ms)
        and (thread := view.thread(other.thread)).session != own.session
        and thread.origin == own.origin
        and not (thread.agent or view.is_hidden(other))
    ]


def _first_record(view: View, thread: int) -> int | None:
    return next(
        (s.entry_hash for s in view.spans_between(*talk_range(thread)) if view.shape(s).is_said), None
    )
