"""Writing to learned memory. Guards are checked under the space's lock, so they hold across processes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from memkit.projections.learned import records
from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import Anchor, ChangeData, Content
from memkit.projections.learned.view import Revision, View
from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.common.repository import local_actor
from memkit.tools.learned import lookup, requests
from memkit.tools.learned.anchors import Anchors, copies_of, evidence, projection_of
from memkit.tools.learned.caller import Caller
from memkit.tools.learned.results import Changed, SkillWritten, Written
from memkit.tools.learned.scopes import ProjectScope, project_scope

_OUTCOMES = {
    requests.Create: "created",
    requests.Revise: "revised",
    requests.Consolidate: "consolidated",
    requests.Activate: "activated",
    requests.Reinforce: "reinforced",
    requests.Archive: "archived",
    requests.Propose: "proposed",
    requests.Review: "reviewed",
}


class _Draft(NamedTuple):
    kind: str
    data: object
    blob: object | None
    # Is given a view that holds the record, and the outcome.
    answer: Callable[[View, str], Written | Changed | SkillWritten]


def write(store: Store, caller: Caller, request: requests.Write) -> Written | Changed | SkillWritten:
    learned = store.shared(Learned)
    draft = _drafter(store, request, caller)
    with learned.space.write(local_actor(caller.client, caller.conversation)) as writer:
        made = learned.view(draft)
        writer.add(made.kind, [writer.put_json(made.blob, anew=True)] if made.blob else [], made.data)
        writer.commit()
        return learned.view(lambda view: made.answer(view, _OUTCOMES[type(request)]))


def _drafter(store: Store, request: requests.Write, caller: Caller) -> Callable[[View], _Draft]:
    if isinstance(request, requests.Propose):
        return lambda view: _proposal(view, request, caller)
    if isinstance(request, requests.Review):
        return lambda view: _review(view, request, caller)
    if isinstance(request, requests.Guards):
        return lambda view: _change(view, request, caller)
    # Evidence is checked before the lock is taken, since that may have to capture first.
    return _Statement(store, request, caller).draft


class _Statement:
    """A new memory, or a new revision of one."""

    def __init__(
        self, store: Store, request: requests.Create | requests.Revise | requests.Consolidate, caller: Caller
    ) -> None:
        self._request, self._caller = request, caller
        if isinstance(request, requests.Consolidate):
            self._grounds: requests.Provenance = requests.Derived(request.parents, request.evidence_ids)
        else:
            self._grounds = request.provenance
        anchors = Anchors(store)
        self._copies: list[list[Anchor]] = []
        self._projection: dict[str, str] | None = None
        if not isinstance(self._grounds, requests.Unanchored) and (cited := self._grounds.evidence_ids):
            self._copies, coverage = anchors.ask(
                lambda view, coverage: ([copies_of(view, e) for e in cited], coverage)
            )
            self._projection = projection_of(coverage)
            if len({copies[0].locator.partition("#")[0] for copies in self._copies}) < len(cited):
                raise UsageError("`evidence_ids` must name distinct spans, and names one twice.")
        named = request.scope.project if isinstance(request.scope, requests.InProject) else None
        if request.scope is None and isinstance(request, requests.Revise):
            memory_id = request.memory_id
            named = store.shared(Learned).view(
                lambda view: lookup.memory_named(view, memory_id).current.content.project
            )
        self._scope = anchors.ask(lambda view, _: project_scope(view, named)) if named else None

    def draft(self, view: View) -> _Draft:
        request, grounds = self._request, self._grounds
        memory_id = str(uuid4())
        if isinstance(request, requests.Revise):
            memory = lookup.memory_named(view, request.memory_id)
            lookup.expect(memory, request.expected_revision)
            lookup.require_active(memory)
            memory_id = memory.id
        named = grounds.parents if isinstance(grounds, requests.Derived) else []
        parents = lookup.distinct_revisions(view, named, "parents")
        scope = (
            self._scope
            if request.scope or isinstance(request, requests.Revise)
            else self._shared_scope(parents)
        )
        content = Content(
            memory_id, request.interpretation, scope.token if scope else None, memkit_version=VERSION
        )
        content.anchors, content.evidence_projection = self._anchors_within(scope, parents), self._projection
        content.reasons = [parent.reason for parent in named]
        kind: records.ProvenanceKind = "derived" if named else "verified"
        if isinstance(grounds, requests.CurrentContext):
            kind, content.note = "current_context", grounds.context_note
        elif isinstance(grounds, requests.Unanchored):
            kind, content.note = "unanchored", grounds.basis_note
        links = [
            records.Link(parent.record.id, link.relation) for parent, link in zip(parents, named, strict=True)
        ]
        data = records.RevisionData(memory_id, kind, links)
        return _Draft(records.REVISION, data, content, partial(self._answer, memory_id))

    def _shared_scope(self, parents: Sequence[Revision]) -> ProjectScope:
        projects = [{anchor.saved.project for anchor in copies} for copies in self._copies]
        projects += [{parent.content.project or ""} for parent in parents]
        shared = set.intersection(*projects) - {""} if projects else set()
        if len(shared) != 1:
            raise UsageError(
                "`scope` is needed, since the evidence and parents do not share one project. "
                'Pass {"kind": "global"} or {"kind": "project", "project": "<folder or name>"}.'
            )
        return ProjectScope(min(shared), frozenset(shared))

    def _anchors_within(self, scope: ProjectScope | None, parents: Sequence[Revision]) -> list[Anchor]:
        within = [
            [a for a in copies if not scope or a.saved.project in scope.tokens] for copies in self._copies
        ]
        if scope and not (all(within) and all(parent.content.project in scope.tokens for parent in parents)):
            raise UsageError(
                f"Project scope needs every anchor and parent to be in {scope.token}. "
                'Leave the others out, or pass the scope {"kind": "global"}.'
            )
        return [copies[0] for copies in within]

    def _answer(self, memory_id: str, view: View, outcome: str) -> Written:
        revision = lookup.memory_named(view, self._caller.memory_id(memory_id)).current
        cited = list(map(evidence, revision.content.anchors))
        return Written(
            **self._caller.statement(view, revision),
            outcome=outcome,
            provenance_outcome="verified" if cited else "not_evidence_backed",
            evidence_ids=[named.evidence_id for named in cited],
            evidence_uris=[named.evidence_uri for named in cited],
        )


def _change(view: View, request: requests.Guards, caller: Caller) -> _Draft:
    memory = lookup.guarded(view, request)
    if isinstance(request, requests.Activate):
        change = ChangeData(memory.id, "activate")
    else:
        lookup.require_active(memory)
        salience = request.salience if isinstance(request, requests.Reinforce) else None
        change = ChangeData(memory.id, "archive" if salience is None else "reinforce", salience)

    def answer(view: View, outcome: str) -> Changed:
        changed = lookup.memory_named(view, request.memory_id)
        return Changed(*caller.reference(changed.current), outcome, changed.lifecycle)

    return _Draft(records.CHANGE, change, None, answer)


def _proposal(view: View, request: requests.Propose, caller: Caller) -> _Draft:
    candidate_id, text = str(uuid4()), request.artifact
    sources = [source.record.id for source in lookup.distinct_revisions(view, request.sources, "sources")]
    artifact = records.Artifact(candidate_id, text.name, text.description, text.instructions)
    return _Draft(
        records.PROPOSAL,
        records.ProposalData(candidate_id, sources),
        artifact,
        partial(_skill_answer, caller, candidate_id),
    )


def _review(view: View, request: requests.Review, caller: Caller) -> _Draft:
    candidate = lookup.candidate_named(view, request.candidate_id, request.expected_state)
    data, note = (
        records.ReviewData(candidate.id, request.decision),
        records.ReviewNote(candidate.id, request.review_note),
    )
    return _Draft(records.REVIEW, data, note, partial(_skill_answer, caller, candidate.id))


def _skill_answer(caller: Caller, candidate_id: str, view: View, outcome: str) -> SkillWritten:
    return SkillWritten(
        outcome, caller.skill(view, lookup.candidate_named(view, caller.candidate_id(candidate_id)))
    )
