"""A segment: records, the small blobs that they need, and the segments that came before."""

from typing import Annotated

import msgspec

from memkit.store.blobs import BLOB_BYTES_MAX, hash_of
from memkit.store.errors import Damaged, MemkitError
from memkit.store.logfile import LINE_BYTES_MAX
from memkit.store.record import Hash, Record, parse

FORMAT = 1
# A larger blob is an object of its own.
BUNDLED_BYTES_MAX = 64 * 1024
# A segment is closed once it holds this much, or this many records.
SEGMENT_BYTES = 4 * 1024 * 1024
RECORDS_MAX = 1000
# In a private space, small blobs that add up to more than this travel beside their segment, as one object.
# A new machine can then read every record before any text, and choose what to fetch first.
INLINE_BYTES_MAX = 128 * 1024
NAMES_MAX = 10_000
_BLOBS_MAX = 300_000
_HEADER_BYTES_MAX = 24 * 1024 * 1024


class NewerSegment(MemkitError):
    pass


class OtherSpace(Damaged):
    def __init__(self) -> None:
        super().__init__("it belongs to another project")


class _Version(msgspec.Struct):
    format: int


class Bundle(msgspec.Struct):
    """An object in `blobs/` that holds a segment's small blobs. It is a segment without records."""

    name: Hash
    size: Annotated[int, msgspec.Meta(ge=0, le=BLOB_BYTES_MAX)]
    blobs: Annotated[list[Hash], msgspec.Meta(max_length=_BLOBS_MAX)]


class _Header(msgspec.Struct, omit_defaults=True):
    format: int
    # Its folder on the remote, so that it cannot be passed off as another project's.
    space: str
    parents: list[Hash]
    replaces: list[Hash]
    records: Annotated[int, msgspec.Meta(ge=0)]
    # The length of each blob that follows the records.
    bundled: Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=_BLOBS_MAX)]
    large: Annotated[list[Hash], msgspec.Meta(max_length=_BLOBS_MAX)]
    bundle: Bundle | None = None


class Segment(msgspec.Struct):
    parents: list[str] = []
    # Segments that were deleted or lost, and that no reader should wait for.
    replaces: list[str] = []
    records: list[Record] = []
    bundled: dict[str, bytes] = {}
    large: set[str] = set()
    bundle: Bundle | None = None

    @property
    def size(self) -> int:
        """Of its records and small blobs."""
        small = self.bundle.size if self.bundle else sum(map(len, self.bundled.values()))
        return small + sum(len(record.line) for record in self.records)

    def split_off_bundle(self, space: str) -> dict[str, bytes]:
        """Move its small blobs into a bundle, and return that object by its name."""
        content = Segment(bundled=self.bundled).encode(space)
        self.bundle, self.bundled = Bundle(hash_of(content), len(content), list(self.bundled)), {}
        self.large.add(self.bundle.name)
        return {self.bundle.name: content}

    def encode(self, space: str) -> bytes:
        lengths = [len(content) for content in self.bundled.values()]
        header = _Header(
            FORMAT,
            space,
            self.parents,
            self.replaces,
            len(self.records),
            lengths,
            sorted(self.large),
            self.bundle,
        )
        lines = [msgspec.json.encode(header), *(record.line for record in self.records)]
        return b"\n".join([*lines, b"".join(self.bundled.values())])


def decode(content: bytes, space: str) -> Segment:
    """Read untrusted bytes. Raises `Damaged`, with the reason, unless all of them are in order."""
    first, _, rest = content.partition(b"\n")
    if len(first) > _HEADER_BYTES_MAX:
        raise Damaged("its header is too long")
    try:
        if msgspec.json.decode(first, type=_Version).format > FORMAT:
            raise NewerSegment
        header = msgspec.json.decode(first, type=_Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Damaged("its header is malformed") from None
    if header.space != space:
        raise OtherSpace
    if header.records > RECORDS_MAX:
        raise Damaged(f"it holds more than {RECORDS_MAX:,} records")
    if max(len(header.parents), len(header.replaces)) > NAMES_MAX:
        raise Damaged(f"it follows or replaces more than {NAMES_MAX:,} segments")
    *lines, blobs = rest.split(b"\n", header.records)
    if len(lines) != header.records or len(blobs) != sum(header.bundled):
        raise Damaged("its length differs from what its header says")
    segment = Segment(header.parents, header.replaces, large=set(header.large), bundle=header.bundle)
    for line in lines:
        record = parse(line) if len(line) <= LINE_BYTES_MAX else None
        if record is None:
            raise Damaged("a record in it is malformed, or does not match its hash")
        segment.records.append(record)
    start = 0
    for length in header.bundled:
        blob = blobs[start : start + length]
        segment.bundled[hash_of(blob)] = blob
        start += length
    return segment
