"""One consistent state of learned memory."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from msgspec import UNSET, Struct, UnsetType

from memkit.projections.cache import stored_record
from memkit.projections.learned import records
from memkit.projections.learned.records import Artifact, ChangeData, Content, Fault, Link, ReviewNote
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space

T = TypeVar("T")

ERASED = "[erased]"


class Lifecycle(Struct, rename="camel"):
    state: str = "active"
    metadata_version: int = 1
    salience: int = 0
    last_activated_at: str | None = None
    reinforcement_count: int = 0
    archived_at: str | UnsetType = UNSET

    def apply(self, change: ChangeData, time: str) -> None:
        self.metadata_version += 1
        if change.operation == "activate":
            self.state, self.last_activated_at, self.archived_at = "active", time, UNSET
        elif change.operation == "archive":
            self.state, self.archived_at = "archived", time
        else:
            self.salience = change.salience or 0
            self.reinforcement_count += 1
        if whole := change.imported:
            self.metadata_version, self.salience = whole.metadata_version, whole.salience
            self.reinforcement_count, self.last_activated_at = (
                whole.reinforcement_count,
                whole.last_activated_at,
            )
            self.archived_at = whole.archived_at or self.archived_at


def time_of(record: Record) -> str:
    """When it was first written, which for an imported one was elsewhere."""
    return time if isinstance(time := record.data.get("time"), str) else record.time


def read_words(space: Space, record: Record, shape: type[T], erased: T) -> T:
    if not record.blobs:
        raise Damaged(f"{record.kind} record {record.id[:12]} is malformed: it has no blob")
    try:
        return space.read_as(record.blobs[0], shape)
    except Erased:
        return erased


class Memory:
    """Its revisions are numbered by their order in the log, so those written apart are all kept."""

    def __init__(self, space: Space, memory_id: str, own_records: list[Record]) -> None:
        self.id = memory_id
        written = (record for record in own_records if record.kind == records.REVISION)
        self.revisions = [Revision(space, self, number, record) for number, record in enumerate(written, 1)]
        self.lifecycle = Lifecycle()
        # By the id of a revision's record.
        self.faults: dict[str, list[Fault | None]] = {}
        for record in own_records:
            if record.kind == records.CHANGE:
                self.lifecycle.apply(record.data_as(ChangeData), record.time)
            elif record.kind == records.QUARANTINE:
                quarantine = record.data_as(records.QuarantineData)
                self.faults[quarantine.revision] = quarantine.faults

    @property
    def current(self) -> "Revision":
        return self.revisions[-1]


class Revision:
    def __init__(self, space: Space, memory: Memory, number: int, record: Record) -> None:
        self.memory, self.number, self.record = memory, number, record
        self.data = record.data_as(records.RevisionData)
        self._space = space

    @cached_property
    def content(self) -> Content:
        """Raises `Damaged`."""
        return read_words(self._space, self.record, Content, Content(self.memory.id, ERASED))

    @property
    def faults(self) -> list[Fault | None]:
        """What the last inspection held against each anchor."""
        held, anchors = self.memory.faults.get(self.record.id, []), len(self.content.anchors)
        return (held + [None] * anchors)[:anchors]

    def reason(self, position: int) -> str:
        return self.content.reasons[position] if position < len(self.content.reasons) else ERASED


class Candidate:
    """A proposed skill. Its first review is the one that counts."""

    def __init__(self, space: Space, candidate_id: str, own_records: list[Record]) -> None:
        self.id, self.records, self._space = candidate_id, own_records, space
        self.proposal = next(record for record in own_records if record.kind == records.PROPOSAL)
        self.sources = self.proposal.data_as(records.ProposalData).sources
        self.review = next((record for record in own_records if record.kind == records.REVIEW), None)
        self.state: str = (
            self.review.data_as(records.ReviewData).decision if self.review else "pending_review"
        )

    def artifact(self) -> Artifact:
        return read_words(self._space, self.proposal, Artifact, Artifact(self.id, ERASED, ERASED, ERASED))

    def note(self) -> str | None:
        erased = ReviewNote(self.id, ERASED)
        return read_words(self._space, self.review, ReviewNote, erased).note if self.review else None


class View:
    """Valid only inside the call that it is passed to; what it returns stays valid."""

    def __init__(
        self, db: sqlite3.Connection, space: Space, scores: Callable[[str], dict[str, float]]
    ) -> None:
        self._db, self._space = db, space
        # The BM25 score of each memory whose current revision matches a query.
        self.scores = scores

    def memory(self, memory_id: str) -> Memory | None:
        own = self._records_of(memory_id, records.REVISION)
        return Memory(self._space, memory_id, own) if own else None

    def candidate(self, candidate_id: str) -> Candidate | None:
        own = self._records_of(candidate_id, records.PROPOSAL)
        return Candidate(self._space, candidate_id, own) if own else None

    def ids(self, kind: str, prefix: str = "") -> list[str]:
        """Of the memories (`REVISION`) or skill candidates (`PROPOSAL`) that exist."""
        query = "SELECT DISTINCT owner FROM records WHERE kind = ? AND NOT erased AND owner BETWEEN ? AND ?"
        return sorted(row[0] for row in self._db.execute(query, (kind, prefix, prefix + "~")))

    def revision(self, record_id: str) -> Revision | None:
        row = self._db.execute("SELECT owner FROM records WHERE id = ?", (record_id,)).fetchone()
        memory = self.memory(row[0]) if row else None
        return next((r for r in memory.revisions if r.record.id == record_id), None) if memory else None

    def parents(self, child: Revision) -> Iterator[tuple[Revision, Link, str]]:
        """Each parent that still exists, with its link and reason."""
        for position, link in enumerate(child.data.parents):
            if parent := self.revision(link.revision):
                yield parent, link, child.reason(position)

    def children(self, parent: Revision) -> Iterator[tuple[Revision, int]]:
        """The revisions that name this one as a parent, each with that link's position."""
        for record_id, _, position in self._users(parent, records.REVISION):
            if child := self.revision(record_id):
                yield child, position

    def candidates_from(self, source: Revision) -> Iterator[Candidate]:
        for _, candidate_id, _ in self._users(source, records.PROPOSAL):
            if candidate := self.candidate(candidate_id):
                yield candidate

    def _users(self, used: Revision, kind: str) -> list[tuple[str, str, int]]:
        return self._db.execute(
            """SELECT id, owner, position FROM links JOIN records ON id = user
               WHERE used = ? AND kind = ? AND NOT erased ORDER BY clock, id, position""",
            (used.record.id, kind),
        ).fetchall()

    def _records_of(self, owner: str, founding_kind: str) -> list[Record]:
        """Empty if it was deleted: all its founding records have lost their text."""
        query = "SELECT line, kind = ? AND NOT erased FROM records WHERE owner = ? ORDER BY clock, id"
        rows = self._db.execute(query, (founding_kind, owner)).fetchall()
        return [stored_record(line) for line, _ in rows] if any(row[1] for row in rows) else []
