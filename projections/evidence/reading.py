"""A conversation in the order in which it was held, although its files were rewritten or exported again."""

from collections import Counter
from contextlib import suppress

from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import Span, thread_range
from memkit.projections.evidence.view import View
from memkit.projections.formats.registry import origin_named
from memkit.store.errors import Damaged

# A result is written at most a few records before its call.
_REORDERED_MAX = 4


def in_reading_order(view: View, thread: int, spans: list[Span] | None = None) -> list[Span]:
    """What was said in a thread, or in these spans of it. Text that a rewrite dropped keeps its place."""
    spans = [span for span in (view.spans_of(thread) if spans is None else spans) if view.shape(span).is_said]
    is_in_one_file = len({span.strand for span in spans}) < 2
    if is_in_one_file and not origin_named(view.thread(thread).origin).restates_messages:
        spans.sort(key=lambda span: (span.line, span.offset))
    else:
        spans = _said_once(view, spans if is_in_one_file else _by_time(spans))
    return _results_after_calls(view, spans)


def window(view: View, target: Span, each_side: int) -> tuple[list[Span], list[Span]]:
    """The spans before and after, in the same conversation, as they stood in the target's file."""
    if not each_side:
        return [], []
    if view.thread(target.thread).side_file and (results := view.referrers(target.thread)):
        target = results[0]
    versions = versions_of(view, target)
    is_newest = versions[0].id == target.strand and versions[0].is_latest
    if is_newest and not origin_named(view.thread(target.thread).origin).restates_messages:
        spans = _around_in_strand(view, target, each_side + _REORDERED_MAX)
    else:
        # A later version took the neighbours along, or says them again in other bytes.
        strands = {strand.id for strand in versions}
        spans = [
            s for s in view.spans_of(target.thread) if s.strand in strands and _may_adjoin(view, s, target)
        ]
        if len({strand.key for strand in versions}) > 1:
            spans = _by_time(spans)
        spans = _said_once(view, spans, keep=target.id)
    spans = _results_after_calls(view, spans)
    at = [span.id for span in spans].index(target.id)
    return spans[max(0, at - each_side) : at], spans[at + 1 : at + 1 + each_side]


def versions_of(view: View, target: Span) -> list[Strand]:
    """The target's file as it has been, wherever it lay: the latest first. Exports go by many names."""
    name = view.strand(target.strand).path.rpartition("/")[2]
    is_export = origin_named(view.thread(target.thread).origin).is_export
    found = [s for s in view.strands_of(target.thread) if is_export or s.path.rpartition("/")[2] == name]
    return sorted(found, key=lambda strand: not strand.is_latest)


def _may_adjoin(view: View, span: Span, target: Span) -> bool:
    if span.id == target.id:
        return True
    shape = view.shape(span)
    # On the current branch, a regenerated reply is not a neighbour.
    if not shape.is_said or (shape.branch == "off_branch" and view.shape(target).branch == "current"):
        return False
    if span.line == target.line and span.strand != target.strand and span.text_hash != target.text_hash:
        # Nor is what a rewrite put in the target's place.
        with suppress(Damaged):
            return shape.part != view.shape(target).part or view.read(span)[0].id != view.read(target)[0].id
    return True


def _around_in_strand(view: View, target: Span, each_side: int) -> list[Span]:
    branch = "AND branch IS NOT 'off_branch'" if view.shape(target).branch == "current" else ""
    sides = []
    for comparison, direction in (("<", "DESC"), (">", "ASC")):
        rows = view.db.execute(
            f"""SELECT * FROM spans WHERE id BETWEEN ? AND ? AND strand = ?
                AND (line, offset, arrival) {comparison} (?, ?, ?)
                AND shape IN (SELECT id FROM shapes WHERE NOT (echo OR repeat OR channel = 'title') {branch})
                ORDER BY line {direction}, offset {direction}, arrival {direction} LIMIT ?""",
            (
                *thread_range(target.thread),
                target.strand,
                target.line,
                target.offset,
                target.arrival,
                each_side,
            ),
        )
        sides.append([Span(*row) for row in rows])
    return [*sides[0][::-1], target, *sides[1]]


def _results_after_calls(view: View, spans: list[Span]) -> list[Span]:
    called, early, ordered = set(), dict[int, list[Span]](), []
    for at, span in enumerate(spans):
        if span.call is None or span.call in called:
            ordered.append(span)
        elif view.shape(span).channel == "tool_call":
            called.add(span.call)
            ordered += [span, *early.pop(span.call, ())]
        elif any(
            later.call == span.call and view.shape(later).channel == "tool_call"
            for later in spans[at + 1 : at + 4 * _REORDERED_MAX]
        ):
            early.setdefault(span.call, []).append(span)
        else:
            ordered.append(span)
    return ordered


def _by_time(spans: list[Span]) -> list[Span]:
    """A span with no time follows the one before it."""
    times, latest = {}, 0
    for span in spans:
        times[span.id] = latest = span.time_ms or latest
    return sorted(spans, key=lambda span: (times[span.id], span.arrival))


def _said_once(view: View, spans: list[Span], keep: int | None = None) -> list[Span]:
    """Of the versions of one text, the latest or else `keep`, in the place of the first."""
    chosen: dict[tuple[object, ...], Span] = {}
    # The same words can be said twice at one moment, or with no time, and both count.
    repeats: Counter[tuple[object, ...]] = Counter()
    times: dict[int, int | None] = {}
    for span in spans:
        key: tuple[object, ...]
        if origin_named(view.thread(span.thread).origin).restates_messages:
            key = (span.entry, view.shape(span).part)
        else:
            # A record that is in two files has one id, but its time may be that of the writing.
            moment = times.setdefault(span.entry_hash, span.time_ms)
            said = (moment, span.text_hash)
            repeats[span.strand, said] += 1
            key = (said, repeats[span.strand, said])
        earlier = chosen.setdefault(key, span)
        if earlier.id != keep and (span.id == keep or view.strand(span.strand).is_latest):
            chosen[key] = span
    return list(chosen.values())
