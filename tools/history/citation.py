"""Resolving a locator for whoever will keep it: a team event, or a learned memory."""

from typing import Literal, NamedTuple

from memkit.projections.evidence.locator import Locator
from memkit.projections.evidence.view import View
from memkit.projections.secrets import Secret, find_secrets
from memkit.projections.terminal import without_codes
from memkit.store.snapshot import Project
from memkit.store.store import Store
from memkit.tools.history.inspect import Unresolved, find_spans, read_any
from memkit.tools.history.live import SourceState, check_live
from memkit.tools.history.quotation import range_of_quote
from memkit.tools.history.results import SpanFacts, span_facts, with_fresh_view


class Citation(NamedTuple):
    # Canonical, with the range if one was given.
    locator: str
    # Checked against the archived bytes, cut to the range, and NOT masked.
    text: str
    # The secrets that the range holds any part of, which the text alone might no longer show. Their offsets
    # count from the start of the whole text, as a locator's do.
    secrets: list[Secret]
    facts: SpanFacts
    # Each project in which the text was said: forks can be in several.
    projects: list[Project]
    source_state: SourceState

    @property
    def outcome(self) -> Literal["verified", "archived"]:
        return "verified" if self.source_state == "present" else "archived"

    @property
    def origin(self) -> str:
        return self.facts.source_origin

    @property
    def role(self) -> str:
        return self.facts.role

    @property
    def time(self) -> str | None:
        return self.facts.event_timestamp

    @property
    def project(self) -> Project:
        return self.projects[0]


def cite(store: Store, evidence_id: str, quote: str | None = None) -> Citation:
    """With a `quote`, the citation is of the range that holds those words."""
    return with_fresh_view(store, lambda view, _: cite_in(view, evidence_id, quote))


def cite_in(view: View, evidence_id: str, quote: str | None = None) -> Citation:
    locator, spans = find_spans(view, evidence_id)
    live = check_live(view, spans)
    span, entry, found, _ = read_any(view, spans, live)
    text = found.text
    if view.is_echo(span):
        raise Unresolved(
            "excluded", "That is memkit's own output, which is not evidence. Cite what it quotes."
        )
    cited = locator.range if isinstance(locator, Locator) else None
    start, end = cited or (0, len(text))
    if not start < end <= len(text):
        raise Unresolved("unavailable", f"The range does not lie within the text's {len(text)} characters.")
    if quote is not None:
        seen = without_codes(text[start:end]) if cited else found.seen
        if (quoted := range_of_quote(text[start:end], seen, quote)) is None:
            raise Unresolved(
                "unavailable",
                "The quote is not in that text. Copy one unbroken passage from the hit, word for word; for "
                "two passages, give two sources.",
            )
        cited = start, end = start + quoted[0], start + quoted[1]
    return Citation(
        locator=str(view.locator(span)._replace(range=cited)),
        text=text[start:end],
        secrets=[secret for secret in find_secrets(text) if secret.start < end and start < secret.end],
        facts=SpanFacts(**span_facts(view, span, entry)),
        projects=list(dict.fromkeys(view.place(copy.place).name.project for copy in spans)),
        source_state=live.state,
    )
