"""Who is calling, and so how ids and stored words are shown. Secrets are masked on their way out."""

from typing import Any, NamedTuple

from msgspec.structs import asdict

from memkit.projections.learned.view import Candidate, Revision, View, time_of
from memkit.projections.secrets import mask
from memkit.tools.common.text import printable
from memkit.tools.learned.requests import Global, InProject, SkillText
from memkit.tools.learned.results import Grounds, ParentLink, Reference, Skill, SkillReview, Statement


class Caller(NamedTuple):
    # What ids start with: "memkit" or "mooncite".
    prefix: str = "memkit"
    client: str | None = None
    conversation: str | None = None
    # Leave secrets unmasked, for the owner's `show --raw`.
    raw: bool = False

    def words(self, text: str) -> str:
        return printable(text if self.raw else mask(text))

    def memory_id(self, uuid: str) -> str:
        return f"{self.prefix}-memory:{uuid}"

    def candidate_id(self, uuid: str) -> str:
        return f"{self.prefix}-skill-candidate:{uuid}"

    def reference(self, revision: Revision) -> tuple[str, int]:
        return self.memory_id(revision.memory.id), revision.number

    def statement(self, view: View, revision: Revision) -> dict[str, Any]:
        """The fields of `Statement`."""
        content, grounds = revision.content, Grounds(revision.data.provenance)
        if grounds.kind == "derived":
            grounds.parents = [
                ParentLink(*self.reference(parent), link.relation, self.words(reason))
                for parent, link, reason in view.parents(revision)
            ]
        elif grounds.kind == "current_context":
            grounds.context_note = self.words(content.note or "")
        elif grounds.kind == "unanchored":
            grounds.basis_note = self.words(content.note or "")
        scope = InProject(content.project) if content.project else Global()
        return asdict(
            Statement(*self.reference(revision), self.words(content.interpretation), scope, grounds)
        )

    def described(self, view: View, revision: Revision, provenance_state: str) -> dict[str, Any]:
        """The fields of `Described`."""
        return self.statement(view, revision) | {
            "derived_at": time_of(revision.record),
            "derivation_kind": "explicit_agent",
            "mooncite_version": revision.content.memkit_version,
            "provenance_state": provenance_state,
            "evidence_projection": revision.content.evidence_projection,
            "lifecycle": revision.memory.lifecycle,
        }

    def skill(self, view: View, candidate: Candidate) -> Skill:
        artifact, review = candidate.artifact(), SkillReview(candidate.state)
        if candidate.review:
            review.note, review.reviewed_at = self.words(candidate.note() or ""), time_of(candidate.review)
        sources = [
            Reference(*self.reference(source)) for source in map(view.revision, candidate.sources) if source
        ]
        text = SkillText(*map(self.words, (artifact.name, artifact.description, artifact.instructions)))
        return Skill(
            self.candidate_id(candidate.id),
            sources,
            text,
            review,
            time_of(candidate.proposal),
            installed=False,
        )
