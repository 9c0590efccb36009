"""The evidence cache: a catalogue of spans in SQLite, and their text in a BM25 index."""

import sqlite3
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from memkit.projections.cache import Cache, Unusable
from memkit.projections.evidence import tables
from memkit.projections.evidence.view import View
from memkit.projections.formats.model import Flaw
from memkit.projections.search.analysis import indexable
from memkit.projections.search.index import TextIndex, engine_errors
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.store import Store

T = TypeVar("T")

# Small batches make the first answers come soon; large ones leave few segments to merge and search.
_BATCH_BYTES = (2_000_000, 512_000_000)
_BATCH_BYTES_PER_SPAN = 6000


class Evidence(Cache):
    name = "evidence"
    version = "b"
    schema = tables.SQL
    # Span ids, which break ties in every ranking, follow the order of the log.
    needs_order = True

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.history)
        self.advanced: Callable[[int], None] = lambda count: None
        self._index: TextIndex | None = None
        self._uncommitted = False
        self._lasting: dict[object, object] = {}

    @property
    def index(self) -> TextIndex:
        if self._index is None:
            self._index = TextIndex(self.folder / "index", tables.index_schema())
        return self._index

    def view(self, ask: Callable[[View], T], *, catch_up: bool = True) -> T:
        def with_view(db: sqlite3.Connection) -> T:
            with engine_errors():
                # The index first: it is committed second, so the catalogue then holds all that it names.
                searcher = self.index.searcher()
                return ask(View(self, db, searcher, self.index.schema, self._lasting))

        return self.query(with_view, catch_up=catch_up)

    def unread_bytes(self, enough: int) -> int:
        """How much is archived and not yet indexed, counted no further than `enough`."""

        def count(db: sqlite3.Connection) -> int:
            total = 0 if self.is_level(db) else 1
            for record in self.unread(db):
                total += 1
                with suppress(Damaged):
                    total += (
                        sum(snapshots.snapshot_of(record).lengths) if record.kind == snapshots.KIND else 0
                    )
                if total >= enough:
                    break
            return total

        return self.query(count, catch_up=False)

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        # Imported late: a search with nothing new to index needs none of it.
        from memkit.projections.evidence.ingest import Batch, add_flaw, ingest

        [span_count] = db.execute("SELECT spans FROM totals").fetchone()
        erased = self.space.erasures().marks.snapshots
        batch = Batch(db, self.space, self.index, span_count)
        bytes_left = min(max(_BATCH_BYTES[0], span_count * _BATCH_BYTES_PER_SPAN), _BATCH_BYTES[1])
        with engine_errors():
            for record in records:
                if record.kind != snapshots.KIND or record.id in erased:
                    continue
                try:
                    snapshot, source = (
                        snapshots.snapshot_of(record),
                        snapshots.source_of(self.space, record),
                    )
                    _check_kept(db, snapshot)
                except Damaged:
                    add_flaw(db, 0, Flaw("unreadable", 0, "a snapshot is damaged. Run `memkit fsck`"))
                    continue
                bytes_left -= ingest(batch, record, snapshot, source)
                self.advanced(sum(snapshot.lengths))
                if bytes_left <= 0 or self.index.is_crowded():
                    break
        db.execute("UPDATE totals SET spans = ?, last_batch = ?", (batch.span_count, batch.added.tobytes()))
        self._uncommitted = True

    def committed(self, db: sqlite3.Connection) -> None:
        if not self._uncommitted:
            self._index_last_batch_again(db)
        self._uncommitted = False
        self.index.commit()

    def is_level(self, db: sqlite3.Connection) -> bool:
        return bool(self.index.searcher().num_docs == db.execute("SELECT spans FROM totals").fetchone()[0])

    def closed(self) -> None:
        if self._index is not None:
            self._index.close()
        self._index, self._uncommitted, self._lasting = None, False, {}

    def _index_last_batch_again(self, db: sqlite3.Connection) -> None:
        """A process died after committing the catalogue and before committing the index."""
        from memkit.projections.evidence.ingest import index_span

        span_count, packed = db.execute("SELECT spans, last_batch FROM totals").fetchone()
        lost, searcher = array("q", packed), self.index.searcher()
        if searcher.num_docs != span_count - len(lost):
            raise Unusable("its index and catalogue disagree")
        view = View(self, db, searcher, self.index.schema, {})
        for span in view.spans(lost).values():
            try:
                entry, text = view.read(span)
            except Damaged:
                raise Unusable("a snapshot was damaged since it was parsed") from None
            shape, hashed = view.shape(span), tables.entry_hash(entry.id)
            facts = (span.digest, hashed, span.place, span.time_ms)
            index_span(self.index, span.id, shape.field, shape.key, indexable(text), facts)


def _check_kept(db: sqlite3.Connection, snapshot: snapshots.Snapshot) -> None:
    """Bytes that a parent never had would be read as a hole, of any size that the record cares to name."""
    shorter = "SELECT 1 FROM strands WHERE key = ? AND record = ? AND size < ?"
    if snapshot.kept and db.execute(shorter, (snapshot.source, snapshot.parent, snapshot.kept)).fetchone():
        raise Damaged("a snapshot keeps more than its parent holds")
