"""Parsing one snapshot into spans. Nothing carries over in memory, so batches cannot change the result.

This is the hot loop of a capture: it runs once for each record of every transcript.
"""

import sqlite3
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from zlib import crc32

import msgspec

from memkit.projections.evidence import strands
from memkit.projections.evidence.locator import record_digest
from memkit.projections.evidence.owners import OpenThread, Owners
from memkit.projections.evidence.tables import (
    FIELD_MARKS,
    THREAD_SHIFT,
    Shape,
    Tag,
    entry_hash,
    index_time,
    short_key,
)
from memkit.projections.evidence.tree import Tree
from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.formats.model import Entry, Flaw, Found, Reader, Revert, settle
from memkit.projections.formats.registry import ORIGINS, reader_for
from memkit.projections.search.analysis import indexable
from memkit.projections.search.index import TextIndex
from memkit.store.erasure.filler import is_filler
from memkit.store.record import Record
from memkit.store.snapshot import Snapshot, Source, read_chunks
from memkit.store.space import Space

_ROWS_HELD_MAX = 10_000
_GROUP_BYTES = 512 * 1024
_ENTRY, _PLACE, _THREAD, _MESSAGE = int(Tag.ENTRY), int(Tag.PLACE), int(Tag.THREAD), int(Tag.MESSAGE)

# A text, its entry, thread and position; its field and key; its digest, entry hash and place.
_New = tuple[str, Entry, OpenThread, tuple[int, ...], str, int, bytes, int, int]
# What a span is found by: its digest, entry hash, place and time.
Facts = tuple[bytes, int, int, int | None]


def index_span(index: TextIndex, span: int, field: str, kind_key: int, terms: bytes, facts: Facts) -> None:
    digest, entry, place, time_ms = facts
    keys = [short_key(digest), _ENTRY | entry, _PLACE | place, _THREAD | span >> THREAD_SHIFT, kind_key]
    if field == "message":
        keys.append(_MESSAGE)
    index.add(terms, FIELD_MARKS[field], span=span, time=index_time(time_ms), key=keys)


@dataclass
class Batch:
    """What the snapshots of one transaction share."""

    db: sqlite3.Connection
    space: Space
    index: TextIndex
    span_count: int
    added: "array[int]" = field(default_factory=lambda: array("q"))
    # For the values of a `Shape`: its id, its field and its key.
    shapes: dict[tuple[object, ...], tuple[int, str, int]] = field(default_factory=dict)

    def add_shape(self, values: tuple[object, ...]) -> tuple[int, str, int]:
        where = "part = ? AND role = ? AND channel = ? AND kind = ? AND echo = ? AND branch IS ?"
        found = self.db.execute(f"SELECT id FROM shapes WHERE {where}", values).fetchone()
        insert = "INSERT INTO shapes VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        number, shape = (
            found[0] if found else self.db.execute(insert, values).lastrowid or 0,
            Shape._make(values),
        )
        self.shapes[values] = (number, shape.field, shape.key)
        return self.shapes[values]


def add_flaw(db: sqlite3.Connection, strand: int, flaw: Flaw) -> None:
    db.execute(
        "INSERT INTO flaws VALUES (?, ?, 1, ?, ?) ON CONFLICT (strand, kind) DO UPDATE SET count = count + 1",
        (strand, flaw.kind, flaw.line, flaw.reason),
    )


def ingest(batch: Batch, record: Record, snapshot: Snapshot, source: Source) -> int:
    """Returns the number of bytes parsed."""
    db, strand = batch.db, strands.extend(batch.db, batch.space, record, snapshot, source)
    if source.origin not in ORIGINS:
        add_flaw(db, strand.id, Flaw("unreadable", 0, "is of an origin that needs a newer memkit"))
        return 0
    reader = reader_for(source.origin, strand.path, strand.state)
    if reader.resumable:
        [packed] = db.execute("SELECT nodes FROM strands WHERE id = ?", (strand.id,)).fetchone()
        tree, nodes = strand.tree(), bytearray(packed or b"")
    elif strand.is_whole:
        db.execute("DELETE FROM flaws WHERE strand = ?", (strand.id,))
        tree, nodes = Tree(), bytearray()
    else:
        return 0
    start, holes = reader.position, list[int]()
    content = strands.read_past_damage(batch.space, strands.chunks_of(db, strand.id, start), start, holes)
    _Spans(batch, source, strand, reader).take(reader.scan(content), tree, nodes)
    for _ in holes:
        add_flaw(db, strand.id, Flaw("unreadable", 0, "is damaged in the archive. Run `memkit fsck`"))
    db.execute(
        "UPDATE strands SET state = ?, tree = ?, nodes = ? WHERE id = ?",
        (reader.save() if reader.resumable else None, msgspec.msgpack.encode(tree), nodes, strand.id),
    )
    return strand.size - start


class _Spans:
    def __init__(self, batch: Batch, source: Source, strand: strands.Strand, reader: Reader) -> None:
        self._batch, self._db, self._strand = batch, batch.db, strand.id
        workplaces = Workplaces(
            source, lambda: next(read_chunks(batch.space, strands.chunks_of(batch.db, strand.id, 0, 1)), b"")
        )
        self._owners = Owners(batch.db, source, strand, workplaces, resumed=reader.resumable)
        self._keeps_links = not reader.links_in_record
        self._marks = erasures.marks if (erasures := batch.space.recent_erasures()) else None
        self._rows: list[tuple[object, ...]] = []
        self._moves: list[tuple[int, ...]] = []

    def take(self, items: Iterator[Found], tree: Tree, nodes: bytearray) -> None:
        """Each step runs over many records before the next, which keeps its code in the CPU cache."""
        for entries in self._groups(iter(settle(list(items)))):
            new: list[_New] = []
            for entry in entries:
                hashed = entry_hash(entry.id)
                node = tree.add(entry, hashed, nodes)
                if entry.texts:
                    tree.records_with_text += 1
                    self._place_texts(entry, hashed, node, new)
            self._add(new)
        self._write_rows()
        self._owners.finish()

    def _groups(self, items: Iterator[Found]) -> Iterator[list[Entry]]:
        entries, held_bytes = [], 0
        for item in items:
            if type(item) is Entry:
                entries.append(item)
                held_bytes += len(item.raw)
                if held_bytes > _GROUP_BYTES:
                    yield entries
                    entries, held_bytes = [], 0
            elif isinstance(item, Flaw):
                add_flaw(self._db, self._strand, item)
            elif isinstance(item, Revert):
                thread = self._owners.thread(item.session).id
                self._db.execute("REPLACE INTO reverts VALUES (?, ?, ?)", (thread, item.segment, item.offset))
        yield entries

    def _place_texts(self, entry: Entry, hashed: int, node: int, new: list[_New]) -> None:
        """Note which of an entry's texts are new to its thread, and which have only moved."""
        batch, owners = self._batch, self._owners
        thread = owners.threads.get(entry.session) or owners.thread(entry.session)
        place = owners.places.get(entry.folder) or owners.place(entry.folder)
        thread.place = thread.place or place
        stored_digest = b""
        for text in entry.texts:
            if text.repeat:
                continue
            if text.channel == "title":
                self._db.execute("UPDATE threads SET title = ? WHERE id = ?", (text.text[:200], thread.id))
            digest = stored_digest = stored_digest or record_digest(entry.raw)
            if self._marks:
                digest = bytes.fromhex(self._marks.locator_digest(stored_digest.hex(), text.part))
                if is_filler(text.text) or self._marks.is_erased(digest.hex(), text.part):
                    continue
            values = (text.part, text.role, text.channel, entry.kind, text.echo, entry.branch)
            shape, field, kind_key = batch.shapes.get(values) or batch.add_shape(values)
            position = (self._strand, entry.offset, entry.line, node, shape)
            if not (thread.known and (known := thread.known.get((digest, text.part)))):
                new.append((text.seen, entry, thread, position, field, kind_key, digest, hashed, place))
            elif known[1]:
                self._moves.append((*position, known[0]))

    def _add(self, new: list[_New]) -> None:
        batch, documents = self._batch, []
        encoded = [item[0].encode() for item in new]
        analysed = [indexable(item[0], data) for item, data in zip(new, encoded, strict=True)]
        for item, checksum, terms in zip(new, map(crc32, encoded), analysed, strict=True):
            _, entry, thread, position, field, kind_key, digest, hashed, place = item
            if field == "message":
                span = thread.messages.add(terms)
            else:
                span, thread.next_activity = thread.next_activity, thread.next_activity + 1
            facts = (len(entry.raw), digest, place, entry.time_ms, checksum - 2**31, batch.span_count)
            links = (entry.id, entry.parent) if self._keeps_links else (None, None)
            self._rows.append((span, *position, *facts, *links))
            batch.span_count += 1
            batch.added.append(span)
            documents.append((span, field, kind_key, terms, (digest, hashed, place, entry.time_ms)))
        for document in documents:
            index_span(batch.index, *document)
        if len(self._rows) + len(self._moves) > _ROWS_HELD_MAX:
            self._write_rows()

    def _write_rows(self) -> None:
        # In the order of their ids, rows fill SQLite's pages.
        self._db.executemany(f"INSERT INTO spans VALUES (?{', ?' * 13})", sorted(self._rows))
        move = "UPDATE spans SET strand = ?, offset = ?, line = ?, node = ?, shape = ? WHERE id = ?"
        self._db.executemany(move, self._moves)
        self._rows, self._moves = [], []
