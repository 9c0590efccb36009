"""A project's events as the viewer shows them: each with the events that it is tied to."""

from collections.abc import Iterable

import msgspec

from memkit.projections.team import activity
from memkit.projections.team.activity import Day, EventFilter
from memkit.projections.team.event import Event, load_all
from memkit.projections.team.view import Conflict, View, ask
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.team.brief import Brief, brief
from memkit.tools.team.conflicts import event_warnings
from memkit.tools.team.events import read
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import open_project
from memkit.tools.team.requests import BriefRequest, EventRequest

_CHAIN_EVENTS_MAX, _CONFLICTS_MAX = 100, 5


class LinkedBrief(msgspec.Struct):
    # Without its warnings about conflicts. The first few of those follow as data.
    brief: Brief
    conflicts: list[Conflict]
    conflict_count: int
    related: dict[str, Event]


class OverviewRequest(msgspec.Struct):
    project_id: int
    wanted: EventFilter
    skip: int
    limit: int


class Overview(msgspec.Struct):
    # One page, of the `total` that pass the filter.
    events: list[Event]
    total: int
    days: list[Day]
    related: dict[str, Event]


class Lineage(msgspec.Struct):
    event: Event | None
    chain: list[Event]
    # The events in force that took its place, however many came between.
    heirs: list[Event]


def linked_brief(store: Store, principal: Principal, request: BriefRequest) -> LinkedBrief:
    found = brief(store, principal, request)
    access = open_project(store, principal, request.project_id, request.application_id)

    def answer(view: View) -> LinkedBrief:
        conflicts = view.conflicts()
        found.warnings = [warning for warning in found.warnings if warning not in event_warnings(conflicts)]
        shown = conflicts[:_CONFLICTS_MAX]
        related = _related(access.space, view, found.decisions, (c.event_id for c in shown))
        return LinkedBrief(found, shown, len(conflicts), related)

    return access.ask(answer)


def overview(store: Store, request: OverviewRequest) -> Overview:
    """Only for the store's owner: it counts the events of every application."""
    space = store.project(request.project_id)

    def answer(view: View) -> Overview:
        ids, total = activity.filtered(view, request.wanted, request.skip, request.limit)
        events = load_all(space, view, ids)
        return Overview(events, total, activity.days(view, request.wanted), _related(space, view, events))

    return ask(store, request.project_id, None, answer)


def lineage(store: Store, principal: Principal, request: EventRequest) -> Lineage:
    if (event := read(store, principal, request).event) is None:
        return Lineage(None, [], [])
    access = open_project(store, principal, request.project_id)
    chain = access.ask(lambda view: activity.chain(access.space, view, event, _CHAIN_EVENTS_MAX))
    later = set(event.superseded_by)
    for member in chain:
        later.update(member.superseded_by if member.id in later else ())
    return Lineage(
        event, chain, [member for member in chain if member.id in later and not member.superseded_by]
    )


def _related(space: Space, view: View, shown: list[Event], others: Iterable[str] = ()) -> dict[str, Event]:
    ids = {i for event in shown for i in (*activity.relatives(event), *event.competes_with)}
    return {event.id: event for event in load_all(space, view, {*ids, *others})}
