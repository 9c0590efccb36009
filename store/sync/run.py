"""What the steps of one sync share."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from msgspec import Struct, field

from memkit.store.erasure.records import is_erasure
from memkit.store.errors import Damaged
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import PRIVATE_SPACES
from memkit.store.sync import segment
from memkit.store.sync.ledger import Ledger
from memkit.store.sync.remote import Channel, Oversized, Traffic
from memkit.store.sync.segment import NewerSegment, Segment
from memkit.store.sync.strays import Inventory, Leftover

# Problems that begin so were mended at once. They are kept until shown, since no sync finds them again.
LOSS = "the remote has lost"
_KEPT_BYTES_MAX = 128 * 1024 * 1024
# Bundles are fetched as they are needed, so few need be kept.
_KEPT_PRIVATE_BYTES_MAX = 32 * 1024 * 1024


class Part(Struct, frozen=True):
    """Limits a sync to some of a space's records, and the erasures that touch them."""

    # The local records that may leave.
    records: Callable[[], list[Record]]
    accepts: Callable[[Record], bool]


class SyncReport(Struct):
    """Counts are of records."""

    pulled: int = 0
    pushed: int = 0
    # What is left afterwards: here and not on the remote, and the reverse.
    ahead: int = 0
    behind: int = 0
    # Objects that others name, and that are absent or not whole.
    objects_missing: int = 0
    # Blobs that an incoming erasure deleted here, and those kept until someone confirms it.
    blobs_erased: int = 0
    blobs_to_confirm: int = 0
    # Objects, and stray copies of objects, that were deleted from the remote for holding erased text.
    objects_cleared: int = 0
    copies_cleared: int = 0
    leftovers: list[Leftover] = []
    problems: list[str] = []
    traffic: Traffic = field(default_factory=Traffic)


class SyncRun:
    def __init__(
        self, space: Space, channel: Channel, ledger: Ledger, part: Part | None, progress: Progress = SILENT
    ) -> None:
        self.space, self.channel, self.ledger, self.part = space, channel, ledger, part
        self.progress, self.is_private = progress, space.name in PRIVATE_SPACES
        self.report = SyncReport(traffic=channel.traffic)
        self.heads: list[str] = []
        # Every name in `segments/`, if they were listed.
        self.listing: list[str] | None = None
        self.inventory: Inventory | None = None
        # Segments that could not be read, by cause.
        self.absent: set[str] = set()
        self.damaged: set[str] = set()
        self.newer: set[str] = set()
        # Those of the damaged whose fault has been named.
        self.explained: set[str] = set()
        # Waiting records that this replica will not take, whatever else arrives.
        self.refused: set[str] = set()
        # A pull puts one here that fetches ahead.
        self.read_blob: Callable[[str], bytes | None] = partial(channel.read, "blobs")
        self._kept: dict[str, tuple[dict[str, bytes], int]] = {}
        self._kept_bytes = 0

    def problem(self, text: str) -> None:
        if text not in self.report.problems:
            self.report.problems.append(text)

    def accepts(self, record: Record) -> bool:
        return self.part is None or is_erasure(record) or self.part.accepts(record)

    def waiting(self, record_ids: list[str] | None = None) -> Iterator[Record]:
        """Records that are on the remote and not in the log: these, or all."""
        found = map(self.ledger.waiting_record, self.ledger.waiting() if record_ids is None else record_ids)
        return (waiting[0] for waiting in found if waiting)

    def dirty(self) -> set[str]:
        """The segments on the remote that hold erased text, or need a blob that does."""
        return {name for file in self.space.erasures().outdated for name in self.ledger.carriers(file)}

    def has_failed(self, name: str) -> bool:
        return name in self.absent or name in self.damaged or name in self.newer

    def fetch(self, names: list[str]) -> Iterator[tuple[str, Segment]]:
        """Segments, decoded one at a time. Those that cannot be had are noted, and left out."""
        for name, read in zip(names, self.channel.read_ahead("segments", names), strict=True):
            if fetched := self._decoded(name, read):
                if not fetched.bundle:
                    self._keep(name, fetched.bundled)
                yield name, fetched

    def is_kept(self, name: str) -> bool:
        return name in self._kept

    def bundled(self, name: str) -> dict[str, bytes]:
        """The blobs in a segment. They stay in memory only: a copy on disk would escape erasure."""
        if name not in self._kept and not self.has_failed(name):
            if bundle := self.ledger.bundle_of(name):
                self._keep(name, self._unbundled(bundle))
            else:
                next(self.fetch([name]), None)
        return self._kept[name][0] if name in self._kept else {}

    def large_blob(self, name: str) -> bytes | None:
        """None if it is absent or not whole."""
        try:
            return self.read_blob(name)
        except Oversized as error:
            self.problem(f"blob {name[:12]} was refused: {error}.")
        except Damaged:
            if self.is_private:
                self.problem(
                    "some of the remote's blobs fail their seal: they are still arriving, or were changed."
                )
        return None

    def _unbundled(self, bundle: str) -> dict[str, bytes]:
        with suppress(Damaged, NewerSegment):
            return segment.decode(self.large_blob(bundle) or b"", self.channel.prefix).bundled
        return {}

    def _decoded(self, name: str, read: Callable[[], bytes | None]) -> Segment | None:
        try:
            content = read()
        except Oversized as error:
            self._refuse(name, error)
            return None
        except Damaged:
            self.damaged.add(name)
            return None
        try:
            if content is not None:
                return segment.decode(content, self.channel.prefix)
            self.absent.add(name)
        except NewerSegment:
            self.newer.add(name)
            self.problem("part of the remote was written by a newer memkit. Upgrade to read it.")
        except Damaged as error:
            self._refuse(name, error)
        return None

    def _refuse(self, name: str, error: Damaged) -> None:
        self.damaged.add(name)
        self.explained.add(name)
        self.problem(f"segment {name[:12]} was refused: {error}.")

    def _keep(self, name: str, blobs: dict[str, bytes]) -> None:
        if name in self._kept:
            return
        size = sum(len(content) + 200 for content in blobs.values())
        bytes_max = _KEPT_PRIVATE_BYTES_MAX if self.is_private else _KEPT_BYTES_MAX
        while self._kept and self._kept_bytes + size > bytes_max:
            self._kept_bytes -= self._kept.pop(next(iter(self._kept)))[1]
        self._kept[name] = (blobs, size)
        self._kept_bytes += size
