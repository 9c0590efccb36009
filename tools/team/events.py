"""Reading a project's events: one, the timeline, and search."""

import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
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
from memkit.tools.team.conflicts import conflict_around, damage_warnings, open_conflicts
from memkit.tools.team.handoffs import Handoffs
from memkit.tools.team.omissions import ANCHORED
from memkit.tools.team.pins import with_pin_states
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, open_project
from memkit.tools.team.requests import (
    TIMELINE_CURSOR,
    EventRequest,
    SearchRequest,
    TeamRequest,
    TimelineRequest,
)

_ID_CHARACTERS = 36
_ID_PREFIX = re.compile("[0-9a-f][0-9a-f-]{3,34}")


class EventReply(msgspec.Struct):
    event: Event | None
    project_id: int
    project_name: str
    # The events that closed it, which say why.
    closings: list[Event]
    # The conflict in its chain of corrections, if there is one.
    warnings: list[str]
    data_only: bool = True


class TimelinePage(msgspec.Struct):
    project_id: int
    project_name: str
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
    project_name: str
    application_id: str | None
    results: list[Match]
    scanned_events: int
    warnings: list[str]
    ranking: str = "canonical-bm25-v2"
    history_truncated: bool = False
    data_only: bool = True


def read(store: Store, principal: Principal, request: EventRequest) -> EventReply:
    access = open_project(store, principal, request.project_id)
    reply = access.ask(
        lambda view: reply_about(access, view, Handoffs(access, view).load([request.request_id]))
    )
    if reply.event and reply.event.state == "damaged":
        advice = "Its stored text is missing or fails its hash. Ask a person to run `memkit fsck`."
        raise Refusal("MEMORY_STORED_EVENT_INVALID", advice)
    reply.event = reply.event and with_pin_states(store, principal, reply.event)
    return reply


def reply_about(access: ProjectAccess, view: View, found: list[Event]) -> EventReply:
    """`found` holds the event, or nothing."""
    reply = EventReply(None, access.project.id, access.project.name, [], [])
    for event in found:
        conflict = conflict_around(access, view, event)
        reply.event, reply.warnings = event, [conflict.warning] if conflict else []
        reply.closings = load_all(access.space, view, event.closed_by)
    return reply


def id_prefix(typed: str) -> str:
    """An id in its stored spelling, or the start of one."""
    with suppress(ValueError):
        return str(uuid.UUID(typed.strip()))
    if not _ID_PREFIX.fullmatch(prefix := typed.strip().lower()):
        raise Refusal(
            "INVALID_SUPERSEDES_ID", "Give an event's id, a UUID, or at least its first four digits."
        )
    return prefix


def full_id(store: Store, principal: Principal, project_id: str | int | None, prefix: str) -> str:
    """The id of the one event that starts with what a person typed."""
    access = open_project(store, principal, project_id)
    if len(typed := id_prefix(prefix)) == _ID_CHARACTERS:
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


def with_whole_ids(
    store: Store, principal: Principal, arguments: Mapping[str, object], shape: type[TeamRequest]
) -> Mapping[str, object]:
    """An id's start becomes that id. One that names no single event is left for the request to refuse."""
    name = "request_id" if shape is EventRequest else "supersedes_id"
    typed, project = arguments.get(name), arguments.get("project_id")
    if (
        isinstance(typed, str)
        and _ID_PREFIX.fullmatch(typed.lower())
        and isinstance(project, str | int | None)
    ):
        with suppress(Refusal):
            return {**arguments, name: full_id(store, principal, project, typed)}
    return arguments


def timeline(store: Store, principal: Principal, request: TimelineRequest) -> TimelinePage:
    access = open_project(store, principal, request.project_id, request.application_id)
    project, size = access.project, request.limit
    if request.kind and request.event_type:
        raise Refusal("INVALID_MEMORY_TYPE_OR_STATUS", "Give kind or event_type, not both.")

    def answer(view: View) -> TimelinePage:
        page, chosen = (view.current, request.kind) if request.kind else (view.page, request.event_type)
        if request.cursor < ANCHORED:
            ids = page(size + 1, chosen, skip=request.cursor)
        elif after := view.position(request.cursor - ANCHORED):
            ids = page(size + 1, chosen, after)
        else:
            raise Refusal("INVALID_PAGINATION", f"cursor must be {TIMELINE_CURSOR}.")
        events = Handoffs(access, view).load(ids[:size])
        next_cursor = ANCHORED + anchor_of(ids[size - 1]) if len(ids) > size else None
        now, warnings = time_text(datetime.now(UTC)), _warnings(access, view, events)
        return TimelinePage(
            project.id, project.name, access.application_id, events, next_cursor, now, warnings
        )

    return access.ask(answer)


def search(store: Store, principal: Principal, request: SearchRequest) -> Matches:
    from memkit.projections.team.search import EventSearch

    access = open_project(store, principal, request.project_id, request.application_id)
    space, query = access.space, shareable(request.query.strip(), "query")

    def answer(view: View) -> Matches:
        hits = store.shared(EventSearch, space).search(view, query, request.limit) if view.size else []
        events = Handoffs(access, view).load(event_id for _, event_id in hits)
        pairs = zip(events, hits, strict=True)
        # Six significant digits: a word that every event holds scores far below 0.001.
        results = [
            Match(event, float(f"{score:.6g}")) for event, (score, _) in pairs if event.state != "damaged"
        ]
        project, warnings = access.project, _warnings(access, view, events)
        return Matches(project.id, project.name, access.application_id, results, view.size, warnings)

    return access.ask(answer)


def _warnings(access: ProjectAccess, view: View, events: list[Event]) -> list[str]:
    return damage_warnings(events) + open_conflicts(access, view, shown=events).warnings
