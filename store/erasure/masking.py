"""Masking erased text again when it comes back, as in a rewritten or forked transcript."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memkit.store.erasure.filler import Range, fill
from memkit.store.erasure.marks import AllMarks, fingerprint, split
from memkit.store.erasure.strings import STRING, Escapes, lines, unescape, windows

_WITNESS_BYTES_MAX = 128


def mask_again(marks: AllMarks, blocks: Iterable[bytes], source: str = "") -> Iterator[bytes]:
    """The same number of bytes, with filler wherever an erased string recurs.

    `blocks` must begin at the start of a line, and `source` is the key of their file. A JSON string that is
    still open at the end cannot be recognised, so it is masked whole: read its line again once it has grown.
    """
    if not marks.masks_again:
        yield from blocks
        return
    masker = _Masker(marks, source)
    for window in windows(blocks):
        yield fill(window, masker.ranges(window) + _open_string(window))


def find_again(marks: AllMarks, blocks: Iterable[bytes], source: str = "") -> Iterator[Range]:
    """Where erased strings recur in bytes that are stored already, and are not yet filler."""
    masker, offset = _Masker(marks, source), 0
    for window in windows(blocks) if marks.masks_again else ():
        for start, end, filler in masker.ranges(window):
            if window[start:end].strip(filler.encode()):
                yield Range(offset + start, offset + end, filler)
        offset += len(window)


def mask_holders(marks: AllMarks, content: bytes) -> bytes:
    """Mask memkit's own JSON. Only holders apply, since `Copies` apply only in transcripts."""
    if not marks.holders:
        return content
    masker = _Masker(marks, "")
    return fill(content, [found for piece in _strings(content) for found in masker.ranges_in(piece)])


def _open_string(window: bytes) -> list[Range]:
    start = window.rfind(b"\n") + 1
    if not window.startswith((b"{", b"[", b"\xef\xbb\xbf{"), start):
        return []
    return [Range(*found.span(1)) for found in STRING.finditer(window, start) if not found[2]]


class _Piece(NamedTuple):
    """A JSON string's body, or a line."""

    start: int
    raw: bytes
    plain: bytes


def _strings(window: bytes) -> list[_Piece]:
    return [_Piece(found.start(1), found[1], unescape(found[1])) for found in STRING.finditer(window)]


class _Masker:
    """Finds the marked strings of one stream, window by window."""

    def __init__(self, marks: AllMarks, source: str) -> None:
        self._marks, self._offset = marks, 0
        # For each string whose context has been seen, the copies that name it.
        self._armed: dict[str, list[int]] = {}
        # For each of those copies, where in the stream its witnesses were.
        self._seen: dict[int, list[int]] = {}
        for place, copies in enumerate(marks.copies):
            if source in copies.sources and copies.reach is None:
                self._arm(place, 0)

    def ranges(self, window: bytes) -> list[Range]:
        strings = _strings(window) if self._may_matter(window) else []
        if witnesses := self._marks.witnesses:
            for piece in strings:
                if len(piece.plain) <= _WITNESS_BYTES_MAX:
                    for place in witnesses.get(fingerprint(piece.plain), ()):
                        self._arm(place, self._offset + piece.start)
        ranges = [found for piece in strings for found in self.ranges_in(piece)]
        ranges += (f for start, line in lines(window) for f in self.ranges_in(_Piece(start, line, line)))
        self._offset += len(window)
        return ranges

    def _may_matter(self, window: bytes) -> bool:
        """A quick test on each distinct string. Most strings are keys that recur in every record."""
        if self._armed:
            return True
        witnesses = self._marks.witnesses
        return any(
            self._held(plain)
            or (witnesses and len(plain) <= _WITNESS_BYTES_MAX and fingerprint(plain) in witnesses)
            for plain in (unescape(body) for body, _ in set(STRING.findall(window)))
        )

    def _arm(self, place: int, offset: int) -> None:
        if place not in self._seen:
            for string in split(self._marks.copies[place].strings):
                self._armed.setdefault(string, []).append(place)
        self._seen.setdefault(place, []).append(offset)

    def _is_copy(self, piece: _Piece) -> bool:
        for place in self._armed.get(fingerprint(piece.plain), ()):
            reach = self._marks.copies[place].reach
            if reach is None or any(
                abs(self._offset + piece.start - at) <= reach for at in self._seen[place]
            ):
                return True
        return False

    def ranges_in(self, piece: _Piece) -> list[Range]:
        if not (self._armed or self._marks.unfinished_lengths or len(piece.plain) in self._marks.lengths):
            return []
        found: list[Range] = []
        # Repeat, since a later erasure knows the string only as an earlier one left it.
        while True:
            if self._armed and self._is_copy(piece):
                return [Range(piece.start, piece.start + len(piece.raw))]
            ranges = self._held(piece.plain)
            if ranges and piece.raw != piece.plain:
                escapes = Escapes(piece.raw)
                ranges = [Range(*escapes.to_raw(r.start, r.end), r.filler) for r in ranges]
            if not ranges or (raw := fill(piece.raw, ranges)) == piece.raw:
                return [Range(piece.start + r.start, piece.start + r.end, r.filler) for r in found]
            found += ranges
            piece = _Piece(piece.start, raw, raw if piece.raw == piece.plain else unescape(raw))

    def _held(self, plain: bytes) -> list[Range]:
        lengths = [length for length in self._marks.unfinished_lengths if length < len(plain)]
        if len(plain) in self._marks.lengths:
            lengths.append(len(plain))
        return [
            held._replace(end=min(held.end, len(plain)))
            for length in lengths
            for holder in self._marks.holders.get((length, fingerprint(plain[:length])), ())
            if holder.unfinished or length == len(plain)
            for held in holder.ranges
            if held.start < len(plain)
        ]
