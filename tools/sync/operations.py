"""Syncing a project with a remote."""

from pathlib import Path

from msgspec import Struct, field, structs

from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.store.sync.run import SyncReport
from memkit.tools.common.repository import local_actor
from memkit.tools.sync import remotes
from memkit.tools.sync.other_ids import find_on_remote, other_ids
from memkit.tools.sync.pairing import LastSync, ProjectPairing, combined
from memkit.tools.team import library
from memkit.tools.team.projects import resolve_project


class SyncRequest(Struct):
    # A folder or s3://bucket/prefix. With none, the remote that is remembered.
    remote: str | None = None
    project: str | None = None
    once: bool = False
    repair: bool = False
    cwd: Path = field(default_factory=Path.cwd)


class Synced(SyncReport, kw_only=True):
    project_id: int
    project_name: str
    remote: str
    remembered_before: str | None
    # The other ids under which the remote keeps the project.
    other_ids: list[int]
    not_in_json = ("remembered_before", "other_ids")


class Forgotten(Struct):
    project_id: int
    project_name: str
    forgotten: str | None


def sync(store: Store, request: SyncRequest) -> Synced:
    project_id = resolve_project(store, request.cwd, request.project, known=False).id
    address = before = remotes.remembered(store).get(project_id)
    is_named, repair = request.remote is not None, request.repair
    if request.remote is not None:
        address = remotes.address_of(store, request.remote, request.cwd)
        store.create()
        remotes.connect(store, address, project_id, prepare=True, is_named=True)
    if address is None:
        raise UsageError(
            "this project has no remote yet. Name one: `memkit sync ~/Dropbox/memkit`, "
            "or `memkit sync s3://bucket/prefix`. Your own conversations go by `memkit sync --history`."
        )
    project_id = find_on_remote(store, request.cwd, project_id, address, is_named=is_named, repair=repair)
    if not request.once and address != remotes.remembered(store).get(project_id):
        # A mistyped address must not take the place of one that works.
        remote = remotes.connect(store, address, project_id, is_named=is_named)
        remote.names(f"{store.project(project_id).name}/heads")
        remotes.remember(store, project_id, address, remote)
    report = sync_project(
        store, project_id, address, repair=repair, is_named=is_named, remember=not request.once
    )
    others = other_ids(store, project_id) if report.pushed else []
    return Synced(
        **structs.asdict(report),
        project_id=project_id,
        project_name=resolve_project(store, request.cwd, project_id, known=False).name,
        remote=address,
        remembered_before=before,
        other_ids=others,
    )


def forget_remote(store: Store, request: SyncRequest) -> Forgotten:
    if request.remote or request.once or request.repair:
        raise UsageError("--forget takes no REMOTE, --once or --repair.")
    project = resolve_project(store, request.cwd, request.project, known=False)
    before = remotes.remembered(store).get(project.id)
    remotes.remember(store, project.id, None)
    return Forgotten(project.id, project.name, before)


def sync_project(
    store: Store,
    project_id: int,
    address: str,
    *,
    repair: bool = False,
    unattended: bool = False,
    is_named: bool = False,
    remember: bool = False,
) -> SyncReport:
    """With `remember`, the way in which the remote was reached is kept once it has worked."""
    store.create()
    pairing = ProjectPairing(store, project_id, address)

    def steps(last: LastSync) -> SyncReport:
        remote = remotes.connect(store, address, project_id, is_named=is_named)
        actor = local_actor("memkit sync")
        report, pairings = SyncReport(), pairing.with_others()
        # All but the last sync twice, to receive what the later ones brought.
        for each in (*pairings, *pairings[:-1]):
            report = combined(report, each.project(remote).sync(actor, repair=repair))
            last.note(report)
            library.invite(store, project_id, actor)
            report = combined(report, each.library(remote).sync(actor, repair=repair))
        report.problems += library.withheld_warnings(store, project_id)
        if remember:
            remotes.remember(store, project_id, address, remote)
        return report

    return pairing.sync(steps, unattended=unattended)
