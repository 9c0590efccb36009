"""Telling a client's own rewriting of a transcript from an edit."""

from collections.abc import Iterable

from msgspec import Struct

from memkit.projections.formats.model import Entry
from memkit.projections.formats.registry import origin_named, reader_for
from memkit.projections.formats.values import OBJECT, Object, decode, mapping


class _Version(Struct):
    """What one version of a file holds, as far as it concerns the cited text."""

    # The entry that stands where the cited one did, and whether it says the same.
    counterpart: Entry | None = None
    says_same: bool = False
    holds_text: bool = False
    holds_session: bool = False
    first_id: str | None = None
    first_record: Object = {}
    compactions: set[int] = set()


def is_housekeeping(
    origin: str, path: str, cited: Entry, part: str, before: Iterable[bytes], after: Iterable[bytes]
) -> bool:
    """Whether pruning, migration or compaction explains why `after` lacks a record that `before` had."""
    old, new = (_survey(origin, path, cited, part, chunks) for chunks in (before, after))
    rules = origin_named(origin)
    if rules.is_regenerated:
        return new.says_same or not new.holds_session
    if new.holds_text and rules.generation(new.first_record) > rules.generation(old.first_record):
        return True
    if new.counterpart:
        return rules.is_pruned(mapping(decode(OBJECT, new.counterpart.raw)))
    return bool(new.compactions) and (bool(new.compactions - old.compactions) or new.first_id != old.first_id)


def _survey(origin: str, path: str, cited: Entry, part: str, chunks: Iterable[bytes]) -> _Version:
    [text] = (text for text in cited.texts if text.part == part)
    version = _Version()
    for entry in reader_for(origin, path).scan(chunks):
        if not isinstance(entry, Entry):
            continue
        version.holds_session |= entry.session.id == cited.session.id
        if entry.compacts:
            version.compactions.add(hash(entry.raw))
        if entry.texts and entry.texts[0].channel != "title" and version.first_id is None:
            version.first_id, version.first_record = entry.id, mapping(decode(OBJECT, entry.raw))
        says_same = any(other.text == text.text and other.role == text.role for other in entry.texts)
        version.holds_text |= says_same
        if origin_named(origin).is_same_record(entry, cited):
            version.counterpart, version.says_same = entry, says_same
    return version
