"""The requests of the four operations."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from memkit.projections.learned.records import UUID_PATTERN, Decision, Relation, Salience
from memkit.store.errors import UsageError
from memkit.tools.common.arguments import Request, whole_number
from memkit.tools.common.text import has_controls, one_line

MEMORY_ID = re.compile(rf"(?:memkit|mooncite)-memory:({UUID_PATTERN})")
CANDIDATE_ID = re.compile(rf"(?:memkit|mooncite)-skill-candidate:({UUID_PATTERN})")

BYTES_MAX = {
    "interpretation": 8192,
    "context_note": 2048,
    "basis_note": 2048,
    "review_note": 2048,
    "description": 2048,
    "reason": 1024,
    "name": 80,
    "instructions": 16384,
    "query": 2000,
    "project": 4096,
    "evidence_ids": 2048,
}
_ID_BYTES_MAX = 256
_NESTING_MAX = 4

Number = Annotated[int, Meta(ge=1)]
Interpretation = Annotated[str, Meta(description="One paragraph, without newlines")]
EvidenceIds = Annotated[list[str], Meta(max_length=8)]


class Strict(Request, forbid_unknown_fields=True):
    @staticmethod
    def tidy(name: str, value: Any) -> Any:
        return _checked(name, value, 1)

    @staticmethod
    def word(mistake: str) -> str:
        return f"Invalid arguments: {one_line(mistake, 300)}."


class Source(Strict):
    memory_id: str
    revision: Number


class Parent(Source):
    relation: Relation
    reason: str


class Verified(Strict, tag_field="kind", tag="verified"):
    evidence_ids: Annotated[list[str], Meta(min_length=1, max_length=8)]


class Derived(Strict, tag_field="kind", tag="derived"):
    parents: Annotated[list[Parent], Meta(min_length=1, max_length=8)]
    evidence_ids: EvidenceIds


class CurrentContext(Strict, tag_field="kind", tag="current_context"):
    context_note: str
    evidence_ids: EvidenceIds


class Unanchored(Strict, tag_field="kind", tag="unanchored"):
    basis_note: str


class Global(Strict, tag_field="kind", tag="global"):
    pass


class InProject(Strict, tag_field="kind", tag="project"):
    project: str


Provenance = Verified | Derived | CurrentContext | Unanchored
Scope = Global | InProject


class Create(Strict, tag_field="operation", tag="create"):
    interpretation: Interpretation
    provenance: Provenance
    scope: Scope | None = None


class Revise(Strict, tag_field="operation", tag="revise"):
    memory_id: str
    expected_revision: Number
    interpretation: Interpretation
    provenance: Provenance
    scope: Scope | None = None


class Consolidate(Strict, tag_field="operation", tag="consolidate"):
    interpretation: Interpretation
    parents: Annotated[list[Parent], Meta(min_length=2, max_length=8)]
    evidence_ids: EvidenceIds
    scope: Scope | None = None


class Guards(Strict):
    memory_id: str
    expected_revision: Number
    expected_metadata_version: Number


class Activate(Guards, tag_field="operation", tag="activate"):
    pass


class Reinforce(Guards, tag_field="operation", tag="reinforce"):
    salience: Salience


class Archive(Guards, tag_field="operation", tag="archive"):
    pass


class SkillText(Strict):
    name: str
    description: str
    instructions: str


class Propose(Strict, tag_field="operation", tag="propose_skill_candidate"):
    sources: Annotated[list[Source], Meta(min_length=1, max_length=8)]
    artifact: SkillText


class Review(Strict, tag_field="operation", tag="review_skill_candidate"):
    candidate_id: str
    expected_state: Literal["pending_review"]
    decision: Decision
    review_note: str


class Recall(Strict):
    query: Annotated[str, Meta(description="Words, or a memory id")]
    limit: Annotated[int, Meta(ge=1, le=20)] = 5
    project: Annotated[
        str | None,
        Meta(description="Only this project (folder, name or `project` value) and global memories"),
    ] = None
    include_invalid: Annotated[bool, Meta(description="Also quarantined memories")] = False
    include_archived: bool = False
    related_limit: Annotated[int, Meta(ge=0, le=8)] = 0


class InspectRevision(Strict, tag_field="kind", tag="revision"):
    memory_id: str
    revision: Number | None = None
    window: Annotated[int, Meta(ge=0, le=2)] = 0


class InspectCandidate(Strict, tag_field="kind", tag="skill_candidate"):
    candidate_id: str


class DeleteMemory(Guards, tag_field="kind", tag="memory"):
    pass


class DeleteCandidate(Strict, tag_field="kind", tag="skill_candidate"):
    candidate_id: str
    expected_state: Literal["pending_review", "approved", "rejected"]


Write = Create | Revise | Consolidate | Activate | Reinforce | Archive | Propose | Review
Inspect = InspectRevision | InspectCandidate
Delete = DeleteMemory | DeleteCandidate


def _checked(name: str, value: Any, nesting: int) -> Any:
    """The value with every string trimmed, once all are within their limits."""
    if isinstance(value, dict) and nesting <= _NESTING_MAX:
        return {key: _checked(key, item, nesting + 1) for key, item in value.items()}
    if isinstance(value, list) and nesting <= _NESTING_MAX:
        return [_checked(name, item, nesting + 1) for item in value]
    if not isinstance(value, str):
        return whole_number(value)
    shown, bytes_max = one_line(name, 40), BYTES_MAX.get(name, _ID_BYTES_MAX)
    if name == "instructions":
        value = value.replace("\r\n", "\n")
    if has_controls(value.replace("\n", "").replace("\t", "") if name == "instructions" else value):
        raise UsageError(
            f"`{shown}` holds a control character. Only `instructions` may hold newlines and tabs."
        )
    if not (text := value.strip()):
        raise UsageError(f"`{shown}` is empty.")
    if (size := len(text.encode())) > bytes_max:
        raise UsageError(f"`{shown}` is {size} bytes long. Shorten it to {bytes_max}.")
    return text
