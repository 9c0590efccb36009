"""The operation behind `memkit fsck`: check, heal if asked, and say what is hurt in a person's terms."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from memkit.projections.cache import discard_caches
from memkit.projections.cache_check import drop_damaged_caches
from memkit.store import document, fsck, repair
from memkit.store.chains import Finding
from memkit.store.errors import Damaged, StoreUnavailable, UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Record
from memkit.store.repair import RepairSource
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.store.sync.folder import MARKER
from memkit.store.sync.remote import Remote
from memkit.store.sync.repair_source import RemoteSource
from memkit.tools.admin.records.description import describers
from memkit.tools.capture.live import LiveFiles, capture_all
from memkit.tools.common import settings
from memkit.tools.common.repository import local_actor
from memkit.tools.sync import remotes
from memkit.tools.sync.history import HistoryPairing
from memkit.tools.sync.joined import joined

_TOUCHED_MAX = 20


class FsckRequest(msgspec.Struct, frozen=True):
    repair: bool = False
    # Backups and remotes to repair from, besides the live transcripts and the remembered remotes.
    places: Sequence[str] = ()


class Touched(msgspec.Struct):
    ref: str
    kind: str
    description: str


class Problem(msgspec.Struct):
    code: str
    space: str
    path: str
    message: str
    touches: list[Touched]
    touches_total: int


class Healed(msgspec.Struct):
    records: int = 0
    blobs: int = 0
    other_files: int = 0
    documents: int = 0


class Checkup(msgspec.Struct):
    ok: bool
    spaces: int
    records: int
    blobs: int
    damage: list[Problem]
    notes: list[Problem]
    # What to run next, each with its reason.
    advice: list[str]
    healed: Healed | None


def check_store(store: Store, request: FsckRequest, progress: Progress = SILENT) -> Checkup:
    sources = _sources(store, request.places, progress) if request.repair else []
    if not store.exists():
        raise StoreUnavailable(f"there is no store at {store.path}. Give --store the folder of one.")
    report = fsck.check(store, describers(), progress)
    healed = _heal(store, report.findings, sources) if sources else None
    if healed and report.findings:
        hurt, report = _hurt_blobs(report), fsck.check(store, describers(), progress)
        healed.blobs = len(hurt - _hurt_blobs(report))
    findings = [*report.findings, *drop_damaged_caches(store)]
    damage = [_problem(store, finding) for finding in findings if finding.is_damage]
    notes = [_problem(store, finding) for finding in findings if not finding.is_damage]
    advice = _advice(store, {finding.code for finding in findings}, repaired=healed is not None)
    return Checkup(
        not damage, len(store.spaces()), report.records, report.blobs, damage, notes, advice, healed
    )


def _sources(store: Store, places: Sequence[str], progress: Progress) -> list[RepairSource]:
    # Projects that share a remote would each give the same warning.
    warn, sources = cache(progress.note), list[RepairSource]()
    named: list[Remote] = []
    for place in places:
        if place.startswith("s3://") or (settings.store_path(place) / MARKER).exists():
            named.append(remotes.connect(store, remotes.address_of(store, place, Path.cwd()), is_named=True))
            sources.append(RemoteSource(named[-1], list(map(store.project, store.project_ids())), warn))
        elif place and (backup := Store(settings.store_path(place))).exists():
            sources.append(repair.BackupSource(backup))
        else:
            raise UsageError(f"there is no backup or remote at {place!r}.")
    sources.append(LiveFiles())
    for project_id, address in remotes.remembered(store).items():
        remote = remotes.connect(store, address, project_id)
        sources.append(RemoteSource(remote, [store.project(project_id)], warn))
    if entry := joined(store):
        # A remote that was named may be a copy of the history's own.
        for plain in [*named, None]:
            pairing = HistoryPairing(store, entry, plain)
            sources.append(RemoteSource(pairing.sealed(), list(pairing.spaces), warn))
    return sources


def _heal(store: Store, findings: list[Finding], sources: Sequence[RepairSource]) -> Healed:
    healed = Healed()
    if store.lost_format():
        store.restore_format()
        healed.other_files += 1
    for space in store.spaces():
        hurt = [finding for finding in findings if finding.space == space.name and finding.code == "blob"]
        with space.write(local_actor()) as writer:
            healed.other_files += repair.restore_tips(writer)
            healed.records += repair.restore_records(writer, sources)
            repair.restore_blobs(writer, sources, hurt)
            misnamed = [f.touches[0] for f in findings if (f.space, f.code) == (space.name, "misnamed_text")]
            healed.documents += _write_again(writer, misnamed)
    # Caches may lack what was restored, or hold damage that no checksum covers.
    discard_caches(store)
    # A file whose snapshot was lost now looks new, so its live text is archived again.
    if any(f.is_damage and f.space == "history" for f in findings) and not repair.lacks_rules(store.history):
        capture_all(store)
    return healed


def _write_again(writer: Writer, misnamed: list[Record]) -> int:
    """Follow each of these versions with an equal one that every release can read. Returns how many."""
    space, written = writer.space, 0
    for record in misnamed:
        # A version that has been added since the check must stay the current one.
        own = (r for r in space.log.newest_first() if r.data.get("document") == record.data["document"])
        if next(own).id == record.id and document.is_misnamed(space, record):
            document.restate(writer, record, document.read_item(space, record), [record.id])
            written += 1
    return written


def _hurt_blobs(report: fsck.StoreCheck) -> set[tuple[str, str]]:
    return {(finding.space, finding.name) for finding in report.findings if finding.code == "blob"}


def _problem(store: Store, finding: Finding) -> Problem:
    touches = [_touched(store, finding.space, r) for r in finding.touches[:_TOUCHED_MAX]]
    return Problem(finding.code, finding.space, finding.path, finding.message, touches, len(finding.touches))


def _touched(store: Store, space: str, record: Record) -> Touched:
    if describe := describers().get(record.kind):
        with suppress(Damaged, OSError):
            description = describe(store, store.space(space), record)
            return Touched(description.ref or record.id, record.kind, description.headline)
    return Touched(record.id, record.kind, f"written {record.time[:19]}Z")


def _advice(store: Store, codes: set[str], *, repaired: bool) -> list[str]:
    advice = []
    lost = codes & {"blob", "lost_records", "snapshot"}
    if not repaired and (lost or codes & {"format", "tip", "misnamed_text"}):
        advice.append("To heal what this machine can: memkit fsck --repair")
    if lost:
        advice.append("To heal from a backup or a remote: memkit fsck --repair --from PLACE")
    if (repaired and lost) or "document" in codes:
        advice.append("To give up on what nothing can heal: memkit erase --damaged")
    if "waiting" in codes:
        advice.append("To delete the hidden text: memkit erase --confirm")
    if advice and store.is_read_only() and "format" not in codes:
        advice.append("This store is read-only: make it writable, or a copy of it, first.")
    return advice
