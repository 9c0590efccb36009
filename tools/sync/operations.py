"""Syncing a project with a remote."""

import time
from pathlib import Path

from memkit.projections.cache import discard_caches
from memkit.store.erasure import erasing
from memkit.store.errors import UsageError
from memkit.store.space import log_stamp
from memkit.store.store import Store
from memkit.store.sync.run import LOSS, Report
from memkit.tools.common.repository import local_actor
from memkit.tools.sync import remotes
from memkit.tools.sync.pairing import Pairing, cause_of, combined, leftover_warnings
from memkit.tools.team import library


def choose_remote(store: Store, project_id: int, typed: str | None, cwd: Path, *, remember: bool) -> str:
    """The address of the remote that a person named, else of the one remembered."""
    known = remotes.remembered(store).get(project_id)
    if typed is None:
        if known is None:
            raise UsageError(
                "this project has no remote yet. Name one: `memkit sync ~/Dropbox/memkit`, "
                "or `memkit sync s3://bucket/prefix`."
            )
        return known
    address = remotes.address_of(store, typed, cwd)
    store.create()
    remote = remotes.connect(store, address, project_id, prepare=True, is_named=True)
    if remember and address != known:
        # A mistyped address must not take the place of one that works.
        remote.names(f"{store.project(project_id).name}/heads")
        remotes.remember(store, project_id, address, remote)
    return address


def sync_project(
    store: Store,
    project_id: int,
    address: str,
    *,
    repair: bool = False,
    unattended: bool = False,
    is_named: bool = False,
    remember: bool = False,
) -> Report:
    """If `unattended`, it raises `Busy` rather than wait for another sync, and saves its problems.

    With `remember`, the way in which the remote was reached is kept once it has worked.
    """
    store.create()
    pairing = Pairing(store, project_id, address)
    with pairing.lock(0 if unattended else None):
        outcome = pairing.outcome()
        outcome.tried_at, outcome.log_stamp = time.time(), log_stamp(pairing.spaces)
        outcome.problems = [problem for problem in outcome.problems if problem.startswith(LOSS)]
        try:
            erasing.finish(store, discard_caches)
            remote = remotes.connect(store, address, project_id, is_named=is_named)
            actor = local_actor("memkit sync")
            report, pairings = Report(), pairing.with_others()
            # The earlier ones come twice, to get what the later ones brought.
            for each in (*pairings, *pairings[:-1]):
                report = combined(report, each.project(remote).sync(actor, repair=repair))
                outcome.note(report)
                library.invite(store, project_id, actor)
                report = combined(report, each.library(remote).sync(actor, repair=repair))
            report.problems += library.withheld_warnings(store, project_id)
        except Exception as error:
            outcome.failures, outcome.error = outcome.failures + 1, cause_of(error)
            pairing.save(outcome)
            raise
        outcome.note(report)
        outcome.synced_at, outcome.failures, outcome.error = time.time(), 0, None
        if not unattended:
            report.problems = outcome.problems
            outcome.problems = [problem for problem in report.problems if not problem.startswith(LOSS)]
        pairing.save(outcome)
        if remember:
            remotes.remember(store, project_id, address, remote)
        # Not saved with the other problems, which `status` would go on showing after the files are gone.
        report.problems = report.problems + leftover_warnings(address, report.leftovers)
        return report
