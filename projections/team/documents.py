"""The documents of one space: every version of each, and which is current."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from msgspec.structs import replace
from sortedcontainers import SortedKeyList

from memkit.projections.cache import Cache, stored_record
from memkit.store import document
from memkit.store.document import Item, heading_of, is_erased, read_content, read_item, revision_of
from memkit.store.erasure.filler import is_filler
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.event import key_of
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store


class Version(NamedTuple):
    record: Record
    # None if it was erased, or cannot be read.
    item: Item | None
    is_erased: bool

    @property
    def revision(self) -> str:
        """Tells apart two versions that bear one number."""
        return self.record.id[:12]


@dataclass(frozen=True, eq=False)
class Document:
    # It holds filler if part of it was erased.
    id: str
    # `key_of` the id as it was written.
    key: str
    space: Space
    # None in the library.
    project_id: int | None
    # Oldest first.
    versions: list[Version]
    # Those that no other follows, leaving out erased versions. The last is current; the others were written
    # without knowing of it.
    heads: list[Version]
    # The ids of the records that no other follows, erased or not. The next version names them as its parents.
    latest: list[str]

    @property
    def current(self) -> Version:
        return self.heads[-1]

    @property
    def items(self) -> list[Item]:
        """Of the versions that can be read."""
        return [version.item for version in self.versions if version.item]

    @property
    def has_fallen_back(self) -> bool:
        """Whether the current version is current only because what followed it was erased."""
        return self.current.record.id not in self.latest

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
        try:
            return read_content(self.space, version.record, read_item(self.space, version.record))
        except Erased:
            raise Erased(f"this version of {self.id} was erased.") from None
        except Damaged:
            raise Damaged(f"this version of {self.id} is damaged. Run `memkit fsck`.") from None


class DocumentRecords(Cache):
    """Spares a search of the whole log, which in a project is mostly events."""

    name = "documents"
    version = "a"
    schema = "CREATE TABLE records (id TEXT PRIMARY KEY, line BLOB)"

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        rows = ((record.id, record.line) for record in records if record.kind == document.KIND)
        db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?)", rows)


class _Folded(NamedTuple):
    documents: dict[str, Document]
    # Once one of these blobs has been repaired, the documents must be read again.
    damaged_blobs: list[str]


def space_of(store: Store, project_id: int | None) -> Space:
    return store.space("library") if project_id is None else store.project(project_id)


def read_documents(store: Store, project_id: int | None) -> dict[str, Document]:
    """A project's own documents, or with None the library's, by id."""
    space = space_of(store, project_id)
    if not space.exists():
        return {}

    def fold(db: sqlite3.Connection) -> _Folded:
        return _fold(space, project_id, space.erasure_stamp(), _lines(db))

    records = store.shared(DocumentRecords, space)
    folded = records.query(fold)
    if any(map(space.is_sound, folded.damaged_blobs)):
        _fold.cache_clear()
        folded = records.query(fold)
    return folded.documents


def document_records(store: Store, project_id: int | None) -> list[Record]:
    """Erased and unreadable versions too."""
    space = space_of(store, project_id)
    if not space.exists():
        return []
    return store.shared(DocumentRecords, space).query(lambda db: list(map(stored_record, _lines(db))))


def _lines(db: sqlite3.Connection) -> tuple[bytes, ...]:
    return tuple(line for (line,) in db.execute("SELECT line FROM records"))


@lru_cache(maxsize=256)
def _fold(space: Space, project_id: int | None, erasure_stamp: str, lines: tuple[bytes, ...]) -> _Folded:
    damaged_blobs: list[str] = []
    histories: dict[str, SortedKeyList] = {}
    for record in map(stored_record, lines):
        with suppress(Damaged):
            history = histories.setdefault(
                revision_of(record).document, SortedKeyList(key=lambda v: v.record.order)
            )
            version = Version(record, _item(space, record), is_erased(space, record))
            if version.item is None and not version.is_erased:
                damaged_blobs += filterfalse(space.is_sound, record.blobs)
                # Read again: had it been repaired just now, no damaged blob would trigger a new read.
                version = version._replace(item=_item(space, record))
            history.add(version)
    documents: dict[str, Document] = {}
    for key, history in sorted(histories.items()):
        if names := [version.item.id for version in history if version.item]:
            name = next((name for name in names if key_of(name) == key), names[0])
            # Two ids can be alike once a word has been erased from each.
            name = f"{name}~{key[:6]}" if name in documents else name
            documents[name] = _document(name, key, space, project_id, list(history))
    return _Folded(dict(sorted(documents.items())), damaged_blobs)


def _document(name: str, key: str, space: Space, project_id: int | None, versions: list[Version]) -> Document:
    followed: set[str] = set()
    # Followed by a version that was not erased, directly or through erased ones.
    superseded: set[str] = set()
    for version in reversed(versions):
        parents = revision_of(version.record).parents
        followed.update(parents)
        if not version.is_erased or version.record.id in superseded:
            superseded.update(parents)
    heads = [v for v in versions if not v.is_erased and v.record.id not in superseded]
    latest = [version.record.id for version in versions if version.record.id not in followed]
    return Document(name, key, space, project_id, versions, heads, latest)


def _item(space: Space, record: Record) -> Item | None:
    with suppress(Damaged):
        item = read_item(space, record)
        if is_filler(item.title):
            return replace(item, title=heading_of(read_content(space, record, item)) or item.id)
        return item
    return None
