"""Finding a text in stored bytes, however often it was JSON-escaped, and what to overwrite there."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from msgspec import Struct

from memkit.store.erasure.filler import Range, merged
from memkit.store.erasure.marks import Holder, fingerprint
from memkit.store.erasure.strings import STRING, Escapes, unescape, windows
from memkit.store.erasure.words import words_of
from memkit.tools.admin.erase import coincidence
from memkit.tools.admin.erase.coincidence import Spare

# Each level of JSON inside JSON doubles the backslashes; this allows for five.
_BACKSLASHES_MAX = 32
_SHORT_ESCAPES = {'"': '"', "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_ESCAPED_ASCII = re.compile(rb"\\u00(?:3[0-9]|[4-7][0-9a-fA-F])")
_STRUCTURE = re.compile(rb"(?:[\s\[\]{},:]|true|false|null|-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?)*+")
_DIGITS = re.compile(rb"[0-9]+")
_IN_LINE = re.compile(rb"[^\r\n]+")
_NUMBER = re.compile(rb"[0-9.]+")
_KEY_END = re.compile(rb"\s*:")
_FIELD_NAME = re.compile(rb"[A-Za-z0-9_]+")


def looks_like_json(start: bytes) -> bool:
    return start[:256].removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"["))


class Hits(Struct):
    """Ranges count from the start of what was searched."""

    ranges: list[Range] = []
    holders: set[Holder] = set()
    coincidences: int = 0


class Needle:
    def __init__(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        self.words = words_of(text)
        self._pattern = re.compile(b"".join(map(_spellings, re.findall(r"\\+|.", text, re.DOTALL))))
        # Encoders leave letters and digits alone, so a window without these can be skipped.
        self._anchor = max(re.findall("[A-Za-z0-9]*", text), key=len).encode()
        self.spans_lines = "\n" in text
        self._may_span_windows = self.spans_lines or '"' in text

    def is_in(self, data: bytes) -> bool:
        return self._may_be_in(data) and self._pattern.search(data) is not None

    def is_in_stream(self, blocks: Iterable[bytes]) -> bool:
        return any(self.is_in(before + window) for before, window in pairwise(chain([b""], windows(blocks))))

    def hidden_in(self, text: str) -> str:
        return self._pattern.sub(b"****", text.encode(errors="replace")).decode(errors="replace")

    def find(
        self, blocks: Iterable[bytes], *, is_json: bool, own: bool = False, spare: Spare = lambda _: False
    ) -> Hits:
        """`blocks` begin at the start of a line. In memkit's `own` JSON, field names are no one's text."""
        hits, offset, before = Hits(), 0, b""
        for window in windows(blocks):
            data = before + window
            for start, line, spans in self._lines_hit(data):
                is_last = start + len(line) == len(data)
                ranges = (
                    _JsonLine(line, own, spare, hits).ranges(spans, is_last)
                    if is_json
                    else _in_text(line, spans, is_last, hits)
                )
                shift = offset - len(before) + start
                hits.ranges += (Range(r.start + shift, r.end + shift, r.filler) for r in ranges)
            offset += len(window)
            before = window if self._may_span_windows else b""
        hits.ranges = merged(hits.ranges)
        return hits

    def _may_be_in(self, data: bytes) -> bool:
        return self._anchor in data or _ESCAPED_ASCII.search(data) is not None

    def _lines_hit(self, data: bytes) -> Iterator[tuple[int, bytes, list[tuple[int, int]]]]:
        """Each line that holds part of a match: its offset, its bytes, and where in it the parts lie."""
        start = end = 0
        spans: list[tuple[int, int]] = []
        for match in self._pattern.finditer(data) if self._may_be_in(data) else ():
            for part in _IN_LINE.finditer(data, *match.span()):
                if part.start() >= end:
                    if spans:
                        yield start, data[start:end].removesuffix(b"\r"), spans
                    start, spans = data.rfind(b"\n", 0, part.start()) + 1, []
                    end = data.find(b"\n", part.end())
                    end = len(data) if end < 0 else end
                spans.append((part.start() - start, part.end() - start))
        if spans:
            yield start, data[start:end].removesuffix(b"\r"), spans


def _spellings(piece: str) -> bytes:
    if piece[0] == "\\":
        return rb"(?:\\(?:u005[cC])?){%d,%d}" % (len(piece), len(piece) * _BACKSLASHES_MAX)
    backslashes = rb"\\{1,%d}" % _BACKSLASHES_MAX
    units = re.findall(b"....", piece.encode("utf-16-be", "surrogatepass").hex().encode())
    ways = [re.escape(piece.encode(errors="surrogateescape"))]
    ways.append(b"".join(backslashes + b"u(?i:%b)" % unit for unit in units))
    if piece in _SHORT_ESCAPES:
        ways.append(backslashes + _SHORT_ESCAPES[piece].encode())
    return (_spellings("\r") + b"?" if piece == "\n" else b"") + b"(?:%b)" % b"|".join(ways)


def _in_text(line: bytes, spans: list[tuple[int, int]], is_last: bool, hits: Hits) -> list[Range]:
    ranges = [Range(start, end) for start, end in spans]
    hits.holders.add(Holder(fingerprint(line), len(line), tuple(merged(ranges)), is_last))
    return ranges


class _JsonLine:
    """Only what strings and numbers hold is overwritten, so valid JSON stays valid."""

    def __init__(self, line: bytes, own: bool, spare: Spare, hits: Hits) -> None:
        self._line, self._own, self._spare, self._hits = line, own, spare, hits

    def ranges(self, spans: list[tuple[int, int]], is_last: bool) -> list[Range]:
        line, inside, outside = self._line, list[Range](), list[Range]()
        position, pending, key = 0, spans[::-1], b""
        for string in STRING.finditer(line):
            if not pending:
                break
            outside += self._between(position, string.start(), _take(pending, position, string.start()))
            is_key = _KEY_END.match(line, string.end()) is not None
            key = string[1] if is_key else key
            parts = _take(pending, *string.span(1))
            if parts := [part for part in parts if not self._stays(string, part, key, is_key)]:
                inside += _in_string(string, parts, self._hits)
            position = string.end()
        outside += self._between(position, len(line), _take(pending, position, len(line)))
        if outside:
            holder = Holder(fingerprint(line), len(line), tuple(merged(inside + outside)), is_last)
            self._hits.holders.add(holder)
        return inside + outside

    def _stays(self, string: re.Match[bytes], part: tuple[int, int], key: bytes, is_key: bool) -> bool:
        body, start, end = string[1], part[0] - string.start(1), part[1] - string.start(1)
        if self._own and is_key:
            return _FIELD_NAME.fullmatch(body) is not None
        if self._own:
            stays = coincidence.in_own_field(key, body, start, end)
        else:
            by_chance = coincidence.in_name if is_key else coincidence.in_value
            stays = by_chance(body, start, end) and self._spare(body)
        self._hits.coincidences += stays
        return stays

    def _between(self, start: int, end: int, parts: list[tuple[int, int]]) -> list[Range]:
        """What to overwrite of the parts that lie between two strings."""
        if not parts or not _STRUCTURE.fullmatch(self._line, start, end):
            return [Range(*part) for part in parts]
        ranges, pending = list[Range](), parts[::-1]
        for number in _NUMBER.finditer(self._line, start, end):
            for part in _take(pending, *number.span()):
                if coincidence.in_number(number[0], *part) and self._spare(number[0]):
                    self._hits.coincidences += 1
                    continue
                runs = _DIGITS.finditer(self._line, *part)
                ranges += (Range(*digits.span(), "9") for digits in runs if digits[0].strip(b"9"))
        return ranges


def _take(pending: list[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """The parts of `pending` between `start` and `end`. It is in reverse order, and is consumed."""
    parts = []
    while pending and pending[-1][0] < end:
        first, last = pending[-1]
        if max(first, start) < min(last, end):
            parts.append((max(first, start), min(last, end)))
        if last > end:
            break
        pending.pop()
    return parts


def _in_string(string: re.Match[bytes], parts: list[tuple[int, int]], hits: Hits) -> list[Range]:
    body, offset = string[1], string.start(1)
    escapes, plain = Escapes(body), unescape(body)
    held = merged(Range(*escapes.to_plain(start - offset, end - offset)) for start, end in parts)
    # A string that was cut short may end inside an escape, so only what comes before is remembered.
    known = plain if string[2] else plain[: held[-1].end]
    hits.holders.add(Holder(fingerprint(known), len(known), tuple(held), not string[2]))
    spans = (escapes.to_raw(r.start, r.end) for r in held)
    return [Range(offset + start, offset + end) for start, end in spans]
