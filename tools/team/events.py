"""Reading a project's events: one, the brief, the timeline, and search."""

from datetime import UTC, datetime

import msgspec

from memkit.projections.team.event import Event, load
from memkit.projections.team.timeline import anchor_of
from memkit.projections.team.view import Conflict, LoggedEvent, View, ask
from memkit.store.errors import Refusal
from memkit.store.event import time_text
from memkit.store.store import Store
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.conflicts import event_warnings
from memkit.tools.team.pins import with_pin_states
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, link_advice, open_project

RECENT_MAX, DECISIONS_MAX, HANDOFFS_MAX = 12, 15, 3
# A cursor below this is an offset. One above it names the last event seen, so new events shift no page.
_ANCHORED = 2**48


class Read(msgspec.Struct):
    event: Event | None
    data_only: bool = True


class ProjectSummary(msgspec.Struct):
    id: int
    name: str
    repository: str
    applications: list[str]


class Brief(msgspec.Struct):
    project: ProjectSummary
    application_id: str | None
    recent_events: list[Event]
    decisions: list[Event]
    handoffs: list[Event]
    scanned_events: int
    warnings: list[str]
    history_truncated: bool = False
    data_only: bool = True


class Page(msgspec.Struct):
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


def read(store: Store, principal: Principal, project_id: object = None, request_id: object = None) -> Read:
    access = open_project(store, principal, project_id)
    event_id = checks.event_id(request_id, "INVALID_MEMORY_REQUEST_ID", "request_id")
    # An event of an application that was not granted looks exactly like one that does not exist.
    entry = ask(store, access.project.id, access.applications, lambda view: view.entry(event_id))
    if entry is None:
        return Read(None)
    event = load(store.project(access.project.id), entry)
    if event.state == "damaged":
        advice = "Its stored text is missing or fails its hash. Ask a person to run `memkit fsck`."
        raise Refusal("MEMORY_STORED_EVENT_INVALID", advice)
    return Read(with_pin_states(store, principal, event))


def full_id(store: Store, principal: Principal, project_id: object, prefix: str) -> str:
    """The id of the one event that starts with what a person typed."""
    access = open_project(store, principal, project_id)
    typed = prefix.strip().lower()
    if len(typed) < 4 or not typed.isascii():
        return typed
    found = ask(store, access.project.id, access.applications, lambda view: view.starting_with(typed, 6))
    if len(found) > 1:
        raise Refusal(
            "INVALID_SUPERSEDES_ID", f"{typed} starts several ids: {choices(found)}. Give more of it."
        )
    if not found:
        raise Refusal(
            "SUPERSEDED_MEMORY_NOT_AVAILABLE", f"No event's id starts with {typed}. See `memkit log`."
        )
    return found[0]


def brief(
    store: Store, principal: Principal, project_id: object = None, application_id: object = None
) -> Brief:
    access = open_project(store, principal, project_id, application_id)
    granted = access._replace(applications=principal.applications(access.project.id))
    project = ProjectSummary(
        access.project.id, access.project.name, access.project.repository, granted.application_ids
    )

    def answer(view: View) -> Brief:
        lists = (
            view.active(RECENT_MAX),
            view.active(DECISIONS_MAX, "decision"),
            view.active(HANDOFFS_MAX, "handoff"),
        )
        events = _load(store, access, view.entries({event_id for ids in lists for event_id in ids}))
        readable = {event.id: event for event in events if event.state in ("intact", "redacted")}
        recent, decisions, handoffs = ([readable[i] for i in ids if i in readable] for ids in lists)
        warnings = link_advice(store, access.place) + _warnings(events, view.conflicts())
        return Brief(project, access.application_id, recent, decisions, handoffs, view.size, warnings)

    return ask(store, access.project.id, access.applications, answer)


def timeline(
    store: Store,
    principal: Principal,
    project_id: object = None,
    cursor: object = 0,
    limit: object = 20,
    event_type: object = None,
    application_id: object = None,
) -> Page:
    access = open_project(store, principal, project_id, application_id)
    bad_cursor = "cursor must be 0, or the next_cursor of the previous page."
    start = checks.integer(cursor, 0, 2 * _ANCHORED - 1, "INVALID_PAGINATION", bad_cursor)
    size = checks.integer(limit, 1, 50, "INVALID_PAGINATION", "limit must be from 1 to 50.")
    only_type = None if event_type is None or event_type == "" else checks.event_type(event_type)

    def answer(view: View) -> Page:
        if start < _ANCHORED:
            ids = view.page(size + 1, only_type, skip=start)
        elif after := view.position(start - _ANCHORED):
            ids = view.page(size + 1, only_type, after)
        else:
            raise Refusal("INVALID_PAGINATION", bad_cursor)
        events = _load(store, access, view.entries(ids[:size]))
        next_cursor = _ANCHORED + anchor_of(ids[size - 1]) if len(ids) > size else None
        now = time_text(datetime.now(UTC))
        return Page(
            access.project.id,
            access.application_id,
            events,
            next_cursor,
            now,
            _warnings(events, view.conflicts()),
        )

    return ask(store, access.project.id, access.applications, answer)


def search(
    store: Store,
    principal: Principal,
    project_id: object = None,
    query: object = None,
    limit: object = 10,
    application_id: object = None,
) -> Matches:
    from memkit.projections.team.search import EventSearch

    access = open_project(store, principal, project_id, application_id)
    text = query.strip() if isinstance(query, str) else ""
    if not text or not checks.is_text(text, 1000):
        raise Refusal("INVALID_MEMORY_QUERY", "query must be 1 to 1,000 characters, such as a few keywords.")
    size = checks.integer(limit, 1, 20, "INVALID_MEMORY_QUERY", "limit must be from 1 to 20.")
    checks.shareable(text, "query")

    def answer(view: View) -> Matches:
        space = store.project(access.project.id)
        hits = store.shared(EventSearch, space).search(view, text, size) if view.size else []
        events = _load(store, access, view.entries(event_id for _, event_id in hits))
        pairs = zip(events, hits, strict=True)
        # Six significant digits: a word that every event holds scores far below 0.001.
        results = [
            Match(event, float(f"{score:.6g}")) for event, (score, _) in pairs if event.state != "damaged"
        ]
        return Matches(
            access.project.id, access.application_id, results, view.size, _warnings(events, view.conflicts())
        )

    return ask(store, access.project.id, access.applications, answer)


def _load(store: Store, access: ProjectAccess, entries: list[LoggedEvent]) -> list[Event]:
    return [load(store.project(access.project.id), entry) for entry in entries]


def _warnings(events: list[Event], conflicts: list[Conflict]) -> list[str]:
    damaged = sorted(event.id for event in events if event.state == "damaged")
    advice = f"MEMORY_STORED_EVENT_INVALID: the text of {choices(damaged)} fails its hash. Run `memkit fsck`."
    return [*([advice] if damaged else []), *event_warnings(conflicts)]
