"""A remote as a source of good copies for a repair. It is only read."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence

from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import PRIVATE_SPACES
from memkit.store.sync import look, pull
from memkit.store.sync.ledger import Ledger
from memkit.store.sync.remote import Channel, Remote, RemoteError
from memkit.store.sync.run import SyncRun


class RemoteSource:
    """Serves these spaces, and the projects' part of the library. A remote that fails gives nothing more."""

    def __init__(self, remote: Remote, spaces: list[Space], warn: Callable[[str], None]) -> None:
        self._remote, self._warn = remote, warn
        self._prefixes = {space.name: [space.name] for space in spaces} | {
            "library": [f"{space.name}/library" for space in spaces if space.name not in PRIVATE_SPACES]
        }
        self._runs: dict[str, list[SyncRun]] = {}

    def records(self, space: Space) -> Iterator[Record]:
        ledgers = [run.ledger for run in self._runs_of(space)]
        offered = [w[0] for ledger in ledgers for w in map(ledger.waiting_record, ledger.waiting()) if w]
        clock = 0
        for record in sorted(offered, key=lambda record: record.order):
            if record.clock > clock + pull.CLOCK_LEAD_MAX:
                return
            clock = record.clock
            yield record

    def contents(self, space: Space, name: str, users: Sequence[Record]) -> Iterator[bytes]:
        try:
            for run in self._runs_of(space):
                if (content := pull.download(run, space.erasures().files_for(name))) is not None:
                    yield content
        except RemoteError as error:
            self._give_up(error)

    def _runs_of(self, space: Space) -> list[SyncRun]:
        if space.name not in self._runs:
            try:
                self._runs[space.name] = [self._read(space, p) for p in self._prefixes.get(space.name, ())]
            except RemoteError as error:
                self._give_up(error)
        return self._runs.get(space.name, [])

    def _read(self, space: Space, prefix: str) -> SyncRun:
        # A ledger that never reads the log has every record of the remote waiting.
        ledger = Ledger(sqlite3.connect(":memory:"), space.log, "")
        run = SyncRun(space, Channel(self._remote, prefix), ledger, None)
        look.survey(run)
        return run

    def _give_up(self, error: RemoteError) -> None:
        self._prefixes, self._runs = {}, {}
        self._warn(str(error))
