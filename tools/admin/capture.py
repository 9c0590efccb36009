"""Archiving and indexing whatever is new."""

from msgspec import Struct

from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.tools.capture.accounts import Account
from memkit.tools.common.text import count, size
from memkit.tools.history.refresh import Refresher


class Captured(Struct, rename="camel"):
    archived_files: int
    archived_bytes: int
    failed: list[Account]

    def summary(self) -> str:
        gained = f"Archived {size(self.archived_bytes)} from {count(self.archived_files, 'file')}."
        return gained if self.archived_files else "Nothing new to archive."


def capture(store: Store, progress: Progress = SILENT) -> Captured:
    refresher = store.shared(Refresher)
    refresher.progress = progress
    totals = refresher.refresh()
    return Captured(totals.files, totals.bytes, refresher.capture.failures())
