"""The pages of team memory: the brief, the timeline, and one event."""

from typing import cast, get_args

from msgspec.structs import asdict
from starlette.responses import Response

from memkit.projections.team.activity import Chosen, EventFilter, State
from memkit.projections.team.kinds import KINDS
from memkit.store.event import TYPES
from memkit.tools.faces.web.chart import Chart, chart
from memkit.tools.faces.web.visit import Visit, not_found
from memkit.tools.team.handoffs import ranked
from memkit.tools.team.overview import Paging, events_starting, lineage, linked_brief, overview
from memkit.tools.team.requests import BriefRequest, EventRequest

_PAGE_EVENTS = 40


def has_any(visit: Visit) -> bool:
    return bool(overview(visit.access, EventFilter(), Paging(1, None, False, 0), lambda _: None)[0].events)


def brief(visit: Visit) -> Response:
    found = linked_brief(visit.store, visit.owner, BriefRequest(visit.project.id))
    events, omitted = ranked(found.brief.events()), {left.kind: left for left in found.brief.omitted}
    return visit.render("brief.html", **asdict(found), events=events, omitted=omitted)


def timeline(visit: Visit) -> Response:
    wanted = EventFilter(
        visit.choice("type", TYPES),
        visit.text("application") or None,
        cast(State | None, visit.choice("standing", get_args(State))),
        visit.day("since"),
        visit.day("until"),
        visit.text("author") or None,
        visit.choice("kind", KINDS),
    )

    def draw(chosen: Chosen) -> Chart | None:
        stretch = chosen.stretch()
        return chart(stretch, chosen.tally, wanted.since, wanted.until) if stretch else None

    # `page` is for addresses that an earlier release gave out.
    skip = (visit.number("page", 1) - 1) * _PAGE_EVENTS
    paging = Paging(
        _PAGE_EVENTS, visit.text("cursor") or None, bool(visit.choice("towards", ["newer"])), skip
    )
    found, drawn = overview(visit.access, wanted, paging, draw)
    return visit.render(
        "timeline.html", **asdict(found), chart=drawn, wanted=wanted, types=TYPES, states=get_args(State)
    )


def event(visit: Visit) -> Response:
    matches = events_starting(visit.access, visit.path("id"))
    if matches[1:]:
        return visit.render("events.html", events=matches, typed=visit.path("id"))
    if not matches:
        raise not_found(
            "This project has no such event. If a teammate recorded it, `memkit sync` fetches it."
        )
    found = lineage(visit.store, visit.owner, EventRequest(matches[0].id, visit.project.id))
    return visit.render("event.html", **asdict(found), related={member.id: member for member in found.chain})
