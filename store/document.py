"""Versions of documents, in a project's space or in the library."""

import hashlib
import re
from contextlib import suppress
from typing import Any

import msgspec

from memkit.store.blobs import hash_of
from memkit.store.erasure.filler import FILLER
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.event import Key, key_of
from memkit.store.patterns import lazy
from memkit.store.record import Hash, Record
from memkit.store.space import Space, Writer

KIND = "document"

STATUSES = ("approved", "observed", "draft", "deprecated")
# Documents of these kinds tell an agent how to work; the others are only data.
GUIDING_KINDS = ("standard", "pattern", "project-guide")
KINDS = (*GUIDING_KINDS, "research", "case", "business-context", "infrastructure")
CONTENT_BYTES_MAX = 512_000

# Front matter and fenced code, in both of which `#` starts a comment.
_NOT_PROSE = lazy(r"\A---\n.*?^---$|^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_HEADING = lazy(r"^# +(\S.{0,250}?)(?: +#+ *$|$|(?<=.{200}))|^(\w.{0,199})\n={3,} *$", re.MULTILINE)


class Revision(msgspec.Struct, frozen=True, omit_defaults=True):
    """A document record's data. Its blobs are the `Item`, then the content: UTF-8 with LF line ends."""

    # `key_of` the document's id.
    document: Key
    # The versions that its writer saw as the latest. Two versions that no other follows are a conflict.
    parents: list[Hash] = []
    # True if it came from a registry, so that loading that registry again undoes no later change.
    loaded: bool = False


class Approval(msgspec.Struct, frozen=True):
    reviewer: str
    reviewed_at: str
    review_ref: str
    content_sha256: str


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of documents.json."""

    id: str
    title: str
    version: str
    kind: str
    status: str
    sha256: str
    path: str
    profiles: list[str]
    source_refs: list[dict[str, Any]]
    review_due: str
    source_repository: str | None = None
    approval: Approval | None = None


def add_revision(writer: Writer, item: Item, content: str, parents: list[str], loaded: bool = False) -> None:
    text = _put_text(writer, hash_of(content.encode()), content.encode())
    writer.add(KIND, [writer.put_json(item, anew=True), text], Revision(key_of(item.id), parents, loaded))


def restate(writer: Writer, record: Record, item: Item, parents: list[str]) -> None:
    """Add a version with the text of an earlier one, under the erasures that this text has had."""
    text = _put_text(writer, record.blobs[1], writer.space.read(record.blobs[1]))
    writer.add(
        KIND, [writer.put_json(item, anew=True), text], Revision(revision_of(record).document, parents)
    )


def _put_text(writer: Writer, name: str, content: bytes) -> str:
    original = original_text(writer.space, name)
    writer.restore(original, content)
    return original


def original_text(space: Space, name: str) -> str:
    """The blob that a record should name for a text. For what an erasure left, that is the erased blob.

    Only this name tells a reader why the text differs from its item's `sha256`.
    """
    erasures = space.recent_erasures()
    return name if erasures.touches(name) else erasures.replaced.get(name, name)


def revision_of(record: Record) -> Revision:
    if len(record.blobs) != 2:
        raise Damaged(f"document record {record.id[:12]} is malformed: it needs two blobs")
    return record.data_as(Revision)


def is_erased(space: Space, record: Record) -> bool:
    """Whether the version is gone. One that was erased in part can still be read."""
    return any(map(space.recent_erasures().is_whole, record.blobs))


def read_item(space: Space, record: Record) -> Item:
    """Raises `Erased` or `Damaged`."""
    if is_erased(space, record):
        raise Erased("it was erased")
    key, item = revision_of(record).document, space.read_as(record.blobs[0], Item)
    if space.recent_erasures().touches(record.blobs[0]):
        return item
    # An id holds filler only if it was copied from an item that was partly erased.
    if key_of(item.id) != key and FILLER not in item.id:
        raise Damaged("its id is that of another document")
    if item.status == "approved" and (item.approval is None or item.approval.content_sha256 != item.sha256):
        raise Damaged("it is approved, but has no approval of its text")
    return item


def read_content(space: Space, record: Record, item: Item) -> str:
    """Raises `Damaged`."""
    content, erasures = space.read(record.blobs[1]), space.recent_erasures()
    if len(content) > CONTENT_BYTES_MAX:
        raise Damaged(f"its text is over {CONTENT_BYTES_MAX:,} bytes")
    is_redacted = erasures.touches(record.blobs[0]) or erasures.touches(original_text(space, record.blobs[1]))
    if not (is_redacted or _has_hash(content, item.sha256)):
        raise Damaged("its text fails its hash")
    return content.decode(errors="replace")


def is_misnamed(space: Space, record: Record) -> bool:
    """Whether a version names what an erasure left of its text, and not the text that its item describes.

    Earlier releases wrote such a version when a partly erased document was approved, and cannot read it.
    """
    erasures = space.recent_erasures()
    with suppress(Damaged):
        item, original = read_item(space, record), original_text(space, record.blobs[1])
        if original != record.blobs[1] and not (
            erasures.is_whole(original) or erasures.touches(record.blobs[0])
        ):
            return not _has_hash(space.read(record.blobs[1]), item.sha256)
    return False


def _has_hash(content: bytes, sha256: str) -> bool:
    """Digits of the hash itself may have been erased, if they happened to spell an erased text."""
    actual = hashlib.sha256(content).hexdigest()
    return len(sha256) == len(actual) and all(
        given in (FILLER, digit) for given, digit in zip(sha256, actual, strict=True)
    )


def heading_of(content: str) -> str | None:
    """The first top-level heading, which is a version's title unless a person gives another."""
    found = _HEADING.search(_NOT_PROSE.sub("", content))
    return (found[1] or found[2]).strip()[:200] if found else None
