"""Finding what a caller names, and checking that it is as the caller last saw it."""

from collections.abc import Sequence

from memkit.projections.learned.view import Candidate, Memory, Revision, View
from memkit.store.errors import UsageError
from memkit.tools.learned.requests import CANDIDATE_ID, MEMORY_ID, Guards, Source


def memory_named(view: View, memory_id: str) -> Memory:
    if not (named := MEMORY_ID.fullmatch(memory_id)):
        raise UsageError("`memory_id` is not a memory's id. Pass a `memoryId` as it was returned.")
    if not (memory := view.memory(named[1])):
        raise UsageError(f"{memory_id} does not exist, or was deleted.")
    return memory


def candidate_named(view: View, candidate_id: str, expected_state: str | None = None) -> Candidate:
    if not (named := CANDIDATE_ID.fullmatch(candidate_id)):
        raise UsageError(
            "`candidate_id` is not a skill candidate's id. Pass a `candidateId` as it was returned."
        )
    if not (candidate := view.candidate(named[1])):
        raise UsageError(f"{candidate_id} does not exist, or was deleted.")
    if expected_state and candidate.state != expected_state:
        raise UsageError(
            f"Stale write: expected state {expected_state}, but the current state is {candidate.state}."
        )
    return candidate


def revision_named(view: View, memory_id: str, number: int | None) -> Revision:
    memory = memory_named(view, memory_id)
    if number and number > len(memory.revisions):
        raise UsageError(f"{memory_id} has no revision {number}: its latest is {len(memory.revisions)}.")
    return memory.revisions[number - 1] if number else memory.current


def distinct_revisions(view: View, named: Sequence[Source], what: str) -> list[Revision]:
    revisions = [revision_named(view, source.memory_id, source.revision) for source in named]
    if len({revision.record.id for revision in revisions}) < len(revisions):
        raise UsageError(f"`{what}` names the same revision twice.")
    return revisions


def guarded(view: View, guards: Guards) -> Memory:
    memory = memory_named(view, guards.memory_id)
    expect(memory, guards.expected_revision, guards.expected_metadata_version)
    return memory


def expect(memory: Memory, revision: int, metadata_version: int | None = None) -> None:
    pairs = [
        ("revision", revision, memory.current.number),
        ("metadata version", metadata_version, memory.lifecycle.metadata_version),
    ]
    stale = [
        f"expected {what} {expected}, but the current {what} is {current}"
        for what, expected, current in pairs
        if expected not in (None, current)
    ]
    if stale:
        raise UsageError(f"Stale write: {'; '.join(stale)}. Inspect the memory, then try again.")


def require_active(memory: Memory) -> None:
    if memory.lifecycle.state != "active":
        raise UsageError("This memory is archived, and only an active one allows that. Activate it first.")
