"""The documents of one space: every version of each, and which is current."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sortedcontainers import SortedKeyList

from memkit.projections.cache import Cache, Unusable
from memkit.store import document
from memkit.store.document import Item, Revision, revision_of
from memkit.store.erasure import Erased
from memkit.store.errors import Damaged
from memkit.store.event import key_of
from memkit.store.record import Record, parse
from memkit.store.space import Space
from memkit.store.store import Store


class Version(NamedTuple):
    record: Record
    # None if it was erased, or cannot be read.
    item: Item | None

    @property
    def revision(self) -> str:
        """Tells apart two versions that bear one number."""
        return self.record.id[:12]


@dataclass(frozen=True, eq=False)
class Document:
    id: str
    space: Space
    # None in the library.
    project_id: int | None
    # Oldest first.
    versions: list[Version]
    # Those that no other follows. The last is current; the others were written without knowing of it.
    heads: list[Version]

    @property
    def current(self) -> Version:
        return self.heads[-1]

    @property
    def conflict(self) -> str | None:
        rivals = [head for head in self.heads if head.item and head.item != self.current.item]
        if not rivals:
            return None
        names = ", ".join(
            f"{v.item.version} {v.item.status} ({v.revision})" for v in (self.current, *rivals) if v.item
        )
        return (
            f"Conflict: document {self.id} has concurrent versions {names}; the first is in use. A person "
            f"can choose with `memkit doc settle {self.id} REVISION`."
        )

    def find(self, name: str) -> Version | None:
        """By number, or by the start of a revision."""
        for version in (self.current, *reversed(self.versions)):
            if (version.item and version.item.version == name) or (
                len(name) >= 6 and version.record.id.startswith(name)
            ):
                return version
        return None

    def content(self, version: Version) -> str:
        """Raises `Erased` or `Damaged`."""
        erasures = self.space.recent_erasures()
        if any(map(erasures.is_whole, version.record.blobs)):
            raise Erased(f"this version of {self.id} was erased.")
        data = self.space.read(version.record.blobs[1])
        is_sound = version.item is not None and hashlib.sha256(data).hexdigest() == version.item.sha256
        if len(data) > document.CONTENT_BYTES_MAX or not (
            is_sound or any(map(erasures.touches, version.record.blobs))
        ):
            raise Damaged(f"this version of {self.id} fails its hash. Run `memkit fsck`.")
        return data.decode(errors="replace")


class DocumentRecords(Cache):
    """Spares a search of the whole log, which in a project is mostly events."""

    name = "documents"
    version = "a"
    schema = "CREATE TABLE records (id TEXT PRIMARY KEY, line BLOB)"

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        rows = ((record.id, record.line) for record in records if record.kind == document.KIND)
        db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?)", rows)


def space_of(store: Store, project_id: int | None) -> Space:
    return store.space("library") if project_id is None else store.project(project_id)


def read_documents(store: Store, project_id: int | None) -> dict[str, Document]:
    """A project's own documents, or with None the library's, by id."""
    space = space_of(store, project_id)
    if not space.exists():
        return {}
    return store.shared(DocumentRecords, space).query(
        lambda db: _fold(space, project_id, space.erasure_stamp(), _lines(db))
    )


def document_records(store: Store, project_id: int | None) -> list[Record]:
    """Erased and unreadable versions too."""
    space = space_of(store, project_id)
    if not space.exists():
        return []
    return store.shared(DocumentRecords, space).query(lambda db: list(_parsed(_lines(db))))


def _lines(db: sqlite3.Connection) -> tuple[bytes, ...]:
    return tuple(line for (line,) in db.execute("SELECT line FROM records"))


def _parsed(lines: tuple[bytes, ...]) -> Iterator[Record]:
    for line in lines:
        record = parse(line) if isinstance(line, bytes) else None
        if record is None:
            raise Unusable("a record in it is damaged")
        yield record


@lru_cache(maxsize=256)
def _fold(
    space: Space, project_id: int | None, erasure_stamp: str, lines: tuple[bytes, ...]
) -> dict[str, Document]:
    histories: dict[str, SortedKeyList] = {}
    followed: set[tuple[str, str]] = set()
    for record in _parsed(lines):
        with suppress(Damaged):
            revision = revision_of(record)
            history = histories.setdefault(revision.document, SortedKeyList(key=lambda v: v.record.order))
            history.add(Version(record, _item(space, record, revision)))
            followed |= {(revision.document, parent) for parent in revision.parents}
    documents = {}
    for key, history in histories.items():
        if name := next((v.item.id for v in history if v.item and key_of(v.item.id) == key), None):
            heads = [version for version in history if (key, version.record.id) not in followed]
            documents[name] = Document(name, space, project_id, list(history), heads)
    return dict(sorted(documents.items()))


def _item(space: Space, record: Record, revision: Revision) -> Item | None:
    erasures = space.recent_erasures()
    with suppress(Damaged):
        item = space.read_as(record.blobs[0], Item)
        is_approved = item.approval is not None and item.approval.content_sha256 == item.sha256
        is_valid = key_of(item.id) == revision.document and (item.status != "approved" or is_approved)
        if not erasures.is_whole(record.blobs[1]) and (is_valid or erasures.touches(record.blobs[0])):
            return item
    return None
