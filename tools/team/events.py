"""Reading a project's events: one, the timeline, and search."""

from datetime import UTC, datetime

import msgspec

from memkit.projections.team.event import Event, load_all
from memkit.projections.team.timeline import anchor_of
from memkit.projections.team.view import View
from memkit.store.errors import Refusal
from memkit.store.event import time_text
from memkit.store.store import Store
from memkit.tools.common.text import choices
from memkit.tools.team.checks import shareable
from memkit.tools.team.conflicts import event_warnings
from memkit.tools.team.pins import with_pin_states
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import open_project
from memkit.tools.team.requests import ANCHORED, TIMELINE_CURSOR, EventRequest, SearchRequest, TimelineRequest


class EventReply(msgspec.Struct):
    event: Event | None
    data_only: bool = True


class TimelinePage(msgspec.Struct):
    project_id: int
    application_id: str | None
    events: list[Event]
    next_cursor: int | None
    checked_at: str
    warnings: list[str]
    data_only: bool = True


class Match(msgspec.Struct):
    event: Event
    score: float


class Matches(msgspec.Struct):
    project_id: int
    application_id: str | None
    results: list[Match]
    scanned_events: int
    warnings: list[str]
    ranking: str = "canonical-bm25-v2"
    history_truncated: bool = False
    data_only: bool = True


def read(store: Store, principal: Principal, request: EventRequest) -> EventReply:
    event = open_project(store, principal, request.project_id).event(request.request_id)
    if event and event.state == "damaged":
        advice = "Its stored text is missing or fails its hash. Ask a person to run `memkit fsck`."
        raise Refusal("MEMORY_STORED_EVENT_INVALID", advice)
    return EventReply(event and with_pin_states(store, principal, event))


def full_id(store: Store, principal: Principal, project_id: str | None, prefix: str) -> str:
    """The id of the one event that starts with what a person typed."""
    access = open_project(store, principal, project_id)
    typed = prefix.strip().lower()
    if len(typed) < 4 or not typed.isascii():
        return typed
    found = access.ask(lambda view: view.starting_with(typed, 6))
    if len(found) > 1:
        raise Refusal(
            "INVALID_SUPERSEDES_ID", f"{typed} starts several ids: {choices(found)}. Give more of it."
        )
    if not found:
        raise Refusal(
            "SUPERSEDED_MEMORY_NOT_AVAILABLE", f"No event's id starts with {typed}. See `memkit log`."
        )
    return found[0]


def timeline(store: Store, principal: Principal, request: TimelineRequest) -> TimelinePage:
    access = open_project(store, principal, request.project_id, request.application_id)
    size = request.limit

    def answer(view: View) -> TimelinePage:
        if request.cursor < ANCHORED:
            ids = view.page(size + 1, request.event_type, skip=request.cursor)
        elif after := view.position(request.cursor - ANCHORED):
            ids = view.page(size + 1, request.event_type, after)
        else:
            raise Refusal("INVALID_PAGINATION", f"cursor must be {TIMELINE_CURSOR}.")
        events = load_all(access.space, view, ids[:size])
        next_cursor = ANCHORED + anchor_of(ids[size - 1]) if len(ids) > size else None
        now, warnings = time_text(datetime.now(UTC)), event_warnings(view.conflicts(), events)
        return TimelinePage(access.project.id, access.application_id, events, next_cursor, now, warnings)

    return access.ask(answer)


def search(store: Store, principal: Principal, request: SearchRequest) -> Matches:
    from memkit.projections.team.search import EventSearch

    access = open_project(store, principal, request.project_id, request.application_id)
    space, query = access.space, shareable(request.query.strip(), "query")

    def answer(view: View) -> Matches:
        hits = store.shared(EventSearch, space).search(view, query, request.limit) if view.size else []
        events = load_all(space, view, (event_id for _, event_id in hits))
        pairs = zip(events, hits, strict=True)
        # Six significant digits: a word that every event holds scores far below 0.001.
        results = [
            Match(event, float(f"{score:.6g}")) for event, (score, _) in pairs if event.state != "damaged"
        ]
        warnings = event_warnings(view.conflicts(), events)
        return Matches(access.project.id, access.application_id, results, view.size, warnings)

    return access.ask(answer)
