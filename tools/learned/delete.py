"""Deleting a memory or a skill candidate, by erasing its text from the store."""

from memkit.projections.erased import clear_caches
from memkit.projections.learned import records
from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import DeletionData
from memkit.projections.learned.view import Memory, View
from memkit.store.erasure import erasing
from memkit.store.record import Record
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.learned.caller import Caller
from memkit.tools.learned.lookup import candidate_named, guarded
from memkit.tools.learned.requests import Delete, DeleteCandidate
from memkit.tools.learned.results import Deletion, Dependent

_DEPENDENCIES_SHOWN_MAX = 8


def delete(store: Store, caller: Caller, request: Delete) -> Deletion:
    learned = store.shared(Learned)
    with learned.space.write(local_actor(caller.client, caller.conversation)) as writer:
        if isinstance(request, DeleteCandidate):
            candidate = learned.view(
                lambda view: candidate_named(view, request.candidate_id, request.expected_state)
            )
            _erase(store, writer, candidate.records, DeletionData("skill_candidate", candidate.id))
            return Deletion(
                "skill_candidate_delete", candidate_id=caller.candidate_id(candidate.id), outcome="deleted"
            )
        memory = learned.view(lambda view: guarded(view, request))
        result = Deletion("derived_memory_delete", caller.memory_id(memory.id), outcome="blocked")
        if dependents := learned.view(lambda view: _dependents(view, memory, caller)):
            result.dependency_count, result.dependencies = (
                len(dependents),
                dependents[:_DEPENDENCIES_SHOWN_MAX],
            )
        else:
            own = [revision.record for revision in memory.revisions]
            _erase(store, writer, own, DeletionData("memory", memory.id))
            result.outcome, result.deleted_revisions = "deleted", len(own)
        return result


def _dependents(view: View, memory: Memory, caller: Caller) -> list[Dependent]:
    children = [child for revision in memory.revisions for child, _ in view.children(revision)]
    relations = dict.fromkeys(caller.reference(child) for child in children if child.memory.id != memory.id)
    skills = dict.fromkeys(c.id for revision in memory.revisions for c in view.candidates_from(revision))
    return [Dependent("relation", *reference) for reference in relations] + [
        Dependent("skill_candidate", candidate_id=caller.candidate_id(uuid)) for uuid in skills
    ]


def _erase(store: Store, writer: Writer, own: list[Record], deletion: DeletionData) -> None:
    """A thing counts as deleted once its text is erased, so no crash can leave the text of one behind."""
    cuts = erasing.Redactions(whole={blob for record in own for blob in record.blobs})
    erasing.erase(store, [(writer, cuts)], clear_caches)
    writer.add(records.DELETION, data=deletion)
