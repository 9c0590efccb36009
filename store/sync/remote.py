"""What sync asks of a remote, and the part of one that holds a space."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Literal, Protocol, TypeVar

import zstandard
from msgspec import Struct

from memkit.store.blobs import BLOB_BYTES_MAX, unpack
from memkit.store.errors import Damaged, MemkitError
from memkit.store.sync.strays import Inventory, Stray

T = TypeVar("T")
R = TypeVar("R")

Area = Literal["heads", "segments", "blobs"]

# Where a remote keeps its owner's private spaces, apart from any team's projects.
SEALED_FOLDER = "private"
NAMES_MAX = 2_000_000
# zstd makes incompressible content slightly larger.
OBJECT_BYTES_MAX = BLOB_BYTES_MAX + BLOB_BYTES_MAX // 128
_AHEAD_BYTES_MAX = 8 * 1024 * 1024


class RemoteError(MemkitError):
    """The remote cannot be reached, read or written."""


class Oversized(Damaged):
    def __init__(self) -> None:
        super().__init__(f"it is over {BLOB_BYTES_MAX >> 20} MiB")


class Remote(Protocol):
    """Keys are paths joined by `/`. Every call may raise `RemoteError`."""

    # How many requests are worth having in flight.
    concurrency: int

    def names(self, folder: str) -> list[str]:
        """What is directly in a folder; it need not go on past `NAMES_MAX`."""

    def size(self, key: str) -> int | None: ...

    def get(self, key: str, bytes_max: int) -> bytes | None:
        """None if there is no such object, and empty if it is too large."""

    def put(self, key: str, data: bytes) -> None:
        """Whole or not at all."""

    def delete(self, key: str) -> None: ...

    def flush(self, folder: str) -> None:
        """Make the puts and deletes in a folder durable."""

    def search(self, prefix: str) -> Inventory | None:
        """Every file of a space, also copies in the wrong place. None if listing would cost requests."""


class Traffic(Struct):
    requests: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


class Channel:
    """The objects of one space on a remote. Whatever it returns has been checked against its name."""

    def __init__(self, remote: Remote, prefix: str) -> None:
        self.remote, self.prefix = remote, prefix
        self.traffic = Traffic()
        self._traffic_lock = threading.Lock()

    def names(self, area: Area) -> list[str]:
        names = self.remote.names(f"{self.prefix}/{area}")
        # S3 lists a thousand names to a page.
        self._count(requests=1 + max(0, len(names) - 1) // 1000)
        if len(names) > NAMES_MAX:
            raise RemoteError(f"{self.prefix}/{area} on the remote holds more than {NAMES_MAX:,} objects.")
        return names

    def size(self, area: Area, name: str) -> int | None:
        self._count()
        return self.remote.size(f"{self.prefix}/{area}/{name}")

    def read(self, area: Area, name: str) -> bytes | None:
        """None if it is not there. Raises `Damaged` if it is not whole."""
        packed = self._get(area, name, OBJECT_BYTES_MAX)
        if packed == b"" and (self.size(area, name) or 0) > OBJECT_BYTES_MAX:
            raise Oversized
        return _unpacked(name, packed)

    def read_ahead(self, area: Area, names: list[str]) -> list[Callable[[], bytes | None]]:
        """A `read` for each. Small objects are downloaded now, side by side; none is decompressed yet."""
        found = self.each(lambda name: self._get(area, name, _AHEAD_BYTES_MAX), names)
        return [
            partial(self.read, area, name) if packed == b"" else partial(_unpacked, name, packed)
            for name, packed in zip(names, found, strict=True)
        ]

    def put(self, area: Area, name: str, packed: bytes) -> None:
        self._count(sent=len(packed))
        self.remote.put(f"{self.prefix}/{area}/{name}", packed)

    def delete(self, area: Area, name: str) -> None:
        self._count()
        self.remote.delete(f"{self.prefix}/{area}/{name}")

    def flush(self, area: Area) -> None:
        self.remote.flush(f"{self.prefix}/{area}")

    def stray(self, area: Area, name: str) -> Stray:
        """Something that a listing showed, and that is no object."""
        size = self.size(area, name) or 0

        def read(bytes_max: int) -> bytes:
            return (self._get(area, name, OBJECT_BYTES_MAX) or b"")[:bytes_max]

        # Nothing tells whether it has changed, so its stamp is never the same twice.
        now = time.time()
        path = f"{self.prefix}/{area}/{name}"
        return Stray(path, size, str(now), now, True, False, read, partial(self.delete, area, name))

    def each(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Make requests side by side. Daemon threads: a pool would hold up the exit of a server."""
        jobs = list(enumerate(items))
        if min(len(jobs), self.remote.concurrency) < 2:
            return [request(item) for _, item in jobs]
        queue = iter(jobs)
        results: dict[int, R] = {}
        failures: list[BaseException] = []

        def work() -> None:
            try:
                while not failures and (job := next(queue, None)):
                    results[job[0]] = request(job[1])
            except BaseException as error:
                failures.append(error)

        threads = [threading.Thread(target=work, daemon=True) for _ in jobs[: self.remote.concurrency]]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]
        return [results[number] for number, _ in jobs]

    def _get(self, area: Area, name: str, bytes_max: int) -> bytes | None:
        packed = self.remote.get(f"{self.prefix}/{area}/{name}", bytes_max)
        self._count(received=len(packed or b""))
        return packed

    def _count(self, requests: int = 1, sent: int = 0, received: int = 0) -> None:
        with self._traffic_lock:
            self.traffic.requests += requests
            self.traffic.bytes_sent += sent
            self.traffic.bytes_received += received


def _unpacked(name: str, packed: bytes | None) -> bytes | None:
    if packed is None:
        return None
    with suppress(zstandard.ZstdError):
        if zstandard.frame_content_size(packed) > BLOB_BYTES_MAX:
            raise Oversized
    return unpack(name, packed)
