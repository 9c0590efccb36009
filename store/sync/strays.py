"""Files on a remote that sync did not put where they are, such as the copies that Dropbox leaves."""

from collections.abc import Callable

from msgspec import Struct


class Stray(Struct, frozen=True):
    # Relative to the remote, or absolute if it lies outside.
    path: str
    size: int
    # Changes whenever the content may have.
    stamp: str
    # Seconds since 1970.
    changed_at: float
    # It lies in the space's own folder or in a copy of that, so it is suspect even if it cannot be read.
    is_near: bool
    # It lies in something that a person may have made on purpose, such as a backup.
    is_kept: bool
    # Both may raise `RemoteError`. `read` takes the most bytes to return.
    read: Callable[[int], bytes]
    delete: Callable[[], None]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Leftover(Struct, frozen=True):
    """A place on a remote that holds erased text, or may."""

    path: str
    reason: str


class Inventory(Struct):
    """What a search of a whole remote found of one space."""

    # The names of the objects that are in their right place.
    segments: list[str] = []
    blobs: list[str] = []
    strays: list[Stray] = []
    unsearched: list[Leftover] = []
