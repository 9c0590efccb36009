"""Which events cite a piece of history. Imported by recall, so it stays light."""

from collections.abc import Iterable
from functools import partial
from typing import TypedDict

from memkit.projections.secrets import mask
from memkit.projections.team.event import read_body
from memkit.projections.team.project import read_links
from memkit.projections.team.view import View, ask
from memkit.store.space import Space, log_stamp
from memkit.store.store import Store
from memkit.tools.common.project_ids import joined_to


class CitingEvent(TypedDict):
    eventId: str
    projectId: int
    title: str
    superseded: bool


def citing_events(store: Store, locators: Iterable[str]) -> dict[str, list[CitingEvent]]:
    """For each canonical locator that any event cites, in whole or part. For the store's owner only."""
    wanted = list(locators)
    found: dict[str, list[CitingEvent]] = {}
    for project_id in store.project_ids() if wanted else ():
        if not store.shared(_Watch, project_id).may_cite():
            continue
        if joined_to(read_links(store), project_id) == project_id:
            question = partial(_citing, store.project(project_id), project_id, wanted)
            for locator, event in ask(store, project_id, None, question):
                found.setdefault(locator, []).append(event)
    return found


def _citing(space: Space, project_id: int, locators: list[str], view: View) -> list[tuple[str, CitingEvent]]:
    found = []
    for locator in locators:
        for entry in view.entries(view.citing(locator)):
            body, state = read_body(space, entry.payloads[0][0])
            if state != "erased":
                event = CitingEvent(
                    eventId=entry.header.id,
                    projectId=project_id,
                    title=mask(body.title),
                    superseded=bool(entry.superseded_by),
                )
                found.append((locator, event))
    return found


class _Watch:
    """Remembers that a project cites nothing for as long as its log does not grow."""

    def __init__(self, store: Store, project_id: int) -> None:
        self._store, self._project_id = store, project_id
        self._known: tuple[str, bool] = ("", False)

    def may_cite(self) -> bool:
        stamp = log_stamp([self._store.project(self._project_id)])
        if stamp != self._known[0]:
            self._known = (stamp, ask(self._store, self._project_id, None, View.has_citations))
        return self._known[1]
