"""Following an erased heading of a document to the titles that were taken from it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from memkit.store import document
from memkit.store.document import Item, heading_of
from memkit.store.erasure.erasing import Cuts
from memkit.store.erasure.filler import Range, fill
from memkit.store.erasure.strings import STRING, unescape
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.tools.admin.erase.findings import Findings


def find_titles(findings: Findings) -> None:
    """A reader shows a version's own heading in place of a title that is gone."""
    for name, cuts in list(findings.cuts.items()):
        if name == "library" or name.startswith("projects/"):
            space = findings.store.space(name)
            for versions in _documents_cut(space, cuts):
                _cut_titles(findings, space, cuts, versions)


def _documents_cut(space: Space, cuts: Cuts) -> Iterator[list[Record]]:
    """The versions of each document that is about to lose anything."""
    documents: dict[str, list[Record]] = defaultdict(list)
    for record in space.records():
        with suppress(Damaged):
            if record.kind == document.KIND and not document.is_erased(space, record):
                documents[document.revision_of(record).document].append(record)
    for versions in documents.values():
        if any(blob in cuts.whole or blob in cuts.ranges for record in versions for blob in record.blobs):
            yield versions


def _cut_titles(findings: Findings, space: Space, cuts: Cuts, versions: list[Record]) -> None:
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
