"""Recall: search the archived conversations, and say how far the answer can be trusted."""

from contextlib import suppress
from typing import Literal

from msgspec import UNSET, UnsetType

from memkit.projections.evidence import resolve
from memkit.projections.evidence.chronology import Order
from memkit.projections.evidence.conversations import main_thread, threads_of
from memkit.projections.evidence.copies import previews
from memkit.projections.evidence.key_search import KeySearch, keys_in
from memkit.projections.evidence.locator import parse_locator
from memkit.projections.evidence.projects import TOKEN
from memkit.projections.evidence.query import Query
from memkit.projections.evidence.ranking import Hit
from memkit.projections.evidence.scope import InvalidScope, Scope
from memkit.projections.evidence.search import Search
from memkit.projections.evidence.tables import Tag
from memkit.projections.evidence.view import View
from memkit.projections.secrets import find_secrets, mask
from memkit.store.errors import Damaged, MemkitError
from memkit.store.snapshot import Project
from memkit.store.store import Store
from memkit.tools.common.text import count
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.edited_files import threads_that_edited
from memkit.tools.history.excerpt import excerpt_around
from memkit.tools.history.gaps import coverage_gaps, standing_note
from memkit.tools.history.hits import Candidate, Match, TeamMatch, candidate, described
from memkit.tools.history.places import places_for
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import Next, Result, milliseconds, with_fresh_view
from memkit.tools.history.sessions import session_in_scope

Outcome = Literal["invalid_scope", "unavailable", "matches", "weak_leads", "inconclusive", "no_match"]

_MEANINGS = {
    "matches": "Something close was said. That does not make it true or current.",
    "weak_leads": "Only some of the words were found. Try other words before relying on these.",
    "inconclusive": "Nothing was found, but some text in scope could not be searched.",
    "no_match": "Nothing in scope has these words.",
    "unavailable": "There is no history to search.",
}


class ScopeFacts(Result):
    project: str | None
    session_id: str | None
    evidence_spans: int


class Recall(Result, kw_only=True):
    outcome: Outcome
    conclusive: bool
    meaning: str
    next: Next | None
    query: str
    lexical_terms: list[str]
    scope: ScopeFacts
    generation: str
    trust_state: str = "full_verified"
    coverage: Literal["complete", "partial"]
    candidates: list[Candidate]
    echoes_suppressed: int
    warnings: list[str]
    # The query with near spellings, which exist, for the words that occur nowhere.
    did_you_mean: str | UnsetType = UNSET
    team_matches: list[TeamMatch] | UnsetType = UNSET


def recall(store: Store, request: RecallRequest) -> Recall:
    query = Query(request.query)
    result, projects = with_fresh_view(store, lambda view, coverage: _recall(view, coverage, request, query))
    if result.outcome != "invalid_scope" and store.project_ids():
        from memkit.tools.history.cited_by import citing_events
        from memkit.tools.history.team_matches import team_matches

        # A fault in team memory must not cost the search.
        with suppress(MemkitError, OSError):
            events = citing_events(store, [hit.evidence_id for hit in result.candidates])
            for hit in result.candidates:
                hit.cited_by = events.get(hit.evidence_id) or UNSET
            result.team_matches = team_matches(store, query, projects) or UNSET
    if not result.candidates and (note := standing_note(store)):
        result.warnings.append(note)
    _mask_query(result)
    return result


def _mask_query(result: Recall) -> None:
    """Whoever looks for a leaked key types it, and the answer must not spread it further."""
    secrets = [result.query[start:end].lower() for start, end, _ in find_secrets(result.query)]
    if not secrets:
        return
    result.query, result.did_you_mean = mask(result.query), UNSET
    if result.next and result.next.arguments and "query" in result.next.arguments:
        result.next.arguments["query"] = result.query

    def safe(terms: list[str]) -> list[str]:
        return [term for term in terms if not any(term in secret or secret in term for secret in secrets)]

    result.lexical_terms = safe(result.lexical_terms)
    for match in (hit.match for hit in result.candidates):
        match.matched_terms, match.missing_terms = safe(match.matched_terms), safe(match.missing_terms)


def _recall(
    view: View, coverage: Coverage, request: RecallRequest, query: Query
) -> tuple[Recall, set[Project] | None]:
    """Also gives the projects that it was kept to, if any."""
    result = Recall(
        outcome="no_match",
        conclusive=False,
        meaning="",
        next=None,
        query=request.query.strip(),
        lexical_terms=query.terms,
        scope=ScopeFacts(project=request.project, session_id=request.session_id, evidence_spans=0),
        generation=view.generation(),
        coverage="partial" if coverage.is_capturing else "complete",
        candidates=[],
        echoes_suppressed=0,
        warnings=[],
    )
    try:
        scope = scope_of(view, request, result.scope)
    except InvalidScope as error:
        retry = {"query": result.query, "limit": request.limit}
        result.outcome, result.meaning = "invalid_scope", str(error)
        result.next = Next(
            action="call", target="memkit_recall", arguments=retry, reason="Search without a scope."
        )
        result.warnings = coverage_gaps(Scope(view), coverage)
        return result, None
    result.scope.evidence_spans = scope.span_count()
    search = Search(query, scope, request.limit)
    direct = _direct_hits(search, scope, request)
    # An id is not a few words: those of a locator would match every other locator.
    is_reference = parse_locator(result.query) or (direct and ":" in result.query)
    if not direct and (keys := keys_in(query.text)):
        key_search = KeySearch(keys, scope, request.limit)
        _add_key_hits(result, view, key_search, request.order)
        damaged, is_searchable = key_search.damaged, key_search.is_indexed
        if len(query.text.split()) > sum(len(key.split()) for key, _ in keys):
            result.warnings.append("The query holds a secret, so its other words were not searched for.")
    else:
        taken = {hit.span.id for hit in direct}
        hits = direct + [
            hit for hit in ([] if is_reference else search.hits(request.order)) if hit.span.id not in taken
        ]
        for hit in _without_side_copies(view, hits[: request.limit], query):
            try:
                result.candidates.append(candidate(view, hit, query, result.query))
            except Damaged:
                search.damaged += 1
        result.echoes_suppressed = 0 if is_reference else search.retrieval.echo_count()
        damaged, is_searchable = search.damaged, bool(query.words)
        if not (is_reference or any(hit.match.band == "strong" for hit in result.candidates)):
            from memkit.projections.evidence.spelling import respelled

            result.did_you_mean = respelled(query, scope, search.retrieval) or UNSET
    gaps = coverage_gaps(scope, coverage)
    if damaged:
        gaps.append(f"{count(damaged, 'hit')} left out, because the archive is damaged. Run `memkit fsck`.")
    if not is_searchable:
        gaps.append("The query has no word that can be searched: only punctuation, or an overlong run.")
    _conclude(result, gaps, has_history=view.has_history or coverage.is_capturing)
    if request.branch and not result.candidates and not all(s.branch for s in view.settings().values()):
        result.warnings.append("Some conversations record no branch, and the filter left them out.")
    return result, {view.place(n).name.project for n in scope.places or ()} if request.project else None


def _add_key_hits(result: Recall, view: View, search: KeySearch, order: Order) -> None:
    terms = Query(" ".join(search.spellings)).terms
    match = Match(kind="text_exact", band="strong", matched_terms=terms, missing_terms=[], term_coverage=1)
    for hit in search.hits(order):
        text = view.seen(hit.span)
        # A key that memkit would not know in its place is still one to whoever typed it after a name.
        shown = excerpt_around(text, search.copies_in(text), masked=bool(find_secrets(result.query)))
        result.candidates.append(described(view, hit, match, shown))
    result.echoes_suppressed = search.echo_count()


def scope_of(view: View, request: RecallRequest, facts: ScopeFacts) -> Scope:
    after_ms, before_ms = (milliseconds(at) if at else None for at in (request.after, request.before))
    if after_ms is not None and before_ms is not None and after_ms > before_ms:
        raise InvalidScope("after is later than before.")
    places = threads = None
    if request.project is not None:
        found = places_for(view, request.project)
        places = {place.id for place in found}
        if len(tokens := {place.name.token for place in found}) == 1:
            [facts.project] = tokens
    if request.session_id is not None:
        named = session_in_scope(view, request.session_id)
        threads = {thread.id for thread in named}
        facts.session_id = named[0].qualified() if named else request.session_id
    if request.file is not None:
        heads = {main_thread(view, view.thread(n)) for n in threads_that_edited(view, request.file)}
        editing = {thread.id for head in heads for thread in threads_of(view, head)}
        threads = editing if threads is None else threads & editing
    settings = None
    if request.branch is not None:
        settings = {n for n, setting in view.settings().items() if setting.branch == request.branch}
    return Scope(view, places, threads, request.source_origin, request.role, after_ms, before_ms, settings)


def _direct_hits(search: Search, scope: Scope, request: RecallRequest) -> list[Hit]:
    view, name = scope.view, request.query.strip()
    if locator := parse_locator(name):
        spans = [span for span in resolve.spans_at(view, locator) if scope.admits(span)][:1]
    elif TOKEN.match(name) or name.count(":") >= 2:
        keys = []
        with suppress(InvalidScope):
            if TOKEN.match(name):
                keys = [Tag.PLACE | place.id for place in places_for(view, name)]
            else:
                keys = [Tag.THREAD | thread.id for thread in session_in_scope(view, name)]
        spans = search.with_keys(keys, request.order) if keys else []
    else:
        spans = []
    if not spans and " " not in name:
        spans = [s for s in resolve.spans_of_entry(view, name) if scope.admits(s) and view.is_evidence(s)]
    return [Hit(span, is_direct=True) for span in spans]


def _without_side_copies(view: View, hits: list[Hit], query: Query) -> list[Hit]:
    """A long output is in its transcript and in a side file. The former has the conversation around it."""
    copied = previews(view, [hit.span for hit in hits if not hit.is_direct], query)
    by_span = {hit.span.id: hit for hit in hits}
    for side, preview in copied.items():
        by_span[preview].copies += by_span[side].copies
    return [by_span[span] for span in dict.fromkeys(copied.get(span, span) for span in by_span)]


def _conclude(result: Recall, gaps: list[str], *, has_history: bool) -> None:
    result.warnings += gaps
    result.coverage = "partial" if gaps else "complete"
    if result.candidates:
        result.outcome = (
            "matches" if any(c.match.band == "strong" for c in result.candidates) else "weak_leads"
        )
        first = {"evidence_id": result.candidates[0].evidence_id}
        result.next = Next(
            action="call", target="memkit_inspect", arguments=first, reason="Check it before citing it."
        )
    elif not has_history:
        result.outcome = "unavailable"
        result.next = Next(action="call", target="memkit_status", reason="See which sources were found.")
    elif gaps:
        result.outcome = "inconclusive"
        result.next = Next(action="run", target="memkit status", reason="See what could not be searched.")
    elif not result.scope.evidence_spans:
        result.warnings.append("The scope holds no text at all. Widen it.")
    if result.echoes_suppressed:
        result.warnings.append(f"{count(result.echoes_suppressed, 'hit')} in memkit's own output left out.")
    result.conclusive = result.outcome in ("matches", "no_match")
    result.meaning = _MEANINGS[result.outcome]
