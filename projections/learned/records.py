"""The records of the `learned` space, and their blobs.

Ids, links and states are in the records and only words are in the blobs, so erasing text never changes
what a memory is linked to. A blob names its owner, so no two memories share one.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from memkit.store.record import Hash

REVISION = "memory.revision"
CHANGE = "memory.lifecycle"
QUARANTINE = "memory.quarantine"
PROPOSAL = "skill.proposal"
REVIEW = "skill.review"
DELETION = "memory.deletion"

UUID_PATTERN = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
Uuid = Annotated[str, Meta(pattern=rf"^{UUID_PATTERN}\Z")]
Salience = Annotated[int, Meta(ge=0, le=100)]
ProvenanceKind = Literal["verified", "derived", "current_context", "unanchored"]
Relation = Literal["supports", "contradicts", "refines", "supersedes"]
# What is wrong with an anchor, as opposed to its being out of reach. Worst first.
Fault = Literal["deauthorized", "content_mismatch", "context_mismatch"]
Decision = Literal["approved", "rejected"]


class Link(Struct):
    # The id of the parent revision's record. A revision's number can shift when two copies of a store merge.
    revision: Hash
    relation: Relation


class RevisionData(Struct, omit_defaults=True):
    memory: Uuid
    provenance: ProvenanceKind
    parents: list[Link]
    # For one that was imported from Mooncite: its number there, and when it was written there.
    imported: int | None = None
    time: str | None = None


class ImportedLifecycle(Struct):
    """Mooncite keeps only where a memory's changes led, not the changes."""

    metadata_version: int
    salience: Salience
    reinforcement_count: int
    last_activated_at: str | None
    archived_at: str | None


class ChangeData(Struct, omit_defaults=True):
    memory: Uuid
    operation: Literal["activate", "reinforce", "archive"]
    salience: Salience | None = None
    imported: ImportedLifecycle | None = None


class QuarantineData(Struct):
    """What an inspection found. The latest for a revision holds until another inspection verifies."""

    memory: Uuid
    # The id of the revision's record.
    revision: Hash
    # One for each anchor; None if nothing is held against it.
    faults: list[Fault | None]


class ProposalData(Struct, omit_defaults=True):
    candidate: Uuid
    # The ids of revision records.
    sources: list[Hash]
    # For one that was imported. Otherwise it is the record's time.
    time: str | None = None


class ReviewData(Struct, omit_defaults=True):
    candidate: Uuid
    decision: Decision
    time: str | None = None


class DeletionData(Struct):
    """Only tells `log` what happened: a thing is deleted once its blobs are erased."""

    target: Literal["memory", "skill_candidate"]
    id: Uuid


class Facts(Struct, rename="camel"):
    """What was known of a cited text when it was cited. Never the text."""

    source_origin: str
    source_root_digest: str
    project: str
    session_id: str
    record_digest: str
    span_digest: str
    context_digest: str
    role: str
    source_kind: str
    parent_id: str | None
    branch_state: str
    compaction_state: str


class Anchor(Struct):
    locator: str
    saved: Facts
    # The working directory in the transcript's header, for a record that does not name its own.
    folder: str | None = None


class Content(Struct):
    """The blob of a revision."""

    memory: str
    interpretation: str
    # None: global.
    project: str | None = None
    # The context or basis note; and the reason for each parent.
    note: str | None = None
    reasons: list[str] = []
    anchors: list[Anchor] = []
    evidence_projection: dict[str, str] | None = None
    memkit_version: str = ""


class Artifact(Struct):
    """The blob of a proposal."""

    candidate: str
    name: str
    description: str
    instructions: str


class ReviewNote(Struct):
    """The blob of a review."""

    candidate: str
    note: str
