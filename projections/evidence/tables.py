"""The shape of the evidence cache. docs/architecture.md explains how it is built.

A *strand* is a run of snapshots of one file in which it only grew; a rewrite starts a new one.
A *thread* is one agent's part of a session, whichever files it was in; a side file is a thread too.
A *place* is a working directory within a root. A *setting* is a git branch and a model.
A *span* is one text of one record, once per thread. Its id is its thread, its tier, and its rank there,
so the messages around it have the next ids. The *tiers* are talk and activity, each with its own index.
A *piece* is a run of span ids, and a *shard* is the part of an index that holds some pieces.

Ids differ between builds of the same log, so no result may depend on their order across threads.
"""

from enum import IntEnum
from hashlib import sha256
from typing import Literal, NamedTuple
from zlib import crc32

import msgspec
import tantivy

from memkit.projections.formats.model import Channel, Role, Use
from memkit.projections.formats.registry import origin_named
from memkit.projections.search.index import add_words_field, schema_with_text
from memkit.store.machines import machine_of, without_machine

# Larger pages waste less around the blocks of `messages`. With AUTOINCREMENT, the id of a forgotten row
# is not used again, so an index or a job from before cannot mistake another row for it.
SQL = """
    PRAGMA page_size = 16384;
    CREATE TABLE queue (position TEXT PRIMARY KEY, key TEXT, bytes INT, line BLOB) WITHOUT ROWID;
    CREATE INDEX queue_by_key ON queue (key, position);
    CREATE TABLE damaged (position TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID;
    CREATE TABLE strands (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, source TEXT, record TEXT, size INT, digest TEXT,
        modified_ms INT, is_latest INT, is_whole INT, path TEXT, began TEXT, position TEXT, tree BLOB
    );
    CREATE INDEX strands_by_key ON strands (key);
    CREATE TABLE bookmarks (strand INTEGER PRIMARY KEY, state BLOB, nodes BLOB);
    CREATE TABLE chunks (
        strand INT, offset INT, length INT, blob BLOB, PRIMARY KEY (strand, offset)
    ) WITHOUT ROWID;
    CREATE TABLE threads (
        id INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT, root TEXT, session TEXT, agent TEXT,
        side_file TEXT, automatic INT, forked_from TEXT, started_by TEXT, place INT, setting INT,
        first_ms INT, last_ms INT, messages INT DEFAULT 0, activity INT DEFAULT 0, said INT DEFAULT 0,
        turn INT DEFAULT 0, title_span INT, title_rank INT DEFAULT -1, title_ms INT, position TEXT DEFAULT ''
    );
    CREATE UNIQUE INDEX threads_by_session ON threads (session, origin, root, agent, side_file);
    CREATE INDEX threads_by_starter ON threads (started_by) WHERE started_by NOT NULL;
    CREATE INDEX threads_by_original ON threads (forked_from) WHERE forked_from NOT NULL;
    CREATE TABLE titles (thread INTEGER PRIMARY KEY, title TEXT);
    CREATE TABLE thread_strands (thread INT, strand INT, PRIMARY KEY (thread, strand)) WITHOUT ROWID;
    CREATE INDEX threads_by_strand ON thread_strands (strand);
    CREATE TABLE thread_settings (thread INT, setting INT, PRIMARY KEY (thread, setting)) WITHOUT ROWID;
    CREATE TABLE places (
        id INTEGER PRIMARY KEY, origin TEXT, root TEXT, workdir TEXT, folder TEXT, identity TEXT,
        UNIQUE (workdir, folder, identity, origin, root)
    );
    CREATE TABLE settings (id INTEGER PRIMARY KEY, branch TEXT, model TEXT, UNIQUE (branch, model));
    CREATE TABLE shapes (
        id INTEGER PRIMARY KEY, part TEXT, role TEXT, channel TEXT, kind TEXT, echo INT, branch TEXT,
        use TEXT, repeat INT, UNIQUE (part, role, channel, kind, echo, branch, use, repeat)
    );
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY, strand INT, arrival INT, turn INT, shape INT, place INT, setting INT,
        offset INT, line INT, node INT, length INT, digest BLOB, time_ms INT, text_hash INT,
        entry_hash INT, call INT, entry TEXT, parent TEXT
    );
    CREATE TABLE messages (block INTEGER PRIMARY KEY, terms BLOB);
    CREATE TABLE actions (
        thread INT, span INT, arrival INT, call INT, mark INT, kind TEXT, number INT, time_ms INT,
        name TEXT, file TEXT, value INT, removed INT, lines BLOB, PRIMARY KEY (thread, call, mark)
    ) WITHOUT ROWID;
    CREATE INDEX actions_by_file ON actions (file) WHERE file NOT NULL;
    CREATE INDEX commits_by_hash ON actions (substr(name, 1, 7)) WHERE kind = 'commit';
    CREATE INDEX commits_by_time ON actions (time_ms) WHERE kind = 'commit';
    CREATE TABLE flaws (strand INT, kind TEXT, count INT, line INT, reason TEXT, PRIMARY KEY (strand, kind));
    CREATE TABLE unknown (strand INT, kind TEXT, count INT, PRIMARY KEY (strand, kind)) WITHOUT ROWID;
    CREATE TABLE reverts (thread INT, segment TEXT, offset INT, PRIMARY KEY (thread, segment, offset));
    CREATE TABLE pieces (first INTEGER PRIMARY KEY, last INT, tier TEXT, bytes INT, shard INT);
    CREATE INDEX pieces_by_shard ON pieces (shard, tier);
    CREATE TABLE shards (id INTEGER PRIMARY KEY AUTOINCREMENT, tier TEXT, bytes INT, meta BLOB);
    CREATE TABLE erasures (key TEXT PRIMARY KEY) WITHOUT ROWID
"""

RANK_BITS = 26
ACTIVITY_BIT = 1 << RANK_BITS
THREAD_SHIFT = RANK_BITS + 1

Tier = Literal["talk", "activity"]
TIERS: tuple[Tier, ...] = ("talk", "activity")
# The field of the activity index that has memkit's own traffic, apart from the evidence.
ECHO = "echo"


def thread_range(thread: int) -> tuple[int, int]:
    return thread << THREAD_SHIFT, ((thread + 1) << THREAD_SHIFT) - 1


def talk_range(thread: int) -> tuple[int, int]:
    return thread << THREAD_SHIFT, (thread << THREAD_SHIFT) + ACTIVITY_BIT - 1


class Repeat(IntEnum):
    NO = 0
    # Known for a repeat when it was read: only its locator is indexed.
    AT_ONCE = 1
    # Found out later. Its words stay in the index, and a search passes over it.
    RETRACTED = 2


class Shape(NamedTuple):
    """What many spans have in common."""

    part: str
    role: Role
    channel: Channel
    kind: str
    echo: bool
    # As `Entry.branch`, but empty for None.
    branch: str
    use: Use
    repeat: int

    @property
    def is_talk(self) -> bool:
        """Tool activity has its own index, so that it does not make a message's words common."""
        return not (self.echo or self.repeat == Repeat.AT_ONCE or self.channel.startswith("tool"))

    @property
    def is_said(self) -> bool:
        """Whether it is part of the conversation as one reads it."""
        return not (self.echo or self.repeat or self.channel == "title")


class Thread(NamedTuple):
    id: int
    origin: str
    root: str
    session: str
    agent: str
    side_file: str
    automatic: bool
    forked_from: str | None
    started_by: str | None
    # Its first place, and its latest branch and model.
    place: int | None
    setting: int | None
    first_ms: int | None
    last_ms: int | None
    # How many spans each tier has, and how many of those were said in the conversation.
    messages: int
    activity: int
    said: int
    turn: int
    title_span: int | None
    title_rank: int
    # When the file that gave the title was written.
    title_ms: int | None
    # Of the latest snapshot that touched it.
    position: str

    @property
    def machine(self) -> str:
        """Empty for this machine. Another's id is at the start of its `root`."""
        return machine_of(self.root)

    def qualified(self, automatic: bool | None = None) -> str:
        """The contract's `sessionId`. There, Pi and OMP roots always count as configured."""
        automatic = (
            self.automatic and origin_named(self.origin).has_automatic_ids if automatic is None else automatic
        )
        mode = "automatic" if automatic else "configured"
        root = without_machine(self.root)
        root_hash = sha256(f"source-authorization-v1\0{root}\0{mode}".encode()).hexdigest()
        return f"{self.origin}:{root_hash}:{self.session}"


class Span(msgspec.Struct, gc=False):
    id: int
    # Where it was last seen.
    strand: int
    # Its rank in its thread, in the order in which the spans of both tiers were first seen.
    arrival: int
    # One more than the rank of the prompt that began its turn. Zero before the first prompt.
    turn: int
    shape: int
    place: int
    setting: int
    offset: int
    line: int
    node: int
    length: int
    digest: bytes
    time_ms: int | None
    text_hash: int
    entry_hash: int
    # A hash of the id of the tool call that it is, or answers.
    call: int | None
    # Kept only where the record does not hold them itself.
    entry: str | None
    parent: str | None

    @property
    def thread(self) -> int:
        return self.id >> THREAD_SHIFT

    @property
    def precedence(self) -> tuple[int, int, bytes]:
        """Breaks a tie of scores, alike in every build: the newer first."""
        return -(self.time_ms or 0), self.arrival, self.digest

    @property
    def prompt(self) -> int | None:
        """The id of the span that began its turn."""
        return (self.thread << THREAD_SHIFT) + self.turn - 1 if self.turn else None


class Tag(IntEnum):
    """What a value of the index's `key` field stands for, in the bits above the low 48."""

    DIGEST = 0
    ENTRY = 1 << 48
    PLACE = 2 << 48
    THREAD = 3 << 48
    ROLE = 4 << 48
    ECHO = 5 << 48
    REPEAT = 6 << 48
    SETTING = 7 << 48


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
    builder = add_words_field(schema_with_text(), ECHO)
    builder.add_unsigned_field("span", fast=True)
    builder.add_unsigned_field("time", fast=True)
    builder.add_unsigned_field("key", indexed=True)
    return builder.build()
