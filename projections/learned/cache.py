"""The learned-memory cache: its records by owner, their links, and a BM25 index of interpretations."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from tantivy import Occur, Query

from memkit.projections.cache import Cache, Unusable, stored_record
from memkit.projections.learned import records
from memkit.projections.learned.view import View
from memkit.projections.search.analysis import indexable
from memkit.projections.search.index import TEXT, TextIndex, best, engine_errors, schema_with_text
from memkit.projections.search.terms import terms_of
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.store import Store

T = TypeVar("T")


class Learned(Cache):
    name = "memories"
    version = "b"
    schema = """
    CREATE TABLE records (id TEXT PRIMARY KEY, owner TEXT, kind TEXT, clock INT, erased INT, line BLOB);
    CREATE INDEX records_by_owner ON records (owner, clock, id);
    CREATE TABLE links (used TEXT, user TEXT, position INT, PRIMARY KEY (used, user, position));
    CREATE TABLE documents (number INTEGER PRIMARY KEY, record TEXT UNIQUE)
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.space("learned"))
        self._index: TextIndex | None = None

    @property
    def index(self) -> TextIndex:
        if self._index is None:
            builder = schema_with_text()
            builder.add_unsigned_field("number", fast=True)
            self._index = TextIndex(self.folder / "index", builder.build())
        return self._index

    def view(self, ask: Callable[[View], T]) -> T:
        return self.query(lambda db: ask(View(db, self.space, lambda query: self._scores(db, query))))

    def apply(self, db: sqlite3.Connection, arrived: Iterator[Record]) -> None:
        erasures = self.space.erasures()
        for record in arrived:
            if (named := _owner_and_links(record)) is None:
                continue
            owner, used = named
            erased = any(map(erasures.is_whole, record.blobs))
            row = (record.id, owner, record.kind, record.clock, erased, record.line)
            db.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?)", row)
            links = [(revision, record.id, position) for position, revision in enumerate(used)]
            db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", links)
            if record.kind == records.REVISION and not erased:
                db.execute("INSERT OR IGNORE INTO documents VALUES (NULL, ?)", (record.id,))

    def is_level(self, db: sqlite3.Connection) -> bool:
        return bool(
            self.index.searcher().num_docs == db.execute("SELECT count(*) FROM documents").fetchone()[0]
        )

    def committed(self, db: sqlite3.Connection) -> None:
        query = "SELECT number, line FROM documents JOIN records ON id = record WHERE number > ?"
        with engine_errors():
            for number, line in db.execute(query, (self.index.searcher().num_docs,)):
                text = ""
                with suppress(Damaged):
                    text = self.space.read_as(stored_record(line).blobs[0], records.Content).interpretation
                self.index.add(indexable(text), number=number)
        self.index.commit()
        if not self.is_level(db):
            raise Unusable("its index and catalogue disagree")

    def closed(self) -> None:
        if self._index is not None:
            self._index.close()
        self._index = None

    def _scores(self, db: sqlite3.Connection, query: str) -> dict[str, float]:
        schema, searcher = self.index.schema, self.index.searcher()

        def phrase(words: tuple[str, ...]) -> Query:
            if len(words) > 1:
                return Query.phrase_query(schema, TEXT, list(words))
            return Query.term_query(schema, TEXT, words[0])

        with engine_errors():
            terms = [Query.disjunction_max_query(list(map(phrase, term))) for term in terms_of(query)]
            either = Query.boolean_query([(Occur.Should, term) for term in terms])
            hits = best(searcher, either, max(1, searcher.num_docs), "number")
        current = """
            SELECT owner FROM documents JOIN records r ON id = record WHERE number = ? AND NOT EXISTS (
                SELECT 1 FROM records
                WHERE owner = r.owner AND kind = r.kind AND (clock, id) > (r.clock, r.id)
            )"""
        return {row[0]: score for score, number in hits for row in db.execute(current, (number,))}


def _owner_and_links(record: Record) -> tuple[str, list[str]] | None:
    """None for a record that this cache has no use for, or that is malformed."""
    with suppress(Damaged):
        if record.kind == records.CHANGE:
            return record.data_as(records.ChangeData).memory, []
        if record.kind == records.QUARANTINE:
            return record.data_as(records.QuarantineData).memory, []
        if record.kind == records.REVISION and record.blobs:
            revision = record.data_as(records.RevisionData)
            return revision.memory, [link.revision for link in revision.parents]
        if record.kind == records.PROPOSAL and record.blobs:
            proposal = record.data_as(records.ProposalData)
            return proposal.candidate, proposal.sources
        if record.kind == records.REVIEW and record.blobs:
            return record.data_as(records.ReviewData).candidate, []
    return None
