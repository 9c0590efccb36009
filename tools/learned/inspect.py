"""One revision with its evidence checked, or one skill candidate."""

from itertools import islice

import msgspec

from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import QUARANTINE, Anchor, Fault, QuarantineData
from memkit.projections.learned.view import Revision, View
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.learned.anchors import FAULTS, QUARANTINING, AnchorCheck, Anchors, locators, worst
from memkit.tools.learned.arguments import Inspect, InspectCandidate
from memkit.tools.learned.lookup import candidate_named, revision_named
from memkit.tools.learned.results import Result, Results

_SKILLS_SHOWN_MAX = 8
_VERIFYING = ("verified", "archived")


def inspect(store: Store, asked: Inspect, results: Results) -> Result:
    learned = store.shared(Learned)
    if isinstance(asked, InspectCandidate):
        return learned.view(lambda view: results.skill(view, candidate_named(view, asked.candidate_id)))
    revision = learned.view(lambda view: revision_named(view, asked.memory_id, asked.revision))
    anchors = Anchors(store)
    inspections = [anchors.inspection(anchor, asked.window) for anchor in revision.content.anchors]
    faults = list(map(_fault, map(anchors.standing, revision.content.anchors), inspections, revision.faults))
    _remember(store, revision, faults)
    states = anchors.states(revision, faults)
    checked = [
        _anchor(anchor, position, anchors.standing(anchor), states[position], inspections[position])
        for position, anchor in enumerate(revision.content.anchors)
    ]
    return learned.view(lambda view: _revision(view, revision, checked, results))


def _fault(standing: AnchorCheck, inspection: Result, held: Fault | None) -> Fault | None:
    """Only a verified anchor is cleared: one that is out of reach keeps what was held against it."""
    is_verified = inspection["outcome"] in _VERIFYING and standing.state not in QUARANTINING
    return next((fault for fault in FAULTS if fault == standing.state), None if is_verified else held)


def _remember(store: Store, revision: Revision, faults: list[Fault | None]) -> None:
    # A backup is inspected without being changed.
    if faults != revision.faults and not store.is_read_only():
        with store.space("learned").write(local_actor()) as writer:
            writer.add(QUARANTINE, data=QuarantineData(revision.memory.id, revision.record.id, faults))


def _revision(view: View, revision: Revision, checked: list[Result], results: Results) -> Result:
    state = worst(anchor["state"] for anchor in checked)
    if state in QUARANTINING:
        outcome = "quarantined"
    elif any(anchor["inspection"]["outcome"] not in _VERIFYING for anchor in checked):
        outcome = "unavailable"
    else:
        outcome = "verified" if checked else "not_evidence_backed"
    skills = islice(view.candidates_from(revision), _SKILLS_SHOWN_MAX)
    return {
        **results.memory(view, revision, state),
        "currentRevision": revision.memory.current.number,
        "isCurrent": revision is revision.memory.current,
        "provenanceOutcome": outcome,
        "anchors": checked,
        "skillCandidates": [results.skill(view, candidate) for candidate in skills],
    }


def _anchor(anchor: Anchor, position: int, standing: AnchorCheck, state: str, inspection: Result) -> Result:
    named = locators(anchor)
    current = standing.current and msgspec.to_builtins(standing.current)
    return {
        "kind": "source_evidence_anchor",
        "position": position,
        **named,
        "state": state,
        "saved": msgspec.to_builtins(anchor.saved),
        "current": current and {**current, **named, "isMoonciteRendering": standing.is_echo},
        "inspection": inspection,
    }
