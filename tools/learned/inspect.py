"""One revision with its evidence checked, or one skill candidate."""

from itertools import islice
from typing import Any

import msgspec

from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import QUARANTINE, Anchor, Fault, QuarantineData
from memkit.projections.learned.view import Revision, View
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.learned.anchors import FAULTS, QUARANTINING, AnchorCheck, Anchors, evidence, worst
from memkit.tools.learned.caller import Caller
from memkit.tools.learned.lookup import candidate_named, revision_named
from memkit.tools.learned.requests import Inspect, InspectCandidate
from memkit.tools.learned.results import CheckedEvidence, Inspected, Skill

_SKILLS_SHOWN_MAX = 8
_VERIFYING = ("verified", "archived")


def inspect(store: Store, caller: Caller, request: Inspect) -> Inspected | Skill:
    learned = store.shared(Learned)
    if isinstance(request, InspectCandidate):
        return learned.view(lambda view: caller.skill(view, candidate_named(view, request.candidate_id)))
    revision = learned.view(lambda view: revision_named(view, request.memory_id, request.revision))
    anchors = Anchors(store)
    inspections = [anchors.inspection(anchor, request.window) for anchor in revision.content.anchors]
    faults = list(map(_fault, map(anchors.standing, revision.content.anchors), inspections, revision.faults))
    _remember(store, revision, faults)
    states = anchors.states(revision, faults)
    checked = [
        _checked(anchor, position, anchors.standing(anchor), states[position], inspections[position])
        for position, anchor in enumerate(revision.content.anchors)
    ]
    return learned.view(lambda view: _revision(view, revision, checked, caller))


def _fault(standing: AnchorCheck, inspection: dict[str, Any], held: Fault | None) -> Fault | None:
    """The fault to remember. An anchor that cannot be checked now keeps its earlier fault."""
    is_verified = inspection["outcome"] in _VERIFYING and standing.state not in QUARANTINING
    return next((fault for fault in FAULTS if fault == standing.state), None if is_verified else held)


def _remember(store: Store, revision: Revision, faults: list[Fault | None]) -> None:
    # A backup is inspected without being changed.
    if faults != revision.faults and not store.is_read_only():
        with store.space("learned").write(local_actor()) as writer:
            writer.add(QUARANTINE, data=QuarantineData(revision.memory.id, revision.record.id, faults))


def _revision(view: View, revision: Revision, checked: list[CheckedEvidence], caller: Caller) -> Inspected:
    state = worst(anchor.state for anchor in checked)
    if state in QUARANTINING:
        outcome = "quarantined"
    elif any(anchor.inspection["outcome"] not in _VERIFYING for anchor in checked):
        outcome = "unavailable"
    else:
        outcome = "verified" if checked else "not_evidence_backed"
    skills = islice(view.candidates_from(revision), _SKILLS_SHOWN_MAX)
    return Inspected(
        **caller.described(view, revision, state),
        current_revision=revision.memory.current.number,
        is_current=revision is revision.memory.current,
        provenance_outcome=outcome,
        anchors=checked,
        skill_candidates=[caller.skill(view, candidate) for candidate in skills],
    )


def _checked(
    anchor: Anchor, position: int, standing: AnchorCheck, state: str, inspection: dict[str, Any]
) -> CheckedEvidence:
    locator, uri, _ = msgspec.structs.astuple(evidence(anchor))
    saved, current = msgspec.to_builtins((anchor.saved, standing.current))
    if current:
        current |= {"evidenceId": locator, "evidenceUri": uri, "isMoonciteRendering": standing.is_echo}
    return CheckedEvidence(locator, uri, state, position, saved, current, inspection)
