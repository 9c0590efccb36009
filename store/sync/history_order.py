"""The order in which a history's records are taken from a remote, and what each must wait for."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from memkit.store import machines, snapshot
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.sync.run import SyncRun

# The newest files come first, up to these totals, and then all the rest. Within such a wave the order is
# the log's. There are few, since each wave starts another log file, and every write looks at all of those.
_WAVE_BYTES = (16_000_000, 256_000_000)
_FETCHED_AT_ONCE = 16


def waves(run: SyncRun) -> list[list[str]]:
    """The ids of the waiting records: rules, then the snapshots of the newest files, then the rest."""
    owners, rules = machines.ownership(run.space), []
    others: list[tuple[tuple[int, str], str]] = []
    changed_ms: dict[str, int] = {}
    sizes: Counter[str] = Counter()
    for record in run.waiting():
        if record.is_rule:
            rules.append(record.id)
            continue
        # This machine's own come in the order of their chain, where a gap would be a loss.
        is_own = owners.is_known(record) and not owners.other(record)
        file = ""
        with suppress(Damaged):
            if record.kind == snapshot.KIND and not is_own:
                taken = snapshot.snapshot_of(record)
                file = taken.source
                changed_ms[file] = max(changed_ms.get(file, 0), taken.modified_ms)
                sizes[file] += sum(taken.lengths)
        others.append((record.order, file))
    wave_of, total = {}, 0
    for file in sorted(sizes, key=lambda file: -changed_ms[file]):
        wave_of[file] = sum(total >= limit for limit in _WAVE_BYTES)
        total += sizes[file]
    found: list[list[str]] = [[] for _ in range(len(_WAVE_BYTES) + 1)]
    for (_, record_id), file in sorted(others):
        found[wave_of.get(file, -1)].append(record_id)
    return [rules, *found]


def must_wait(run: SyncRun, owners: machines.Ownership, record: Record, has: Callable[[str], object]) -> bool:
    """A record is not taken before it is known whose it is, nor a snapshot before the bytes that it keeps."""
    if not owners.is_known(record):
        return True
    parent = record.data.get("parent") if record.kind == snapshot.KIND and record.data.get("kept") else None
    if not isinstance(parent, str) or has(parent):
        return False
    marks = run.space.recent_erasures().marks
    return parent not in marks.given_up and parent not in marks.snapshots


def fetching_ahead(run: SyncRun, record_ids: list[str]) -> Callable[[str], bytes | None]:
    """A reader of large blobs which, with each, asks for those that these records will need next."""
    read = partial(run.channel.read, "blobs")
    if run.channel.remote.concurrency < 2:
        return read
    needed = dict.fromkeys(name for record in run.waiting(record_ids) for name in record.blobs)
    names = [n for n in needed if any(run.ledger.carriers(n).values()) and not run.space.blobs.has(n)]
    places = {name: place for place, name in enumerate(names)}
    ready: dict[str, Callable[[], bytes | None]] = {}

    def read_ahead(name: str) -> bytes | None:
        if name not in ready and name in places:
            window = names[places[name] : places[name] + _FETCHED_AT_ONCE]
            ready.clear()
            ready.update(zip(window, run.channel.read_ahead("blobs", window), strict=True))
        return ready.pop(name)() if name in ready else read(name)

    return read_ahead
