"""Checking a store: every record, chain, blob, snapshot, document and erasure. It only reads."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from memkit.store import document, event, snapshot
from memkit.store.chains import FILE_FAULTS, Damage, Finding, Remark, check_log, unreferenced
from memkit.store.erasure import records as erasure
from memkit.store.erasure.erasing import waiting
from memkit.store.errors import Damaged
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store

_SHAPES: dict[str, Callable[[Record], object]] = {
    snapshot.KIND: snapshot.snapshot_of,
    event.KIND: event.header_of,
    event.STANDING_KIND: event.mark_of,
    document.KIND: document.revision_of,
    erasure.KIND: lambda record: record.data_as(erasure.Erasure),
    erasure.UNION_KIND: lambda record: record.data_as(erasure.Erasure),
}


class StoreCheck(Struct):
    findings: list[Finding] = []
    records: int = 0
    blobs: int = 0


def check(store: Store, known_kinds: Collection[str] = (), progress: Progress = SILENT) -> StoreCheck:
    report = StoreCheck(list(_check_root(store)))
    for space in store.spaces():
        records, findings = check_log(space)
        names = {name for record in records.values() for name in record.all_blobs}
        report.records += len(records)
        report.blobs += len(names)
        report.findings += findings
        report.findings += _check_records(space, records, {*known_kinds, *_SHAPES})
        about_blobs = list(_check_blobs(space, records, names, progress))
        report.findings += about_blobs
        report.findings += _check_documents(space, records, {finding.name for finding in about_blobs})
    return report


def _check_root(store: Store) -> Iterator[Finding]:
    if store.lost_format():
        yield Finding("format", "", "FORMAT", "is missing or damaged, so the store cannot be written")
    for name in erasure.plan_names(store.disk, store.path):
        path = f"{erasure.PLANS_FOLDER}/{name}"
        try:
            if erasure.read_plan(store.disk, store.path, name):
                yield Finding(
                    "unfinished", "", path, "is an unfinished erasure; its text is hidden, not gone"
                )
        except Damaged:
            advice = "Erase the same again, then delete this file"
            yield Finding("plan", "", path, f"is the damaged plan of an unfinished erasure. {advice}")


def _in_log(space: Space, code: Damage | Remark, message: str, name: str = "", *touches: Record) -> Finding:
    return Finding(code, space.name, f"{space.name}/log", message, name, list(touches))


def _check_records(space: Space, records: dict[str, Record], known_kinds: set[str]) -> Iterator[Finding]:
    snapshots: dict[str, snapshot.Snapshot] = {}
    for record in records.values():
        try:
            data = _SHAPES[record.kind](record) if record.kind in _SHAPES else None
        except Damaged as error:
            yield _in_log(space, "malformed_record", f"cannot be used in full: {error}", "", record)
            continue
        if isinstance(data, snapshot.Snapshot) and record.id not in space.recent_erasures().marks.snapshots:
            snapshots[record.id] = data
    for name, child in snapshots.items():
        parent = snapshots.get(child.parent or "")
        is_lost = child.parent not in records if parent is None else parent.size < child.kept
        if child.kept and is_lost and child.parent not in space.recent_erasures().marks.given_up:
            message = f"lacks the snapshot that holds the first {child.kept:,} bytes of {name[:12]}"
            yield _in_log(space, "snapshot", message, child.parent or "", records[name])
    unknown = Counter(r.kind for r in records.values() if r.kind not in known_kinds)
    for kind, number in sorted(unknown.items()):
        message = f"holds records of kind {kind!r} ({number:,}), which a newer memkit may read; they are kept"
        yield _in_log(space, "unknown_kind", message)
    if hidden := waiting(space):
        message = f"holds erasures from elsewhere ({len(hidden):,}) whose text is hidden, not gone"
        yield _in_log(space, "waiting", message)


def _check_documents(space: Space, records: dict[str, Record], hurt_blobs: set[str]) -> Iterator[Finding]:
    """Sound blobs can still make a version that no reader accepts."""
    newest: dict[str, Record] = {}
    for record in sorted((r for r in records.values() if r.kind == document.KIND), key=lambda r: r.order):
        try:
            newest[document.revision_of(record).document] = record
        except Damaged:
            continue
        try:
            if hurt_blobs.isdisjoint(record.blobs) and not document.is_erased(space, record):
                document.read_content(space, record, document.read_item(space, record))
        except Damaged as error:
            message = f"holds a version of a document that cannot be read: {str(error).rstrip('.')}"
            yield _in_log(space, "document", message, record.id, record)
    for record in newest.values():
        if hurt_blobs.isdisjoint(record.blobs) and document.is_misnamed(space, record):
            message = (
                "holds a version of a partly erased document that an earlier memkit wrote, and cannot read"
            )
            yield _in_log(space, "misnamed_text", message, record.id, record)


def _check_blobs(
    space: Space, records: dict[str, Record], names: set[str], progress: Progress
) -> Iterator[Finding]:
    hurt: dict[str, Finding] = {}
    for name in progress.each(f"Checking {space.name}", sorted(names)):
        if finding := _check_blob(space, name):
            hurt[name] = finding
    for record in sorted(records.values(), key=lambda record: record.order) if hurt else ():
        for name in hurt.keys() & set(record.all_blobs):
            hurt[name].touches.append(record)
    yield from hurt.values()
    if spare := len(unreferenced(space, records.values())):
        message = f"holds blobs that no record names ({spare:,}), as after an interrupted write"
        yield Finding("unreferenced", space.name, f"{space.name}/blobs", message)


def _check_blob(space: Space, name: str) -> Finding | None:
    try:
        if not space.recent_erasures().is_whole(name):
            space.read(name)
        return None
    except Damaged:
        fault = "does not match its hash"
    except OSError as error:
        if error.errno not in FILE_FAULTS:
            raise
        fault = f"cannot be read: {error.strerror}"
    files = space.erasures().files_for(name) or [name]
    present = [file for file in files if space.blobs.has(file)]
    file = (present or files)[0]
    path = f"{space.name}/blobs/{file[:2]}/{file}"
    return Finding("blob", space.name, path, fault if present else "is missing", name)
