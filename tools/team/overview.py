"""A project's events as the viewer shows them: each with the events that it is tied to."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import msgspec

from memkit.projections.team import activity
from memkit.projections.team.activity import Chosen, EventFilter
from memkit.projections.team.conflict import Conflict
from memkit.projections.team.event import Event, load_all
from memkit.projections.team.view import Position, View
from memkit.store.errors import Refusal
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.team.brief import Brief, brief
from memkit.tools.team.conflicts import OpenConflicts, conflict_around, conflicts_of
from memkit.tools.team.events import id_prefix, read
from memkit.tools.team.handoffs import Handoffs
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, open_project
from memkit.tools.team.requests import BriefRequest, EventRequest

T = TypeVar("T")

_CHAIN_EVENTS_MAX, _MATCHES_MAX = 100, 20


class LinkedBrief(msgspec.Struct):
    brief: Brief
    # The brief's, less those about conflicts, which it also has as data.
    warnings: list[str]
    related: dict[str, Event]


class Paging(NamedTuple):
    limit: int
    # The id of the event beside which the page starts, or the start of that id.
    cursor: str | None = None
    is_towards_newer: bool = False
    skip: int = 0


class Overview(msgspec.Struct):
    # One page of those that pass the filter, newest first.
    events: list[Event]
    has_newer: bool
    has_older: bool
    related: dict[str, Event]
    # Those that an event of the page is a side of.
    conflicts: list[Conflict]
    authors: list[str]


class Lineage(msgspec.Struct):
    event: Event | None
    chain: list[Event]
    # The events in force that took its place, however many came between.
    heirs: list[Event]
    conflict: Conflict | None


def linked_brief(store: Store, principal: Principal, request: BriefRequest) -> LinkedBrief:
    found = brief(store, principal, request)
    access = open_project(store, principal, request.project_id, request.application_id)
    worded = OpenConflicts(found.conflicts, found.conflict_count).warnings
    warnings = [warning for warning in found.warnings if warning not in worded]
    return LinkedBrief(found, warnings, access.ask(lambda view: _related(access.space, view, found.events())))


def overview(
    access: ProjectAccess, wanted: EventFilter, paging: Paging, summarise: Callable[[Chosen], T]
) -> tuple[Overview, T]:
    """Only for the store's owner. `summarise` sees the same state as the page does."""

    def answer(view: View) -> tuple[Overview, T]:
        chosen = Chosen(access.space, view, wanted)
        places = _page(chosen, paging, _position(view, paging.cursor) if paging.cursor else None)
        events = Handoffs(access, view).load(event_id for _, event_id in places)
        page = Overview(
            events,
            has_newer=bool(places and chosen.page(1, places[0], upwards=True)),
            has_older=bool(places and chosen.page(1, places[-1])),
            related=_related(access.space, view, events),
            conflicts=conflicts_of(access, view, events),
            authors=sorted(activity.authors(access.space, view).values(), key=str.casefold),
        )
        return page, summarise(chosen)

    return access.ask(answer)


def events_starting(access: ProjectAccess, typed: str) -> list[Event]:
    prefix = id_prefix(typed)
    return access.ask(lambda view: Handoffs(access, view).load(view.starting_with(prefix, _MATCHES_MAX)))


def lineage(store: Store, principal: Principal, request: EventRequest) -> Lineage:
    if (event := read(store, principal, request).event) is None:
        return Lineage(None, [], [], None)
    access = open_project(store, principal, request.project_id)
    chain = access.ask(lambda view: activity.chain(access.space, view, event, _CHAIN_EVENTS_MAX))
    later = set(event.superseded_by)
    for member in chain:
        later.update(member.superseded_by if member.id in later else ())
    heirs = [member for member in chain if member.id in later and member.kind]
    return Lineage(event, chain, heirs, access.ask(lambda view: conflict_around(access, view, event)))


def _page(chosen: Chosen, paging: Paging, past: Position | None) -> list[Position]:
    if past and paging.is_towards_newer:
        if len(places := chosen.page(paging.limit, past, upwards=True)) == paging.limit:
            return places[::-1]
        # Less than a page is newer, so this is the first page.
        return chosen.page(paging.limit)
    return chosen.page(paging.skip + paging.limit, past)[paging.skip :]


def _position(view: View, cursor: str) -> Position:
    if len(found := view.entries(view.starting_with(id_prefix(cursor), 2))) != 1:
        raise Refusal("INVALID_PAGINATION", "`cursor` must be the id of one of this project's events.")
    return found[0].header.occurred_at, found[0].header.id


def _related(space: Space, view: View, shown: Iterable[Event]) -> dict[str, Event]:
    ids = {i for event in shown for i in (*activity.relatives(event), *event.competes_with)}
    return {event.id: event for event in load_all(space, view, ids)}
