"""BM25 over a project's events. Replicas that hold the same records give the same scores, bit for bit.

Each application has an index of its own, so that no score depends on text which the reader may not see.
"""

import math
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from itertools import islice

import tantivy
from tantivy import Occur, Query

from memkit.projections.cache import Cache, Unusable, stored_record
from memkit.projections.search.analysis import indexable
from memkit.projections.search.index import TEXT, TextIndex, engine_errors, schema_with_text
from memkit.projections.search.terms import Term, terms_of
from memkit.projections.team.event import read_body, read_citations
from memkit.projections.team.timeline import text_key_of, usable_header
from memkit.projections.team.view import View
from memkit.store.event import header_of
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store

_BATCH_RECORDS = 50_000

# A score, and the id of its event.
Hit = tuple[float, str]


def _schema() -> tantivy.Schema:
    builder = schema_with_text()
    # `high` and `low` are the halves of the event's id.
    for name in ("number", "high", "low"):
        builder.add_unsigned_field(name, fast=True)
    return builder.build()


class EventSearch(Cache):
    """Holds each distinct text once, closed or not: the timeline says at query time which are active."""

    name = "event-search"
    version = "b"
    schema = """
    CREATE TABLE texts (application TEXT, number INTEGER, event TEXT, key TEXT, line BLOB);
    CREATE UNIQUE INDEX texts_by_number ON texts (application, number);
    CREATE UNIQUE INDEX texts_by_key ON texts (application, event, key);
    CREATE TABLE totals (application TEXT PRIMARY KEY, texts INTEGER)
    """

    def __init__(self, store: Store, space: Space) -> None:
        super().__init__(store, space)
        self._fields = _schema()
        self._indexes: dict[str, TextIndex] = {}

    def search(self, view: View, query: str, limit: int) -> list[Hit]:
        """The best active events, by score and then id."""
        return self.query(lambda db: self._search(db, view, terms_of(query), limit))

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        totals = dict(db.execute("SELECT * FROM totals"))
        for record in islice(records, _BATCH_RECORDS):
            if header := usable_header(record):
                number = totals.get(header.application, 0)
                row = (header.application, number, header.id, text_key_of(record), record.line)
                added = db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?, ?)", row).rowcount
                totals[header.application] = number + added
        db.executemany("INSERT OR REPLACE INTO totals VALUES (?, ?)", totals.items())

    def is_level(self, db: sqlite3.Connection) -> bool:
        totals = db.execute("SELECT * FROM totals").fetchall()
        return all(self._index(application).searcher().num_docs == texts for application, texts in totals)

    def committed(self, db: sqlite3.Connection) -> None:
        for application, texts in db.execute("SELECT * FROM totals").fetchall():
            index = self._index(application)
            indexed = index.searcher().num_docs
            if indexed > texts:
                raise Unusable("its search index is ahead of it")
            rows = db.execute(
                "SELECT number, line FROM texts WHERE application = ? AND number >= ?", (application, indexed)
            )
            with engine_errors():
                for number, line in rows:
                    self._add(index, number, line)
            index.commit()
            if index.searcher().num_docs != texts:
                raise Unusable("its search index lacks events")

    def closed(self) -> None:
        for index in self._indexes.values():
            index.close()
        self._indexes.clear()

    def _index(self, application: str) -> TextIndex:
        if application not in self._indexes:
            self._indexes[application] = TextIndex(self.folder / application, self._fields)
        return self._indexes[application]

    def _add(self, index: TextIndex, number: int, line: bytes) -> None:
        record = stored_record(line)
        header, (body, state) = header_of(record), read_body(self.space, record)
        texts = []
        if state in ("intact", "redacted"):
            # Repeating a field multiplies its term frequencies and its length alike.
            texts = [body.title] * 3 + [body.summary] * 2 + [body.details, body.application_id]
            texts += [header.type, header.status, *(source.ref for source in body.source_refs)]
            texts += [cited.text for cited in read_citations(self.space, record, header, raw=True)]
        high, low = divmod(uuid.UUID(header.id).int, 2**64)
        index.add(indexable("\n".join(texts)), number=number, high=high, low=low)

    def _search(self, db: sqlite3.Connection, view: View, terms: list[Term], limit: int) -> list[Hit]:
        hits: list[Hit] = []
        with engine_errors():
            searchers = {application: self._index(application).searcher() for application in view.totals}
            weights = [_weight(list(searchers.values()), term) for term in terms]
            for application, searcher in searchers.items():

                def active_id(number: int, application: str = application) -> str | None:
                    row = db.execute(
                        "SELECT event, key FROM texts WHERE application = ? AND number = ?",
                        (application, number),
                    ).fetchone()
                    return row[0] if row and view.is_active(*row) else None

                queries = [self._query(searcher, *pair) for pair in zip(terms, weights, strict=True)]
                if present := [query for query in queries if query is not None]:
                    hits += self._best(searcher, _sum(present), limit, active_id)
        return sorted(hits, key=_rank)[:limit]

    def _query(self, searcher: tantivy.Searcher, term: Term, weight: float) -> Query | None:
        """Scores the term with its weight over the whole scope, in place of tantivy's idf in one index."""
        alternatives = []
        for phrase in term:
            frequencies = [searcher.doc_freq(TEXT, word) for word in phrase]
            if all(frequencies):
                query = (
                    Query.phrase_query(self._fields, TEXT, list(phrase))
                    if len(phrase) > 1
                    else Query.term_query(self._fields, TEXT, phrase[0], index_option="freq")
                )
                built_in = sum(_idf(searcher.num_docs, frequency) for frequency in frequencies)
                alternatives.append(Query.boost_query(query, weight / built_in))
        if len(alternatives) > 1:
            return Query.disjunction_max_query(alternatives)
        return alternatives[0] if alternatives else None

    def _best(
        self, searcher: tantivy.Searcher, query: Query, limit: int, active_id: Callable[[int], str | None]
    ) -> list[Hit]:
        """A common word can tie thousands of events. They are narrowed by id instead of being fetched."""
        best: list[Hit] = []
        narrowed, fetch = query, 4 * limit + 100
        while True:
            scored = searcher.search(narrowed, fetch, count=False).hits
            addresses = [address for _, address in scored]
            columns = [searcher.fast_field_values(name, addresses) for name in ("high", "low", "number")]
            ranked = sorted(zip((-score for score, _ in scored), *columns, strict=True))
            active = ((-row[0], event_id) for row in ranked if (event_id := active_id(row[3])))
            best = sorted({*best, *islice(active, limit)}, key=_rank)[:limit]
            if len(scored) < fetch or (len(best) == limit and scored[-1][0] < best[-1][0]):
                return best
            if len(best) == limit:
                # All that score above the tie are known, so only a lesser id can still get in.
                narrowed = Query.boolean_query([(Occur.Must, query), (Occur.Must, self._below(best[-1][1]))])
            fetch *= 2

    def _below(self, event_id: str) -> Query:
        def within(field: str, least: int, most: int, *, include_most: bool) -> Query:
            kind = tantivy.FieldType.Unsigned
            return Query.range_query(self._fields, field, kind, least, most, include_upper=include_most)

        high, low = divmod(uuid.UUID(event_id).int, 2**64)
        halves = [within("high", high, high, include_most=True), within("low", 0, low, include_most=True)]
        same_high = Query.boolean_query([(Occur.Must, half) for half in halves])
        either = [within("high", 0, high, include_most=False), same_high] if high else [same_high]
        return Query.const_score_query(Query.boolean_query([(Occur.Should, part) for part in either]), 0.0)


def _rank(hit: Hit) -> tuple[float, str]:
    return -hit[0], hit[1]


def _idf(total: int, frequency: int) -> float:
    return math.log(1 + (total - frequency + 0.5) / (frequency + 0.5))


def _weight(searchers: list[tantivy.Searcher], term: Term) -> float:
    """One idf for all of a word's forms, so that a rare inflection does not outrank the word itself."""
    total = sum(searcher.num_docs for searcher in searchers)
    frequency = sum(min(s.doc_freq(TEXT, word) for word in phrase) for s in searchers for phrase in term)
    return _idf(total, min(frequency, total))


def _sum(queries: list[Query]) -> Query:
    """Adds scores two at a time. A wider union adds them in an order that follows the index's layout."""
    if len(queries) == 1:
        return queries[0]
    middle = len(queries) // 2
    return Query.boolean_query([(Occur.Should, _sum(half)) for half in (queries[:middle], queries[middle:])])
