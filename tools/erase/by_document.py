"""Finding the versions of a document that are to be erased."""

from contextlib import suppress
from dataclasses import dataclass

from memkit.store import document, event
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.tools.erase.findings import Findings

_REVISION_CHARACTERS_MIN = 6


@dataclass
class DocumentVersions:
    """`ID@VERSION`, or every version of `ID`: in the given project, or else in the library."""

    name: str
    project_id: int

    def find(self, findings: Findings) -> None:
        document_id, _, version = self.name.partition("@")
        key = event.key_of(document_id)
        for space in (findings.store.project(self.project_id), findings.store.space("library")):
            if records := [
                r for r in space.records() if r.kind == document.KIND and r.data.get("document") == key
            ]:
                findings.take_records(
                    space, (r for r in records if not version or _is_version(space, r, version))
                )
                return


def _is_version(space: Space, record: Record, version: str) -> bool:
    with suppress(Damaged, IndexError):
        if space.read_as(record.blobs[0], document.Item).version == version:
            return True
    return len(version) >= _REVISION_CHARACTERS_MIN and record.id.startswith(version)
