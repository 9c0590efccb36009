"""One consistent state of the evidence: its catalogue, its indexes, and what the rules leave visible."""

import sqlite3
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import Any, cast

import tantivy

from memkit.projections.cache import Cache
from memkit.projections.evidence import shards
from memkit.projections.evidence.catalogue import Catalogue
from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import TIERS, Span, Thread, Tier, short_key
from memkit.projections.rules import Rules
from memkit.projections.search.index import TextIndex
from memkit.store.machines import machine_names


class View(Catalogue):
    """Valid only inside the call that it is passed to."""

    def __init__(
        self, cache: Cache, db: sqlite3.Connection, indexes: dict[Tier, TextIndex], lasting: dict[Any, Any]
    ) -> None:
        # The indexes first: they are published second, so the catalogue then holds all that they name.
        self.searchers = {tier: indexes[tier].searcher() for tier in TIERS}
        self.frequencies = {tier: indexes[tier].frequencies(self.searchers[tier]) for tier in TIERS}
        self._indexes, self.schema = indexes, indexes["talk"].schema
        super().__init__(cache.space, db, lasting)
        self._cache, self.store = cache, cache.store
        self._tree = lru_cache(None)(lambda strand: self.strand(strand).tree())
        self._current_runs = lru_cache(None)(lambda strand: self._tree(strand).current_runs())
        self._undone_from = lru_cache(None)(self._find_undone_from)
        self.referrers = lru_cache(None)(self._referrers)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.space)

    @cached_property
    def _machines(self) -> tuple[dict[str, str], str]:
        return machine_names(self.space), self.space.machine()

    def machine_name(self, thread: Thread) -> str:
        """Where it was held. Empty while the history is all of this machine."""
        names, me = self._machines
        if thread.machine or names.keys() - {me}:
            return names.get(thread.machine or me, thread.machine[:8])
        return ""

    @cached_property
    def unindexed(self) -> set[Tier]:
        """The tiers of which some archived text is not searchable yet."""
        db = self.db
        if db.execute("SELECT 1 FROM queue").fetchone() or next(self._cache.unread(db), None):
            return set(TIERS)
        return {tier for tier in TIERS if not shards.is_complete(db, tier, self._indexes[tier].loaded)}

    @property
    def has_history(self) -> bool:
        return any(searcher.num_docs for searcher in self.searchers.values())

    def generation(self) -> str:
        return self._cache.last_record(self.db)[:32] if self.has_history else "empty"

    def with_key(self, key: int) -> list[Span]:
        ids: list[Any] = []
        for searcher in self.searchers.values():
            if count := searcher.doc_freq("key", key):
                hits = searcher.search(
                    tantivy.Query.term_query(self.schema, "key", key), count, count=False
                ).hits
                ids += searcher.fast_field_values("span", [address for _, address in hits])
        return list(self.spans(sorted(int(span or 0) for span in ids)).values())

    def with_digest(self, start: bytes) -> list[Span]:
        """Those whose digest starts with the same four bytes, indexed or not."""
        found = {span.id: span for span in self.with_key(short_key(start))}
        rows = self.db.execute(
            """SELECT spans.* FROM pieces CROSS JOIN spans ON id BETWEEN first AND last
               WHERE shard IS NULL AND substr(digest, 1, 4) = ?""",
            (start[:4],),
        )
        return list((found | {row[0]: Span(*row) for row in rows}).values())

    def threads(self, where: str = "1", *values: object) -> list[Thread]:
        """Those in roots that are not hidden."""
        found = self.threads_where(where, *values)
        return [thread for thread in found if not self.rules.hides(thread.origin, thread.root)]

    def threads_where(self, where: str, *values: object) -> list[Thread]:
        """Also those in hidden roots."""
        order = "side_file, first_ms, session, agent, root"
        return list(
            map(
                Thread._make, self.db.execute(f"SELECT * FROM threads WHERE {where} ORDER BY {order}", values)
            )
        )

    def threads_of_sessions(self, session: str, *, is_prefix: bool) -> list[Thread]:
        return self.threads_where("session BETWEEN ? AND ?", session, session + "\U0010ffff" * is_prefix)

    def one_thread_of_each_root(self) -> list[Thread]:
        return self.threads("id IN (SELECT min(id) FROM threads GROUP BY origin, root)")

    def all_strands(self) -> list[Strand]:
        """In the order in which they began."""
        return [Strand(*row) for row in self.db.execute("SELECT * FROM strands ORDER BY began")]

    def next_version(self, strand: Strand) -> int | None:
        """The strand that began when this one's file was rewritten."""
        later = "SELECT min(id) FROM strands WHERE key = ? AND id > ?"
        return cast("int | None", self.db.execute(later, (strand.key, strand.id)).fetchone()[0])

    def threads_in(self, strand: int) -> list[Thread]:
        rows = self.db.execute("SELECT thread FROM thread_strands WHERE strand = ?", (strand,))
        return [self.thread(thread) for [thread] in rows.fetchall()]

    def spans_in(self, strand: int) -> list[Span]:
        own = (span for thread in self.threads_in(strand) for span in self.spans_of(thread.id))
        return sorted(
            (span for span in own if span.strand == strand and not self.shape(span).repeat),
            key=lambda span: (span.offset, span.id),
        )

    def is_hidden(self, span: Span) -> bool:
        place = self.place(span.place)
        return self.rules.hides(place.origin, place.root)

    def strands_of(self, thread: int) -> list[Strand]:
        """Newest first."""
        rows = self.db.execute("SELECT strand FROM thread_strands WHERE thread = ?", (thread,)).fetchall()
        return sorted(
            (self.strand(row[0]) for row in rows), key=lambda s: (s.modified_ms, s.began), reverse=True
        )

    def is_echo(self, span: Span) -> bool:
        """A side file is memkit's own output if the result that refers to it is."""
        shape = self.shape(span)
        is_side_file = shape.kind == "side_file"
        return bool(shape.echo) or (
            is_side_file and any(self.shape(s).echo for s in self.referrers(span.thread))
        )

    def is_evidence(self, span: Span) -> bool:
        """An index may hold a span that has since turned out not to be."""
        return not self.shape(span).repeat and not self.is_echo(span)

    def title(self, thread: int) -> str:
        """Not masked, and perhaps several lines."""
        row = self.db.execute("SELECT title FROM titles WHERE thread = ?", (thread,)).fetchone()
        return str(row[0]) if row else ""

    def branch_state(self, span: Span) -> str:
        if span.offset >= self._undone_from(span.thread, span.strand):
            return "off_branch"
        if stated := self.shape(span).branch:
            return stated
        runs = self._current_runs(span.strand)
        at = bisect_right(runs, (span.node, 2**62))
        return "current" if at and span.node <= runs[at - 1][1] else "off_branch"

    def compaction_state(self, span: Span) -> str:
        if self.shape(span).role == "summary" and not self.shape(span).use:
            return "summary"
        kept_from = self._tree(span.strand).kept_from
        return (
            "none"
            if kept_from is None
            else "pre_compaction"
            if span.node < kept_from
            else "kept_after_compaction"
        )

    def position(self, span: Span) -> tuple[str, str, int, int, str]:
        """An order of spans that is the same in every build."""
        strand = self.strand(span.strand)
        return self.place(span.place).origin, strand.path, span.line, span.arrival, strand.began

    def _find_undone_from(self, thread: int, strand: int) -> int:
        """The offset in a file from which a later file reverted it."""
        reverts = self.db.execute("SELECT segment, offset FROM reverts WHERE thread = ?", (thread,))
        name = self.strand(strand).path.rpartition("/")[2].partition(".")[0]
        return int(min((offset for segment, offset in reverts if name.endswith(segment)), default=2**62))

    def _referrers(self, side_file: int) -> list[Span]:
        """The results whose whole output this thread is."""
        own = self.thread(side_file)
        rows = self.db.execute(
            """SELECT span FROM threads CROSS JOIN actions ON thread = id
               WHERE session = ? AND origin = ? AND root = ? AND kind = 'overflow' AND name = ? AND span""",
            (own.session, own.origin, own.root, own.side_file),
        )
        return list(self.spans(span for (span,) in rows).values())
