"""The objects that the tools return. All stored words are masked for secrets on their way out."""

from dataclasses import dataclass
from typing import Any

from memkit.projections.learned.view import Candidate, Lifecycle, Revision, View
from memkit.projections.secrets import mask
from memkit.tools.common.text import printable

Result = dict[str, Any]


@dataclass(frozen=True)
class Results:
    # What ids start with: "memkit" or "mooncite".
    prefix: str = "memkit"
    # Leave secrets unmasked, for the owner's `show --raw`.
    raw: bool = False

    def words(self, text: str) -> str:
        return printable(text if self.raw else mask(text))

    def memory_id(self, uuid: str) -> str:
        return f"{self.prefix}-memory:{uuid}"

    def candidate_id(self, uuid: str) -> str:
        return f"{self.prefix}-skill-candidate:{uuid}"

    def reference(self, revision: Revision) -> Result:
        return {"memoryId": self.memory_id(revision.memory.id), "revision": revision.number}

    def statement(self, view: View, revision: Revision) -> Result:
        """What a revision says, and on what grounds."""
        project = revision.content.project
        return {
            **self.reference(revision),
            "interpretation": self.words(revision.content.interpretation),
            "scope": {"kind": "project", "project": project} if project else {"kind": "global"},
            "provenance": self._provenance(view, revision),
        }

    def _provenance(self, view: View, revision: Revision) -> Result:
        kind = revision.data.provenance
        if kind == "derived":
            parents = [
                {**self.reference(parent), "relation": link.relation, "reason": self.words(reason)}
                for parent, link, reason in view.parents(revision)
            ]
            return {"kind": kind, "parents": parents}
        if kind == "verified":
            return {"kind": kind}
        key = "contextNote" if kind == "current_context" else "basisNote"
        return {"kind": kind, key: self.words(revision.content.note or "")}

    def memory(self, view: View, revision: Revision, provenance_state: str) -> Result:
        return {
            "kind": "derived_memory",
            **self.statement(view, revision),
            "derivedAt": revision.record.time,
            "derivationKind": "explicit_agent",
            "moonciteVersion": revision.content.memkit_version,
            "provenanceState": provenance_state,
            "evidenceProjection": revision.content.evidence_projection,
            "lifecycle": lifecycle(revision.memory.lifecycle),
        }

    def skill(self, view: View, candidate: Candidate) -> Result:
        artifact = candidate.artifact()
        review: Result = {"state": candidate.state}
        if candidate.review:
            review |= {"note": self.words(candidate.note() or ""), "reviewedAt": candidate.review.time}
        return {
            "kind": "skill_candidate",
            "candidateId": self.candidate_id(candidate.id),
            "sources": [self.reference(source) for source in map(view.revision, candidate.sources) if source],
            "artifact": {
                key: self.words(getattr(artifact, key)) for key in ("name", "description", "instructions")
            },
            "review": review,
            "createdAt": candidate.proposal.time,
            "installed": False,
        }


def lifecycle(state: Lifecycle) -> Result:
    return {
        "state": state.state,
        "metadataVersion": state.version,
        "salience": state.salience,
        "lastActivatedAt": state.activated_at,
        "reinforcementCount": state.reinforcements,
        **({"archivedAt": state.archived_at} if state.archived_at else {}),
    }
