"""The job of parsing snapshots into frames. It needs the archive alone, so a worker can do it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from memkit.projections.evidence import frames
from memkit.projections.evidence.frames import Bookmark, Closing, Opening, Spooled
from memkit.projections.evidence.rows import Rows
from memkit.projections.evidence.strands import position_of, read_past_damage
from memkit.projections.evidence.tree import Tree
from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.formats.model import Entry, Flaw, Found, Retraction, Revert, Session, Unknown, settle
from memkit.projections.formats.registry import ORIGINS, origin_named, reader_for
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.snapshot import Source
from memkit.store.space import Space

_GROUP_BYTES = 1024 * 1024
_GROUP_ITEMS = 4096
_UNKNOWN_KINDS_MAX = 32


class Errand(NamedTuple):
    """Some snapshots of one file, in the order of the log."""

    bookmark: Bookmark | None
    records: list[Record]


class Spools(NamedTuple):
    frames: BinaryIO
    text: BinaryIO


@contextmanager
def spools_at(file: Path) -> Iterator[Spools]:
    with file.open("wb") as frame_spool, frames.text_spool(file).open("wb") as text_spool:
        yield Spools(frame_spool, text_spool)


def parse_errands(space: Space, errands: dict[str, Errand], file: Path) -> dict[tuple[str, str], Spooled]:
    """By the file and position of each snapshot."""
    space.erasures()
    spooled = {}
    with spools_at(file) as spools:
        for key, (bookmark, records) in errands.items():
            for record in records:
                start, after = spools.frames.tell(), bookmark.record if bookmark else None
                try:
                    bookmark = _parse_snapshot(space, bookmark, record, spools)
                    spooled[key, position_of(record)] = Spooled(file, start, after)
                except Damaged:
                    spooled[key, position_of(record)] = Spooled(file, None, after)
    return spooled


def _parse_snapshot(space: Space, before: Bookmark | None, record: Record, spools: Spools) -> Bookmark:
    snapshot, source = snapshots.snapshot_of(record), snapshots.source_of(space, record)
    added = snapshots.new_chunks(record, snapshot)
    parent = before if before and before.record == snapshot.parent else None
    if parent and parent.size < snapshot.kept:
        # Bytes that the parent never had would be read as a hole, of any size that the record cares to name.
        raise Damaged("a snapshot keeps more than its parent holds")
    appends = parent is not None and parent.size == snapshot.kept
    if parent and appends:
        bookmark = parent._replace(record=record.id, size=snapshot.size, chunks=parent.chunks + added)
    else:
        if parent:
            added = snapshots.kept_chunks(parent.chunks, snapshot.kept) + added
        elif snapshot.kept:
            added = snapshots.chunks_from_log(space, record)
        bookmark = Bookmark(record.id, snapshot.size, added)
    parser = Parser(space, source, bookmark, spools)
    if not parser.begin(not appends, added, is_complete=bool(snapshot.fingerprint)):
        return bookmark
    holes: list[int] = []
    return parser.parse(read_past_damage(space, bookmark.chunks, parser.position, holes), holes)


class Parser:
    """Writes the frames of one snapshot."""

    def __init__(self, space: Space, source: Source, bookmark: Bookmark, spools: Spools) -> None:
        self._space, self._source, self._bookmark, self._spools = space, source, bookmark, spools
        self._path = snapshots.reader_path(source.path, source.member)
        self._closing = Closing()
        self.position = 0

    def begin(self, starts_strand: bool, added: list[snapshots.Chunk], *, is_complete: bool) -> bool:
        """False if there is nothing to parse, and the frames are whole as they are."""
        if is_known := self._source.origin in ORIGINS:
            self._reader = reader_for(self._source.origin, self._path, self._bookmark.state)
            self.position = self._reader.position
        else:
            self._note(Flaw("unreadable", 0, "is of an origin that needs a newer memkit"))
        is_read_whole = is_known and is_complete and not self._reader.resumable
        frames.write(Opening(self._source, starts_strand, added, is_read_whole), self._spools.frames)
        if is_read_whole or (is_known and self._reader.resumable):
            return True
        frames.write(self._closing, self._spools.frames)
        return False

    def parse(self, content: Iterable[bytes], holes: list[int]) -> Bookmark:
        """`content` starts at `position`. `holes` gains an item for each stretch of it that is lost."""
        reader, bookmark, blocks = self._reader, self._bookmark, iter(content)
        first = next(blocks, b"")
        tree = Tree.unpack(bookmark.tree if reader.resumable else None)
        nodes = bytearray(bookmark.nodes if reader.resumable else b"")
        workplaces = Workplaces(self._source, lambda: self._head() if self.position else first)
        rows = Rows(self._space, workplaces, tree, nodes, keeps_links=not reader.links_in_record)
        for group in _groups(reader.scan(chain([first], blocks))):
            entries = []
            for item in settle(group):
                if type(item) is Entry:
                    entries.append(item)
                else:
                    self._note(item)
            for texts in rows.of(entries, self._spools.text):
                frames.write(texts, self._spools.frames)
        if not tree.records_with_text and (session := self._session_by_name()):
            frames.write(frames.Texts(session), self._spools.frames)
        for _ in holes:
            self._note(Flaw("unreadable", 0, "is damaged in the archive. Run `memkit fsck`"))
        state, packed = reader.save() if reader.resumable else None, msgspec.msgpack.encode(tree)
        bookmark = bookmark._replace(state=state, tree=packed, nodes=bytes(nodes) if state else b"")
        self._closing.bookmark = bookmark._replace(chunks=[])
        frames.write(self._closing, self._spools.frames)
        return bookmark

    def _head(self) -> bytes:
        return next(snapshots.read_chunks(self._space, self._bookmark.chunks[:1]), b"")

    def _session_by_name(self) -> Session | None:
        """A transcript of which nothing can be read must still be found, so that it can be restored."""
        origin = origin_named(self._source.origin)
        if origin.owner_of(self._path) or origin.resume_command("", Path()) is None:
            return None
        return Session(origin.session_in(self._path))

    def _note(self, item: Found) -> None:
        closing = self._closing
        if isinstance(item, Flaw):
            count, first = closing.flaws.get(item.kind, (0, item))
            closing.flaws[item.kind] = count + 1, first
        elif isinstance(item, Unknown):
            kind = (
                item.kind
                if item.kind in closing.unknown or len(closing.unknown) < _UNKNOWN_KINDS_MAX
                else "…"
            )
            closing.unknown[kind] = closing.unknown.get(kind, 0) + 1
        elif isinstance(item, Revert):
            closing.reverts.append(item)
        elif isinstance(item, Retraction):
            closing.retracted.append(item.offset)


def _groups(items: Iterator[Found]) -> Iterator[list[Found]]:
    """Each step runs over many records before the next, which keeps its code in the processor's cache."""
    group, held_bytes = list[Found](), 0
    for item in items:
        if type(item) is Entry:
            if held_bytes > _GROUP_BYTES or len(group) > _GROUP_ITEMS:
                yield group
                group, held_bytes = [], 0
            held_bytes += len(item.raw)
        elif len(group) > 2 * _GROUP_ITEMS:
            yield group
            group, held_bytes = [], 0
        group.append(item)
    yield group
