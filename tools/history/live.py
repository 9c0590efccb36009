"""Checking archived bytes against the transcript that they came from."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from memkit.projections.evidence.locator import record_digest
from memkit.projections.evidence.reading import versions_of
from memkit.projections.evidence.tables import Span, Thread
from memkit.projections.evidence.view import View
from memkit.projections.formats.home import Root
from memkit.projections.formats.registry import origin_named
from memkit.store.errors import Damaged, MemkitError, Unreadable
from memkit.store.snapshot import Source, path_from_text, path_text
from memkit.tools.capture.content import Content, open_contents
from memkit.tools.capture.roots import readable_roots

SourceState = Literal["present", "stale", "missing"]


class Live(NamedTuple):
    state: SourceState
    # Where the record was found, and its bytes there.
    source: Source | None = None
    offset: int = 0
    raw: bytes = b""
    span: int | None = None


def check_live(view: View, spans: list[Span]) -> Live:
    """Whether any live file of these spans' conversations holds their record, at any offset."""
    state: SourceState = "missing"
    workdirs = [view.place(s.place).workdir for s in spans]
    try:
        roots = {path_text(root.folder): root for root in readable_roots(view.rules, workdirs)}
    except MemkitError:
        roots = {}
    seen: set[str] = set()
    for span in spans:
        for strand in (view.strand(span.strand), *versions_of(view, span)):
            if strand.key not in seen:
                seen.add(strand.key)
                with suppress(Damaged, Unreadable):
                    source = view.source(strand.id)
                    if source.root in roots and (live := _look_in(view, span, roots[source.root], source)):
                        if live.state == "present":
                            return live
                        state = "stale"
    return Live(state)


def _look_in(view: View, span: Span, root: Root, source: Source) -> Live | None:
    with open_contents(root, path_from_text(source.path)) as contents:
        content = next((c for c in contents if path_text(c.member) == source.member), None)
        if content is None:
            return None
        raw = _read(content, span.offset, span.length)
        # An erasure changes the archived record, and never the live one.
        original = view.space.recent_erasures().marks.original_digest(span.digest.hex())
        if record_digest(raw).hex() in (original, span.digest.hex()):
            return Live("present", source, span.offset, raw, span.id)
        with suppress(Damaged):
            archived = view.raw(span)
            if (offset := _find(content.blocks(0), archived)) is not None:
                return Live("present", source, offset, archived, span.id)
        return Live("stale")


def _read(content: Content, offset: int, length: int) -> bytes:
    found = bytearray()
    for block in content.blocks(offset):
        found += block
        if len(found) >= length:
            break
    return bytes(found[:length])


def _find(blocks: Iterable[bytes], wanted: bytes) -> int | None:
    held, start = bytearray(), 0
    for block in blocks:
        held += block
        if (at := held.find(wanted)) >= 0:
            return start + at
        dropped = max(0, len(held) - len(wanted))
        del held[:dropped]
        start += dropped
    return None


def is_file_gone(view: View, main: Thread) -> bool:
    """Whether only the archive still has this conversation. One that was rewritten is not gone."""
    origin = origin_named(main.origin)
    for strand in {strand.key: strand for strand in view.strands_of(main.id)}.values():
        with suppress(Damaged, Unreadable, ValueError):
            source = view.source(strand.id)
            root, path = Root(source.origin, path_from_text(source.root)), path_from_text(source.path)
            if origin.is_card(strand.path) or not os.path.isfile(f"{root.folder}/{path}"):
                continue
            if not origin.is_database(path.lower()):
                return False
            with open_contents(root, path) as contents:
                if any(path_text(content.member) == source.member for content in contents):
                    return False
    return True
