"""The filters that the list of conversations and the search share."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

from memkit.projections.formats.registry import ORIGINS
from memkit.store.errors import UsageError
from memkit.tools.faces.web.visit import Visit
from memkit.tools.history.places import origins_in_use, project_tokens
from memkit.tools.history.results import with_fresh_view


class HistoryFilter(NamedTuple):
    # "project" for the viewer's own, "all", or a result's `project` value. Empty if none was chosen.
    within: str
    client: str | None
    since: date | None
    until: date | None
    # What there is to choose from.
    projects: list[str]
    clients: list[str]

    @property
    def is_narrowed(self) -> bool:
        return bool(self.client or self.since or self.until)

    def project(self, visit: Visit) -> str | None:
        return {"project": visit.history_project, "all": None}.get(self.within or "all", self.within)

    @property
    def after(self) -> datetime | None:
        return _local(self.since, time.min)

    @property
    def before(self) -> datetime | None:
        return _local(self.until, time.max)


def history_filter(visit: Visit) -> HistoryFilter:
    projects, clients = with_fresh_view(visit.store, lambda v, _: (project_tokens(v), origins_in_use(v)))
    if (within := visit.text("within")) not in ("", "project", "all", *projects):
        raise UsageError("`within` must be project, all, or a project of the archive.")
    client = visit.choice("client", ORIGINS)
    return HistoryFilter(within, client, visit.day("since"), visit.day("until"), projects, clients)


def _local(day: date | None, clock: time) -> datetime | None:
    if day is None:
        return None
    # The first and the last year of the calendar have no local time.
    moment = datetime.combine(day, clock)
    return moment.astimezone() if 1 < day.year < date.max.year else moment.replace(tzinfo=UTC)
