"""Saying what the first capture copies, before it begins."""

from memkit.projections.rules import Rules
from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.tools.capture.watch import LiveFile
from memkit.tools.common.text import count, size


def announce_first_run(store: Store, pending: list[LiveFile], progress: Progress) -> None:
    if progress is SILENT or not pending or any(r.kind == "snapshot" for r in store.history.records()):
        return
    # Which files an exclusion covers is known only once they are read.
    unless = ", except what you excluded" if Rules(store.history).has_exclusions else ""
    progress.note(f"First run: copying these conversations into {store.path}{unless}")
    for root in sorted({file.root for file in pending}):
        sizes = [file.size for file in pending if file.root == root]
        progress.note(
            f"  {root.origin:<12} {count(len(sizes), 'file'):>11} {size(sum(sizes)):>9}  {root.folder}"
        )
    progress.note(
        "The originals are only read. `memkit exclude` keeps a project out; `memkit erase` removes text.\n"
    )
