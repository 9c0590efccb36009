"""The archived conversations, most recently active first."""

from typing import Any

from msgspec import UNSET, UnsetType

from memkit.projections.evidence.conversations import threads_of
from memkit.projections.evidence.deeds import edits_of
from memkit.projections.evidence.listing import Selection, main_threads
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.turns import count_turns
from memkit.projections.evidence.view import View
from memkit.projections.secrets import mask
from memkit.store.store import Store
from memkit.tools.common.text import one_line
from memkit.tools.history.arguments import SessionsRequest
from memkit.tools.history.edited_files import by_file, threads_that_edited
from memkit.tools.history.excerpt import shown_path
from memkit.tools.history.gaps import coverage_gaps
from memkit.tools.history.places import places_for
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import (
    Result,
    machine_of,
    milliseconds,
    shown_id,
    timestamp,
    with_fresh_view,
)
from memkit.tools.history.sessions import name_of, title_of

_NAME_CHARACTERS_MAX = 200


class Facts(Result, kw_only=True):
    """What a conversation's heading and its digest have in common."""

    session_id: str
    # The shortest name that means only this conversation, for now.
    short_id: str
    source_origin: str
    title: str | None
    project: str | None
    # The latest of each.
    branch: str | None
    model: str | None
    first_at: str | None
    last_at: str | None
    turn_count: int
    # The files that it and its subagents edited with their editing tools.
    file_count: int
    # Only where the history is of several machines.
    machine: str | UnsetType = UNSET


class Heading(Facts):
    # The most edited first. There may be fewer than `file_count`.
    files: list[str]


class Listing(Result):
    conversations: list[Heading]
    # How many fit the request, on all pages.
    total: int
    next_offset: int | None
    # Why some may be missing.
    warnings: list[str]


def list_sessions(store: Store, request: SessionsRequest, files_max: int | None = None) -> Listing:
    def answer(view: View, coverage: Coverage) -> Listing:
        places = {place.id for place in places_for(view, request.project)} if request.project else None
        wanted = Selection(
            places,
            request.source_origin,
            request.branch,
            after_ms=milliseconds(request.after) if request.after else None,
            before_ms=milliseconds(request.before) if request.before else None,
            threads=threads_that_edited(view, request.file) if request.file else None,
        )
        found, end = main_threads(view, wanted), request.offset + request.limit
        headings = [heading_of(view, view.thread(main), files_max) for main in found[request.offset : end]]
        gaps = coverage_gaps(Scope(view, places, origin=request.source_origin), coverage)
        return Listing(headings, len(found), end if end < len(found) else None, gaps)

    return with_fresh_view(store, answer)


def heading_of(view: View, main: Thread, files_max: int | None) -> Heading:
    files = list(by_file(view, main, edits_of(view, (thread.id for thread in threads_of(view, main)))))
    return Heading(
        **facts_of(view, main),
        turn_count=count_turns(view, main.id),
        file_count=len(files),
        files=list(map(shown_path, files[:files_max])),
    )


def facts_of(view: View, main: Thread) -> dict[str, Any]:
    """The fields of `Facts`, but for its counts."""
    branch, model = (one_line(mask(name), _NAME_CHARACTERS_MAX) for name in view.setting(main.setting))
    return {
        "session_id": shown_id(main.qualified()),
        "short_id": shown_id(name_of(view, main, short=True)),
        "source_origin": main.origin,
        "title": title_of(view, main) or None,
        "project": view.place(main.place).name.token if main.place else None,
        "branch": branch or None,
        "model": model or None,
        "first_at": timestamp(main.first_ms),
        "last_at": timestamp(main.last_ms),
        "machine": machine_of(view, main),
    }
