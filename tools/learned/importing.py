"""Bringing over Mooncite's learned memories, under their own ids. Doing it again adds only what is new."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import msgspec

from memkit.projections.learned import mooncite, records
from memkit.projections.learned.mooncite import Database, Key, LeftOut, left_out, time_text
from memkit.projections.learned.records import ChangeData, Content, Fault
from memkit.projections.secrets import find_secrets
from memkit.store.record import Actor, Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store
from memkit.tools.common.text import count
from memkit.tools.learned import switch
from memkit.tools.learned.anchors import QUARANTINING
from memkit.tools.learned.translation import Translation, uuid_of


class ImportedMemories(msgspec.Struct):
    """Each count is of what this import added."""

    memories: int = 0
    revisions: int = 0
    relations: int = 0
    anchors: int = 0
    lifecycles: int = 0
    skill_candidates: int = 0
    reviews: int = 0
    # Revisions and skill candidates that an earlier import brought.
    already_present: int = 0
    left_out: list[LeftOut] = []
    warnings: list[str] = []


def import_memories(store: Store, source: Path | bytes, actor: Actor) -> ImportedMemories:
    database = mooncite.read_database(source)
    result, space = ImportedMemories(left_out=list(database.malformed)), store.space("learned")
    # Evidence is checked before the lock is taken, since that may have to capture first.
    known, evidence = _Held(space).revisions, Translation(store)
    contents = {
        _key(row): evidence.content(row, database.evidence.get(_key(row), []))
        for row in database.revisions
        if _key(row) not in known
    }
    with space.write(actor) as writer:
        _Import(writer, database, contents, evidence, result).run()
    if not switch.is_enabled():
        result.warnings.append(
            "Learned memory is off, so agents cannot use it yet. Run `memkit memory enable`."
        )
    return result


def _key(row: mooncite.Revision) -> Key:
    return row.memory_id, row.revision


class _Held:
    """What the store has already. It reads the log, since a cache forgets what was deleted."""

    def __init__(self, space: Space) -> None:
        self.revisions: dict[Key, Record] = {}
        # By Mooncite's id of a memory or candidate, and then by kind.
        self.records: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
        self._erasures = space.erasures()
        for record in space.records():
            self.add(record)

    def add(self, record: Record) -> None:
        memory, candidate = record.data.get("memory"), record.data.get("candidate")
        owner = f"mooncite-memory:{memory}" if memory else f"mooncite-skill-candidate:{candidate}"
        self.records[owner][record.kind].append(record)
        if record.kind == records.REVISION and isinstance(number := record.data.get("imported"), int):
            self.revisions[owner, number] = record

    def is_deleted(self, owner: str) -> bool:
        founding = self.records[owner][records.REVISION] + self.records[owner][records.PROPOSAL]
        return bool(founding) and all(any(map(self._erasures.is_whole, record.blobs)) for record in founding)

    def parent(self, key: Key) -> Record | None:
        return None if self.is_deleted(key[0]) else self.revisions.get(key)


class _Import:
    def __init__(
        self,
        writer: Writer,
        database: Database,
        contents: dict[Key, Content],
        evidence: Translation,
        result: ImportedMemories,
    ) -> None:
        self._writer, self._database, self._contents = writer, database, contents
        self._evidence, self._result, self._held = evidence, result, _Held(writer.space)

    def run(self) -> None:
        database, held = self._database, self._held
        for generation in self._generations():
            for row in generation:
                self._revision(row)
            # A later generation names these by the ids that they only now get.
            self._commit()
        for lifecycle in database.lifecycles:
            self._lifecycle(lifecycle)
        for skill in database.skills:
            self._skill(skill)
        for row in database.revisions:
            self._faults(row)
        self._commit()
        for table in (database.evidence, database.parents):
            for key in sorted(table.keys() - held.revisions.keys()):
                self._result.left_out += [
                    left_out(row, "its revision was not carried over") for row in table[key]
                ]
        for candidate_id, sources in database.sources.items():
            if not held.records[candidate_id][records.PROPOSAL]:
                self._result.left_out += [
                    left_out(row, "its candidate was not carried over") for row in sources
                ]
        for memory_id, number in database.heads.items():
            if (memory_id, number) not in held.revisions:
                self._leave(
                    mooncite.Head(memory_id, number), "the revision that it names was not carried over"
                )

    def _generations(self) -> Iterator[list[mooncite.Revision]]:
        """Each revision comes after its parents, and after its memory's earlier revisions."""
        rows = {_key(row): row for row in self._database.revisions}
        needs = {
            key: {(p.parent_memory_id, p.parent_revision) for p in self._database.parents.get(key, ())}
            for key in rows
        }
        for earlier, later in pairwise(rows):
            if earlier[0] == later[0]:
                needs[later].add(earlier)
        while True:
            order = TopologicalSorter(needs)
            try:
                order.prepare()
                break
            except CycleError as error:
                # Mooncite cannot write one. Its relation is then named, as one whose parent is absent.
                parent, child = next(p for p in pairwise(error.args[1]) if p[0][0] != p[1][0] or p[0] >= p[1])
                needs[child].remove(parent)
        while ready := order.get_ready():
            yield sorted(
                (rows[key] for key in ready if key in rows), key=lambda row: (row.derived_at, _key(row))
            )
            order.done(*ready)

    def _revision(self, row: mooncite.Revision) -> None:
        key, result = _key(row), self._result
        if reason := self._obstacle(row):
            return self._leave(row, reason)
        if key in self._held.revisions:
            result.already_present += 1
            return None
        content, links = self._contents[key], []
        for parent in self._database.parents.get(key, ()):
            if record := self._held.parent((parent.parent_memory_id, parent.parent_revision)):
                links.append(records.Link(record.id, parent.relation_kind))
                content.reasons.append(parent.reason)
            else:
                self._leave(
                    parent,
                    f"its parent, {parent.parent_memory_id} revision {parent.parent_revision}, is absent",
                )
        data = records.RevisionData(
            content.memory, row.provenance_kind, links, row.revision, time_text(row.derived_at)
        )
        self._writer.add(records.REVISION, [self._writer.put_json(content, anew=True)], data)
        number = len(self._held.records[row.memory_id][records.REVISION]) + 1
        result.memories += number == 1
        result.revisions += 1
        result.relations += len(links)
        result.anchors += len(content.anchors)
        result.warnings += self._notes(row, number, content)
        return None

    def _obstacle(self, row: mooncite.Revision) -> str | None:
        database, own = self._database, self._held.records[row.memory_id][records.REVISION]
        if self._held.is_deleted(row.memory_id):
            return "the memory was deleted here after an earlier import"
        if held := self._held.revisions.get(_key(row)):
            is_same = held.data.get("time") == time_text(row.derived_at)
            return None if is_same else "an earlier import brought another revision of this number"
        if any("imported" not in record.data for record in own):
            return "the memory has been revised here since it was imported"
        if any(record.data["imported"] > row.revision for record in own):
            return "a later revision was imported before it"
        if row.revision > database.heads.get(row.memory_id, row.revision):
            return "it lies beyond the memory's current revision"
        # With fewer anchors than it was written with, it could pass for verified when it is not.
        if _key(row) in database.unanchored or (
            row.provenance_kind == "verified" and _key(row) not in database.evidence
        ):
            return "an anchor of it is missing or malformed"
        return None

    def _notes(self, row: mooncite.Revision, number: int, content: Content) -> Iterator[str]:
        name = f"{row.memory_id} revision {row.revision}"
        if number != row.revision:
            yield f"{name} is revision {number} here, since an earlier one is absent."
        for anchor in content.anchors:
            if (state := self._evidence.state(anchor)) == "unavailable":
                yield (
                    f"{name} is quarantined until this store has its evidence, {anchor.locator}. If that "
                    "transcript is elsewhere, `memkit source add` its folder."
                )
            elif state in QUARANTINING:
                yield f"{name} is quarantined ({state}) by its evidence, {anchor.locator}."
        if found := find_secrets(f"{content.interpretation}\n{content.note or ''}"):
            yield f"{name} seems to hold {count(len(found), 'secret')}, which will be masked when shown."

    def _faults(self, row: mooncite.Revision) -> None:
        """What Mooncite's inspections found holds until an inspection here verifies the anchor."""
        cited, record = self._database.evidence.get(_key(row), ()), self._held.parent(_key(row))
        faults: list[Fault | None] = [
            self._database.faults.get(mooncite.fault_key(anchor)) for anchor in cited
        ]
        inspections = self._held.records[row.memory_id][records.QUARANTINE]
        if (
            record
            and any(faults)
            and all(earlier.data.get("revision") != record.id for earlier in inspections)
        ):
            self._writer.add(
                records.QUARANTINE, data=records.QuarantineData(uuid_of(row.memory_id), record.id, faults)
            )

    def _lifecycle(self, row: mooncite.Lifecycle) -> None:
        own = self._held.records[row.memory_id]
        if not own[records.REVISION] or self._held.is_deleted(row.memory_id):
            return self._leave(row, "its memory was not carried over")
        changes = [record.data_as(ChangeData) for record in own[records.CHANGE]]
        known = max((change.imported.metadata_version for change in changes if change.imported), default=0)
        is_new = (
            row.state,
            row.metadata_version,
            row.salience,
            row.reinforcement_count,
            row.last_activation_at,
        ) == ("active", 1, 0, 0, None)
        if is_new or row.metadata_version <= known:
            return None
        if any(change.imported is None for change in changes):
            return self._leave(row, "the memory's lifecycle has been changed here since it was imported")
        times = (
            time_text(moment) if moment else None for moment in (row.last_activation_at, row.archived_at)
        )
        whole = records.ImportedLifecycle(row.metadata_version, row.salience, row.reinforcement_count, *times)
        # Release 1.0 reads only the operation, so that gives it the state, or else the salience.
        if row.state == "archived" or (changes and changes[-1].operation == "archive"):
            change = ChangeData(
                uuid_of(row.memory_id), "archive" if row.state == "archived" else "activate", None, whole
            )
        else:
            change = ChangeData(uuid_of(row.memory_id), "reinforce", row.salience, whole)
        self._writer.add(records.CHANGE, data=change)
        self._result.lifecycles += 1
        return None

    def _skill(self, row: mooncite.Skill) -> None:
        candidate, own, writer = uuid_of(row.candidate_id), self._held.records[row.candidate_id], self._writer
        if self._held.is_deleted(row.candidate_id):
            return self._leave(row, "it was deleted here after an earlier import")
        if own[records.PROPOSAL]:
            self._result.already_present += 1
        else:
            sources = []
            for source in self._database.sources.get(row.candidate_id, ()):
                if record := self._held.parent((source.memory_id, source.revision)):
                    sources.append(record.id)
                else:
                    self._leave(source, f"{source.memory_id} revision {source.revision} is absent")
            artifact = records.Artifact(candidate, row.skill_name, row.description, row.instructions)
            data = records.ProposalData(candidate, sources, time_text(row.created_at))
            writer.add(records.PROPOSAL, [writer.put_json(artifact, anew=True)], data)
            self._result.skill_candidates += 1
        if row.review_state != "pending_review" and not own[records.REVIEW]:
            note = writer.put_json(records.ReviewNote(candidate, row.review_note or ""), anew=True)
            time = time_text(row.reviewed_at) if row.reviewed_at else None
            writer.add(records.REVIEW, [note], records.ReviewData(candidate, row.review_state, time))
            self._result.reviews += 1
        elif row.review_state not in (
            "pending_review",
            *(r.data.get("decision") for r in own[records.REVIEW][:1]),
        ):
            self._leave(row, "its review differs from the one made here, which stays")
        return None

    def _commit(self) -> None:
        for record in self._writer.commit():
            self._held.add(record)

    def _leave(self, row: msgspec.Struct, reason: str) -> None:
        self._result.left_out.append(left_out(row, reason))
