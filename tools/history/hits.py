"""A hit as recall gives it: its words, why it matched, and what became of its turn."""

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from msgspec import UNSET, UnsetType

from memkit.projections.evidence.query import Query
from memkit.projections.evidence.ranking import Hit
from memkit.projections.evidence.tables import Span
from memkit.projections.evidence.turns import closing_answer
from memkit.projections.evidence.view import View
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged
from memkit.tools.common.text import one_line
from memkit.tools.history.excerpt import excerpt, opening
from memkit.tools.history.results import Result, SpanFacts, span_facts
from memkit.tools.history.sessions import title_of

if TYPE_CHECKING:
    from memkit.tools.history.cited_by import CitingEvent

STRONG_COVERAGE_MIN = 0.6
_PARTIAL_COVERAGE_MIN = 0.25
_ANSWER_BYTES_MAX = 400
_BRANCH_CHARACTERS_MAX = 200


class Match(Result):
    kind: Literal["metadata_exact", "phrase_exact", "text_exact", "terms"]
    band: Literal["strong", "partial", "weak"]
    matched_terms: list[str]
    missing_terms: list[str]
    term_coverage: float
    # It owes its place to words in the messages around it.
    via_neighbour: bool | UnsetType = UNSET


class Answer(Result):
    """The start of the last thing that the agent said in a turn."""

    evidence_id: str
    text: str
    omitted_bytes: int


class Candidate(SpanFacts):
    excerpt: str
    omitted_bytes: int
    is_echo: bool
    match: Match
    # Of its conversation, and the git branch at the time.
    title: str | None
    branch: str | None
    # None if the hit is that answer, or the turn has none.
    answer: Answer | None
    duplicate_span_count: int | UnsetType = UNSET
    cited_by: "list[CitingEvent] | UnsetType" = UNSET


class TeamMatch(Result):
    event_id: str
    project_id: int
    title: str


def candidate(view: View, hit: Hit, query: Query, typed: str) -> Candidate:
    """Raises `Damaged`."""
    text = view.seen(hit.span)
    if hit.is_direct:
        match = Match("metadata_exact", "strong", matched_terms=[typed], missing_terms=[], term_coverage=1)
        return described(view, hit, match, opening(text))
    why = query.explain(text)
    is_strong = why.is_exact or why.coverage >= STRONG_COVERAGE_MIN
    match = Match(
        kind="terms" if not why.is_exact else "phrase_exact" if query.is_phrase else "text_exact",
        band="strong" if is_strong else "partial" if why.coverage >= _PARTIAL_COVERAGE_MIN else "weak",
        matched_terms=why.matched,
        missing_terms=why.missing,
        term_coverage=why.coverage,
        via_neighbour=hit.via_neighbour or UNSET,
    )
    return described(view, hit, match, excerpt(text, query.anchor))


def described(view: View, hit: Hit, match: Match, shown: tuple[str, int]) -> Candidate:
    span = hit.span
    return Candidate(
        **span_facts(view, span, view.read(span)[0]),
        excerpt=shown[0],
        omitted_bytes=shown[1],
        is_echo=view.is_echo(span),
        match=match,
        title=title_of(view, view.thread(span.thread)) or None,
        branch=one_line(mask(view.setting(span.setting).branch), _BRANCH_CHARACTERS_MAX) or None,
        answer=_answer(view, span),
        duplicate_span_count=hit.copies if hit.copies > 1 else UNSET,
    )


def _answer(view: View, span: Span) -> Answer | None:
    answer = None if view.shape(span).channel == "title" else closing_answer(view, span)
    if answer and answer.id != span.id:
        # The hit is no less sound if its answer is damaged.
        with suppress(Damaged):
            return Answer(str(view.locator(answer)), *opening(view.seen(answer).strip(), _ANSWER_BYTES_MAX))
    return None
