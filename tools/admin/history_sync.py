"""The operations behind `memkit sync --history`. They are here because a sync captures and erases too."""

import os
import shlex
from pathlib import Path

from msgspec import Struct, field, structs

from memkit.projections.rules import Rules
from memkit.store import machines
from memkit.store.errors import UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Actor
from memkit.store.store import PRIVATE_SPACES, Store
from memkit.store.sync import arrivals, keys, receipts
from memkit.store.sync.folder import FolderRemote
from memkit.store.sync.run import SyncReport
from memkit.tools.admin.erase.returning import Screen
from memkit.tools.admin.erase.targets import Excluded
from memkit.tools.capture.live import capture_all
from memkit.tools.common.machine import make_machine_id
from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import count
from memkit.tools.history.refresh import Refresher
from memkit.tools.sync import remotes
from memkit.tools.sync.history import Ask, HistoryPairing, join
from memkit.tools.sync.joined import Joined, joined, set_joined
from memkit.tools.sync.pairing import LastSync, combined

_NAME_CHARACTERS_MAX = 40


class HistorySyncRequest(Struct):
    # A folder or s3://bucket/prefix. With none, the remote that is remembered.
    remote: str | None = None
    # What to call this machine. At first it is the host's name.
    name: str | None = None
    once: bool = False
    repair: bool = False
    cwd: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and not (
            name.strip() and name.isprintable() and len(name) <= _NAME_CHARACTERS_MAX
        ):
            raise UsageError(f"give the machine a name of 1 to {_NAME_CHARACTERS_MAX} printable characters.")


class HistorySynced(SyncReport, kw_only=True):
    remote: str
    # The remote was empty, and has a key now.
    set_up: bool
    machine: str
    other_machines: list[str]
    # Those of them that have not taken every erasure.
    erasures_not_taken_by: list[str]
    remembered_before: str | None
    not_in_json = ("remembered_before",)


class HistoryForgotten(Struct):
    forgotten: str | None


class PassphraseChanged(Struct):
    remote: str


def sync_history(
    store: Store, request: HistorySyncRequest, ask: Ask, progress: Progress = SILENT
) -> HistorySynced:
    before, is_named = joined(store), request.remote is not None
    if request.remote is None:
        address = _require(before).remote
    else:
        address = remotes.address_of(store, request.remote, request.cwd)
    same = before if before and before.remote == address else None
    plain = remotes.connect(store, address, is_named=is_named, access=same.s3 if same else None)
    if store.exists():
        # A backup is refused before anyone is asked for a passphrase.
        store.create()
    entry, is_new = join(store, address, plain, before, ask)
    if is_named and isinstance(plain, FolderRemote):
        plain.prepare()
    store.create()
    make_machine_id()
    _introduce(store, request.name)
    # What another machine sent under a key that has given way is fetched before it is deleted.
    former = same if same and same.key != entry.key else None
    is_salvaged = former and not _exchange(HistoryPairing(store, former, plain), progress, LastSync()).behind
    if entry != before and not request.once:
        arrivals.set_arriving(store, not is_new)
        set_joined(store, entry)
    report = _sync(HistoryPairing(store, entry, plain), progress, repair=request.repair)
    # The one with which `join` looked for a key.
    report.traffic.requests += 1
    if former and is_salvaged and not report.ahead:
        keys.retire(plain, former.key, PRIVATE_SPACES)
    if request.once:
        arrivals.set_arriving(store, False)
    names = machines.machine_names(store.history)
    return HistorySynced(
        **structs.asdict(report),
        remote=address,
        set_up=is_new,
        machine=names.pop(store.machine()),
        other_machines=sorted(names.values()),
        erasures_not_taken_by=receipts.outstanding(store),
        remembered_before=before.remote if before else None,
    )


def sync_unattended(pairing: HistoryPairing) -> None:
    """For a server. What came is indexed at once, so that no later call has to."""
    _sync(pairing, SILENT, unattended=True)
    pairing.store.shared(Refresher).freshen()


def forget_history_remote(store: Store) -> HistoryForgotten:
    """The key goes too. The remote, and all that has come from it, stay."""
    if before := joined(store):
        set_joined(store, None)
        arrivals.set_arriving(store, False)
    return HistoryForgotten(before.remote if before else None)


def change_passphrase(store: Store, ask: Ask) -> PassphraseChanged:
    """This machine has the key, so the old passphrase is not needed. Only the key's file is sent."""
    pairing = HistoryPairing(store, entry := _require(joined(store)))
    latest = keys.keep(pairing.plain, entry.key, entry.key_file).file
    file = keys.wrap(entry.key, ask(True), latest.generation + 1)
    with pairing.lock(None):
        keys.change(pairing.plain, entry.key, file)
        set_joined(store, structs.replace(entry, key_file=file))
    return PassphraseChanged(entry.remote)


def _require(entry: Joined | None) -> Joined:
    if entry is None:
        raise UsageError(
            "your history has no remote yet. Name one: `memkit sync --history ~/Dropbox/memkit`, "
            "or `memkit sync --history s3://bucket/prefix`."
        )
    return entry


def _introduce(store: Store, name: str | None) -> None:
    known = machines.machine_names(store.history).get(store.machine())
    if known is None or name not in (None, known):
        with store.history.write(local_actor("memkit sync")) as writer:
            machines.introduce(writer, (name or os.uname().nodename.partition(".")[0] or "machine").strip())


def _sync(
    pairing: HistoryPairing, progress: Progress, *, repair: bool = False, unattended: bool = False
) -> SyncReport:
    store, entry = pairing.store, pairing.entry

    def steps(last: LastSync) -> SyncReport:
        kept = keys.keep(pairing.plain, entry.key, entry.key_file, repair=repair)
        if kept.file != entry.key_file and joined(store) == entry:
            set_joined(store, structs.replace(entry, key_file=kept.file))
        report = _exchange(pairing, progress, last, repair=repair, unattended=unattended)
        report.problems += kept.problems
        report.traffic.requests += 1
        return report

    return pairing.sync(steps, unattended=unattended)


def _exchange(
    pairing: HistoryPairing,
    progress: Progress,
    last: LastSync,
    *,
    repair: bool = False,
    unattended: bool = False,
) -> SyncReport:
    store, actor, report = pairing.store, local_actor("memkit sync"), SyncReport()
    excluded, between = Rules(store.history).exclusions(), _Between(store, actor, progress, unattended)
    for exchange in pairing.exchanges(between, progress):
        report = combined(report, exchange.sync(actor, repair=repair))
        last.note(report)
    report.blobs_erased += between.screen.blobs_erased
    for rule in Rules(store.history).exclusions():
        if rule not in excluded and (archived := Excluded(rule).conversations_in(store)):
            report.problems.append(
                f"an exclusion from another machine matches {count(archived, 'archived conversation')}. "
                f"To erase them: memkit exclude --erase {shlex.quote(rule.path)}"
            )
    return report


class _Between:
    """What happens between fetching and sending: a capture, which obeys the rules that have just come."""

    def __init__(self, store: Store, actor: Actor, progress: Progress, unattended: bool) -> None:
        self._store, self.screen = store, Screen(store, actor, progress)
        # A server captures by itself.
        self._is_capture_due = not unattended

    def __call__(self) -> None:
        if self._is_capture_due or self.screen.has_new_erasures():
            capture_all(self._store)
        self._is_capture_due = False
        self.screen.run()
