"""Finding the versions of a document that are to be erased."""

from contextlib import suppress

from msgspec import Struct

from memkit.projections.team.documents import document_records, read_documents, space_of
from memkit.projections.team.project import read_links
from memkit.store.document import Item, is_erased, original_text
from memkit.store.errors import Damaged
from memkit.store.event import key_of
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.common.project_ids import joined_to

_REVISION_CHARACTERS_MIN = 6


class DocumentVersions(Struct):
    """`ID@VERSION`, or every version of `ID`: in the given project, or else in the library."""

    name: str
    project_id: int

    def find(self, findings: Findings) -> None:
        store = findings.store
        document_id, _, version = self.name.partition("@")
        # `project link` copies a document, and the project that it came from keeps the original.
        links, target = read_links(store), self.project_id
        own = [target, *(i for i in store.project_ids() if i != target == joined_to(links, i))]
        held = _versions(store, own, document_id) or _versions(store, [None], document_id)
        named = [
            (space, record)
            for space, records in held.items()
            for record in records
            if not version or _is_version(space, record, version)
        ]
        for space, records in held.items():
            elsewhere = {_identity(other, record) for other, record in named if other is not space} - {None}
            taken = [r for r in records if (space, r) in named or _identity(space, r) in elsewhere]
            findings.take_records(space, taken)
            _spare_shared_texts(findings, space, taken, records)


def _versions(store: Store, owners: list[int] | list[None], name: str) -> dict[Space, list[Record]]:
    found = {}
    for owner in owners:
        # An id that was partly erased is listed with filler, and can be given that way.
        listed = read_documents(store, owner).get(name)
        key = listed.key if listed else key_of(name)
        if records := [r for r in document_records(store, owner) if r.data.get("document") == key]:
            found[space_of(store, owner)] = records
    return found


def _is_version(space: Space, record: Record, version: str) -> bool:
    with suppress(Damaged, IndexError):
        if space.read_as(record.blobs[0], Item).version == version:
            return True
    return len(version) >= _REVISION_CHARACTERS_MIN and record.id.startswith(version)


def _identity(space: Space, record: Record) -> tuple[str, str, bytes] | None:
    """What a version has in common with its copy in another project."""
    with suppress(Damaged, IndexError):
        item = space.read_as(record.blobs[0], Item)
        return item.version, item.status, space.read(record.blobs[1])
    return None


def _spare_shared_texts(findings: Findings, space: Space, taken: list[Record], records: list[Record]) -> None:
    """Keep a text that a staying version needs. See `document.is_misnamed` for how their blobs can differ."""
    staying = (record for record in records if record not in taken and not is_erased(space, record))
    needed = {original_text(space, blob) for record in staying for blob in record.blobs[1:]}
    for blob in (blob for record in taken for blob in record.blobs[1:]):
        if original_text(space, blob) in needed:
            findings.shared.add(blob)
            if cuts := findings.cuts.get(space.name):
                cuts.whole.discard(blob)
