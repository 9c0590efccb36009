"""Tying a memory to evidence, and judging later whether that evidence still stands.

A state is worked out anew from the archive and the live file each time. A fault that an inspection has
seen also counts, until another inspection verifies the anchor.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from typing import Any, TypeVar, get_args

import msgspec

from memkit.projections.evidence import strands
from memkit.projections.evidence.locator import Locator, MoonciteLocator, parse_locator
from memkit.projections.evidence.projects import ProjectName
from memkit.projections.evidence.tables import Span
from memkit.projections.evidence.view import View
from memkit.projections.formats.housekeeping import is_housekeeping
from memkit.projections.formats.model import Entry
from memkit.projections.formats.registry import origin_named
from memkit.projections.learned.records import Anchor, Facts, Fault
from memkit.projections.learned.view import Revision
from memkit.store.erasure.strings import STRING, unescape
from memkit.store.errors import Damaged, UsageError
from memkit.store.snapshot import Project
from memkit.store.store import Store
from memkit.tools.common.text import one_line
from memkit.tools.history.citation import cite_in
from memkit.tools.history.inspect import Unresolved, find_spans, inspect_in, read_any
from memkit.tools.history.live import SourceState, check_live
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import span_facts, with_fresh_view
from memkit.tools.learned.results import Evidence

T = TypeVar("T")

FAULTS: tuple[Fault, ...] = get_args(Fault)
# Worst first.
QUARANTINING = (*FAULTS, "unavailable")
_STATES = (*QUARANTINING, "last_good", "indexed")


@dataclass(frozen=True)
class AnchorCheck:
    state: str
    current: Facts | None = None
    is_echo: bool = False


class Anchors:
    """The evidence as one call sees it. Every file is checked once, and only if an anchor needs it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_fresh = False
        self._standings: dict[tuple[str, str, str | None], AnchorCheck] = {}

    def ask(self, question: Callable[[View, Coverage], T]) -> T:
        everywhere, self._is_fresh = not self._is_fresh, True
        return with_fresh_view(self._store, question, everywhere=everywhere)

    def standing(self, anchor: Anchor) -> AnchorCheck:
        key = anchor.locator, anchor.saved.context_digest, anchor.folder
        if key not in self._standings:
            self._standings[key] = self.ask(lambda view, coverage: _standing(view, coverage, anchor))
        return self._standings[key]

    def state(self, revision: Revision) -> str:
        """The worst state of its own anchors; those of its parents do not count."""
        return worst(self.states(revision, revision.faults))

    def states(self, revision: Revision, faults: list[Fault | None]) -> list[str]:
        held = zip(revision.content.anchors, faults, strict=True)
        return [worst(filter(None, (self.standing(anchor).state, fault))) for anchor, fault in held]

    def inspection(self, anchor: Anchor, window: int) -> dict[str, Any]:
        result = self.ask(lambda view, coverage: inspect_in(view, coverage, anchor.locator, window)).as_dict()
        return {key: value for key, value in result.items() if key not in ("conclusive", "meaning", "next")}


def worst(states: Iterable[str]) -> str:
    return min(states, key=_STATES.index, default="not_evidence_backed")


def evidence(anchor: Anchor, state: str = "") -> Evidence:
    locator = parse_locator(anchor.locator)
    return Evidence(anchor.locator, locator.uri if isinstance(locator, Locator) else anchor.locator, state)


def copies_of(view: View, evidence_id: str) -> list[Anchor]:
    """An anchor for each conversation that holds the cited text, those on a current branch first."""
    shown = one_line(evidence_id, 200)
    try:
        citation = cite_in(view, evidence_id)
    except Unresolved as failure:
        raise UsageError(f"{shown} cannot be verified: it inspects as {failure.outcome}. {failure}") from None
    _, spans = find_spans(view, evidence_id)
    anchors = []
    for span in spans:
        with suppress(Damaged):
            entry, text = view.read(span)
            if not (
                _was_edited(view, span, entry, citation.source_state)
                or _under_another_session(view, span, spans)
            ):
                facts, header = (
                    _facts(view, span, entry, text.text, view.raw(span)),
                    _header(view, span, entry),
                )
                anchors.append(Anchor(citation.locator, facts, header[0] if header else None))
    if not anchors:
        raise UsageError(f"{shown} cannot be verified: its transcript was edited, or its archive is damaged.")
    return sorted(anchors, key=lambda anchor: anchor.saved.branch_state != "current")


def projection_of(coverage: Coverage) -> dict[str, str]:
    """How complete the evidence was when a memory was tied to it."""
    return {
        "freshness": "last_good" if coverage.error else "current",
        "trustState": "full_verified",
        "coverage": "partial" if coverage.is_capturing or coverage.failures else "complete",
    }


def is_what_mooncite_cited(saved: Facts, raw: bytes, text: str) -> bool:
    """Its record of an export is the whole conversation, and its text keeps marks that memkit drops."""
    if sha256(raw).hexdigest() == saved.record_digest:
        return True
    strings = (unescape(found[1]) for found in STRING.finditer(raw))
    return any(sha256(words).hexdigest() == saved.span_digest for words in chain([text.encode()], strings))


def _standing(view: View, coverage: Coverage, anchor: Anchor) -> AnchorCheck:
    saved = anchor.saved
    # The session without its root, which may have moved.
    session = saved.session_id.split(":", 2)[-1]
    try:
        locator, spans = find_spans(view, anchor.locator)
        own = [span for span in spans if view.thread(span.thread).session == session]
        live = check_live(view, own or spans)
        span, entry, text, raw = read_any(view, sorted(own or spans, key=lambda s: s.id != live.span), live)
    except Unresolved as failure:
        if failure.outcome == "unavailable" and coverage.is_capturing:
            return AnchorCheck("last_good")
        return AnchorCheck("deauthorized" if failure.outcome == "excluded" else "unavailable")
    # The locator fixes the record, and so its role, kind and parent. Compaction is no change of context.
    renamed = _under_another_session(view, span, spans) if own else None
    header = _header(view, span, entry) if own and anchor.folder else None
    moved_to = header[1] if header and header[0] != anchor.folder else None
    current = _facts(view, renamed or span, entry, text.text, raw, moved_to)
    # Mooncite's locator names a place in a conversation, and not the bytes there as memkit's does.
    is_rewritten = isinstance(locator, MoonciteLocator) and not is_what_mooncite_cited(saved, raw, text.text)
    if is_rewritten or _was_edited(view, span, entry, live.state):
        state = "content_mismatch"
    elif renamed or moved_to or (own and _changed_branch(saved, current)):
        state = "context_mismatch"
    else:
        state = "last_good" if coverage.error else "indexed"
    return AnchorCheck(state, current, view.is_echo(span))


def _changed_branch(saved: Facts, current: Facts) -> bool:
    """Earlier releases took some live work of Claude Code for abandoned. Reading it rightly is no change."""
    is_corrected = saved.source_origin == "claude-code" and current.branch_state == "current"
    return current.branch_state != saved.branch_state and not is_corrected


def _header(view: View, span: Span, entry: Entry) -> tuple[str, Project] | None:
    """The working directory that the file opens with, and its project. None if the record names its own."""
    with suppress(Damaged):
        for chunk in [] if entry.folder else view.chunks_of(span.strand)[:1]:
            opening = view.space.read(chunk.blob).partition(b"\n")[0]
            for folder in origin_named(view.place(span.place).origin).folders_named(opening):
                return folder, dict(view.source(span.strand).projects).get(folder) or Project(folder)
    return None


def _under_another_session(view: View, span: Span, copies: list[Span]) -> Span | None:
    """The record's new span, if its file was rewritten with another session id."""
    own = view.strand(span.strand)
    later = (copy for copy in copies if copy.strand > own.id and view.strand(copy.strand).key == own.key)
    return next(later, None)


def _was_edited(view: View, span: Span, entry: Entry, source_state: SourceState) -> bool:
    """Judged on the rewrite that dropped the record, so deleting the file afterwards changes nothing."""
    if source_state == "present":
        return False
    own = view.strand(span.strand)
    rewrite = view.next_version(own)
    if rewrite is None and source_state == "stale":
        # The client may have moved or unpacked the file as it rewrote it.
        name = own.path.rpartition("/")[2]
        later = (
            s.id for s in view.strands_of(span.thread) if s.id > own.id and s.path.rpartition("/")[2] == name
        )
        rewrite = min(later, default=None)
    if rewrite is None:
        return source_state == "stale"

    def content(strand: int) -> Iterator[bytes]:
        return strands.read_past_damage(view.space, view.chunks_of(strand), 0, [])

    thread, part = view.thread(span.thread), view.shape(span).part
    cited = msgspec.structs.replace(entry, session=msgspec.structs.replace(entry.session, id=thread.session))
    return not is_housekeeping(thread.origin, own.path, cited, part, content(own.id), content(rewrite))


def _facts(
    view: View, span: Span, entry: Entry, text: str, raw: bytes, project: Project | None = None
) -> Facts:
    known = span_facts(view, span, entry)
    if project:
        known["project"] = ProjectName(project).token
    names = (
        "source_origin project session_id role source_kind parent_id branch_state compaction_state".split()
    )
    context = {name: known[name] for name in names}
    return Facts(
        **context,
        source_root_digest=known["session_id"].split(":")[1],
        record_digest=sha256(raw).hexdigest(),
        span_digest=sha256(text.encode()).hexdigest(),
        context_digest=sha256(msgspec.json.encode(context)).hexdigest(),
    )
