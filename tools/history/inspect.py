"""Inspect: check a citation against the real bytes, and show what was said around it."""

from contextlib import suppress
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import UNSET, UnsetType, field

from memkit.projections.evidence import reading, resolve
from memkit.projections.evidence.locator import Locator, MoonciteLocator, parse_locator
from memkit.projections.evidence.tables import Span
from memkit.projections.evidence.view import View
from memkit.projections.formats.model import Entry, Text
from memkit.projections.secrets import find_secrets
from memkit.projections.terminal import without_codes
from memkit.store.errors import Damaged, MemkitError
from memkit.store.store import Store
from memkit.tools.history.arguments import InspectRequest
from memkit.tools.history.excerpt import opening, page, shown_path
from memkit.tools.history.live import Live, SourceState, check_live
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import Next, Result, SpanFacts, span_facts, with_fresh_view

TARGET_BYTES_MAX = 4096
NEIGHBOUR_BYTES_MAX = 512

Outcome = Literal["verified", "archived", "erased", "unavailable", "excluded", "corrupt"]

_MEANINGS = {
    "verified": "The live transcript holds these bytes. That shows what was said, not that it is true.",
    "archived": "The live transcript no longer holds these bytes; they come from the hash-checked archive.",
    "erased": "The owner erased this text.",
    "unavailable": "The archive has no such text.",
    "excluded": "This text is in a root that the owner removed.",
    "corrupt": "The archived bytes are damaged, and no live transcript holds them.",
}


class WindowSpan(SpanFacts):
    relation: Literal["before", "target", "after"]
    text: str
    omitted_bytes: int
    # For the target, while more of it follows: the `offset` of the next page.
    next_offset: int | UnsetType = UNSET


class Location(Result):
    source_origin: str
    relative_path: str
    session_id: str
    entry_id: str
    span_ordinal: int
    line: int
    byte_start: int
    byte_end: int
    record_digest: str
    prefix_digest: str
    prefix_digest_kind: str = "append_chain_sha256"


class Inspection(Result, kw_only=True):
    outcome: Outcome
    conclusive: bool = False
    meaning: str = ""
    next: Next | None = None
    evidence_id: str
    source_state: SourceState | UnsetType = UNSET
    target: WindowSpan | None = None
    window: list[WindowSpan] = field(default_factory=list)
    locator: Location | None = None
    message: str | UnsetType = UNSET


class Paging(NamedTuple):
    offset: int = 0
    bytes_max: int = TARGET_BYTES_MAX
    raw: bool = False


class Unresolved(MemkitError):
    def __init__(self, outcome: Outcome, message: str = "") -> None:
        super().__init__(message or _MEANINGS[outcome])
        self.outcome = outcome


def inspect(store: Store, request: InspectRequest, *, whole: bool = False, raw: bool = False) -> Inspection:
    """With `whole` the target is not paged. With `raw`, for the owner alone, its secrets are not masked."""
    paging = Paging(request.offset, 2**62 if whole else TARGET_BYTES_MAX, raw)
    return with_fresh_view(
        store, lambda view, coverage: inspect_in(view, coverage, request.evidence_id, request.window, paging)
    )


def inspect_in(
    view: View, coverage: Coverage, evidence_id: str, window: int, paging: Paging | None = None
) -> Inspection:
    try:
        result = _checked(view, evidence_id, window, paging or Paging())
    except Unresolved as failure:
        result = Inspection(outcome=failure.outcome, evidence_id=evidence_id, message=str(failure))
        if failure.outcome == "unavailable" and coverage.is_capturing:
            result.message = f"{failure} Capture is not finished; ask again shortly."
        if failure.outcome != "erased":
            result.next = Next(action="call", target="memkit_status", reason="See what is archived.")
    result.meaning = _MEANINGS[result.outcome]
    return result


def find_spans(view: View, evidence_id: str) -> tuple[Locator | MoonciteLocator, list[Span]]:
    """The visible spans that a locator names. Raises `Unresolved`."""
    locator = parse_locator(evidence_id)
    if locator is None:
        raise Unresolved("unavailable", "That is not an evidence_id. Copy one from a recall hit.")
    if isinstance(locator, Locator) and view.space.erasures().marks.is_erased(
        locator.digest.hex(), locator.part
    ):
        raise Unresolved("erased")
    spans = resolve.spans_at(view, locator)
    if visible := [span for span in spans if not view.is_hidden(span)]:
        return locator, visible
    raise Unresolved("excluded" if spans else "unavailable")


def read_any(view: View, spans: list[Span], live: Live) -> tuple[Span, Entry, Text, bytes]:
    """The first copy that is sound, else the live bytes if they match the locator. Raises `Unresolved`."""
    for span in spans:
        with suppress(Damaged):
            return span, *view.read(span), view.raw(span)
    if live.state == "present" and not view.space.recent_erasures():
        return spans[0], *view.parse(spans[0], live.raw), live.raw
    raise Unresolved("corrupt", "The archived bytes are damaged. Run `memkit fsck`.")


def _checked(view: View, evidence_id: str, window: int, paging: Paging) -> Inspection:
    locator, spans = find_spans(view, evidence_id)
    live = check_live(view, spans)
    # Show the copy that was checked.
    spans.sort(key=lambda span: span.id != live.span)
    span, entry, found, record = read_any(view, spans, live)
    # A range counts the characters of the text as it is stored.
    text = found.text if paging.raw or (isinstance(locator, Locator) and locator.range) else found.seen
    cited = locator.range if isinstance(locator, Locator) else None
    if cited:
        if not cited[0] < cited[1] <= len(text):
            raise Unresolved(
                "unavailable", f"The range does not lie within the text's {len(text)} characters."
            )
        text = cut_range(text, cited, raw=paging.raw)
        text = text if paging.raw else without_codes(text)
    shown, omitted, next_offset = page(text, paging.offset, paging.bytes_max, raw=paging.raw)
    facts = span_facts(view, span, entry)
    target = WindowSpan(
        **facts, relation="target", text=shown, omitted_bytes=omitted, next_offset=next_offset or UNSET
    )
    # One more on each side tells whether the conversation goes on.
    before, after = reading.window(view, span, window + 1)
    before, after, beyond = before[max(0, len(before) - window) :], after[:window], after[window:]
    result = Inspection(
        outcome="verified" if live.state == "present" else "archived",
        conclusive=True,
        evidence_id=str(view.locator(span)._replace(range=cited)),
        source_state=live.state,
        target=target,
        window=[*_neighbours(view, before, "before"), target, *_neighbours(view, after, "after")],
        locator=_location(view, span, entry, record, live, target),
    )
    if next_offset:
        result.message = f"The text goes on. To read more, inspect it with offset {next_offset}."
        result.next = _read_on("The rest of this text.", result.evidence_id, window=0, offset=next_offset)
    elif cited and cited[1] < len(found.text.rstrip()):
        result.next = _read_on("The whole text of which this is a part.", target.evidence_id)
    elif cut := [later for later in result.window if later.relation == "after" and later.omitted_bytes]:
        result.next = _read_on("The rest of a later text that was cut.", cut[0].evidence_id)
    elif beyond:
        result.next = _read_on("The conversation goes on there.", str(view.locator(beyond[0])))
    return result


def _read_on(reason: str, evidence_id: str, **more: int) -> Next:
    arguments = {"evidence_id": evidence_id, **more}
    return Next(action="call", target="memkit_inspect", arguments=arguments, reason=reason)


def cut_range(text: str, cited: tuple[int, int], *, raw: bool) -> str:
    """A range must not become a way to read a secret in pieces."""
    characters = list(text[cited[0] : cited[1]])
    for start, end, _ in [] if raw else find_secrets(text):
        for at in range(max(start, cited[0]), min(end, cited[1])):
            characters[at - cited[0]] = "•"
    return "".join(characters)


def _neighbours(view: View, spans: list[Span], relation: Literal["before", "after"]) -> list[WindowSpan]:
    found = []
    for span in spans:
        with suppress(Damaged):
            entry, text = view.read(span)
            shown, omitted = opening(text.seen, NEIGHBOUR_BYTES_MAX)
            found.append(
                WindowSpan(
                    **span_facts(view, span, entry), relation=relation, text=shown, omitted_bytes=omitted
                )
            )
    return found


def _location(view: View, span: Span, entry: Entry, record: bytes, live: Live, facts: SpanFacts) -> Location:
    path = view.strand(span.strand).path
    with suppress(Damaged):
        source = live.source or view.source(span.strand)
        path = f"{source.path}/{source.member}" if source.member else source.path
    start = live.offset if live.source else span.offset
    chunks = "".join(f"{chunk.blob} {chunk.length}\n" for chunk in view.chunks_of(span.strand))
    return Location(
        source_origin=facts.source_origin,
        relative_path=shown_path(path),
        session_id=facts.session_id,
        entry_id=facts.entry_id,
        span_ordinal=[text.part for text in entry.texts].index(view.shape(span).part),
        line=span.line,
        byte_start=start,
        byte_end=start + span.length,
        record_digest=sha256(record).hexdigest(),
        prefix_digest=sha256(chunks.encode()).hexdigest(),
    )
