"""Which events name a commit or a line of code, whether or not they are still in force."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from memkit.projections.cache import Cache
from memkit.projections.team.event import read_body, texts_of
from memkit.projections.team.timeline import usable_header
from memkit.store.patterns import lazy
from memkit.store.record import Record

_SHORTEST = 7
# Not a part of a UUID or of a locator.
_HASH = lazy(r"(?<!\w)(?<![0-9a-f]{4}-)[0-9a-f]{7,64}(?!\w|-[0-9a-f]{4})")


class Mention(NamedTuple):
    event: str
    # False if memkit filled it in, as the commit that was checked out when the event was recorded.
    is_deliberate: bool


class Mentions(Cache):
    name = "mentions"
    version = "a"
    schema = """CREATE TABLE mentions (
        start TEXT, hash TEXT, event TEXT, is_deliberate INT, PRIMARY KEY (start, hash, event, is_deliberate)
    ) WITHOUT ROWID"""
    batch_records = 20_000

    def apply(self, db: sqlite3.Connection, records: Iterator[Record]) -> None:
        for record in islice(records, self.batch_records):
            if header := usable_header(record):
                texts = texts_of(read_body(self.space, record)[0])
                is_default = "source_refs" in header.defaulted
                for number, text in enumerate(texts):
                    is_deliberate = not (is_default and number == len(texts) - 1)
                    rows = [(h[:_SHORTEST], h, header.id, is_deliberate) for h in _HASH.findall(text.lower())]
                    db.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?, ?)", rows)

    def of(self, hashes: Iterable[str]) -> list[tuple[str, Mention]]:
        """Either the hash that is asked for or the one in the event may be abbreviated."""
        wanted = list(hashes)
        select = "SELECT hash, event, is_deliberate FROM mentions WHERE start = ?"
        return self.query(
            lambda db: [
                (own, Mention(event, bool(is_deliberate)))
                for own in wanted
                for named, event, is_deliberate in db.execute(select, (own[:_SHORTEST],))
                if own.startswith(named) or named.startswith(own)
            ]
        )
