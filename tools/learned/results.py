"""The results of the four operations. A tag is sent as the key `kind`."""

from typing import Any

from msgspec import Struct

from memkit.projections.learned.view import Lifecycle
from memkit.tools.learned.requests import Scope, SkillText


class Result(Struct, rename="camel", omit_defaults=True):
    pass


class Reference(Result):
    memory_id: str
    revision: int


class ParentLink(Reference):
    relation: str
    reason: str


class Grounds(Result):
    kind: str
    parents: list[ParentLink] | None = None
    context_note: str | None = None
    basis_note: str | None = None


class Statement(Reference):
    interpretation: str
    scope: Scope
    provenance: Grounds


class SkillReview(Result):
    state: str
    note: str | None = None
    reviewed_at: str | None = None


class Skill(Result, tag_field="kind", tag="skill_candidate"):
    candidate_id: str
    sources: list[Reference]
    artifact: SkillText
    review: SkillReview
    created_at: str
    installed: bool


class Described(Statement, tag_field="kind", tag="derived_memory"):
    derived_at: str
    derivation_kind: str
    mooncite_version: str
    provenance_state: str
    evidence_projection: dict[str, str] | None
    lifecycle: Lifecycle


class Evidence(Result):
    evidence_id: str
    evidence_uri: str
    state: str


class Relevance(Result):
    kind: str
    band: str
    matched_terms: list[str]


class Relative(ParentLink):
    direction: str
    is_current: bool
    interpretation_excerpt: str
    provenance_kind: str
    provenance_state: str
    quarantined: bool
    lifecycle: Lifecycle


class Found(Described):
    anchors: list[Evidence]
    relevance: Relevance
    quarantined: bool
    related: list[Relative]


class Recalled(Result, tag_field="kind", tag="derived_memory_recall"):
    outcome: str
    query: str
    project: str | None
    include_invalid: bool
    include_archived: bool
    related_limit: int
    candidates: list[Found]
    warnings: list[str]


class CheckedEvidence(Evidence, tag_field="kind", tag="source_evidence_anchor"):
    position: int
    # The evidence's `Facts` when it was cited and now, and most keys of history's `Inspection`.
    saved: dict[str, Any]
    current: dict[str, Any] | None
    inspection: dict[str, Any]


class Inspected(Described):
    current_revision: int
    is_current: bool
    provenance_outcome: str
    anchors: list[CheckedEvidence]
    skill_candidates: list[Skill]


class Written(Statement, tag_field="kind", tag="derived_memory_write"):
    outcome: str
    provenance_outcome: str
    evidence_ids: list[str]
    evidence_uris: list[str]


class Changed(Reference, tag_field="kind", tag="derived_memory_lifecycle"):
    outcome: str
    lifecycle: Lifecycle


class SkillWritten(Result, tag_field="kind", tag="skill_candidate_write"):
    outcome: str
    candidate: Skill


class Dependent(Result):
    kind: str
    memory_id: str | None = None
    revision: int | None = None
    candidate_id: str | None = None


class Deletion(Dependent, kw_only=True):
    outcome: str
    deleted_revisions: int | None = None
    dependency_count: int | None = None
    dependencies: list[Dependent] | None = None


Answer = Recalled | Inspected | Skill | Written | Changed | SkillWritten | Deletion
