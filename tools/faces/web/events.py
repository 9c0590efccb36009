"""The pages of team memory: the brief, the timeline, and one event."""

from collections.abc import Iterable
from typing import cast, get_args

from starlette.responses import Response

from memkit.projections.team.activity import EventFilter, Standing
from memkit.projections.team.event import Event
from memkit.store.event import TYPES
from memkit.tools.faces.web.chart import chart
from memkit.tools.faces.web.visit import Pager, Visit, not_found
from memkit.tools.team import events, overview
from memkit.tools.team.conflicts import event_warnings

_PAGE_EVENTS = 40
_CONFLICTS_SHOWN_MAX = 5


def brief(visit: Visit) -> Response:
    found = events.brief(visit.store, visit.owner, visit.project.id)
    conflicts = overview.open_conflicts(visit.store, visit.project.id)
    shown = conflicts[:_CONFLICTS_SHOWN_MAX]
    return visit.render(
        "brief.html",
        brief=found,
        # Conflicts are shown with titles and links instead.
        warnings=[warning for warning in found.warnings if warning not in event_warnings(conflicts)],
        conflicts=shown,
        conflict_count=len(conflicts),
        related=_related(visit, found.decisions, [conflict.event_id for conflict in shown]),
    )


def timeline(visit: Visit) -> Response:
    wanted = EventFilter(
        visit.choice("type", TYPES),
        visit.text("application") or None,
        cast(Standing | None, visit.choice("standing", get_args(Standing))),
        visit.day("since"),
        visit.day("until"),
    )
    page = visit.number("page", 1)
    found = overview.overview(visit.store, visit.project.id, wanted, (page - 1) * _PAGE_EVENTS, _PAGE_EVENTS)
    return visit.render(
        "timeline.html",
        events=found.events,
        related=_related(visit, found.events),
        chart=chart(found.days),
        wanted=wanted,
        is_sifted=any(wanted),
        types=TYPES,
        pager=Pager(page, _PAGE_EVENTS, found.total),
    )


def event(visit: Visit) -> Response:
    found = events.read(visit.store, visit.owner, visit.project.id, visit.path("id")).event
    if found is None:
        raise not_found(
            "This project has no such event. If a teammate recorded it, `memkit sync` fetches it."
        )
    chain = overview.chain(visit.store, visit.project.id, found)
    related = {member.id: member for member in chain}
    return visit.render("event.html", event=found, chain=chain, related=related, heirs=_heirs(found, chain))


def _heirs(event: Event, chain: list[Event]) -> list[Event]:
    """The events in force that took its place, however many came between."""
    later = set(event.superseded_by)
    for member in chain:
        later.update(member.superseded_by if member.id in later else ())
    return [member for member in chain if member.id in later and not member.superseded_by]


def _related(visit: Visit, shown: list[Event], others: Iterable[str] = ()) -> dict[str, Event]:
    ids = [i for event in shown for i in (*overview.relatives(event), *event.competes_with)]
    return overview.events_by_id(visit.store, visit.project.id, [*ids, *others])
