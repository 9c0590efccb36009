"""Telling which hits are one message: in a fork, a re-export, or repeated within a conversation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product

from memkit.projections.evidence.query import Query
from memkit.projections.evidence.tables import ROLE_KEYS, Span, Thread
from memkit.projections.evidence.view import View
from memkit.projections.formats.registry import origin_named
from memkit.store.errors import Damaged

_PASSAGE_CHARACTERS = 200


def text_key(view: View, span: Span) -> tuple[int, int]:
    return span.text_hash, ROLE_KEYS[view.shape(span).role]


def group_copies(view: View, spans: Iterable[Span]) -> list[list[Span]]:
    """Each group leads with its best citation. Groups keep the order in which their text first came."""
    alike: dict[tuple[int, int], list[Span]] = defaultdict(list)
    for span in spans:
        alike[text_key(view, span)].append(span)
    return [group for same in alike.values() for group in ([same] if len(same) == 1 else _split(view, same))]


def _split(view: View, spans: list[Span]) -> list[list[Span]]:
    """The same words can also be said anew in an unrelated conversation, and those stay apart."""
    spans = sorted(spans, key=lambda span: _precedence(view, span))
    forked = {view.thread(span.thread).forked_from for span in spans}
    leader = list(range(len(spans)))

    def find(number: int) -> int:
        while leader[number] != number:
            leader[number] = leader[leader[number]]
            number = leader[number]
        return number

    first_with: dict[tuple[object, ...], int] = {}
    for number, span in enumerate(spans):
        for tie in _ties(view, span, forked):
            ours, theirs = find(number), find(first_with.setdefault(tie, number))
            leader[max(ours, theirs)] = min(ours, theirs)
    groups: dict[int, list[Span]] = defaultdict(list)
    for number, span in enumerate(spans):
        groups[find(number)].append(span)
    return list(groups.values())


def _precedence(view: View, span: Span) -> tuple[object, ...]:
    """The earliest copy leads, but one that a live file may still hold comes before one rewritten since."""
    strand, position = view.strand(span.strand), view.position(span)
    age = -strand.modified_ms if origin_named(position[0]).is_export else 0
    return not strand.is_latest, span.time_ms is None, span.time_ms, age, position


def _ties(view: View, span: Span, forked: set[str | None]) -> Iterator[tuple[object, ...]]:
    thread, shape = view.thread(span.thread), view.shape(span)
    yield "record", span.digest
    if span.time_ms is not None:
        yield "moment", span.time_ms, view.place(span.place).name.token
    yield "entry", thread.origin, thread.session, span.entry_hash
    states = view.branch_state(span), view.compaction_state(span)
    yield "session", thread.origin, thread.session, shape.kind, states
    for session in _lineage(view, thread) & forked:
        yield "fork", session


def _lineage(view: View, thread: Thread) -> set[str]:
    """Its session, and those that it was forked from, even through one that is not among the hits."""
    sessions, parent = {thread.session}, thread.forked_from
    while parent and parent not in sessions:
        sessions.add(parent)
        parent = next(
            (t.forked_from for t in view.threads("session = ? AND forked_from NOT NULL", parent)), None
        )
    return sessions


def previews(view: View, spans: list[Span], query: Query) -> dict[int, int]:
    """For each side file among the hits: the output in a transcript that shows the same match."""
    sides = [span for span in spans if view.shape(span).kind == "side_file"]
    outputs = [s for s in spans if view.shape(s).channel == "tool_output" and s not in sides] if sides else []
    found = {}
    for side, output in product(sides, outputs):
        if side.id not in found and view.thread(side.thread).origin == view.thread(output.thread).origin:
            with suppress(Damaged):
                if _shows_same_match(view.seen(output), view.seen(side), query):
                    found[side.id] = output.id
    return found


def _shows_same_match(preview: str, whole: str, query: Query) -> bool:
    ours, theirs = query.explain(preview), query.explain(whole)
    if ours.is_exact < theirs.is_exact or ours.coverage < theirs.coverage:
        return False
    # The preview may be cut just before the match or just after it.
    at = query.anchor(preview)
    passages = preview[at : at + _PASSAGE_CHARACTERS], preview[max(0, at - _PASSAGE_CHARACTERS) : at + 1]
    return any(len(passage) >= _PASSAGE_CHARACTERS and passage in whole for passage in passages)
