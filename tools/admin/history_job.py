"""What a server does for the history's remote."""

from collections.abc import Iterator
from functools import partial

from memkit.store.store import Store
from memkit.tools.sync.background import Job
from memkit.tools.sync.joined import joined


def history_jobs(store: Store) -> Iterator[Job]:
    if entry := joined(store):
        # Imported late: a server whose history is not synced never pays for it.
        from memkit.tools.admin.history_sync import sync_unattended
        from memkit.tools.sync.history import HistoryPairing

        pairing = HistoryPairing(store, entry)
        yield Job("history", pairing, partial(sync_unattended, pairing))
