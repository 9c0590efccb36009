"""The documents of one space: every version of each, and which is current."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace
from sortedcontainers import SortedKeyList

from memkit.projections.cache import Cache, stored_record
from memkit.projections.secrets import mask
from memkit.projections.team.conflict import Conflict, Side, command
from memkit.projections.team.event import actor_name
from memkit.projections.team.project import Project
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
    def rivals(self) -> list[Version]:
        """The heads that differ from the current version."""
        return [head for head in self.heads if head.item and head.item != self.current.item]

    def conflict(self, project_id: int | None = None) -> Conflict | None:
        """For a document of the library, `project_id` is a project in which its id means this one."""
        sides = [
            Side(
                *(version.revision, self.title_of(version), self.author_of(version), version.record.time),
                command("doc settle", [self.id, version.revision], self.project_id or project_id),
                f"{item.version} {item.status}{', in use' if version is self.current else ''}",
            )
            for version in (self.current, *self.rivals)
            if (item := version.item) and self.rivals
        ]
        summary = f"Document {self.id} has {len(sides)} concurrent versions."
        return Conflict("document", self.id, summary, sides) if sides else None

    def author_of(self, version: Version) -> str:
        return actor_name(self.space.actor_of(version.record))

    def title_of(self, version: Version) -> str:
        """Its heading, unless a person gave it another title. Release 1.0 kept the first title for ever."""
        if version.item is None:
            return self.id
        title = version.item.title
        if not revision_of(version.record).loaded and title in self.automatic_titles:
            title = self._headings.get(version.item.sha256) or title
        return mask(title)

    @cached_property
    def automatic_titles(self) -> set[str]:
        """Those that were taken from a heading or from a file's name, and not given by a person."""
        loaded = {v.item.title for v in self.versions if v.item and revision_of(v.record).loaded}
        titles = {self.id, *self._headings.values()}
        for item in self.items:
            # A stored path has `_` in place of a space or any other unusual character.
            stem = PurePosixPath(item.path).stem
            if not self._headings.get(item.sha256) and re.fullmatch(
                re.escape(stem).replace("_", "."), item.title
            ):
                titles.add(item.title)
        return titles - (loaded - set(self._headings.values())) - {""}

    @cached_property
    def _headings(self) -> dict[str, str]:
        """By the hash of each text."""
        headings = {}
        for sha256, version in {v.item.sha256: v for v in self.versions if v.item}.items():
            with suppress(Damaged):
                headings[sha256] = heading_of(self.content(version)) or ""
        return headings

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
    batch_records: int | None = None

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        batch = islice(records, self.batch_records)
        rows = ((record.id, record.line) for record in batch if record.kind == document.KIND)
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
    return store.shared(DocumentRecords, space).query(lambda db: documents_in(db, space, project_id))


def documents_in(db: sqlite3.Connection, space: Space, project_id: int | None) -> dict[str, Document]:
    folded = _fold(space, project_id, space.erasure_stamp(), _lines(db))
    if any(map(space.is_sound, folded.damaged_blobs)):
        _fold.cache_clear()
        folded = _fold(space, project_id, space.erasure_stamp(), _lines(db))
    return folded.documents


def of_project(project: Project, own: dict[str, Document], library: dict[str, Document]) -> list[Document]:
    """Its own documents, and those of the library that it lists."""
    listed = project.listed() - own.keys()
    return [*own.values(), *(document for name, document in library.items() if name in listed)]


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
