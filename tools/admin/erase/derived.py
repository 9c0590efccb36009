"""Following erased text to where it went: pins that quote it, titles, and records of another store."""

from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress

from memkit.store import document, event, snapshot
from memkit.store.document import Item, heading_of
from memkit.store.erasure.erasing import Redactions
from memkit.store.erasure.filler import FILLER, Range, fill
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.erasure.masking import find_again
from memkit.store.erasure.records import is_erasure
from memkit.store.erasure.strings import STRING, unescape
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.tools.admin.erase.findings import Findings


def find_quotes(findings: Findings, skip: Container[str] = ()) -> None:
    """`skip` holds the ids of records to leave alone."""
    store = findings.store
    erased = findings.cited.union(findings.cuts.get(store.history.name, Redactions()).marks.locators)
    for space in map(store.project, store.project_ids()) if erased else ():
        for record in space.records():
            if record.kind != event.KIND or record.id in skip:
                continue
            with suppress(Damaged):
                for locator, blob in zip(event.header_of(record).cites, record.blobs[1:], strict=False):
                    digest, part = locator.partition("#")[0].split(":")[2:]
                    if digest in erased or f"{digest}:{part}" in erased:
                        _take_pin(findings, space, blob, findings.remains.get(f"{digest}:{part}"))


def _take_pin(findings: Findings, space: Space, blob: str, remains: str | None) -> None:
    """A pin of a partly erased message stays, if all that it quotes is still in the message."""
    if remains is not None:
        quoted = findings.read_after(space, blob, event.Pin).text
        if all(stretch in remains for stretch in quoted.split(FILLER)):
            return
    findings.take_whole(space, [blob])


def find_titles(findings: Findings) -> None:
    """Erase titles that were taken from an erased heading."""
    for name, cuts in list(findings.cuts.items()):
        if name == "library" or name.startswith("projects/"):
            space = findings.store.space(name)
            for versions in _documents_cut(space, cuts):
                _cut_titles(findings, space, cuts, versions)


def _documents_cut(space: Space, cuts: Redactions) -> Iterator[list[Record]]:
    documents: dict[str, list[Record]] = defaultdict(list)
    for record in space.records():
        with suppress(Damaged):
            if record.kind == document.KIND and not document.is_erased(space, record):
                documents[document.revision_of(record).document].append(record)
    for versions in documents.values():
        if any(blob in cuts.whole or blob in cuts.ranges for record in versions for blob in record.blobs):
            yield versions


def _cut_titles(findings: Findings, space: Space, cuts: Redactions, versions: list[Record]) -> None:
    staying = [record for record in versions if cuts.whole.isdisjoint(record.blobs)]
    before = {_heading(space, record, []) for record in versions}
    after = {_heading(space, record, cuts.ranges.get(record.blobs[1], [])) for record in staying}
    for blob in {record.blobs[0] for record in staying}:
        with suppress(Damaged):
            title = findings.read_after(space, blob, Item).title
            if title in before - after:
                findings.cut(space, blob, _ranges_of(title, space.read(blob)))


def _heading(space: Space, record: Record, erased: list[Range]) -> str | None:
    with suppress(Damaged):
        return heading_of(fill(space.read(record.blobs[1]), erased).decode(errors="replace"))
    return None


def _ranges_of(title: str, item: bytes) -> Iterator[Range]:
    for string in STRING.finditer(item):
        if item.endswith(b'"title":', 0, string.start()) and unescape(string[1]) == title.encode():
            yield Range(*string.span(1))


def find_repeats(findings: Findings, marks: list[Marks], seen: Container[str]) -> None:
    """`seen` holds the ids of the records that the eraser had. A damaged blob is passed over."""
    store, in_context = findings.store, AllMarks(marks)
    for version in findings.each_version("Looking for erased text") if in_context.masks_again else ():
        if version.id not in seen:
            with suppress(Damaged):
                for chunk, part in version.in_blobs(find_again(in_context, version.blocks(), version.key)):
                    findings.cut(store.history, chunk.blob, [part])
    # Outside a transcript, the context of a copied message means nothing.
    anywhere = AllMarks(Marks(holders=own.holders) for own in marks)
    for space in store.spaces() if anywhere.masks_again else ():
        unseen = (record for record in space.records() if record.id not in seen and not is_erasure(record))
        blobs = {b for r in unseen for b in (r.actor, *r.blobs[: 1 if r.kind == snapshot.KIND else None])}
        for blob in sorted(blobs):
            with suppress(Damaged):
                findings.cut(space, blob, find_again(anywhere, [space.read(blob)]))
    with suppress(Damaged):
        findings.mark_locators(keep_readable=False)
    findings.cited.update(locator for own in marks for locator in own.locators)
    find_quotes(findings, skip=seen)
