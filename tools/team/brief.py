"""The brief: what is in force in a project, as the tool, the command and the viewer give it."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from memkit.projections.team.conflict import Conflict
from memkit.projections.team.event import Event, is_readable
from memkit.projections.team.kinds import KINDS, PROPOSAL, STANDING
from memkit.projections.team.view import View
from memkit.store.store import Store
from memkit.tools.team.catalogue import visible_documents
from memkit.tools.team.conflicts import damage_warnings, open_conflicts
from memkit.tools.team.handoffs import Handoffs, ranked
from memkit.tools.team.omissions import Census, Omitted, census
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, link_advice, open_project
from memkit.tools.team.requests import BriefRequest

_STANDING_MAX, _DECISIONS_MAX, _HANDOFFS_MAX, _PROPOSALS_MAX, _RECENT_MAX = 40, 15, 3, 5, 12
# However many standing rules there are, `decisions` keeps this many places for the newest others.
_DECISIONS_MIN = 10


class ProjectSummary(msgspec.Struct):
    id: int
    name: str
    repository: str
    applications: list[str]


class Brief(msgspec.Struct):
    """Each list is newest first, except that finished handoffs sink. The lists may overlap."""

    project: ProjectSummary
    application_id: str | None
    standing_rules: list[Event]
    # Standing rules lead it too, for a program that knows no other list.
    decisions: list[Event]
    handoffs: list[Event]
    # Not in force. Apart from `recent_events`, no other list holds one.
    proposals: list[Event]
    recent_events: list[Event]
    # For each kind, what none of the lists holds.
    omitted: list[Omitted]
    # The first few, which `warnings` also words; and how many there are in all.
    conflicts: list[Conflict]
    conflict_count: int
    scanned_events: int
    warnings: list[str]
    history_truncated: bool = False
    data_only: bool = True

    def events(self) -> list[Event]:
        """Each event of its lists, once."""
        listed = (*self.standing_rules, *self.decisions, *self.handoffs, *self.proposals, *self.recent_events)
        return list({event.id: event for event in listed}.values())

    def omitted_beyond(self, shown: Iterable[Event]) -> list[Omitted]:
        """As `omitted`, for whoever has room for only some of the events."""
        totals = Counter(event.kind for event in self.events() if event.kind)
        totals.update({left.kind: left.count for left in self.omitted})
        scope = {"project_id": str(self.project.id), "application_id": self.application_id}
        return Census(totals, {}, scope).omitted(shown)


class Current(msgspec.Struct):
    project_id: int
    project_name: str
    # Kind by kind.
    events: list[Event]
    warnings: list[str]
    data_only: bool = True


def brief(store: Store, principal: Principal, request: BriefRequest) -> Brief:
    access = open_project(store, principal, request.project_id, request.application_id)
    project, documents = access.project, visible_documents(access)
    granted = access._replace(applications=principal.applications(project.id)).application_ids
    summary = ProjectSummary(project.id, project.name, project.repository, granted)

    def answer(view: View) -> Brief:
        loader, counted = Handoffs(access, view), census(access, view, _STANDING_MAX)
        loaded = {event.id: event for event in loader.leading(_HANDOFFS_MAX)}

        def readable(ids: Iterable[str]) -> list[Event]:
            loaded.update((event.id, event) for event in loader.load(i for i in ids if i not in loaded))
            return [loaded[event_id] for event_id in ids if is_readable(loaded[event_id])]

        handoffs, rules = readable(list(loaded)), readable(counted.newest.get(STANDING, []))
        others = counted.newest.get("decision", [])[: max(_DECISIONS_MIN, _DECISIONS_MAX - len(rules))]
        decisions = rules[: _DECISIONS_MAX - len(others)] + readable(others)
        proposals = readable(counted.newest.get(PROPOSAL, [])[:_PROPOSALS_MAX])
        recent = readable(view.current(_RECENT_MAX))
        conflicts = open_conflicts(access, view, documents, loaded.values())
        return Brief(
            *(summary, access.application_id, rules, decisions, handoffs, proposals, recent),
            omitted=counted.omitted(filter(is_readable, loaded.values())),
            conflicts=conflicts.first,
            conflict_count=conflicts.total,
            scanned_events=view.size,
            warnings=link_advice(store, access.place) + damage_warnings(loaded.values()) + conflicts.warnings,
        )

    return access.ask(answer)


def current(access: ProjectAccess, kinds: Iterable[str] = KINDS) -> Current:
    """Every event of these kinds that a brief would list or count."""

    def answer(view: View) -> Current:
        loader, events = Handoffs(access, view), []
        for kind in kinds:
            events += ranked(loader.load(view.current(view.kinds[kind], kind)))
        return Current(access.project.id, access.project.name, events, damage_warnings(events))

    return access.ask(answer)
