"""Finding a project's open conflicts, each with its sides and the command that keeps each side."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memkit.projections.team.conflict import Conflict, Side, command, quoted
from memkit.projections.team.documents import Document, of_project, read_documents
from memkit.projections.team.event import Event, OtherPayload, load_all
from memkit.projections.team.project import read_project
from memkit.projections.team.view import Contest, View
from memkit.store.store import Store
from memkit.tools.common.text import choices
from memkit.tools.team.principal import SCOPES, Principal
from memkit.tools.team.projects import ProjectAccess

_SHOWN_MAX = 5
# Enough of a payload's hash to tell it from the others of its event.
_PAYLOAD_DIGITS = 12


class OpenConflicts(NamedTuple):
    first: list[Conflict]
    total: int

    @property
    def warnings(self) -> list[str]:
        return [conflict.warning for conflict in self.first] + self.rest(len(self.first))

    def rest(self, shown: int) -> list[str]:
        left = self.total - shown
        noun = "conflict is" if left == 1 else "conflicts are"
        return [f"{left:,} more {noun} open; `memkit project conflicts` lists all."] if left else []


def conflicts(store: Store, project_id: int) -> list[Conflict]:
    """All of them: among the project's events, its documents, and the library documents that it lists."""
    project = read_project(store, project_id)
    reader = Principal("owner", frozenset(SCOPES), {project_id: None})
    access = ProjectAccess(store, reader, project, None, None, None)
    documents = of_project(project, read_documents(store, project_id), read_documents(store, None))
    return access.ask(lambda view: open_conflicts(access, view, documents, limit=None).first)


def open_conflicts(
    access: ProjectAccess,
    view: View,
    documents: Iterable[Document] = (),
    shown: Iterable[Event] = (),
    limit: int | None = _SHOWN_MAX,
) -> OpenConflicts:
    """Those of documents come first, since they are few; then those of the events that are `shown`."""
    contests, total = view.contests(limit)
    of_documents = [conflict for document in documents if (conflict := document.conflict(access.project.id))]
    contests = list(dict.fromkeys([*_contests_of(shown), *contests]))[:limit]
    found = of_documents + [_conflict(access, view, contest) for contest in contests]
    return OpenConflicts(found[:limit], total + len(of_documents))


def conflicts_of(access: ProjectAccess, view: View, events: Iterable[Event]) -> list[Conflict]:
    """Those that these events are sides of."""
    return [_conflict(access, view, contest) for contest in dict.fromkeys(_contests_of(events))]


def conflict_around(access: ProjectAccess, view: View, event: Event) -> Conflict | None:
    """The one that the event is a side of, or else the one further along its chain."""
    entry = view.entry(event.id)
    rivals = view.rivals(event.id, entry.header.application) if entry else []
    contests = [*_contests_of([event]), *([Contest("corrections", tuple(rivals))] if rivals else ())]
    return _conflict(access, view, contests[0]) if contests else None


def damage_warnings(events: Iterable[Event]) -> list[str]:
    damaged = sorted(event.id for event in events if event.state == "damaged")
    advice = f"the text of {choices(damaged)} fails its hash. Run `memkit fsck`."
    return [f"MEMORY_STORED_EVENT_INVALID: {advice}"] if damaged else []


def _contests_of(events: Iterable[Event]) -> Iterator[Contest]:
    for event in events:
        if event.other_payloads and not (event.superseded_by or event.close or event.state == "erased"):
            yield Contest("payloads", (event.id,))
        if event.competes_with:
            yield Contest("corrections", tuple(sorted([event.id, *event.competes_with])))


def _conflict(access: ProjectAccess, view: View, contest: Contest) -> Conflict:
    events, project_id = load_all(access.space, view, contest.event_ids), access.project.id
    if contest.kind == "payloads":
        [event] = events
        payloads: list[Event | OtherPayload] = [event, *event.other_payloads]
        sides = [
            Side(
                *(event.id, payload.title, payload.actor, payload.recorded_at),
                command("settle", [event.id, payload.payload_hash[:_PAYLOAD_DIGITS]], project_id),
            )
            for payload in payloads
        ]
        return Conflict(
            "payloads", event.id, f"Two replicas recorded different content as event {event.id}.", sides
        )
    sides = [
        Side(event.id, event.title, event.actor, event.recorded_at, command("settle", [event.id], project_id))
        for event in sorted(events, key=lambda event: (event.occurred_at, event.id))
    ]
    parting = view.parting(contest.event_ids)
    titles = [f"{quoted(event.title)} " for event in load_all(access.space, view, filter(None, [parting]))]
    replaced = f"{''.join(titles)}({parting})" if parting else "the same event"
    if all(event.superseded_by for event in events):
        summary = f"People kept different replacements of {replaced}, so none is in force."
        return Conflict("settlements", parting, summary, sides)
    return Conflict("corrections", parting, f"{len(sides)} events each replace {replaced}.", sides)
