"""What the formats that write one JSON object per line have in common."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from memkit.projections.formats.model import RECORD_BYTES_MAX, Entry, Flaw, Found, Reader
from memkit.projections.formats.salvage import PADDING, salvage
from memkit.projections.formats.values import decode

UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
UTF16_REASON = "The file is in UTF-16. Convert it to UTF-8."
OVERSIZED_REASON = (
    f"A record is longer than {RECORD_BYTES_MAX >> 20} MiB. It is archived, but not searchable."
)
_NESTING_SUSPECT = 500
_ARRAY_OPENING = re.compile(rb"\[\s*(?:\{|\Z)")


class LineState(Struct):
    position: int = 0
    line: int = 1
    # Inside a line that is too long to read.
    skipping: bool = False
    # The last entry's id.
    previous: str | None = None


R = TypeVar("R")
S = TypeVar("S", bound=LineState)


class LineReader(Reader, Generic[R, S]):
    resumable = True
    decoder: msgspec.json.Decoder[R]
    state_type: type[S]

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        self.state = msgspec.msgpack.decode(state, type=self.state_type) if state else self.state_type()
        self.position = self.state.position

    @abstractmethod
    def read(self, record: R, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        """What one record gives, in the light of those before it."""

    def save(self) -> bytes:
        self.state.position = self.position
        return msgspec.msgpack.encode(self.state)

    def reread(self, raw: bytes) -> Entry | None:
        if (record := self.parse(raw)) is None:
            return None
        found = type(self)(self.path).read(record, raw, 0, 1)
        return next((entry for entry in found if isinstance(entry, Entry)), None)

    def parse(self, raw: bytes) -> R | None:
        return decode(self.decoder, raw)

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        state = self.state
        # The unfinished line, which starts at `position`.
        pending = bytearray()
        for chunk in chunks:
            start = 0
            while (end := chunk.find(b"\n", start)) >= 0:
                raw = chunk[start:end]
                start = end + 1
                if pending or state.skipping or len(raw) > RECORD_BYTES_MAX:
                    yield from self._extend(pending, raw)
                    raw = bytes(pending)
                    pending.clear()
                    state.skipping = False
                if raw[:1] == b"{" and raw[-1] == 0x7D and (record := self.parse(raw)) is not None:
                    yield from self.read(record, raw, self.position, state.line)
                else:
                    yield from self._read_pieces(self._pieces(raw))
                self.position += len(raw) + 1
                state.line += 1
            yield from self._extend(pending, chunk[start:])
        yield from self._read_unended(bytes(pending))

    def _read_unended(self, tail: bytes) -> Iterator[Found]:
        """A last line without its newline counts if it is whole. Otherwise it is still being written."""
        if tail.rstrip(PADDING).endswith((b"}", b"]")):
            pieces = self._pieces(tail)
            if all(record is not None or self._opens_array(raw) for _, raw, record in pieces):
                yield from self._read_pieces(pieces)
                self.position += len(tail)

    def _opens_array(self, raw: bytes) -> bool:
        return self.position == 0 and _ARRAY_OPENING.match(raw) is not None

    def _extend(self, pending: bytearray, piece: bytes) -> Iterator[Flaw]:
        if self.state.skipping:
            self.position += len(piece)
            return
        kept = piece if pending else piece.lstrip(b"\0")
        self.position += len(piece) - len(kept)
        if len(pending) + len(kept) <= RECORD_BYTES_MAX:
            pending += kept
            return
        self.position += len(pending) + len(kept)
        pending.clear()
        self.state.skipping = True
        yield Flaw("oversized", self.state.line, OVERSIZED_REASON)

    def _pieces(self, line: bytes) -> list[tuple[int, bytes, R | None]]:
        raw = line.strip(PADDING)
        if raw.startswith(b"{") and (record := self.parse(raw)) is not None:
            return [(line.find(b"{"), raw, record)]
        return list(salvage(line, self.parse))

    def _read_pieces(self, pieces: list[tuple[int, bytes, R | None]]) -> Iterator[Found]:
        line = self.state.line
        for start, raw, record in pieces:
            if record is not None:
                yield from self.read(record, raw, self.position + start, line)
                continue
            if line == 1 and raw.startswith(UTF16_MARKS):
                yield Flaw("unreadable", line, UTF16_REASON)
            elif self._opens_array(raw):
                yield Flaw("unreadable", line, "The file is one JSON array. Convert it with `jq -c '.[]'`.")
            elif _is_whole_but_deep(raw):
                yield Flaw("unreadable", line, "A record is nested too deeply to be read.")
            else:
                yield Flaw("malformed", line, "Part of a line is not a whole JSON record.")


def _is_whole_but_deep(raw: bytes) -> bool:
    if not raw.endswith(b"}") or raw.count(b"[") + raw.count(b"{") < _NESTING_SUSPECT:
        return False
    try:
        msgspec.json.decode(raw, type=msgspec.Raw)
    except RecursionError:
        return True
    except (ValueError, msgspec.DecodeError):
        pass
    return False
