"""The team's events that answer a search of history, which would otherwise hide that they exist."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from memkit.projections.evidence.query import Query
from memkit.projections.secrets import mask
from memkit.projections.team.event import read_body
from memkit.projections.team.project import read_links
from memkit.projections.team.search import EventSearch
from memkit.projections.team.view import View, ask
from memkit.store.snapshot import Project, path_from_text
from memkit.store.store import Store
from memkit.tools.common.project_ids import joined_to, locate
from memkit.tools.common.text import one_line
from memkit.tools.history.hits import STRONG_COVERAGE_MIN, TeamMatch

_MATCHES_MAX = 2
_TITLE_CHARACTERS_MAX = 80


def team_matches(store: Store, query: Query, projects: Iterable[Project] | None) -> list[TeamMatch]:
    """Events in force, of these projects or of all. For the store's owner only."""
    links = read_links(store)
    ids = {number for number in store.project_ids() if joined_to(links, number) == number}
    if projects is not None:
        ids &= {locate(store, Path(path_from_text(p.folder)), p.identity).project_id for p in projects}
    found = [
        scored
        for number in ids
        for scored in ask(store, number, None, partial(_matches, store, number, query))
    ]
    found.sort(key=lambda scored: (-scored[0], scored[1].event_id))
    return [match for _, match in found[:_MATCHES_MAX]]


def _matches(store: Store, project_id: int, query: Query, view: View) -> list[tuple[float, TeamMatch]]:
    space, found = store.project(project_id), []
    words = " ".join(query.terms) or query.text
    hits = store.shared(EventSearch, space).search(view, words, _MATCHES_MAX) if view.size else []
    for entry in view.entries(event_id for _, event_id in hits):
        body, _ = read_body(space, entry.payloads[0][0])
        why = query.explain("\n".join([body.title, body.summary, body.details]))
        if why.is_exact or (why.coverage >= STRONG_COVERAGE_MIN and not query.is_phrase):
            title = one_line(mask(body.title), _TITLE_CHARACTERS_MAX)
            found.append((why.is_exact + why.coverage, TeamMatch(entry.header.id, project_id, title)))
    return found
