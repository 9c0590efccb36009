"""Learned memory in `log` and `show`. Both work while it is off."""

import re

import msgspec

from memkit.projections.learned import records
from memkit.projections.learned.cache import Learned
from memkit.projections.learned.records import Artifact, Content
from memkit.projections.learned.view import ERASED, read_words
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Describe, Description, Shown
from memkit.tools.common.text import one_line
from memkit.tools.learned.caller import Caller

_REFERENCE = re.compile(
    r"(?:(?:memkit|mooncite)-(?P<kind>memory|skill-candidate):)?(?P<id>[0-9a-f-]{4,36})(?:@(?P<revision>[1-9][0-9]{0,8}))?"
)
_OWNER = Caller()


def _about(uuid: str, headline: str, body: list[str], *, is_skill: bool = False) -> Description:
    name = _OWNER.candidate_id(uuid) if is_skill else _OWNER.memory_id(uuid)
    return Description(headline, [name, *body], fields={"candidateId" if is_skill else "memoryId": name})


def _revision(store: Store, space: Space, record: Record) -> Description:
    data = record.data_as(records.RevisionData)
    content = read_words(space, record, Content, Content(data.memory, ERASED))
    revision = store.shared(Learned).view(lambda view: view.revision(record.id))
    verb = f"Revise (revision {revision.number})" if revision and revision.number > 1 else "Learn"
    body = [f"Provenance: {data.provenance}", *(f"Evidence: {anchor.locator}" for anchor in content.anchors)]
    if content.project:
        body.append(f"Project: {content.project}")
    return _about(data.memory, f"{verb}: {one_line(_OWNER.words(content.interpretation), 160)}", body)


def _change(_: Store, __: Space, record: Record) -> Description:
    change = record.data_as(records.ChangeData)
    salience = "" if change.salience is None else f", to salience {change.salience}"
    return _about(change.memory, f"{change.operation.title()} memory {change.memory[:8]}{salience}", [])


def _quarantine(_: Store, __: Space, record: Record) -> Description:
    quarantine = record.data_as(records.QuarantineData)
    faults, name = ", ".join(sorted(set(filter(None, quarantine.faults)))), quarantine.memory[:8]
    headline = f"Quarantine memory {name}: {faults}" if faults else f"Release memory {name} from quarantine"
    return _about(quarantine.memory, headline, [])


def _proposal(_: Store, space: Space, record: Record) -> Description:
    candidate = record.data_as(records.ProposalData).candidate
    artifact = read_words(space, record, Artifact, Artifact(candidate, ERASED, ERASED, ERASED))
    name, description = _OWNER.words(artifact.name), _OWNER.words(artifact.description)
    return _about(candidate, f"Propose the skill {name}", [one_line(description, 160)], is_skill=True)


def _review(_: Store, __: Space, record: Record) -> Description:
    review = record.data_as(records.ReviewData)
    verb = "Approve" if review.decision == "approved" else "Reject"
    return _about(review.candidate, f"{verb} skill candidate {review.candidate[:8]}", [], is_skill=True)


def _deletion(_: Store, __: Space, record: Record) -> Description:
    deleted = record.data_as(records.DeletionData)
    headline = f"Delete {deleted.target.replace('_', ' ')} {deleted.id[:8]}"
    return _about(deleted.id, headline, [], is_skill=deleted.target == "skill_candidate")


DESCRIBE: dict[str, Describe] = {
    records.REVISION: _revision,
    records.CHANGE: _change,
    records.QUARANTINE: _quarantine,
    records.PROPOSAL: _proposal,
    records.REVIEW: _review,
    records.DELETION: _deletion,
}


def find(store: Store, reference: str, raw: bool) -> list[Shown]:
    """By an id or its prefix. `ID@2` means a memory's second revision."""
    named = _REFERENCE.fullmatch(reference)
    if not named or not store.space("learned").exists():
        return []
    from memkit.tools.learned.inspect import inspect
    from memkit.tools.learned.render import lines
    from memkit.tools.learned.requests import Inspect, InspectCandidate, InspectRevision

    def ids(kind: str, record_kind: str) -> list[str]:
        wanted = named["kind"] in (None, kind)
        return store.shared(Learned).view(lambda view: view.ids(record_kind, named["id"])) if wanted else []

    revision = int(named["revision"]) if named["revision"] else None
    asks: dict[str, Inspect] = {}
    for name in map(_OWNER.memory_id, ids("memory", records.REVISION)):
        asks[f"{name}@{revision}" if revision else name] = InspectRevision(name, revision)
    for name in map(_OWNER.candidate_id, ids("skill-candidate", records.PROPOSAL)):
        asks[name] = InspectCandidate(name)
    found = {name: inspect(store, Caller(raw=raw), asked) for name, asked in asks.items()}
    return [Shown(name, msgspec.to_builtins(result), list(lines(result))) for name, result in found.items()]
