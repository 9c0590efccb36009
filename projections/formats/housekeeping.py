"""Telling a client's own rewriting of a transcript from an edit."""

from collections.abc import Iterable

from msgspec import Struct

from memkit.projections.formats.model import Entry
from memkit.projections.formats.registry import reader_for
from memkit.projections.formats.values import OBJECT, Object, decode, mapping

# These are written afresh each time, with whatever fields the client has by then.
_REGENERATED = ("chatgpt", "claude-ai", "opencode")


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
    if origin in _REGENERATED:
        return new.says_same or not new.holds_session
    if new.holds_text and _generation(origin, new.first_record) > _generation(origin, old.first_record):
        return True
    if new.counterpart:
        record = mapping(decode(OBJECT, new.counterpart.raw))
        return origin in ("pi", "omp") and (
            "prunedAt" in record or "prunedAt" in mapping(record.get("message"))
        )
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
        if entry.texts and version.first_id is None:
            version.first_id, version.first_record = entry.id, mapping(decode(OBJECT, entry.raw))
        says_same = any(other.text == text.text and other.role == text.role for other in entry.texts)
        version.holds_text |= says_same
        # A Codex id changes with its line, so there the time and kind tell which record it is.
        same_moment = origin == "codex" and (entry.time_ms, entry.kind) == (cited.time_ms, cited.kind)
        if entry.id == cited.id or same_moment:
            version.counterpart, version.says_same = entry, says_same
    return version


def _generation(origin: str, record: Object) -> int:
    if origin == "codex":
        return 2 if "ordinal" in record else 1 if "payload" in record else 0
    if origin in ("pi", "omp"):
        return 2 if "id" in record else 1
    return 0
