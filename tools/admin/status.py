"""Status: what is archived and searchable, and what became of every file."""

import os
from collections import Counter
from typing import Literal

from msgspec import UNSET, UnsetType, field, structs

from memkit.projections.archive import Archive, ArchivedFile
from memkit.projections.evidence.flaws import HIDES_TEXT, FileFlaw, file_flaws, unknown_kinds
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.view import View
from memkit.projections.formats.home import Root
from memkit.projections.formats.registry import ORIGINS
from memkit.store.disk import folder_bytes
from memkit.store.progress import SILENT, Progress
from memkit.store.snapshot import path_text
from memkit.store.store import Store
from memkit.tools.capture.accounts import Account
from memkit.tools.clients.status import ClientState, registration_states
from memkit.tools.common.text import count, cut_to_bytes, size
from memkit.tools.history.excerpt import shown_path
from memkit.tools.history.refresh import Coverage, Refresher
from memkit.tools.history.render import next_text, verdict
from memkit.tools.history.results import Next, Result, with_fresh_view
from memkit.tools.learned.status import LearnedStatus, learned_status
from memkit.tools.sync.status import RemoteStatus, sync_status

_PROBLEMS_NAMED_MAX = 20
_KINDS_NAMED_MAX = 8
_MEANINGS = {
    "ready": "Everything found is archived and searchable.",
    "degraded": "Search works, but a source was passed over, cannot be read in full or is being captured.",
    "unavailable": "There is no history to search yet.",
}


class ErrorGroup(Result):
    origin: str
    reason: str
    count: int
    fatal_count: int


class FileProblem(Result):
    origin: str
    # Relative to its root.
    path: str
    state: str
    reason: str


class UnknownKind(Result):
    """Records that seem to hold words and are not searched. The client's format may have changed."""

    origin: str
    kind: str
    count: int


class Status(Result, kw_only=True):
    outcome: Literal["ready", "degraded", "unavailable"]
    meaning: str
    next: Next | None
    freshness: Literal["current", "last_good", "unavailable"]
    generation: str
    trust_state: str = "full_verified"
    coverage: Literal["complete", "partial"]
    source_root: str = "authorized-conversation-sources"
    source_files_by_origin: dict[str, int]
    source_files: int
    records: int
    eligible_records: int
    evidence_spans: int
    skipped: int
    malformed: int
    oversized: int
    errors: int
    error_groups: list[ErrorGroup]
    state_bytes: int
    last_successful_refresh_at: str | None
    last_refresh_outcome: str
    last_rebuild_outcome: str
    search_usable: bool
    registrations: dict[str, str] = field(default_factory=dict)
    learned_memory: LearnedStatus | UnsetType = UNSET
    capturing: bool
    conversations: int
    archived_bytes: int
    # Archived files whose transcript is gone: the archive may be the only copy.
    only_in_archive: int
    last_capture_at: str | None
    files_by_state: dict[str, int]
    problems: list[FileProblem]
    # All of them; `problems` names the first twenty.
    problem_count: int
    unknown_kinds: list[UnknownKind]

    def unknown_records(self) -> str:
        """Empty if there are none."""
        kinds = self.unknown_kinds
        named = [f"{kind.origin} {kind.kind} {kind.count:,}" for kind in kinds[:_KINDS_NAMED_MAX]]
        named += [f"{len(kinds) - len(named)} more kinds"] if len(kinds) > len(named) else []
        total = count(sum(kind.count for kind in kinds), "record")
        return f"{total} with text, archived but not searched: {', '.join(named)}" if kinds else ""

    def origins(self) -> str:
        return ", ".join(
            f"{origin} {files}" for origin, files in self.source_files_by_origin.items() if files
        )


class OwnerStatus(Status, kw_only=True):
    """Adds what only the owner may see: full paths, the text of errors, and remotes."""

    files: list[Account]
    error: str | None
    remotes: list[RemoteStatus]
    clients: list[ClientState]
    not_in_json = ("clients",)


def status(store: Store) -> Status:
    return _gather(store)[0]


def owner_status(store: Store, progress: Progress = SILENT) -> OwnerStatus:
    store.shared(Refresher).progress = progress
    result, files, error, clients = _gather(store)
    return OwnerStatus(
        **structs.asdict(result), files=files, error=error, remotes=sync_status(store), clients=clients
    )


def _gather(store: Store) -> tuple[Status, list[Account], str | None, list[ClientState]]:
    result, files, error = with_fresh_view(
        store, lambda view, coverage: _report(store, view, coverage), everywhere=True
    )
    clients = registration_states(store.path)
    result.registrations = {key: client.state for key, client in clients.items()}
    result.learned_memory = learned_status(store) or UNSET
    return result, files, error, [client for client in clients.values() if client.is_found]


def _report(store: Store, view: View, coverage: Coverage) -> tuple[Status, list[Account], str | None]:
    refresher = store.shared(Refresher)
    archived = [
        f for f in store.shared(Archive).files() if not view.rules.hides(f.origin, f.main_root or f.root)
    ]
    flaws = file_flaws(view)
    files, gone = _accounts(list(refresher.capture.accounts()), archived, flaws)
    counts: Counter[str] = Counter()
    for flaw in flaws:
        counts[flaw.kind] += flaw.occurrences
    vanished = _vanished_roots(refresher.capture.roots, archived)
    files, groups = vanished + files, _error_groups(coverage, flaws, vanished)
    spans = Scope(view).span_count()
    has_lost_text = any(group.fatal_count for group in groups) or any(counts[k] for k in HIDES_TEXT)
    partial = coverage.is_capturing or has_lost_text
    outcome: Literal["ready", "degraded", "unavailable"] = "ready" if spans else "unavailable"
    if (spans or coverage.is_capturing) and (partial or groups):
        outcome = "degraded"
    by_origin = Counter(origin for origin, *_ in {(f.origin, f.root, f.path) for f in archived})
    trees = [strand.tree() for strand in view.all_strands() if strand.is_latest]
    advice = "memkit source list" if outcome == "unavailable" else "memkit status"
    result = Status(
        outcome=outcome,
        meaning=_MEANINGS[outcome],
        next=None
        if outcome == "ready"
        else Next(action="run", target=advice, reason="It names the folders and files."),
        freshness="unavailable" if not spans else "last_good" if coverage.error else "current",
        generation=view.generation(),
        coverage="partial" if partial else "complete",
        source_files_by_origin={origin: by_origin[origin] for origin in ORIGINS},
        source_files=by_origin.total(),
        records=sum(tree.records for tree in trees),
        eligible_records=sum(tree.records_with_text for tree in trees),
        evidence_spans=spans,
        skipped=counts["malformed"] + counts["oversized"],
        malformed=counts["malformed"],
        oversized=counts["oversized"],
        errors=sum(group.count for group in groups),
        error_groups=groups,
        state_bytes=folder_bytes(store.path),
        last_successful_refresh_at=refresher.succeeded_at,
        last_refresh_outcome="retained_last_good" if coverage.error else refresher.outcome,
        last_rebuild_outcome="published" if spans else "not_run",
        search_usable=spans > 0,
        capturing=coverage.is_capturing,
        conversations=len(
            {(t.origin, t.root, t.session) for t in view.threads("said AND started_by IS NULL")}
        ),
        archived_bytes=sum(file.size for file in archived),
        only_in_archive=gone,
        last_capture_at=max((file.captured_at for file in archived), default=None),
        files_by_state=dict(sorted(Counter(file.state for file in files).items())),
        unknown_kinds=[
            UnknownKind(origin=origin, kind=kind, count=number)
            for (origin, kind), number in Counter(unknown_kinds(view)).most_common()
        ],
        problem_count=sum(map(is_problem, files)),
        problems=[
            FileProblem(origin=file.origin, path=shown_path(file.path), state=file.state, reason=file.reason)
            for file in files
            if is_problem(file) and (file.path or file.hides_text)
        ][:_PROBLEMS_NAMED_MAX],
    )
    return result, files, coverage.error


def is_problem(file: Account) -> bool:
    return bool(file.reason) and file.state != "excluded" and not file.is_routine


def _accounts(
    live: list[Account], archived: list[ArchivedFile], flaws: list[FileFlaw]
) -> tuple[list[Account], int]:
    """Every live file, then the archived ones that are gone, with the flaws found in parsing them."""
    # Roots of several origins may share a folder. The one that recognised a file reports it.
    files = {
        (f.root, f.path): f for f in sorted(live, key=lambda f: (f.state != "unrecognised", not f.is_routine))
    }
    live_count = len(files)
    for file in archived:
        gone = Account(
            file.origin, file.root, file.path, "archived", "is only in the archive now", is_routine=True
        )
        files.setdefault((file.root, file.path), gone)
    gone_count = len(files) - live_count
    for flaw in flaws:
        origin, root, path = (
            (flaw.source.origin, flaw.source.root, flaw.source.path) if flaw.source else ("unknown", "", "")
        )
        account = files.setdefault((root, path), Account(origin, root, path, "archived"))
        times = f", and {flaw.occurrences - 1} more like it" if flaw.occurrences > 1 else ""
        reason = f"{f'line {flaw.first_line}: ' if flaw.first_line else ''}{flaw.reason.rstrip('.')}{times}"
        account.reason = f"{account.reason}; {reason}" if is_problem(account) else reason
        account.is_routine = False
        if flaw.kind == "foreign" and account.state == "archived":
            account.state = "unrecognised"
    return sorted(files.values(), key=lambda f: (not f.hides_text, f.root, f.path)), gone_count


def _vanished_roots(roots: list[Root], archived: list[ArchivedFile]) -> list[Account]:
    """A root that never held anything may be absent, and so may an export, or the folder for old files."""
    used = {file.root for file in archived}
    return [
        Account(root.origin, folder, "", "archived", "this root is gone. What it held stays searchable")
        for root in roots
        if (folder := path_text(root.folder)) in used
        and not (root.main_folder or root.is_file)
        and not os.path.isdir(root.folder)
    ]


def _failure_reason(file: Account) -> str:
    if file.fault == "settings":
        return "source_configuration_failure"
    if file.fault == "folder":
        return "source_discovery_failure" if file.path else "source_root_unavailable"
    return "source_limit_exceeded" if file.fault == "limit" else "source_read_or_parse_failure"


def _error_groups(coverage: Coverage, flaws: list[FileFlaw], vanished: list[Account]) -> list[ErrorGroup]:
    counts = Counter((root.origin, "source_root_unavailable") for root in vanished)
    fatal = Counter((file.origin, _failure_reason(file)) for file in coverage.failures)
    if coverage.error:
        fatal["unknown", "source_configuration_failure"] += 1
    for flaw in flaws:
        if flaw.kind != "foreign":
            reason = "source_limit_exceeded" if flaw.kind == "oversized" else "source_read_or_parse_failure"
            counts[flaw.source.origin if flaw.source else "unknown", reason] += flaw.occurrences
    return [
        ErrorGroup(origin=origin, reason=reason, count=total, fatal_count=fatal[origin, reason])
        for (origin, reason), total in sorted((counts + fatal).items())
    ]


def status_text(result: Status) -> str:
    origins = result.origins() or "none"
    lines = [
        f"{verdict('status', result.outcome, not result.capturing)} {result.meaning}",
        f"Archived: {result.source_files} files ({origins}), {size(result.archived_bytes)}",
        f"Searchable: {result.conversations} conversations, "
        f"{result.evidence_spans} spans; coverage {result.coverage}",
        f"Last capture: {result.last_capture_at or 'never'}",
        f"Clients: {', '.join(f'{client} {state}' for client, state in result.registrations.items())}",
        *(f"{p.state}: {p.origin} {cut_to_bytes(p.path, 300)}: {p.reason}" for p in result.problems),
    ]
    if result.unknown_kinds:
        lines.append(f"Unknown kinds: {result.unknown_records()}")
    if result.learned_memory is not UNSET:
        lines.append(
            f"Learned memory: {result.learned_memory.outcome}, {result.learned_memory.memories} memories"
        )
    return "\n".join([*lines, f"Next: {next_text(result.next)}"])
