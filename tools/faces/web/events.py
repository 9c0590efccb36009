"""The pages of team memory: the brief, the timeline, and one event."""

from typing import cast, get_args

from msgspec.structs import asdict
from starlette.responses import Response

from memkit.projections.team.activity import EventFilter, Standing
from memkit.store.event import TYPES
from memkit.tools.faces.web.chart import chart
from memkit.tools.faces.web.visit import Pager, Visit, not_found
from memkit.tools.team.overview import OverviewRequest, lineage, linked_brief, overview
from memkit.tools.team.requests import BriefRequest, EventRequest

_PAGE_EVENTS = 40


def brief(visit: Visit) -> Response:
    found = linked_brief(visit.store, visit.owner, BriefRequest(visit.project.id))
    return visit.render("brief.html", **asdict(found), warnings=found.brief.warnings)


def timeline(visit: Visit) -> Response:
    wanted = EventFilter(
        visit.choice("type", TYPES),
        visit.text("application") or None,
        cast(Standing | None, visit.choice("standing", get_args(Standing))),
        visit.day("since"),
        visit.day("until"),
    )
    page = visit.number("page", 1)
    found = overview(
        visit.store, OverviewRequest(visit.project.id, wanted, (page - 1) * _PAGE_EVENTS, _PAGE_EVENTS)
    )
    pager = Pager(page, _PAGE_EVENTS, found.total)
    return visit.render(
        "timeline.html", **asdict(found), chart=chart(found.days), wanted=wanted, types=TYPES, pager=pager
    )


def event(visit: Visit) -> Response:
    found = lineage(
        visit.store, visit.owner, EventRequest(project_id=visit.project.id, request_id=visit.path("id"))
    )
    if found.event is None:
        raise not_found(
            "This project has no such event. If a teammate recorded it, `memkit sync` fetches it."
        )
    return visit.render("event.html", **asdict(found), related={member.id: member for member in found.chain})
