"""How far each project, and the history, is from its remote."""

import threading
import time
from datetime import UTC, datetime
from functools import reduce

import msgspec

from memkit.store.erasure.erasing import hidden_blobs
from memkit.store.errors import Busy
from memkit.store.machines import machine_names
from memkit.store.store import Store
from memkit.store.sync import receipts
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.strays import Leftover
from memkit.tools.common.text import count
from memkit.tools.sync import remotes
from memkit.tools.sync.history import HistoryPairing
from memkit.tools.sync.joined import joined
from memkit.tools.sync.pairing import Pairing, ProjectPairing, cause_of, combined, leftover_warnings

WAIT_S = 2.0


class RemoteStatus(msgspec.Struct):
    # None for the history.
    project_id: int | None
    remote: str
    # Records here that the remote lacks, and the reverse.
    ahead: int
    behind: int
    # False if the remote did not answer in time, so that `behind` is as last seen.
    reached: bool
    synced_at: str | None
    # Why the remote could not be asked now, or else why the last sync failed.
    error: str | None
    problems: list[str]
    # Texts that incoming erasures hide, and that stay on this disk until someone confirms.
    erasures_to_confirm: int
    leftovers: list[Leftover]
    # For the history: every machine's name, and those that have not taken every erasure.
    machines: list[str] = []
    erasures_not_taken_by: list[str] = []

    def lines(self) -> list[str]:
        gaps = [f"{count(self.ahead, 'record')} to send"] * bool(self.ahead)
        gaps += [f"{count(self.behind, 'record')} to fetch"] * bool(self.behind)
        gaps += [leftover_note(len(self.leftovers))] * bool(self.leftovers)
        state = ", ".join(gaps) or "up to date"
        if not self.reached:
            state += ", as far as is known"
        lines = [
            f"{self.remote}: {state} ({f'synced {self.synced_at}' if self.synced_at else 'never synced'})"
        ]
        notes = [self.error, *self.problems, confirmation_note(self.erasures_to_confirm)]
        if self.project_id is None:
            machines = f"it holds the encrypted history of {', '.join(self.machines)}."
            notes = [machines, *notes, not_taken_note(self.erasures_not_taken_by)]
        return lines + [f"  {note}" for note in notes if note]


def leftover_note(places: int) -> str:
    return f"erased text may remain in {count(places, 'place')}"


def not_taken_note(machines: list[str]) -> str | None:
    return f"erasures have not yet been taken by {', '.join(machines)}." if machines else None


def confirmation_note(texts: int) -> str | None:
    if not texts:
        return None
    hidden = count(texts, "stored text")
    return f"incoming erasures hide {hidden}. To delete them here, run `memkit erase --confirm`."


def sync_status(store: Store, wait_s: float = WAIT_S) -> list[RemoteStatus]:
    """Asks every remote at once, and gives up on those that take longer than `wait_s`."""
    if not store.exists():
        return []
    pairings: list[Pairing] = [
        ProjectPairing(store, *own) for own in sorted(remotes.remembered(store).items())
    ]
    if entry := joined(store):
        pairings.append(HistoryPairing(store, entry))
    probes = [_Probe(pairing) for pairing in pairings]
    deadline = time.monotonic() + wait_s
    for probe in probes:
        probe.start()
    for probe in probes:
        probe.join(max(0, deadline - time.monotonic()))
    return [probe.status() for probe in probes]


class _Probe(threading.Thread):
    def __init__(self, pairing: Pairing) -> None:
        super().__init__(daemon=True)
        self.pairing = pairing
        self.reached = self.is_busy = False
        self.error: str | None = None

    def run(self) -> None:
        pairing = self.pairing
        try:
            with pairing.lock(WAIT_S / 2):
                exchanges = pairing.exchanges()
                # First without the remote, so that `ahead` is right even if it never answers.
                for measure in (Exchange.last_known, Exchange.compare):
                    last = pairing.last_sync()
                    last.note(reduce(combined, map(measure, exchanges)))
                    pairing.save(last)
                self.reached = True
        except Busy:
            self.is_busy = True
        except Exception as error:
            self.error = cause_of(error)

    def status(self) -> RemoteStatus:
        pairing, last = self.pairing, self.pairing.last_sync()
        synced = datetime.fromtimestamp(last.synced_at, UTC) if last.synced_at else None
        silence = "a sync is under way." if self.is_busy else "the remote did not answer in time."
        store, project_id = pairing.store, pairing.project_id if isinstance(pairing, ProjectPairing) else None
        return RemoteStatus(
            project_id=project_id,
            machines=[] if project_id else sorted(machine_names(store.history).values()),
            erasures_not_taken_by=[] if project_id else receipts.outstanding(store),
            remote=pairing.address,
            ahead=last.ahead,
            behind=last.behind,
            reached=self.reached,
            synced_at=synced.strftime("%Y-%m-%dT%H:%M:%SZ") if synced else None,
            error=self.error or last.error or (None if self.reached else silence),
            problems=last.problems + leftover_warnings(pairing.address, last.leftovers),
            leftovers=last.leftovers,
            erasures_to_confirm=sum(len(hidden_blobs(space)) for space in pairing.spaces),
        )
