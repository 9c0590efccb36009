"""The terms of each message, kept for ranking so that it need not open the archive.

Consecutive messages share a compressed block: ranking wants a message's neighbours anyway.
"""

import sqlite3
import threading
from collections.abc import Iterable

import msgspec
import zstandard

from memkit.projections.cache import Unusable

# A longer message is ranked from the archive.
BYTES_KEPT_MAX = 32 * 1024
_BLOCK_BITS = 4
_IN_BLOCK = (1 << _BLOCK_BITS) - 1


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


class MessageWriter:
    """Appends to one thread."""

    def __init__(self, db: sqlite3.Connection, next_span: int) -> None:
        self._db, self.next_span = db, next_span
        self._held = list(read_terms(db, range(next_span & ~_IN_BLOCK, next_span)).values())

    def add(self, terms: bytes) -> int:
        """Returns the message's span id."""
        self._held.append(terms[:BYTES_KEPT_MAX].lower().replace(b"\0", b" "))
        self.next_span += 1
        if not self.next_span & _IN_BLOCK:
            self.finish()
        return self.next_span - 1

    def finish(self) -> None:
        if self._held:
            block = _codecs.compressor.compress(b"\0".join(self._held))
            self._db.execute(
                "REPLACE INTO messages VALUES (?, ?)", ((self.next_span - 1) >> _BLOCK_BITS, block)
            )
            self._held = []


def read_terms(db: sqlite3.Connection, spans: Iterable[int]) -> dict[int, bytes]:
    """In lower case, by ascending span id, for those of the ids that are messages."""
    wanted = sorted(spans)
    numbers = msgspec.json.encode({span >> _BLOCK_BITS for span in wanted}).decode()
    rows = db.execute("SELECT messages.* FROM json_each(?) CROSS JOIN messages ON block = value", (numbers,))
    try:
        blocks = {number: _codecs.decompressor.decompress(packed).split(b"\0") for number, packed in rows}
    except (zstandard.ZstdError, TypeError):
        raise Unusable("a block of messages is damaged") from None
    return {
        span: block[span & _IN_BLOCK]
        for span in wanted
        if span & _IN_BLOCK < len(block := blocks.get(span >> _BLOCK_BITS, ()))
    }


def forget_terms(db: sqlite3.Connection, first: int, last: int) -> None:
    """Those of a whole thread."""
    db.execute(
        "DELETE FROM messages WHERE block BETWEEN ? AND ?", (first >> _BLOCK_BITS, last >> _BLOCK_BITS)
    )
