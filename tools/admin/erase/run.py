"""The operations behind `memkit erase`: a preview of what would go, then the erasure."""

from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from memkit.projections.erased import clear_caches
from memkit.projections.rules import RuleText
from memkit.store.erasure import erasing
from memkit.store.erasure.filler import fill
from memkit.store.errors import Damaged, MemkitError, UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Actor
from memkit.store.space import log_stamp
from memkit.store.store import Store
from memkit.store.sync import receipts
from memkit.tools.admin.erase import targets
from memkit.tools.admin.erase.by_document import DocumentVersions
from memkit.tools.admin.erase.derived import find_quotes, find_titles
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.report import ErasureReport, Search, report_of
from memkit.tools.admin.erase.returning import tell_other_machines
from memkit.tools.admin.erase.targets import Target, needles_of
from memkit.tools.admin.records.entry import LogEntry, entry_of
from memkit.tools.admin.secrets.stored import keep_number
from memkit.tools.capture.live import capture_all
from memkit.tools.common.dates import parse_date
from memkit.tools.common.repository import local_actor
from memkit.tools.team.projects import resolve_project

_CHOOSE_ONE = (
    "say what to erase, with one of LOCATOR, --text, --secret, --conversation, --project, --before, --event, "
    "--document, --damaged or --confirm. Only --before and --document combine with --project."
)


class EraseRequest(Struct, kw_only=True):
    locator: str | None = None
    text: str | None = None
    secret: int | None = None
    conversation: str | None = None
    event: str | None = None
    exclusion: RuleText | None = None
    document: str | None = None
    before: str | None = None
    project: str | None = None
    history_only: bool = False
    damaged: bool = False
    confirm: bool = False
    cwd: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        project = self.project if self.before is None and self.document is None else None
        named = (self.locator, self.text, self.secret, self.conversation, self.event, self.exclusion)
        given = sum(each is not None for each in (*named, self.document, self.before, project))
        if given + self.damaged + self.confirm != 1:
            raise UsageError(_CHOOSE_ONE)
        if self.history_only and (self.project is None or self.document is not None):
            raise UsageError("--history-only goes with --project.")


class WaitingErasures(Struct):
    """Erasures that came by sync, and so far only hide their text."""

    erased: bool
    erasures: list[dict[str, Any]]
    entries: list[LogEntry]
    not_in_json = ("entries",)


def _target(store: Store, request: EraseRequest, progress: Progress) -> Target:
    before = None if request.before is None else parse_date(request.before)
    if request.locator is not None:
        return targets.Message(request.locator)
    if request.text is not None:
        return targets.ExactText(request.text)
    if request.secret is not None:
        return targets.NumberedSecret(store, request.secret, progress)
    if request.conversation is not None:
        return targets.Conversation(request.conversation)
    if request.event is not None:
        return targets.Event(request.event)
    if request.exclusion:
        return targets.Excluded(request.exclusion)
    if request.document is not None:
        return DocumentVersions(request.document, resolve_project(store, request.cwd, request.project).id)
    if request.project is not None:
        return targets.WholeProject(request.project, request.cwd, before, request.history_only)
    if not (before or request.damaged):
        raise ValueError("waiting erasures are previewed by preview_confirm")
    return targets.History(before=before) if before else targets.Unhealed()


def preview_erase(store: Store, request: EraseRequest, progress: Progress = SILENT) -> ErasureReport:
    return preview_target(store, _target(store, request, progress), progress)


def preview_target(store: Store, target: Target, progress: Progress = SILENT) -> ErasureReport:
    """It archives what is new, so that the erasure covers that too, and changes nothing else."""
    if not store.exists():
        return ErasureReport()
    store.create()
    erasing.finish(store, clear_caches)
    if not isinstance(target, targets.Unhealed):
        capture_all(store)
    return report_of(_search(store, target, progress))


def require_match(store: Store, preview: ErasureReport) -> Search:
    if preview.search is None:
        raise MemkitError(f"there is no store at {store.path}, so there is nothing to erase.")
    if preview.is_empty:
        raise MemkitError(
            "nothing in the store matches, so nothing was erased. It may have been erased before."
        )
    return preview.search


def erase(store: Store, preview: ErasureReport, progress: Progress = SILENT) -> ErasureReport:
    """Also erases from whatever was written since the preview."""
    search = require_match(store, preview)
    target, actor = search.target, _actor(search.target)
    if isinstance(target, targets.NumberedSecret):
        keep_number(store, target.secret, actor)
    # Once without the locks, so that writers are held off only while the last few records are read.
    search = _search(store, target, progress, search)
    with store.write_all(actor) as writers:
        search = _search(store, target, progress, search)
        report = preview if search is preview.search else report_of(search)
        tell_other_machines(search.findings, target)
        if work := [(writers[name], cuts) for name, cuts in search.findings.cuts.items() if name in writers]:
            erasing.erase(store, work, clear_caches)
    return msgspec.structs.replace(report, erased=True, search=None, machines=receipts.outstanding(store))


def _search(store: Store, target: Target, progress: Progress, earlier: Search | None = None) -> Search:
    stamp, erasures = log_stamp(store.spaces()), [s.erasure_stamp() for s in store.spaces() if s.erasures()]
    if earlier and earlier.log_stamp == stamp:
        return earlier
    # Another erasure changes bytes that were read already, so then everything is read again.
    memory = earlier.findings.memory if earlier and earlier.erasure_stamps == erasures else {}
    findings = Findings(store, progress, memory)
    try:
        target.find(findings)
        find_quotes(findings)
        find_titles(findings)
        for name, cuts in findings.cuts.items():
            erasing.require_no_stranded(store.space(name), cuts)
    except Damaged as error:
        raise Damaged(
            f"nothing was erased, since part of the store cannot be searched: {error} "
            "Heal it with --repair, or give it up with `memkit erase --damaged`, and erase again."
        ) from None
    return Search(target, findings, stamp, erasures)


def _actor(target: Target) -> Actor:
    """The text may be the name of the person who erases it."""
    content = msgspec.json.encode(local_actor())
    hits = (r for needle in needles_of(target) for r in needle.find([content], is_json=True, own=True).ranges)
    return msgspec.json.decode(fill(content, hits), type=Actor)


def preview_confirm(store: Store) -> WaitingErasures:
    entries = [
        entry_of(store, space, record) for space in store.spaces() for record in erasing.waiting(space)
    ]
    return WaitingErasures(False, [entry.as_json() for entry in entries], entries)


def confirm_erasures(store: Store, preview: WaitingErasures) -> WaitingErasures:
    for name, entries in groupby(preview.entries, key=lambda entry: entry.space):
        with store.space(name).write(local_actor()) as writer:
            erasing.confirm(store, writer, [entry.record for entry in entries], clear_caches)
    return msgspec.structs.replace(preview, erased=True)
