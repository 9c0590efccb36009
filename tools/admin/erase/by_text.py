"""Finding a text in every blob of the store."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from memkit.store import document, snapshot
from memkit.store.chains import count_leftovers, has_lost_records
from memkit.store.erasure.filler import Range
from memkit.store.erasure.records import is_erasure
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.tools.admin.erase.coincidence import said_tokens
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Hits, Needle, looks_like_json
from memkit.tools.admin.erase.versions import Version


def find_text(findings: Findings, needles: tuple[Needle, ...]) -> None:
    for version in findings.each_version("Searching transcripts"):
        for needle in needles:
            search_version(findings, needle, version)
    for space in findings.store.spaces():
        search_blobs(findings, needles, space)
        # A file that no record names may hold part of the text, and so may a record that is lost.
        if count_leftovers(space) or has_lost_records(space):
            findings.redactions_in(space)
    findings.mark_locators(keep_readable=True)


def search_version(findings: Findings, needle: Needle, version: Version) -> None:
    # A file that has grown since the last look is searched from where that one ended.
    searched = findings.once(("searched", version.records[0].id, needle), dict[int, Hits])
    if version.last.size not in searched:
        searched[version.last.size] = _hits_from(max(searched, default=version.kept), needle, version)
    for hits in searched.values():
        for chunk, part in version.in_blobs(hits.ranges):
            findings.cut(version.space, chunk.blob, [part])
        _note(findings, version.space, hits)


def _hits_from(offset: int, needle: Needle, version: Version) -> Hits:
    # A text of several lines may begin before the offset.
    start = 0 if needle.spans_lines else version.line_start(offset)
    said = cache(lambda: said_tokens(version.entries(), needle.is_in))
    # A side file is all text, even where it looks like JSON.
    is_transcript = bool(version.source.origin) and not version.is_side_file
    blocks, is_json = version.blocks(start), version.is_json()
    hits = needle.find(blocks, is_json=is_json, spare=lambda token: is_transcript and token not in said())
    hits.ranges = [Range(start + r.start, start + r.end, r.filler) for r in hits.ranges]
    return hits


def _note(findings: Findings, space: Space, hits: Hits) -> None:
    findings.coincidences += hits.coincidences
    if hits.ranges:
        findings.redactions_in(space).marks.holders += hits.holders


def search_blobs(
    findings: Findings, needles: tuple[Needle, ...], space: Space, records: Iterable[Record] | None = None
) -> None:
    """Every blob that is not a chunk of a transcript: of these records, or of all."""
    own: set[str] = set()
    foreign: set[str] = set()
    for record in space.records() if records is None else records:
        own.add(record.actor)
        if record.kind in (snapshot.KIND, document.KIND):
            own.update(record.blobs[:1])
            foreign.update(record.blobs[1:] if record.kind == document.KIND else ())
        elif not is_erasure(record):
            own.update(record.blobs)
    for name in findings.progress.each(f"Searching {space.name}", sorted(own | foreign)):
        key = ("blob", space.name, name, needles)
        for hits in findings.once(key, _hits_in_blob, space, name, needles, name not in foreign):
            findings.cut(space, name, hits.ranges)
            _note(findings, space, hits)


def _hits_in_blob(space: Space, name: str, needles: tuple[Needle, ...], own: bool) -> list[Hits]:
    content = _as_stored(space, name)
    found = (needle for needle in needles if needle.is_in(content))
    return [needle.find([content], is_json=looks_like_json(content), own=own) for needle in found]


def _as_stored(space: Space, name: str) -> bytes:
    """The blob, including text that an unconfirmed erasure only hides."""
    if fate := space.recent_erasures().fate(name):
        for file in fate.outdated:
            with suppress(Damaged):
                return space.blobs.read(file)
    return space.read(name)
