"""Syncing one space with one remote. Every step can be interrupted, and the next sync goes on from it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from memkit.store import machines
from memkit.store.erasure import erasing
from memkit.store.errors import Damaged, StoreUnavailable
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Actor
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.store.sync import arrivals, incoming, leftovers, look, merging, pull, push, receipts
from memkit.store.sync.ledger import LedgerLost, open_ledger, remove_ledger
from memkit.store.sync.remote import Channel, Remote
from memkit.store.sync.run import Part, SyncReport, SyncRun


class Exchange(Struct, frozen=True):
    """The caller lets one process at a time use a ledger. The space's lock is never held for a request."""

    store: Store
    space: Space
    remote: Remote
    # The space's folder on the remote.
    prefix: str
    ledger: Path
    discard: erasing.Discard
    part: Part | None = None
    # For a private space: called between fetching and sending, to hide erased text that has turned up again.
    # That takes readers of transcripts, which the store lacks.
    screen: Callable[[], None] | None = None
    progress: Progress = SILENT

    def sync(self, actor: Actor, *, repair: bool = False) -> SyncReport:
        """With `repair`, everything on the remote is read, checked and mended."""

        def steps(run: SyncRun) -> None:
            if self._is_history:
                _claim(run, actor)
            look.look(run)
            self._take(run, actor)
            leftovers.look_for_late_objects(run)
            if run.listing is None and look.survey_is_due(run):
                look.survey(run)
                self._take(run, actor)
            # Forget segments that have become unreadable, so that their records are sent again.
            look.forget(run, [name for name in run.damaged | run.absent if run.ledger.is_live(name)])
            look.stop_waiting(run)
            # Flush before sending, or power loss could take from here a record that the remote has.
            self.space.log.flush()
            push.push(run, _condemn(run) if repair else set())
            if run.report.pushed or repair:
                merging.merge(run)
                run.ledger.save()

        if repair:
            remove_ledger(self.ledger)
        return self._run(steps)

    def compare(self) -> SyncReport:
        """How far apart the two are. Nothing moves."""

        def steps(run: SyncRun) -> None:
            leftovers.look_for_late_objects(run)
            look.look(run)
            leftovers.note(run)

        return self._run(steps)

    def last_known(self) -> SyncReport:
        """As `compare`, without asking the remote."""
        return self._run(lambda run: None)

    def _take(self, run: SyncRun, actor: Actor) -> None:
        self._note_arrivals(run)
        pull.pull(run)
        self._note_arrivals(run)
        if self.screen:
            self.screen()
        incoming.obey(run, self.store, actor, self.discard)
        if run.is_private:
            receipts.give(self.space, actor)
        run.ledger.catch_up()

    @property
    def _is_history(self) -> bool:
        return self.space is self.store.history

    def _note_arrivals(self, run: SyncRun) -> None:
        if self._is_history:
            arrivals.set_arriving(self.store, bool(look.missing(run) or pull.count_behind(run)))

    def _run(self, steps: Callable[[SyncRun], None]) -> SyncReport:
        for _ in range(2):
            with suppress(LedgerLost), open_ledger(self.ledger, self.space.log) as ledger:
                run = SyncRun(self.space, Channel(self.remote, self.prefix), ledger, self.part, self.progress)
                ledger.catch_up()
                steps(run)
                self._note_arrivals(run)
                return _finished(run)
        raise StoreUnavailable(f"{self.ledger} is damaged as soon as it is written. Check the disk.")


def _claim(run: SyncRun, actor: Actor) -> None:
    """Before any other machine's records come, so that this one's are never taken for theirs."""
    owners = machines.ownership(run.space)
    unsent = filter(None, map(run.ledger.local_record, run.ledger.unsent()))
    if unknown := [record.id for record in unsent if not owners.is_known(record)]:
        with run.space.write(actor) as writer:
            machines.claim(writer, unknown)
        run.ledger.catch_up()


def _condemn(run: SyncRun) -> set[str]:
    """Give up on what cannot be read, and return the segments that hold refused records."""
    channel, ledger = run.channel, run.ledger
    for name in sorted(run.damaged):
        channel.delete("segments", name)
    if lost := set(look.missing(run)) - run.newer:
        ledger.excuse(lost, announced=False)
        run.damaged.clear()
        run.problem(f"{len(lost):,} unreadable segments were given up. Each replica sends again what it has.")
    damaged = []
    for name in ledger.large_blobs():
        try:
            channel.read("blobs", name)
        except Damaged:
            damaged.append(name)
    push.restore_large_blobs(run, damaged)
    refused = [waiting[0] for waiting in map(ledger.waiting_record, run.refused) if waiting]
    return {name for record in refused if run.accepts(record) for name in ledger.holders(record.id)}


def _finished(run: SyncRun) -> SyncReport:
    report = run.report
    report.ahead, report.behind = len(push.unsent(run)), pull.count_behind(run)
    report.objects_missing = len(look.missing(run))
    report.blobs_to_confirm = len(erasing.hidden_blobs(run.space))
    report.leftovers = leftovers.remaining(run)
    if garbled := run.damaged - run.explained:
        run.problem(
            f"{len(garbled):,} of the remote's segments do not match their names: "
            "they are still arriving, or were damaged or rewritten."
        )
    return report
