"""The operations behind `memkit backup`: making a backup, checking, adopting and restoring one."""

import os
import shlex
from collections.abc import Container
from pathlib import Path

from msgspec import Struct

from memkit.projections.erased import clear_caches
from memkit.projections.rules import Rules
from memkit.store import manifest
from memkit.store.adoption import MANIFEST
from memkit.store.backup import Receipt, copy_store
from memkit.store.chains import has_lost_records
from memkit.store.disk import Disk
from memkit.store.erasure import erasing
from memkit.store.erasure.records import Plan, Step, is_erasure
from memkit.store.errors import Damaged, UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store
from memkit.tools.admin.erase.derived import find_repeats
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.targets import Excluded
from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import count

_BATCH_BYTES = 32 * 1024 * 1024


class BackupRequest(Struct):
    folder: Path

    def __post_init__(self) -> None:
        self.folder = Path(os.path.abspath(os.path.expanduser(self.folder)))


class Verified(Struct):
    folder: Path
    created_at: str
    status: str = "confirmed"
    manifest_verified: bool = True
    not_in_json = ("folder", "created_at")


class Adopted(Struct):
    status: str = "adopted"


def back_up(store: Store, request: BackupRequest, progress: Progress = SILENT) -> Receipt:
    return copy_store(store, request.folder, progress)


def verify_backup(request: BackupRequest) -> Verified:
    """`folder` may also be the manifest itself."""
    path = request.folder if request.folder.is_file() else request.folder / MANIFEST
    sealed = manifest.read_manifest(Disk(), path)
    manifest.verify(Disk(), path.parent, sealed)
    return Verified(path.parent, sealed.created_at)


def adopt_backup(request: BackupRequest) -> Adopted:
    if not (copy := Store(request.folder)).exists():
        raise UsageError(f"there is no backup at {request.folder}.")
    copy.adopt()
    return Adopted()


class Merged(Struct):
    records_added: int = 0
    already_present: int = 0
    # Records that are restored although a blob of theirs is damaged in the backup.
    damaged_records: int = 0
    # Erasures that only the backup had, and that now hold here.
    erasures_added: int = 0
    is_whole: bool = True
    warnings: list[str] = []


def merge_backup(store: Store, request: BackupRequest, progress: Progress = SILENT) -> Merged:
    """Keeps all that either side holds, less what either has erased. If interrupted, it can be repeated."""
    if not (backup := Store(request.folder, machine=store.machine)).exists():
        raise UsageError(f"there is no backup at {backup.path}.")
    if backup.path.resolve() == store.path.resolve():
        raise UsageError(f"{backup.path} is the store itself. Name the backup to merge into it.")
    store.create()
    erasing.finish(store, clear_caches)
    merged, spaces = Merged(), backup.spaces()
    with store.write_all(local_actor(), {space.name for space in (*store.spaces(), *spaces)}) as writers:
        ours, theirs = _record_ids(store), _record_ids(backup)
        steps = _repeats(backup, store, ours, progress) + _repeats(store, backup, theirs, progress)
        steps += (step for space in spaces for step in _unfinished(space, store))
        if steps:
            touched = [writers[name] for name in {step.space for step in steps}]
            erasing.begin(store, Plan(local_actor(), steps), touched, clear_caches)
        orders = [rule for rule in Rules(store.history).in_force if rule.id not in theirs]
        for space in spaces:
            _take(store, writers[space.name], space, ours, merged, progress)
        # Two stores' clocks cannot be compared, so this store's rules are made again to win.
        for rule in orders:
            if not Rules(store.history).upholds(rule):
                writers["history"].commit_rule(rule.kind, rule.blobs, rule.data)
    merged.already_present = len(ours & theirs)
    merged.is_whole = not merged.damaged_records and not any(map(has_lost_records, spaces))
    merged.warnings = _warnings(store, backup, merged, theirs - ours)
    return merged


def _record_ids(store: Store) -> set[str]:
    return {record.id for space in store.spaces() for record in space.records()}


def _repeats(holder: Store, eraser: Store, seen: Container[str], progress: Progress) -> list[Step]:
    """What one side's erasures take from the records that only the other side has."""
    marks = [
        marks
        for space in eraser.spaces()
        for marks in space.erasures().marks_unknown_to(holder.space(space.name).erasures().recorded)
    ]
    findings = Findings(holder, progress)
    if marks:
        find_repeats(findings, marks, seen)
    return erasing.steps_for((holder.space(name), cuts) for name, cuts in findings.cuts.items())


def _unfinished(space: Space, store: Store) -> list[Step]:
    recorded = store.space(space.name).erasures().recorded
    return [step for step in space.erasures().planned if step.erasure.key not in recorded]


def _take(
    store: Store, writer: Writer, space: Space, held: Container[str], merged: Merged, progress: Progress
) -> None:
    missing = [record for record in space.records() if record.id not in held]
    # Erasures first, since they say which bytes may come.
    erasures = [record for record in missing if is_erasure(record)]
    _adopt(writer, space, erasures, merged, SILENT)
    merged.erasures_added += len(erasures)
    # An erasure that was not confirmed in the backup stays unconfirmed here.
    settled = {record.id for record, _ in space.erasures().records} - {r.id for r in erasing.waiting(space)}
    if due := [record for record in erasing.waiting(writer.space) if record.id in settled]:
        erasing.confirm(store, writer, due, clear_caches)
    _adopt(writer, space, [record for record in missing if not is_erasure(record)], merged, progress)


def _adopt(writer: Writer, space: Space, records: list[Record], merged: Merged, progress: Progress) -> None:
    batch, batch_bytes = [], 0
    for record in progress.each(f"Restoring {space.name}", records):
        is_damaged = False
        for name in set(record.all_blobs):
            try:
                content = space.read(name)
            except Damaged:
                is_damaged = True
                continue
            writer.restore(name, content)
            batch_bytes += len(content)
        batch.append(record)
        merged.records_added += 1
        merged.damaged_records += is_damaged
        if batch_bytes >= _BATCH_BYTES or record is records[-1]:
            writer.adopt(batch)
            batch, batch_bytes = [], 0


def _warnings(store: Store, backup: Store, merged: Merged, added: set[str]) -> list[str]:
    warnings = []
    if not merged.is_whole:
        hurt = f" in {count(merged.damaged_records, 'record')}" if merged.damaged_records else ""
        warnings.append(
            f"The backup is damaged{hurt}; all that is sound was restored. `memkit fsck` names what is lost."
        )
    if added and any(space.erasures().marks.holders for space in store.spaces()):
        warnings.append(
            "Erased text stays erased wherever the same message recurs. memkit keeps no copy of that text, "
            "so to be sure of other messages, run the same `memkit erase --text` again."
        )
    for rule in Rules(store.history).exclusions() if added else ():
        if archived := Excluded(rule).conversations_in(store):
            command = f"memkit exclude --erase {shlex.quote(rule.path)}"
            warnings.append(f"An exclusion matches {count(archived, 'archived conversation')}: {command}")
    if backup.path.resolve().is_relative_to(store.path.resolve()):
        warnings.append(f"Now move {backup.path} out of the store, or delete it.")
    return warnings
