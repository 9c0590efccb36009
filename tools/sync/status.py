"""How far each project is from its remote."""

import threading
import time
from datetime import UTC, datetime
from functools import reduce

import msgspec

from memkit.store.erasure.erasing import hidden_blobs
from memkit.store.errors import Busy
from memkit.store.store import Store
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.strays import Leftover
from memkit.tools.common.text import count
from memkit.tools.sync import remotes
from memkit.tools.sync.pairing import Pairing, cause_of, combined, leftover_warnings

WAIT_S = 2.0


class RemoteStatus(msgspec.Struct):
    project_id: int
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
        return lines + [f"  {note}" for note in notes if note]


def leftover_note(places: int) -> str:
    return f"erased text may remain in {count(places, 'place')}"


def confirmation_note(texts: int) -> str | None:
    if not texts:
        return None
    hidden = count(texts, "stored text")
    return f"incoming erasures hide {hidden}. To delete them here, run `memkit erase --confirm`."


def sync_status(store: Store, wait_s: float = WAIT_S) -> list[RemoteStatus]:
    """Asks every remote at once, and gives up on those that take longer than `wait_s`."""
    if not store.exists():
        return []
    pairings = [Pairing(store, *remembered) for remembered in sorted(remotes.remembered(store).items())]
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
                remote = remotes.connect(pairing.store, pairing.address, pairing.project_id)
                exchanges = [e for p in pairing.with_others() for e in (p.project(remote), p.library(remote))]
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
        return RemoteStatus(
            project_id=pairing.project_id,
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
