"""The shape of the evidence cache.

A *strand* is a run of snapshots of one file in which it only grew; a rewrite starts a new one.
A *thread* is one agent's part of a session, whichever files it was in. A *place* is a working directory
within a root. A *span* is one text of one record, once per thread. Its id is its thread, whether it is tool
activity, and its rank among those, so the messages around it have the next ids.
"""

from enum import IntEnum
from typing import NamedTuple
from zlib import crc32

import msgspec
import tantivy

from memkit.projections.formats.model import Channel, Role
from memkit.projections.search.index import schema_with_text

# Larger pages waste less around the blocks of `messages`.
SQL = """
    PRAGMA page_size = 16384;
    CREATE TABLE strands (
        id INTEGER PRIMARY KEY, key TEXT, source TEXT, record TEXT, size INT, digest TEXT,
        modified_ms INT, is_latest INT, is_whole INT, path TEXT, state BLOB, tree BLOB, nodes BLOB
    );
    CREATE INDEX strands_by_key ON strands (key);
    CREATE TABLE chunks (
        strand INT, offset INT, length INT, blob BLOB, PRIMARY KEY (strand, offset)
    ) WITHOUT ROWID;
    CREATE TABLE threads (
        id INTEGER PRIMARY KEY, origin TEXT, root TEXT, session TEXT, agent TEXT, automatic INT,
        forked_from TEXT, title TEXT, place INT, messages INT, activity INT
    );
    CREATE UNIQUE INDEX threads_by_session ON threads (session, origin, root, agent);
    CREATE TABLE thread_strands (thread INT, strand INT, PRIMARY KEY (thread, strand)) WITHOUT ROWID;
    CREATE TABLE places (
        id INTEGER PRIMARY KEY, origin TEXT, root TEXT, workdir TEXT, folder TEXT, identity TEXT
    );
    CREATE UNIQUE INDEX places_by_name ON places (workdir, folder, identity, origin, root);
    CREATE TABLE shapes (
        id INTEGER PRIMARY KEY, part TEXT, role TEXT, channel TEXT, kind TEXT, echo INT, branch TEXT
    );
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY, strand INT, offset INT, line INT, node INT, shape INT,
        length INT, digest BLOB, place INT, time_ms INT, text_hash INT, arrival INT, entry TEXT, parent TEXT
    );
    CREATE TABLE messages (block INTEGER PRIMARY KEY, terms BLOB);
    CREATE TABLE flaws (strand INT, kind TEXT, count INT, line INT, reason TEXT, PRIMARY KEY (strand, kind));
    CREATE TABLE reverts (thread INT, segment TEXT, offset INT, PRIMARY KEY (thread, segment, offset));
    CREATE TABLE totals (spans INT, last_batch BLOB);
    INSERT INTO totals VALUES (0, x'')
"""

RANK_BITS = 26
ACTIVITY_BIT = 1 << RANK_BITS
THREAD_SHIFT = RANK_BITS + 1


def thread_range(thread: int) -> tuple[int, int]:
    return thread << THREAD_SHIFT, ((thread + 1) << THREAD_SHIFT) - 1


# Fields are told apart by a mark on their terms. As fields of tantivy, each would have its average length
# taken over all spans, and among much tool activity every message would then count as very long.
FIELD_MARKS = {"activity": "", "message": "~", "echo": "^"}


class Shape(NamedTuple):
    """What many spans have in common."""

    part: str
    role: Role
    channel: Channel
    kind: str
    echo: bool
    branch: str | None

    @property
    def field(self) -> str:
        """Each field has its own terms, so that tool output does not make a message's words common."""
        return "echo" if self.echo else "activity" if self.channel.startswith("tool") else "message"

    @property
    def key(self) -> int:
        return int(Tag.ECHO) if self.echo else ROLE_KEYS[self.role]


class Span(msgspec.Struct, gc=False):
    id: int
    # Where it was last seen.
    strand: int
    offset: int
    line: int
    node: int
    shape: int
    length: int
    digest: bytes
    place: int
    time_ms: int | None
    text_hash: int
    # Its rank among all spans, in the order in which they were first seen.
    arrival: int
    # Kept only where the record does not hold them itself.
    entry: str | None
    parent: str | None

    @property
    def thread(self) -> int:
        return self.id >> THREAD_SHIFT


class Tag(IntEnum):
    """What a value of the index's `key` field stands for, in the bits above the low 48."""

    DIGEST = 0
    ENTRY = 1 << 48
    PLACE = 2 << 48
    THREAD = 3 << 48
    ROLE = 4 << 48
    ECHO = 5 << 48
    MESSAGE = 6 << 48


ROLE_KEYS = {
    role: Tag.ROLE | number
    for number, roles in enumerate(
        ["user", "assistant", "system", "developer", "tool toolResult", "summary", "unknown"]
    )
    for role in roles.split()
}


def entry_hash(entry_id: str) -> int:
    return crc32(entry_id.encode("utf-8", "replace"))


def short_key(digest: bytes) -> int:
    # 32 bits keep the term dictionary small; whoever looks one up checks the whole value.
    return int.from_bytes(digest[:4])


def index_time(time_ms: int | None) -> int:
    """Zero stands for no time."""
    return 0 if time_ms is None else max(1, time_ms)


def index_schema() -> tantivy.Schema:
    builder = schema_with_text()
    builder.add_unsigned_field("span", fast=True)
    builder.add_unsigned_field("time", fast=True)
    builder.add_unsigned_field("key", indexed=True)
    return builder.build()
