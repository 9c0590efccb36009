"""A conversation in short, in the transcript's own words. No model writes any of it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memkit.projections.evidence.conversations import starting_calls
from memkit.projections.evidence.deeds import Deed, deeds_of, read_action
from memkit.projections.evidence.forks import Relation, forks_of
from memkit.projections.evidence.tables import Span, Thread
from memkit.projections.evidence.turns import is_abandoned, talk_of, turns_in
from memkit.projections.evidence.view import View
from memkit.projections.formats import actions
from memkit.projections.formats.registry import origin_named
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged
from memkit.tools.common.text import one_line
from memkit.tools.history.edited_files import by_file
from memkit.tools.history.excerpt import shown_path
from memkit.tools.history.listing import Facts, facts_of
from memkit.tools.history.live import is_file_gone
from memkit.tools.history.plans import LastPlan, last_plan
from memkit.tools.history.quotes import Quote, quote
from memkit.tools.history.results import Result, shown_id, timestamp
from memkit.tools.history.sessions import title_of

_LINE_CHARACTERS_MAX = 120


class Room(NamedTuple):
    """How much of each text and each list is wanted. What is left out is counted."""

    text_bytes: int = 2**40
    items: int | None = None


class EditedFile(Result):
    # Within the project, if it lies there.
    path: str
    # Summed over its edits, so a line that was changed twice counts twice.
    lines_added: int
    lines_removed: int
    # Of its last edit.
    evidence_id: str | None


class Commit(Result):
    hash: str
    branch: str
    subject: str
    evidence_id: str


class Fork(Result):
    relation: Relation
    session_id: str
    title: str | None


class Subagent(Result):
    agent: str
    session_id: str
    # The start of its brief.
    title: str | None
    first_at: str | None
    # Of the call that started it, if that can be told.
    evidence_id: str | None


class Digest(Facts):
    title_evidence_id: str | None
    # The most edited first.
    files: list[EditedFile]
    # Oldest first. If there are too many, the latest.
    commits: list[Commit]
    commit_count: int
    plan: LastPlan | None
    last_answer: Quote | None
    forks: list[Fork]
    fork_count: int
    subagents: list[Subagent]
    subagent_count: int
    # Only the archive has it now. `memkit restore` can put it back if it `is_resumable`.
    is_file_gone: bool
    is_resumable: bool


def digest_of(view: View, threads: list[Thread], room: Room, talk: list[Span] | None = None) -> Digest:
    """`threads` are a conversation's, the main one first. `talk` is its `talk_of`, if that is at hand."""
    main = threads[0]
    talk = talk_of(view, main.id) if talk is None else talk
    turns, deeds = turns_in(view, talk), deeds_of(view, (thread.id for thread in threads))
    files = by_file(view, main, [deed for deed in deeds if deed.kind == "edit"])
    # An amended commit is printed under a new hash, but a record can also be written twice.
    commits = list({deed.row.name: deed for deed in deeds if deed.kind == "commit"}.values())
    answers = (t.answer for t in reversed(turns) if t.answer and not is_abandoned(view, t.answer))
    answer, forks = next(answers, None), forks_of(view, main, talk)
    agents = [thread for thread in threads[1:] if thread.said and not thread.side_file]
    agents.sort(key=lambda thread: (thread.first_ms or 0, thread.session, thread.agent))
    calls = starting_calls(view, threads)
    return Digest(
        **facts_of(view, main),
        turn_count=turns[-1].number if turns else 0,
        file_count=len(files),
        title_evidence_id=_locator(view, main.title_span),
        files=[_file(view, path, edits) for path, edits in list(files.items())[: room.items]],
        commits=list(_commits(view, commits[-(room.items or 0) :])),
        commit_count=len(commits),
        plan=last_plan(view, [d for d in deeds if d.row.thread == main.id], room.text_bytes, room.items),
        last_answer=quote(view, answer, room.text_bytes) if answer else None,
        forks=[
            Fork(relation, shown_id(other.qualified()), title_of(view, other) or None)
            for relation, other in forks[: room.items]
        ],
        fork_count=len(forks),
        subagents=[_subagent(view, thread, calls.get(thread.id)) for thread in agents[: room.items]],
        subagent_count=len(agents),
        is_file_gone=is_file_gone(view, main),
        is_resumable=not main.agent and origin_named(main.origin).resume_command("", Path()) is not None,
    )


def _file(view: View, path: str, edits: list[Deed]) -> EditedFile:
    return EditedFile(
        shown_path(path),
        sum(edit.row.value or 0 for edit in edits),
        sum(edit.row.removed for edit in edits),
        _locator(view, edits[-1].call_span or edits[-1].row.span),
    )


def _commits(view: View, deeds: list[Deed]) -> Iterator[Commit]:
    for deed in deeds:
        with suppress(Damaged):
            if (made := read_action(view, deed, actions.Commit)) and (at := _locator(view, deed.row.span)):
                yield Commit(made.hash, _line(made.branch), _line(made.subject), at)


def _subagent(view: View, thread: Thread, call: Span | None) -> Subagent:
    return Subagent(
        one_line(thread.agent, 80),
        shown_id(thread.qualified()),
        _line(view.title(thread.id)) or None,
        timestamp(thread.first_ms),
        str(view.locator(call)) if call else None,
    )


def _line(text: str) -> str:
    return one_line(mask(text), _LINE_CHARACTERS_MAX)


def _locator(view: View, span: int | None) -> str | None:
    return None if span is None else str(view.locator(view.span(span)))
