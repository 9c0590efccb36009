"""The rows of the evidence, and the checked text that they point at."""

import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from memkit.projections.cache import Unusable
from memkit.projections.evidence import strands
from memkit.projections.evidence.locator import Locator, record_digest
from memkit.projections.evidence.projects import ProjectName
from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import Shape, Span, Thread, thread_range
from memkit.projections.formats.model import Entry, Text
from memkit.projections.formats.registry import reader_for
from memkit.store.errors import Damaged
from memkit.store.snapshot import Chunk, Project, Source
from memkit.store.space import Space


class Place(NamedTuple):
    id: int
    origin: str
    root: str
    workdir: str
    name: ProjectName


class Setting(NamedTuple):
    branch: str
    model: str


class Catalogue:
    def __init__(self, space: Space, db: sqlite3.Connection, lasting: dict[Any, Any]) -> None:
        """`lasting` keeps the rows that never change, for as long as the build lives."""
        self.db, self.space = db, space
        self._shapes: dict[int, Shape] = lasting.setdefault(Shape, {})
        self._places: dict[int, Place] = lasting.setdefault(Place, {})
        self._settings: dict[int, Setting] = lasting.setdefault(Setting, {})
        self.thread = lru_cache(None)(lambda number: Thread._make(self._row("threads", number)))
        self.strand = lru_cache(None)(lambda number: Strand(*self._row("strands", number)))
        self.source = lru_cache(None)(self._read_source)
        self._chunk = lru_cache(8)(space.read)
        self._record = lru_cache(32)(self._read_record)
        self._entry = lru_cache(32)(lambda origin, path, raw: reader_for(origin, path).reread(raw))

    def close(self) -> None:
        """What it remembers points back at it, so megabytes of chunks would wait for a rare collection."""
        vars(self).clear()

    def spans(self, ids: Iterable[int]) -> dict[int, Span]:
        wanted = msgspec.json.encode(list(ids)).decode()
        rows = self.db.execute(
            "SELECT spans.* FROM json_each(?) CROSS JOIN spans ON spans.id = value", (wanted,)
        )
        return {row[0]: Span(*row) for row in rows}

    def span(self, number: int) -> Span:
        return Span(*self._row("spans", number))

    def spans_between(self, first: int, last: int) -> list[Span]:
        rows = self.db.execute("SELECT * FROM spans WHERE id BETWEEN ? AND ?", (first, last))
        return [Span(*row) for row in rows]

    def spans_of(self, thread: int) -> list[Span]:
        """In the order in which they were first seen."""
        return sorted(self.spans_between(*thread_range(thread)), key=lambda span: span.arrival)

    def shape(self, span: Span) -> Shape:
        if span.shape not in self._shapes:
            self._shapes[span.shape] = Shape._make(self._row("shapes", span.shape)[1:])
        return self._shapes[span.shape]

    def places(self) -> dict[int, Place]:
        for number, origin, root, workdir, folder, identity in self.db.execute(
            "SELECT * FROM places WHERE id > ?", (next(reversed(self._places), 0),)
        ):
            name = ProjectName(Project(folder, identity or None))
            self._places[number] = Place(number, origin, root, workdir, name)
        return self._places

    def place(self, number: int) -> Place:
        return self._places.get(number) or self.places()[number]

    def settings(self) -> dict[int, Setting]:
        rows = self.db.execute("SELECT * FROM settings WHERE id > ?", (next(reversed(self._settings), 0),))
        self._settings.update((number, Setting(*names)) for number, *names in rows)
        return self._settings

    def setting(self, number: int | None) -> Setting:
        return (self._settings.get(number) or self.settings()[number]) if number else Setting("", "")

    def chunks_of(self, strand: int) -> list[Chunk]:
        return strands.chunks_of(self.db, strand)

    def locator(self, span: Span) -> Locator:
        return Locator(self.place(span.place).origin, span.digest, self.shape(span).part)

    def raw(self, span: Span) -> bytes:
        return self._record(span.strand, span.offset, span.length)

    def read(self, span: Span) -> tuple[Entry, Text]:
        """The span's record and text, from archived bytes that match its locator. Raises `Damaged`."""
        return self.parse(span, self.raw(span))

    def seen(self, span: Span) -> str:
        return self.read(span)[1].seen

    def parse(self, span: Span, raw: bytes) -> tuple[Entry, Text]:
        part, marks = self.shape(span).part, self.space.recent_erasures().marks
        if marks.locator_digest(record_digest(raw).hex(), part) != span.digest.hex():
            raise Unusable("a span does not point at its record")
        entry = self._entry(self.place(span.place).origin, self.strand(span.strand).path, raw)
        text = next((text for text in entry.texts if text.part == part), None) if entry else None
        if entry is None or text is None:
            raise Unusable("a span names a text that its record lacks")
        if span.entry is not None:
            entry = msgspec.structs.replace(entry, id=span.entry, parent=span.parent)
        return entry, text

    def _row(self, table: str, number: int) -> tuple[Any, ...]:
        row: tuple[Any, ...] | None = self.db.execute(
            f"SELECT * FROM {table} WHERE id = ?", (number,)
        ).fetchone()
        if row is None:
            raise Unusable(f"a row of {table} is missing")
        return row

    def _read_source(self, number: int) -> Source:
        strand = self.strand(number)
        return self.space.read_as(strand.source, Source).on(strand.machine)

    def _read_record(self, strand: int, start: int, length: int) -> bytes:
        end = start + length
        chunks = strands.chunks_of(self.db, strand, start, end)
        raw = b"".join(
            self._chunk(c.blob)[max(0, start - c.offset) : min(c.length, end - c.offset)] for c in chunks
        )
        if len(raw) != length:
            raise Damaged("part of this record is lost from the archive. Run `memkit fsck`.")
        return raw
