"""A handoff that nobody wrote: what another agent needs to carry a conversation on, in its own words."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from memkit.projections.evidence.deeds import deeds_of, read_action
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.turns import Turn
from memkit.projections.evidence.view import View
from memkit.projections.formats import actions
from memkit.store.errors import Damaged
from memkit.store.patterns import lazy
from memkit.tools.common.frame import CAUTION, framed, inert
from memkit.tools.history.digest import Digest, Room, digest_of
from memkit.tools.history.quotes import Quote, quote
from memkit.tools.history.sessions import name_of, sessions_named
from memkit.tools.history.sessions_text import STEP_MARKS, and_more, utc
from memkit.tools.history.typed import AllTyped, live_turns, quoted_lines, typed_in, typed_lines

_BYTES_MAX = 5900
_ROOM = Room(text_bytes=_BYTES_MAX, items=12)
# What the person said since the goal gets this much before any other text grows.
_TYPED_BYTES_MIN = 1800
_TEXT_BYTES = (2400, 1600, 1200, 900, 700, 500, 350, 200, 100, 40)
_REQUEST = "Carry on the work of conversation {}, which memkit hands over below."
_CONTINUES = lazy(_REQUEST.format(r"(\S+)"))
_CHAIN_MAX = 8
# In a prompt, several clients would attach the file that follows this sign.
_MENTION = lazy(r"(?<!\w)@")


class Failure(NamedTuple):
    command: Quote
    status: int
    output: Quote | None
    has_passed_since: bool


class Handoff(NamedTuple):
    name: str
    digest: Digest
    goal: Quote | None
    since: AllTyped
    summary: Quote | None
    failure: Failure | None
    # Its last prompt got no answer, as when a client hits its usage limit.
    is_cut_short: bool


def handoff_of(view: View, threads: list[Thread]) -> Handoff:
    turns = _with_earlier(view, live_turns(view, threads[0]))
    typed = typed_in(view, turns)
    texts = [one for one in typed.texts if not _CONTINUES.match(one.said.text)]
    summary = next((turn.summary for turn in reversed(turns) if turn.summary), None)
    goal = texts[0].said if texts else None
    opening = next((turn.prompt for turn in turns if turn.prompt), None)
    if opening and view.shape(opening).role != "user":
        # The client opened it with a plan that the person had approved.
        goal = quote(view, opening, _BYTES_MAX)
    return Handoff(
        name_of(view, threads[0]),
        digest_of(view, threads, _ROOM),
        goal,
        typed._replace(texts=[one for one in texts if one.said is not goal]),
        quote(view, summary, _BYTES_MAX) if summary else None,
        _last_failure(view, threads[0]),
        bool(turns) and turns[-1].answer is None,
    )


def _with_earlier(view: View, turns: list[Turn]) -> list[Turn]:
    """One that was itself begun from a handoff has its goal in the conversation before."""
    for _ in range(_CHAIN_MAX):
        first = next((turn.prompt for turn in turns if turn.prompt), None)
        named = first and _CONTINUES.match(quote(view, first, _BYTES_MAX).text)
        if not (named and len(earlier := sessions_named(view, named[1])) == 1):
            break
        turns = live_turns(view, earlier[0][0]) + turns
    return turns


def _last_failure(view: View, main: Thread) -> Failure | None:
    commands = [deed for deed in deeds_of(view, [main.id]) if deed.kind == "command" and deed.row.span]
    at = next((n for n in reversed(range(len(commands))) if commands[n].exit_status), None)
    if at is None:
        return None
    failed = commands[at]
    with suppress(Damaged):
        if (ran := read_action(view, failed, actions.Command)) and failed.row.span:
            later = (read_action(view, d, actions.Command) for d in commands[at:] if d.exit_status == 0)
            output = failed.outcome.span if failed.outcome else None
            return Failure(
                quote(view, view.span(failed.row.span), _BYTES_MAX, ran.text),
                failed.exit_status or 0,
                quote(view, view.span(output), _BYTES_MAX) if output else None,
                any(again and again.text == ran.text for again in later),
            )
    return None


def handoff_text(handoff: Handoff) -> str:
    """A prompt of under 6 kB. Every text is cut alike, until all fit."""
    request, digest = _REQUEST.format(inert(handoff.name, 400)), handoff.digest
    facts = [digest.source_origin, digest.branch and f"on branch {inert(digest.branch, 80)}"]
    heading = (
        f'"{inert(digest.title or "Untitled", 100)}", held in {" ".join(filter(None, facts))} '
        f"until {utc(digest.last_at)}. {CAUTION} Check the files before you rely on it."
    )

    def text(width: int, typed: list[str]) -> str:
        goal = quoted_lines("Goal", handoff.goal.cut(width)) if handoff.goal else []
        body = framed(heading, [*goal, *typed, *_progress_lines(handoff, width)])
        return _MENTION.sub("&#64;", f"{request}\n\n{body}")

    def fits(width: int, typed: list[str]) -> bool:
        return len(text(width, typed).encode()) <= _BYTES_MAX

    least = typed_lines(handoff.since, lambda lines: len("\n".join(lines).encode()) <= _TYPED_BYTES_MIN)
    width = next((width for width in _TEXT_BYTES if fits(width, least)), _TEXT_BYTES[-1])
    return text(width, typed_lines(handoff.since, lambda lines: fits(width, lines)))


def _progress_lines(handoff: Handoff, width: int) -> Iterator[str]:
    digest, items = handoff.digest, max(1, width // 100)
    if handoff.summary:
        yield from quoted_lines("Summary at its last compaction", handoff.summary.cut(width))
    if plan := digest.plan:
        yield from quoted_lines("Last plan", plan.prose.cut(width)) if plan.prose else ()
        steps = sorted(plan.steps, key=lambda step: step.status in ("completed", "cancelled"))[:items]
        yield from [f"Steps{_of(len(steps), plan.step_count)}:"] if steps else ()
        yield from (f"  {STEP_MARKS[s.status]} {inert(s.text, 100)}" for s in plan.steps if s in steps)
    yield from files_lines(digest, items)
    commits = digest.commits[-((items + 1) // 2) :]
    yield from [f"Commits{_of(len(commits), digest.commit_count)}:"] if commits else ()
    yield from (f"  {commit.hash} {inert(commit.subject, 72)}" for commit in commits)
    if failure := handoff.failure:
        since = "; it passed later" if failure.has_passed_since else ""
        label = f"Last failing command, exit {failure.status}{since}"
        yield from quoted_lines(label, failure.command.cut(width // 3))
        if failure.output and not failure.has_passed_since:
            yield from quoted_lines("Its output", failure.output.cut(width // 2))
    yield from quoted_lines("Last answer", digest.last_answer.cut(width)) if digest.last_answer else ()
    yield from ["It ended before the agent had answered the last prompt."] if handoff.is_cut_short else ()
    yield reading_more(handoff.name)


def files_lines(digest: Digest, most: int) -> list[str]:
    shown = [inert(file.path, 100) for file in digest.files[:most]]
    return [f"Files edited: {', '.join(shown)}{and_more(digest.file_count - len(shown))}"] if shown else []


def reading_more(name: str) -> str:
    arguments = inert(json.dumps({"session_id": name}), 400)
    return f"To read more, call memkit_sessions {arguments}. memkit_inspect gives any text here whole."


def _of(shown: int, total: int) -> str:
    return f" ({shown} of {total:,})" if shown < total else ""
