"""What parsing a snapshot gives: frames that depend on no other file, and hold no id of the catalogue.

They pass through a spool file, so that a worker can make them and a long file needs little memory.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from memkit.projections.evidence.action_rows import ActionRow
from memkit.projections.evidence.tables import Shape
from memkit.projections.formats.model import Flaw, Revert, Session
from memkit.store.snapshot import Chunk, Source

# A workdir, and its project's folder and identity.
PlaceName = tuple[str, str, str]
# A git branch and a model. Either may be empty.
SettingName = tuple[str, str]


class Bookmark(NamedTuple):
    """What is needed to go on from a file's latest snapshot."""

    record: str
    size: int
    chunks: list[Chunk]
    state: bytes | None = None
    tree: bytes | None = None
    nodes: bytes = b""


class Opening(NamedTuple):
    source: Source
    # False if the snapshot only appends to the latest strand.
    starts_strand: bool
    added_chunks: list[Chunk]
    # True if the file is read from its start, so that records of this same strand come again.
    is_read_whole: bool


class Title(NamedTuple):
    rank: int
    text: str
    row: int


@dataclass
class Texts:
    """Some texts of one thread, in the order of the file."""

    session: Session
    # The numbers of a shape, a place and a setting in the lists below; then the rest of a `Span`.
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    places: list[PlaceName] = field(default_factory=list)
    settings: list[SettingName] = field(default_factory=list)
    # For each row of talk, its terms; for each of activity, the size of its text.
    terms: list[bytes] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    # Where in the text spool the activity's texts lie, one after another.
    spooled_at: int = 0
    # Each with the row of its text, or -1; and the last row of its record.
    actions: list[tuple[int, int, ActionRow]] = field(default_factory=list)
    title: Title | None = None


@dataclass
class Closing:
    flaws: dict[str, tuple[int, Flaw]] = field(default_factory=dict)
    unknown: dict[str, int] = field(default_factory=dict)
    reverts: list[Revert] = field(default_factory=list)
    # The offsets of earlier records that turned out to be repeats.
    retracted: list[int] = field(default_factory=list)
    # None if nothing was read: the format needs the whole file, and more of it is to come.
    bookmark: Bookmark | None = None


Frame = Opening | Texts | Closing


class Spooled(NamedTuple):
    """Where one snapshot's frames are. `start` is None if the snapshot is damaged."""

    file: Path
    start: int | None
    # The snapshot that it was read as a continuation of.
    after: str | None

    def frames(self) -> Iterator[Frame]:
        with self.file.open("rb") as spool:
            spool.seek(self.start or 0)
            # Only this process and its workers know this file, in a folder that nobody else may read.
            while not isinstance(frame := pickle.load(spool), Closing):
                yield frame
        yield frame


def text_spool(file: Path) -> Path:
    """Holds the text of tool activity until it is indexed, which spares parsing it twice."""
    return file.with_suffix(".text")


def write(frame: Frame, spool: Any) -> None:
    pickle.dump(frame, spool, pickle.HIGHEST_PROTOCOL)
