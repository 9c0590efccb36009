"""A conversation: a session's main thread, with the subagents and side files that hang from its calls."""

from collections import defaultdict
from collections.abc import Iterator

from memkit.projections.evidence.reading import in_reading_order
from memkit.projections.evidence.tables import Span, Thread
from memkit.projections.evidence.view import View

# Subagents start subagents, but a file may also claim to have started itself.
_DEPTH_MAX = 16


def main_thread(view: View, thread: Thread) -> Thread:
    """The head of a thread's conversation. Where the true one is not archived, the nearest that is."""
    for _ in range(_DEPTH_MAX):
        if not (thread.agent or thread.side_file):
            break
        own = _of_session(view, thread, thread.session)
        starters = _of_session(view, thread, own[0].started_by) if own[0].started_by else []
        thread = (starters or own)[0]
        if not starters:
            break
    return thread


def threads_of(view: View, main: Thread) -> list[Thread]:
    """`main` comes first."""
    found = {thread.id: thread for thread in (main, *_of_session(view, main, main.session))}
    sessions = [main.session]
    for session in sessions:
        for child in view.threads_where(
            "started_by = ? AND origin = ? AND root = ?", session, main.origin, main.root
        ):
            if child.session not in sessions:
                sessions.append(child.session)
                found |= {thread.id: thread for thread in _of_session(view, main, child.session)}
    return list(found.values())


def starting_calls(view: View, threads: list[Thread]) -> dict[int, Span]:
    """For each subagent among a conversation's threads, the call that started it, if that can be told."""
    named: dict[str, Span] = {}
    unclaimed: dict[tuple[int, int], Span] = {}
    for thread in threads if any(thread.agent for thread in threads) else ():
        select = "SELECT call, name, span FROM actions WHERE thread = ? AND kind = 'delegation' AND span"
        rows = view.db.execute(f"{select} ORDER BY name", (thread.id,)).fetchall()
        spans = view.spans(span for *_, span in rows)
        for call, name, span in rows:
            if name:
                named[name] = unclaimed.pop((thread.id, call), spans[span])
            else:
                unclaimed[thread.id, call] = spans[span]
    calls = {}
    waiting = sorted(unclaimed.values(), key=lambda span: (span.time_ms or 0, span.arrival))
    for child in sorted(threads[1:], key=lambda thread: thread.first_ms or 0):
        if child.side_file or not child.agent:
            continue
        if call := named.get(child.session) or named.get(child.agent):
            calls[child.id] = call
        elif earlier := [
            s for s in waiting if s.thread != child.id and (s.time_ms or 0) <= (child.first_ms or 0)
        ]:
            # Its result, which names it, is still to come. Calls that were made together go in order.
            calls[child.id] = next(s for s in earlier if (earlier[-1].time_ms or 0) - (s.time_ms or 0) < 1000)
            waiting.remove(calls[child.id])
    return calls


def as_held(view: View, threads: list[Thread]) -> list[Span]:
    """All that was said, with each subagent after its call and each side file in place of its preview."""
    own = {thread.id: in_reading_order(view, thread.id) for thread in threads}
    listed = {span.id for spans in own.values() for span in spans}
    calls, after, replaced = starting_calls(view, threads), defaultdict[int | None, list[int]](list), set()
    for thread in sorted(threads[1:], key=lambda thread: (thread.first_ms or 0, thread.side_file)):
        results = view.referrers(thread.id) if thread.side_file and own[thread.id] else []
        if any(view.shape(result).echo for result in results):
            del own[thread.id]
        elif results:
            previews = [s.id for s in own.get(results[0].thread, ()) if s.offset == results[0].offset]
            replaced.update(previews)
            after[previews[0] if previews else None].append(thread.id)
        elif (call := calls.get(thread.id)) and call.id in listed:
            after[call.id].append(thread.id)
        elif thread.first_ms:
            earlier = [s.id for s in own[threads[0].id] if (s.time_ms or 2**62) <= thread.first_ms]
            after[earlier[-1] if earlier else None].append(thread.id)

    def told(thread: int, depth: int) -> Iterator[Span]:
        for span in own.pop(thread, ()):
            if span.id not in replaced:
                yield span
            for child in after.get(span.id, ()) if depth < _DEPTH_MAX else ():
                yield from told(child, depth + 1)

    # What hangs from nothing comes last.
    return [span for thread in threads for span in told(thread.id, 0)]


def _of_session(view: View, beside: Thread, session: str) -> list[Thread]:
    found = view.threads_where("session = ? AND origin = ? AND root = ?", session, beside.origin, beside.root)
    return sorted(found, key=lambda thread: (bool(thread.side_file), bool(thread.agent)))
