"""The brief: what is in force in a project. Tool, command, viewer and hook all get theirs from `_build`."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from memkit.projections.team.event import Event, is_readable, load_all
from memkit.projections.team.news import News, ask_at_once, news
from memkit.projections.team.view import View
from memkit.store.log import Cursor
from memkit.store.store import Store
from memkit.tools.common.project_ids import place_of
from memkit.tools.team.conflicts import event_warnings
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, link_advice, open_project

if TYPE_CHECKING:
    # A hook has no time to load the checks of requests.
    from memkit.tools.team.requests import BriefRequest

# The length of each list, by the category of its events.
_LISTS = {None: 12, "decision": 15, "handoff": 3}
_CORRECTIONS_MAX = 5


class ProjectSummary(msgspec.Struct):
    id: int
    name: str
    repository: str
    applications: list[str]


class Brief(msgspec.Struct):
    """Each list holds events in force, newest first. The lists may overlap."""

    project: ProjectSummary
    application_id: str | None
    recent_events: list[Event]
    decisions: list[Event]
    handoffs: list[Event]
    scanned_events: int
    warnings: list[str]
    history_truncated: bool = False
    data_only: bool = True


class Briefing(NamedTuple):
    """What a hook tells a new conversation: the brief, and what that conversation should read first."""

    brief: Brief
    corrections: list[Event]
    branch: str | None
    # The latest handoff made on that branch, if there is one.
    branch_handoffs: list[Event]
    # Give it to `news_since`.
    cursor: Cursor


def brief(store: Store, principal: Principal, request: "BriefRequest") -> Brief:
    access = open_project(store, principal, request.project_id, request.application_id)
    return access.ask(lambda view: _build(access, view))


def briefing(store: Store, folder: Path) -> Briefing:
    """Waits for no lock, and creates nothing for a project that has no records."""
    access = open_project(store, Principal.owner(folder), None)
    space, branch = access.space, access.branch

    def answer(view: View, cursor: Cursor, is_truncated: bool) -> Briefing:
        built = _build(access, view)
        built.history_truncated = is_truncated
        lists = view.corrections(_CORRECTIONS_MAX), view.handoffs_of(branch, 1) if branch else []
        corrections, handoffs = (list(filter(is_readable, load_all(space, view, ids))) for ids in lists)
        return Briefing(built, corrections, branch, handoffs, cursor)

    return ask_at_once(store, space, answer)


def news_since(store: Store, folder: Path, cursor: Cursor) -> News | None:
    return news(store, store.project(place_of(store, folder).project_id), cursor)


def _build(access: ProjectAccess, view: View) -> Brief:
    project = access.project
    lists = [view.active(most, category) for category, most in _LISTS.items()]
    events = load_all(access.space, view, {event_id for ids in lists for event_id in ids})
    readable = {event.id: event for event in events if is_readable(event)}
    recent, decisions, handoffs = ([readable[i] for i in ids if i in readable] for ids in lists)
    granted = access._replace(applications=access.principal.applications(project.id)).application_ids
    summary = ProjectSummary(project.id, project.name, project.repository, granted)
    warnings = link_advice(access.store, access.place) + event_warnings(view.conflicts(), events)
    return Brief(summary, access.application_id, recent, decisions, handoffs, view.size, warnings)
