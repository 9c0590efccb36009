"""One search over events, documents and conversations."""

from collections.abc import Callable
from typing import Any, NamedTuple

from starlette.responses import Response

from memkit.projections.evidence.query import Query
from memkit.projections.secrets import mask
from memkit.projections.team.event import Event
from memkit.store.errors import MemkitError
from memkit.tools.common.text import count
from memkit.tools.faces.web.history_filter import HistoryFilter, history_filter
from memkit.tools.faces.web.markup import plain_lines, unadorned
from memkit.tools.faces.web.visit import Pager, Visit, explained
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.excerpt import excerpt
from memkit.tools.history.hits import Candidate
from memkit.tools.history.matches import matches
from memkit.tools.team import documents, events
from memkit.tools.team.requests import KnowledgeRequest, SearchRequest

_QUERY_CHARACTERS_MAX = 500
_HITS_TOGETHER, _HITS_ALONE = 5, 20
_EXCERPT_BYTES = 300


class Section(NamedTuple):
    # Each result, with the words to show of it.
    hits: list[tuple[Any, str]]
    notes: list[str]
    pager: Pager | None = None
    chosen: HistoryFilter | None = None


def search(visit: Visit) -> Response:
    typed, only = visit.text("q")[:_QUERY_CHARACTERS_MAX], visit.choice("in", _SOURCES)
    limit = _HITS_ALONE if only else _HITS_TOGETHER
    sections = {}
    for name in ([only] if only else _SOURCES) if typed else ():
        try:
            sections[name] = _SOURCES[name](visit, typed, limit)
        except MemkitError as error:
            # A fault in one must not cost the others.
            sections[name] = Section([], [explained(error)[2]])
    return visit.render(
        "search.html", typed=mask(typed), query=Query(typed), only=only, sections=sections, limit=limit
    )


def _events(visit: Visit, typed: str, limit: int) -> Section:
    found = events.search(visit.store, visit.owner, SearchRequest(typed, limit, visit.project.id))
    return Section([(match.event, _best_words(match.event, Query(typed))) for match in found.results], [])


def _documents(visit: Visit, typed: str, limit: int) -> Section:
    query = Query(typed)
    # Documents match by prefix, so a word such as "we" would find nearly all of them.
    keywords = " ".join(unit.word for unit in query.units) if typed.isascii() else typed
    if not query.words:
        return Section([], [])
    found = documents.search_knowledge(
        visit.store, visit.owner, KnowledgeRequest(keywords or typed, limit=limit)
    )
    return Section([(result, _around(unadorned(result.excerpt), query)) for result in found.results], [])


def _conversations(visit: Visit, typed: str, limit: int) -> Section:
    chosen, query = history_filter(visit), Query(typed)
    request = RecallRequest(
        typed, limit, chosen.project(visit), None, chosen.after, chosen.before, None, chosen.client
    )
    page = visit.number("page", 1) if visit.text("in") else 1
    found = matches(visit.store, request, (page - 1) * limit, limit)
    notes = [found.best.meaning] if found.best.outcome not in ("matches", "no_match") else []
    notes += [f"{count(found.damaged, 'damaged text')} left out. Run `memkit fsck`."] * bool(found.damaged)
    hits = [(hit, _around(_as_read(hit), query)) for hit in found.hits]
    pager = None if found.total is None else Pager(page, limit, found.total)
    return Section(hits, notes + found.best.warnings, pager, chosen)


def _as_read(hit: Candidate) -> str:
    text = plain_lines(hit.excerpt)
    return text if hit.role == "user" or hit.channel.startswith("tool") else unadorned(text)


_SOURCES: dict[str, Callable[[Visit, str, int], Section]] = {
    "events": _events,
    "documents": _documents,
    "conversations": _conversations,
}


def _best_words(event: Event, query: Query) -> str:
    texts = [event.summary, event.details, *(cited.text for cited in event.citations)]
    return _around(max(texts, key=lambda text: query.explain(text).coverage), query)


def _around(text: str, query: Query) -> str:
    shown, omitted = excerpt(text, query.anchor, _EXCERPT_BYTES)
    start = text.find(shown) if omitted else -1
    before, after = start > 0, 0 <= start < len(text) - len(shown)
    return "… " * before + " ".join(shown.split()) + " …" * after
