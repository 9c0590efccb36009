"""Where the store holds secrets. No result holds any part of one, or its hash."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.projections.secrets import mask
from memkit.projections.secrets.copies import find_copies
from memkit.store.errors import Damaged
from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.tools.admin.secrets.numbering import Numbered, take_census
from memkit.tools.admin.secrets.scanning import Sighting
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import Result, with_fresh_view
from memkit.tools.history.sessions import title_of


class Occurrence(Result):
    # The same number means the same secret.
    secret: int
    kind: str
    # None where the bytes are archived, but in no searchable text.
    locator: str | None
    session_id: str | None = None
    title: str | None = None
    source_origin: str | None = None
    relative_path: str | None = None
    line: int | None = None


class Survey(Result):
    secrets: int
    findings: list[Occurrence]
    scanned_bytes: int
    warnings: list[str]


_ByStrand = dict[int, list[tuple[Sighting, Numbered]]]


def survey(store: Store, progress: Progress = SILENT) -> Survey:
    return with_fresh_view(
        store, lambda view, coverage: _survey(store, view, coverage, progress), everywhere=True
    )


def _survey(store: Store, view: View, coverage: Coverage, progress: Progress) -> Survey:
    census = take_census(store, view, progress)
    by_strand: _ByStrand = defaultdict(list)
    memories: dict[tuple[int, str], Occurrence] = {}
    for secret in census.secrets:
        for holder, sighting in secret.copies:
            if isinstance(holder, int):
                by_strand[holder].append((sighting, secret))
            else:
                memories[secret.number, holder] = Occurrence(secret.number, secret.kind, holder)
    for found in by_strand.values():
        found.sort(key=lambda pair: pair[0].offset)
    warnings = []
    if coverage.is_capturing or coverage.error or coverage.failures:
        warnings.append("Some transcripts are not archived yet, so they were not looked at.")
    if census.is_damaged:
        warnings.append("Part of the store is damaged, so it was not looked at. Run `memkit fsck`.")
    findings = [*_in_archive(view, by_strand), *memories.values()]
    return Survey(len(census.secrets), findings, census.scanned_bytes, warnings)


def _in_archive(view: View, by_strand: _ByStrand) -> list[Occurrence]:
    findings: dict[object, Occurrence] = {}
    listed: set[tuple[int, str]] = set()
    for secret, strand, line, thread, locator in _in_spans(view, by_strand):
        listed.add((secret.number, view.strand(strand).key))
        finding = _finding(view, secret, locator, strand, line, thread)
        findings.setdefault((secret.number, locator, thread.id), finding)
    # Newest first, so that a place is named as it was last seen.
    for strand in sorted(by_strand, reverse=True):
        only_thread = threads[0] if len(threads := view.threads_in(strand)) == 1 else None
        for sighting, secret in by_strand[strand]:
            if (place := (secret.number, view.strand(strand).key)) not in listed:
                listed.add(place)
                findings[place] = _finding(view, secret, None, strand, sighting.line, only_thread)
    return list(findings.values())


def _in_spans(view: View, by_strand: _ByStrand) -> Iterator[tuple[Numbered, int, int, Thread, str]]:
    """Each searchable text that holds a secret: its strand, line, thread and locator."""
    for strand, sightings in sorted(by_strand.items()):
        offsets = [sighting.offset for sighting, _ in sightings]
        for span in view.spans_in(strand):
            in_record = sightings[
                bisect_left(offsets, span.offset) : bisect_left(offsets, span.offset + span.length)
            ]
            with suppress(Damaged):
                text = view.read(span)[1].text if in_record else ""
                for sighting, secret in in_record:
                    if sighting.spelling in text or find_copies(text, sighting.spelling, secret.kind):
                        yield secret, strand, span.line, view.thread(span.thread), str(view.locator(span))


def _finding(
    view: View, secret: Numbered, locator: str | None, strand: int, line: int, thread: Thread | None
) -> Occurrence:
    finding = Occurrence(secret=secret.number, kind=secret.kind, locator=locator, line=line)
    finding.relative_path = mask(view.strand(strand).path)
    with suppress(Damaged):
        finding.source_origin = view.source(strand).origin
    if thread:
        finding.session_id, finding.title = thread.qualified(), title_of(view, thread) or None
    return finding
