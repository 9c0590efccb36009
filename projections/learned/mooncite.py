"""Reading Mooncite's learned-memory.sqlite, of schema 1 or 2, without changing it."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from memkit.projections.learned.records import UUID_PATTERN, Fault, ProvenanceKind, Relation, Salience
from memkit.store.errors import MemkitError

T = TypeVar("T")

MAGIC = b"SQLite format 3\0"
_VERSIONS = ("1", "2")
_FAULT_KEY = "observed_anchor_invalidity:"
_BUSY_S = 10

_MemoryId = Annotated[str, Meta(pattern=rf"^mooncite-memory:{UUID_PATTERN}\Z")]
_CandidateId = Annotated[str, Meta(pattern=rf"^mooncite-skill-candidate:{UUID_PATTERN}\Z")]
_Number = Annotated[int, Meta(ge=1, le=2**31)]
# Mooncite itself allows far less.
_Text = Annotated[str, Meta(min_length=1, max_length=100_000)]
_Time = Annotated[datetime, Meta(tz=True)]
# A memory's id and one of its revisions.
Key = tuple[str, int]


class Head(Struct):
    memory_id: _MemoryId
    current_revision: _Number


class Revision(Struct):
    memory_id: _MemoryId
    revision: _Number
    interpretation: _Text
    scope_project: _Text | None
    derived_at: _Time
    mooncite_version: _Text
    # Schema 1 has neither.
    provenance_kind: ProvenanceKind = "verified"
    provenance_note: _Text | None = None


class Evidence(Struct):
    memory_id: _MemoryId
    revision: _Number
    position: int
    evidence_id: _Text
    evidence_uri: _Text
    source_origin: _Text
    source_root_digest: _Text
    source_project: _Text
    source_session_id: _Text
    expected_record_digest: _Text
    expected_span_digest: _Text
    expected_context_digest: _Text
    expected_role: _Text
    expected_source_kind: _Text
    expected_parent_id: str | None
    expected_branch_state: _Text
    expected_compaction_state: _Text


class Parent(Struct):
    child_memory_id: _MemoryId
    child_revision: _Number
    position: int
    parent_memory_id: _MemoryId
    parent_revision: _Number
    relation_kind: Relation
    reason: _Text


class Lifecycle(Struct):
    memory_id: _MemoryId
    state: Literal["active", "archived"]
    metadata_version: _Number
    salience: Salience
    last_activation_at: _Time | None
    reinforcement_count: Annotated[int, Meta(ge=0)]
    archived_at: _Time | None


class Skill(Struct):
    candidate_id: _CandidateId
    skill_name: _Text
    description: _Text
    instructions: _Text
    review_state: Literal["pending_review", "approved", "rejected"]
    review_note: _Text | None
    created_at: _Time
    reviewed_at: _Time | None


class SkillSource(Struct):
    candidate_id: _CandidateId
    position: int
    memory_id: _MemoryId
    revision: _Number


class _Observed(Struct):
    key: str
    value: Fault


class LeftOut(Struct):
    table: str
    # The values of its primary key.
    row: str
    reason: str


# For each kind of row: its table, and the columns of its primary key.
_TABLES: dict[type, tuple[str, str]] = {
    Head: ("learned_memory_heads", "memory_id"),
    Revision: ("learned_memory_revisions", "memory_id revision"),
    Evidence: ("learned_memory_evidence", "memory_id revision position"),
    Parent: ("learned_memory_relations", "child_memory_id child_revision position"),
    Lifecycle: ("learned_memory_lifecycle", "memory_id"),
    Skill: ("learned_skill_candidates", "candidate_id"),
    SkillSource: ("learned_skill_candidate_sources", "candidate_id position"),
    _Observed: ("memory_metadata", "key"),
}


class Database(NamedTuple):
    """Its well-formed rows, each list in the order of its table's key."""

    heads: dict[str, int]
    revisions: list[Revision]
    evidence: dict[Key, list[Evidence]]
    parents: dict[Key, list[Parent]]
    lifecycles: list[Lifecycle]
    skills: list[Skill]
    sources: dict[str, list[SkillSource]]
    # What Mooncite's inspections found wrong with anchors, by `fault_key`.
    faults: dict[str, Fault]
    malformed: list[LeftOut]
    # The revisions of which an anchor is among the malformed rows.
    unanchored: set[Key]


def left_out(row: Struct, reason: str) -> LeftOut:
    return _left_out(type(row), msgspec.structs.asdict(row), reason)


def fault_key(anchor: Evidence) -> str:
    return f"{_FAULT_KEY}{anchor.memory_id}:{anchor.revision}:{anchor.position}"


def time_text(moment: datetime) -> str:
    """As Mooncite writes it."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read_database(source: Path | bytes) -> Database:
    """One consistent state of it, also while Mooncite is running."""
    address = ":memory:" if isinstance(source, bytes) else f"{source.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=_BUSY_S, isolation_level=None)) as db:
            if isinstance(source, bytes):
                db.deserialize(source)
            # A byte that is not UTF-8 then costs one row, and not the whole table.
            db.text_factory = lambda text: text.decode(errors="surrogateescape")
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            return _Reader(db).read()
    except sqlite3.DatabaseError as error:
        raise MemkitError(
            f"the database cannot be read ({error}), and nothing was imported. If Mooncite stopped in "
            "mid-write, `mooncite memory status` mends that."
        ) from None


class _Reader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._malformed: list[LeftOut] = []
        self._unanchored: set[Key] = set()

    def read(self) -> Database:
        is_second = self._version() == "2"
        heads = self._rows(Head, None if is_second else "learned_memories")
        revisions = self._rows(Revision)
        evidence: dict[Key, list[Evidence]] = defaultdict(list)
        parents: dict[Key, list[Parent]] = defaultdict(list)
        sources: dict[str, list[SkillSource]] = defaultdict(list)
        for anchor in self._rows(Evidence):
            evidence[anchor.memory_id, anchor.revision].append(anchor)
        for parent in self._rows(Parent) if is_second else ():
            parents[parent.child_memory_id, parent.child_revision].append(parent)
        for source in self._rows(SkillSource) if is_second else ():
            sources[source.candidate_id].append(source)
        observed = self._rows(_Observed, f"(SELECT * FROM memory_metadata WHERE key GLOB '{_FAULT_KEY}*')")
        return Database(
            {head.memory_id: head.current_revision for head in heads},
            *(revisions, dict(evidence), dict(parents)),
            lifecycles=self._rows(Lifecycle) if is_second else [],
            skills=self._rows(Skill) if is_second else [],
            sources=dict(sources),
            faults={row.key: row.value for row in observed},
            malformed=self._malformed,
            unanchored=self._unanchored,
        )

    def _version(self) -> str:
        tables = {row[0] for row in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not {"memory_metadata", "learned_memory_revisions"} <= tables:
            raise MemkitError(
                "this SQLite database is not Mooncite's learned memory. That is learned-memory.sqlite, "
                "usually in ~/.local/state/mooncite."
            )
        row = self._db.execute("SELECT value FROM memory_metadata WHERE key = 'schema_version'").fetchone()
        if (version := str(row[0])[:20] if row else "none") not in _VERSIONS:
            raise MemkitError(f"the database has schema version {version}, and memkit reads only 1 and 2.")
        return version

    def _rows(self, shape: type[T], origin: str | None = None) -> list[T]:
        table, key = _TABLES[shape]
        rows = []
        for row in map(
            dict, self._db.execute(f"SELECT * FROM {origin or table} ORDER BY {key.replace(' ', ', ')}")
        ):
            try:
                rows.append(_converted(row, shape))
            except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
                cause = "it holds bytes that are not UTF-8" if isinstance(error, UnicodeError) else str(error)
                self._malformed.append(_left_out(shape, row, f"it is malformed: {cause.replace('`$.', '`')}"))
                if shape is Evidence:
                    self._unanchored.add((row["memory_id"], row["revision"]))
        return rows


def _converted(row: dict[str, Any], shape: type[T]) -> T:
    """Raises for whatever could not be stored afterwards."""
    converted = msgspec.convert(row, shape)
    msgspec.json.encode(converted)
    for name in row:
        if isinstance(value := getattr(converted, name, None), datetime):
            time_text(value)
    return converted


def _left_out(shape: type, row: dict[str, Any], reason: str) -> LeftOut:
    table, key = _TABLES[shape]
    name = ", ".join(str(row.get(column))[:200] for column in key.split())
    return LeftOut(table, name.encode(errors="replace").decode(), reason)
