"""Deleting a memory or a skill candidate, by erasing its text from the store."""

from memkit.projections.cache import discard_caches
from memkit.projections.learned import records
from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import DeletionData
from memkit.projections.learned.view import Memory, View
from memkit.store.erasure import erasing
from memkit.store.record import Actor, Record
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools.learned.arguments import Delete, DeleteCandidate
from memkit.tools.learned.lookup import candidate_named, guarded
from memkit.tools.learned.results import Result, Results

_DEPENDENCIES_SHOWN_MAX = 8


def delete(store: Store, asked: Delete, actor: Actor, results: Results) -> Result:
    learned = store.shared(Learned)
    with learned.space.write(actor) as writer:
        if isinstance(asked, DeleteCandidate):
            candidate_id, state = asked.candidate_id, asked.expected_state
            candidate = learned.view(lambda view: candidate_named(view, candidate_id, state))
            _erase(store, writer, candidate.records, DeletionData("skill_candidate", candidate.id))
            named = results.candidate_id(candidate.id)
            return {"kind": "skill_candidate_delete", "outcome": "deleted", "candidateId": named}
        guards = asked
        memory = learned.view(lambda view: guarded(view, guards))
        result: Result = {"kind": "derived_memory_delete", "memoryId": results.memory_id(memory.id)}
        if dependencies := learned.view(lambda view: _dependencies(view, memory, results)):
            shown = dependencies[:_DEPENDENCIES_SHOWN_MAX]
            return result | {
                "outcome": "blocked",
                "dependencyCount": len(dependencies),
                "dependencies": shown,
            }
        own = [revision.record for revision in memory.revisions]
        _erase(store, writer, own, DeletionData("memory", memory.id))
        return result | {"outcome": "deleted", "deletedRevisions": len(own)}


def _dependencies(view: View, memory: Memory, results: Results) -> list[Result]:
    relations, candidates = {}, {}
    for revision in memory.revisions:
        for child, _ in view.children(revision):
            if child.memory.id != memory.id:
                relations[child.record.id] = {"kind": "relation", **results.reference(child)}
        for candidate in view.candidates_from(revision):
            candidates[candidate.id] = {
                "kind": "skill_candidate",
                "candidateId": results.candidate_id(candidate.id),
            }
    return [*relations.values(), *candidates.values()]


def _erase(store: Store, writer: Writer, own: list[Record], deletion: DeletionData) -> None:
    """The erasure is the deletion, so no crash can leave a deleted thing's text behind."""
    cuts = erasing.Cuts(whole={blob for record in own for blob in record.blobs})
    erasing.erase(store, [(writer, cuts)], discard_caches)
    writer.add(records.DELETION, data=deletion)
