"""One consistent state of the evidence: its spans, what they belong to, and their checked text."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, cast

import msgspec
import tantivy

from memkit.projections.cache import Cache, Unusable
from memkit.projections.evidence import strands
from memkit.projections.evidence.locator import Locator, record_digest
from memkit.projections.evidence.projects import ProjectName
from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import ACTIVITY_BIT, Shape, Span, thread_range
from memkit.projections.formats.model import Entry
from memkit.projections.formats.registry import origin_named, reader_for
from memkit.projections.rules import Rules
from memkit.store.errors import Damaged
from memkit.store.snapshot import Chunk, Project, Source


class Thread(NamedTuple):
    id: int
    origin: str
    root: str
    session: str
    agent: str
    automatic: bool
    forked_from: str | None
    title: str | None
    place: int | None
    messages: int
    activity: int

    def qualified(self, automatic: bool | None = None) -> str:
        """The contract's `sessionId`. There, Pi and OMP roots always count as configured."""
        automatic = (
            self.automatic and origin_named(self.origin).has_automatic_ids if automatic is None else automatic
        )
        mode = "automatic" if automatic else "configured"
        root_hash = sha256(f"source-authorization-v1\0{self.root}\0{mode}".encode()).hexdigest()
        return f"{self.origin}:{root_hash}:{self.session}"


class Place(NamedTuple):
    id: int
    origin: str
    root: str
    workdir: str
    name: ProjectName


class View:
    """Valid only inside the call that it is passed to."""

    def __init__(
        self,
        cache: Cache,
        db: sqlite3.Connection,
        searcher: tantivy.Searcher,
        schema: tantivy.Schema,
        lasting: dict[Any, Any],
    ) -> None:
        self.db, self.space, self.searcher, self.schema = db, cache.space, searcher, schema
        self._cache, self.store = cache, cache.store
        # Rows that never change outlive the view, for as long as the build does.
        self._shapes: dict[int, Shape] = lasting.setdefault(Shape, {})
        self._places: dict[int, Place] = lasting.setdefault(Place, {})
        self.thread = lru_cache(None)(self._thread)
        self.strand = lru_cache(None)(self._strand)
        self.source = lru_cache(None)(self._source)
        self._tree = lru_cache(None)(lambda strand: self.strand(strand).tree())
        self._current_runs = lru_cache(None)(lambda strand: self._tree(strand).current_runs())
        self._undone_from = lru_cache(None)(self._find_undone_from)
        self._chunk = lru_cache(4)(self.space.read)
        self._entry = lru_cache(32)(self._read_entry)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.space)

    def is_behind(self) -> bool:
        """Some archived text is not searchable yet."""
        [span_count] = self.db.execute("SELECT spans FROM totals").fetchone()
        return self.searcher.num_docs != span_count or next(self._cache.unread(self.db), None) is not None

    def generation(self) -> str:
        return self._cache.last_record(self.db)[:32] if self.searcher.num_docs else "empty"

    def spans(self, ids: Iterable[int]) -> dict[int, Span]:
        wanted = msgspec.json.encode(list(ids)).decode()
        rows = self.db.execute(
            "SELECT spans.* FROM json_each(?) CROSS JOIN spans ON spans.id = value", (wanted,)
        )
        return {row[0]: Span(*row) for row in rows}

    def spans_of(self, thread: int) -> list[Span]:
        """In the order in which they were first seen."""
        rows = self.db.execute(
            "SELECT * FROM spans WHERE id BETWEEN ? AND ? ORDER BY arrival", thread_range(thread)
        )
        return [Span(*row) for row in rows]

    def with_key(self, key: int) -> list[Span]:
        query = tantivy.Query.term_query(self.schema, "key", key)
        hits = self.searcher.search(query, max(1, self.searcher.doc_freq("key", key)), count=False).hits
        ids = self.searcher.fast_field_values("span", [address for _, address in hits])
        return list(self.spans(sorted(int(span or 0) for span in ids)).values())

    def shape(self, span: Span) -> Shape:
        if span.shape not in self._shapes:
            self._shapes[span.shape] = Shape._make(self._row("shapes", span.shape)[1:])
        return self._shapes[span.shape]

    def places(self) -> dict[int, Place]:
        for number, origin, root, workdir, folder, identity in self.db.execute(
            "SELECT * FROM places WHERE id > ?", (len(self._places),)
        ):
            self._places[number] = Place(
                number, origin, root, workdir, ProjectName(Project(folder, identity or None))
            )
        return self._places

    def place(self, number: int) -> Place:
        return self._places.get(number) or self.places()[number]

    def threads(self, where: str = "1", *values: object) -> list[Thread]:
        """Those in roots that are not hidden."""
        found = map(Thread._make, self.db.execute(f"SELECT * FROM threads WHERE {where} ORDER BY id", values))
        return [thread for thread in found if not self.rules.hides(thread.origin, thread.root)]

    def threads_of_sessions(self, session: str, *, is_prefix: bool) -> list[Thread]:
        """Also those in hidden roots."""
        last = session + "\U0010ffff" if is_prefix else session
        rows = self.db.execute(
            "SELECT * FROM threads WHERE session BETWEEN ? AND ? ORDER BY id", (session, last)
        )
        return list(map(Thread._make, rows))

    def one_thread_of_each_root(self) -> list[Thread]:
        return self.threads("id IN (SELECT min(id) FROM threads GROUP BY origin, root)")

    def all_strands(self) -> list[Strand]:
        """In the order in which they began."""
        return [Strand(*row) for row in self.db.execute(f"SELECT {strands.COLUMNS} FROM strands ORDER BY id")]

    @property
    def has_history(self) -> bool:
        return self.searcher.num_docs > 0

    def next_version(self, strand: Strand) -> int | None:
        """The strand that began when this one's file was rewritten."""
        later = "SELECT min(id) FROM strands WHERE key = ? AND id > ?"
        return cast("int | None", self.db.execute(later, (strand.key, strand.id)).fetchone()[0])

    def last_message_ms(self, thread: int) -> int | None:
        first = thread_range(thread)[0]
        rows = self.db.execute(
            "SELECT time_ms FROM spans WHERE id BETWEEN ? AND ? AND time_ms NOT NULL "
            "ORDER BY id DESC LIMIT 1",
            (first, first + ACTIVITY_BIT - 1),
        )
        return next((time_ms for (time_ms,) in rows), None)

    def chunks_of(self, strand: int) -> list[Chunk]:
        return strands.chunks_of(self.db, strand)

    def threads_in(self, strand: int) -> list[Thread]:
        rows = self.db.execute("SELECT thread FROM thread_strands WHERE strand = ?", (strand,))
        return [self.thread(thread) for [thread] in rows.fetchall()]

    def spans_in(self, strand: int) -> list[Span]:
        own = (span for thread in self.threads_in(strand) for span in self.spans_of(thread.id))
        return sorted(
            (span for span in own if span.strand == strand), key=lambda span: (span.offset, span.id)
        )

    def is_hidden(self, span: Span) -> bool:
        place = self.place(span.place)
        return self.rules.hides(place.origin, place.root)

    def strands_of(self, thread: int) -> list[Strand]:
        """Newest first."""
        rows = self.db.execute("SELECT strand FROM thread_strands WHERE thread = ?", (thread,)).fetchall()
        return sorted((self.strand(row[0]) for row in rows), key=lambda s: (-s.modified_ms, -s.id))

    def locator(self, span: Span) -> Locator:
        return Locator(self.place(span.place).origin, span.digest, self.shape(span).part)

    def read(self, span: Span) -> tuple[Entry, str]:
        """The span's record and text, from archived bytes that match its locator. Raises `Damaged`."""
        return self.parse(span, self.raw(span))

    def raw(self, span: Span) -> bytes:
        return self._entry(span.strand, span.offset, span.length)

    def parse(self, span: Span, raw: bytes) -> tuple[Entry, str]:
        part, marks = self.shape(span).part, self.space.recent_erasures().marks
        if marks.locator_digest(record_digest(raw).hex(), part) != span.digest.hex():
            raise Unusable("a span does not point at its record")
        entry = reader_for(self.place(span.place).origin, self.strand(span.strand).path).reread(raw)
        text = next((text.text for text in entry.texts if text.part == part), None) if entry else None
        if entry is None or text is None:
            raise Unusable("a span names a text that its record lacks")
        if span.entry is not None:
            entry.id, entry.parent = span.entry, span.parent
        return entry, text

    def branch_state(self, span: Span) -> str:
        if span.offset >= self._undone_from(span.thread, span.strand):
            return "off_branch"
        if stated := self.shape(span).branch:
            return stated
        runs = self._current_runs(span.strand)
        at = bisect_right(runs, (span.node, 2**62))
        return "current" if at and span.node <= runs[at - 1][1] else "off_branch"

    def compaction_state(self, span: Span) -> str:
        if self.shape(span).role == "summary":
            return "summary"
        kept_from = self._tree(span.strand).kept_from
        return (
            "none"
            if kept_from is None
            else "pre_compaction"
            if span.node < kept_from
            else "kept_after_compaction"
        )

    def position(self, span: Span) -> tuple[str, str, int, int]:
        return self.place(span.place).origin, self.strand(span.strand).path, span.line, span.arrival

    def _find_undone_from(self, thread: int, strand: int) -> int:
        """The offset in a file from which a later file reverted it."""
        reverts = self.db.execute("SELECT segment, offset FROM reverts WHERE thread = ?", (thread,))
        name = self.strand(strand).path.rpartition("/")[2].partition(".")[0]
        return int(min((offset for segment, offset in reverts if name.endswith(segment)), default=2**62))

    def _row(self, table: str, number: int, columns: str = "*") -> tuple[Any, ...]:
        row: tuple[Any, ...] | None = self.db.execute(
            f"SELECT {columns} FROM {table} WHERE id = ?", (number,)
        ).fetchone()
        if row is None:
            raise Unusable(f"a row of {table} is missing")
        return row

    def _thread(self, number: int) -> Thread:
        return Thread._make(self._row("threads", number))

    def _strand(self, number: int) -> Strand:
        return Strand(*self._row("strands", number, strands.COLUMNS))

    def _source(self, strand: int) -> Source:
        return self.space.read_as(self.strand(strand).source, Source)

    def _read_entry(self, strand: int, start: int, length: int) -> bytes:
        end = start + length
        chunks = strands.chunks_of(self.db, strand, start, end)
        raw = b"".join(
            self._chunk(c.blob)[max(0, start - c.offset) : min(c.length, end - c.offset)] for c in chunks
        )
        if len(raw) != length:
            raise Damaged("part of this record is lost from the archive. Run `memkit fsck`.")
        return raw
