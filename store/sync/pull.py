"""Taking records from a remote, once they have been checked and their blobs are at hand."""

import time
from collections.abc import Callable

from memkit.store import machines
from memkit.store.errors import Damaged
from memkit.store.record import Actor, Record
from memkit.store.sync import history_order, look
from memkit.store.sync.run import SyncRun

# An honest clock leads by at most the number of records not yet seen. With this bound it would take
# 2**29 records to use up the clock, where one could otherwise stop every later write.
CLOCK_LEAD_MAX = 2**24
# Each replica label has log files of its own, and every write looks at all of them.
LABELS_MAX = 2048
# A record's blobs are held in memory until it is written.
RECORD_BYTES_MAX = 512 * 1024 * 1024
# How long a record waits for its predecessor, so that files in transit leave no gap in the log.
PREDECESSOR_WAIT_S = 15 * 60
# A batch is written under the space's lock, so these bound how long a tool can be kept waiting.
_BATCH_RECORDS = 250
_BATCH_BYTES = 8 * 1024 * 1024


def pull(run: SyncRun) -> None:
    with run.progress.step(f"Fetching {run.space.name}", len(run.ledger.waiting())) as advanced:
        puller = _Puller(run, advanced)
        # A record may be what another was waiting for.
        while puller.take_all():
            pass
    for lost, replica in puller.gaps.items():
        if lost not in puller.torn and run.ledger.place_of(lost) is None:
            run.problem(f"records that replica {replica} wrote are lacking. Those after them were taken.")


def count_behind(run: SyncRun) -> int:
    return sum(run.accepts(record) for record in run.waiting() if record.id not in run.refused)


class _Puller:
    def __init__(self, run: SyncRun, advanced: Callable[[int], None]) -> None:
        self.run, self.ledger, self.advanced = run, run.ledger, advanced
        self.is_history, self.owners = run.space.name == "history", machines.ownership(run.space)
        self.labels = {file.label for file in run.space.log.files()}
        self.erasures = run.space.erasures()
        self.batch: dict[str, Record] = {}
        self.blobs: dict[str, bytes] = {}
        self.batch_bytes = 0
        # Blobs that were asked for in vain.
        self.lacking: set[str] = set()
        # Predecessors that never came, with their replicas; and those that power loss explains.
        self.gaps: dict[str, str] = {}
        self.torn: set[str] = set()
        self.is_incomplete = bool(look.missing(run))

    def take_all(self) -> bool:
        before = self.run.report.pulled
        refusals: dict[str, str] = {}
        for wave in history_order.waves(self.run) if self.is_history else [self.ledger.waiting()]:
            if self.is_history:
                self.run.read_blob = history_order.fetching_ahead(self.run, wave)
            refusals |= self._take(wave)
        if self.run.report.pulled > before and self.ledger.waiting():
            return True
        self.run.refused = set(refusals)
        for fault in sorted(set(refusals.values()) - {""}):
            ids = [record_id for record_id in refusals if refusals[record_id] == fault]
            more = f" and {len(ids) - 1:,} more were" if len(ids) > 1 else " was"
            self.run.problem(f"record {ids[0][:12]}{more} refused: {fault}.")
        return False

    def _take(self, record_ids: list[str]) -> dict[str, str]:
        """Returns those that are refused, with the reason."""
        refusals, were_rules = {}, True
        for record, since in filter(None, map(self.ledger.waiting_record, record_ids)):
            # Erasures come into force before the records that they cover are looked at.
            if were_rules and not record.is_rule:
                self._adopt()
            were_rules = record.is_rule
            if not self.run.accepts(record):
                refusals[record.id] = ""
            elif fault := self._fault(record):
                refusals[record.id] = fault
            elif not self._must_wait(record, since) and self._gather(record):
                self._add(record)
        self._adopt()
        return refusals

    def _must_wait(self, record: Record, since: float) -> bool:
        if self.is_history and history_order.must_wait(self.run, self.owners, record, self._place_of):
            return True
        return self._awaits_predecessor(record, since)

    def _place_of(self, record_id: str) -> tuple[str, int] | None:
        record = self.batch.get(record_id)
        return (record.replica, record.clock) if record else self.ledger.place_of(record_id)

    def _fault(self, record: Record) -> str | None:
        if record.clock > self.ledger.state.clock + CLOCK_LEAD_MAX:
            return "its clock is impossibly far ahead"
        if record.replica not in self.labels and len(self.labels) >= LABELS_MAX:
            return f"the project already has {LABELS_MAX:,} series of records"
        place = self._place_of(record.prev) if record.prev else None
        if place and not (place[0] == record.replica and place[1] < record.clock):
            return "it does not follow the record that it names as its predecessor"
        return None

    def _lacks_predecessor(self, record: Record) -> bool:
        # Part of a space has gaps by design, and so have other machines' chains while a history arrives.
        if self.is_history and (record.kind == machines.CLAIM or self.owners.other(record)):
            return False
        return bool(record.prev and self.run.part is None and self._place_of(record.prev) is None)

    def _awaits_predecessor(self, record: Record, since: float) -> bool:
        if not self._lacks_predecessor(record) or not 0 <= time.time() - since < PREDECESSOR_WAIT_S:
            return False
        return self.is_incomplete or self.ledger.waiting_record(record.prev or "") is not None

    def _gather(self, record: Record) -> bool:
        found = {}
        for name in dict.fromkeys(record.all_blobs):
            files = self.erasures.files_for(name)
            if name in self.blobs or not files:
                continue
            try:
                # A blob that is here is written again, since an erasure may remove it as unused first.
                content: bytes | None = self.run.space.read(name)
            except Damaged:
                content = None if name in self.lacking else download(self.run, files, record)
            if content is None:
                self.lacking.add(name)
                return False
            found[name] = content
            if sum(map(len, found.values())) > RECORD_BYTES_MAX:
                self.run.problem(
                    f"record {record.id[:12]} was refused: its blobs are over {RECORD_BYTES_MAX >> 20} MiB."
                )
                return False
        self.blobs |= found
        self.batch_bytes += len(record.line) + sum(map(len, found.values()))
        return True

    def _add(self, record: Record) -> None:
        if record.prev and self._lacks_predecessor(record):
            self.gaps[record.prev] = record.replica
        self.torn.update(record.torn)
        self.batch[record.id] = record
        self.labels.add(record.replica)
        if len(self.batch) >= _BATCH_RECORDS or self.batch_bytes >= _BATCH_BYTES:
            self._adopt()

    def _adopt(self) -> None:
        if not self.batch:
            return
        with self.run.space.write(Actor()) as writer:
            # A sync with another remote may have brought some of them meanwhile.
            self.ledger.catch_up()
            records = [r for r in self.batch.values() if self.ledger.place_of(r.id) is None]
            for name, content in self.blobs.items():
                writer.restore(name, content)
            writer.adopt(records)
        self.ledger.catch_up()
        self.run.report.pulled += len(records)
        self.advanced(len(records))
        if any(record.kind == machines.CLAIM for record in records):
            self.owners = machines.ownership(self.run.space)
        self.batch, self.blobs, self.batch_bytes = {}, {}, 0
        if self.erasures.stamp != self.run.space.erasure_stamp():
            self.erasures = self.run.space.erasures()
            self.lacking.clear()


def download(run: SyncRun, files: list[str], record: Record | None = None) -> bytes | None:
    for holder in run.ledger.holders(record.id) if record else ():
        if bundled := next((file for file in files if file in run.bundled(holder)), None):
            return run.bundled(holder)[bundled]
    for file in files:
        carriers = run.ledger.carriers(file)
        if any(carriers.values()) and (content := run.large_blob(file)) is not None:
            return content
        for carrier in sorted(
            (c for c, large in carriers.items() if not large), key=run.is_kept, reverse=True
        ):
            if file in run.bundled(carrier):
                return run.bundled(carrier)[file]
    return None
