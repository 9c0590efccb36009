"""Merging small segments, so that a new replica need not make a request for every sync there ever was."""

from contextlib import suppress

from memkit.store.sync import push
from memkit.store.sync.remote import RemoteError
from memkit.store.sync.run import SyncRun

# This many of a size are merged. A record is then sent at most three times, or a little more often if it
# is nearly alone in its segment.
MERGED_AT = 16
_SIZES = (range(MERGED_AT), range(MERGED_AT, MERGED_AT**2))
_SMALL_BYTES_MAX = 1024 * 1024


def merge(run: SyncRun) -> None:
    """It uses only what every release reads: the records are sent again, and their old segments replaced."""
    small = run.ledger.small_segments(_SMALL_BYTES_MAX)
    for size in _SIZES:
        alike = [name for name, records in small.items() if records in size]
        if len(alike) >= MERGED_AT and len(whole := [n for n in alike if _is_here(run, n)]) >= MERGED_AT:
            _merge(run, whole + [name for name in _delete_replaced(run) if _is_here(run, name)])
            return


def _merge(run: SyncRun, names: list[str]) -> None:
    ledger = run.ledger
    records = {record for name in names for record in ledger.records_in(name)}
    before = set(ledger.live())
    push.send(run, sorted(records, key=lambda record: ((ledger.place_of(record) or ("", 0))[1], record)))
    # Only a newer segment counts. Two replicas that merge at once could otherwise rely on each other's old.
    moved = {record for record in records if push.is_held(run, record, besides=before)}
    push.replace(run, [name for name in names if moved.issuperset(ledger.records_in(name))])


def _delete_replaced(run: SyncRun) -> list[str]:
    """Delete what earlier merges replaced, and return those that hold a record which no other does.

    They have waited until now because a folder's changes reach other machines in any order, and a deletion
    that arrived before the merged segment would look like a loss.
    """
    ledger = run.ledger
    replaced = ledger.replaced()
    needed = [n for n in replaced if not all(push.is_held(run, record) for record in ledger.records_in(n))]
    # They cost only requests, so a replica that may not delete leaves them.
    with suppress(RemoteError):
        push.delete_segments(run, [name for name in replaced if name not in needed])
    return needed


def _is_here(run: SyncRun, name: str) -> bool:
    records = run.ledger.records_in(name)
    return all(map(run.ledger.place_of, records)) and push.sendable(run, records) == records
