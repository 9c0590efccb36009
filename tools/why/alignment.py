"""Finding an edit's lines in a version of a file, in their order, even if a formatter has rewrapped them."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from memkit.projections.evidence.line_marks import Side, hash_of, squeezed

# A line that a file holds more often than this starts no run, though it may continue one.
_REPEATS_MAX = 12
_WRAPPED_LINES_MAX = 16
_WRAPPED_CHARACTERS_MAX = 400
_WORDY = re.compile(r"[^\W_]")
_BREAK = re.compile(r"\s+|(?<=[(\[{,;>])|(?=[)\]}.<])")


class Run(NamedTuple):
    """Lines that follow each other both in the file and in the edit."""

    # The indexes in the file of those that the edit changed. The others are its context.
    changed: list[int]
    # How much it proves: its characters, each line's divided by how often the file holds that line.
    weight: float
    # How many of its lines have a word in them, context included.
    wordy_lines: int
    # Those of the edit's lines that it is made of.
    hashes: list[int]


class Alignment(NamedTuple):
    runs: list[Run]
    # The share of the edit's lines that are anywhere in the file.
    share: float


class _Unit(NamedTuple):
    """A line as an edit would have it. It is one line of the file, unless that was rewrapped."""

    hash: int
    length: int
    first: int
    last: int


class Version:
    def __init__(self, text: list[str], wanted: Iterable[int], known: Container[int]) -> None:
        """`known` has the hashes of the edits' lines. Rewrapping is looked for only near `wanted` lines."""
        near = {index - back for index in wanted for back in range(_WRAPPED_LINES_MAX)}
        self._units = list(_units(text, near, known))
        self._places: dict[int, list[int]] = defaultdict(list)
        for place, unit in enumerate(self._units):
            self._places[unit.hash].append(place)
        self._parts = Counter(unit.first for unit in self._units)

    def hashes_of(self, lines: Container[int]) -> set[int]:
        units = self._units
        return {
            u.hash for u in units if u.first in lines or any(n in lines for n in range(u.first, u.last + 1))
        }

    def align(self, side: Side) -> Alignment:
        """Each line of the edit is taken to be in one place: where it is part of the weightiest run."""
        found = sorted(self._diagonals(side.hashes), reverse=True)
        claimed: dict[int, float] = {}
        runs = []
        for weight, shift, start, end in found:
            own = [
                n for n in range(start, end) if claimed.setdefault(n, weight) == weight and side.changed[n]
            ]
            units = [self._units[n + shift] for n in own]
            parts = Counter(unit.first for unit in units)
            # A line that was joined from several is the edit's only if all of them are.
            whole = {u for u in units if parts[u.first] == self._parts[u.first]}
            if changed := sorted({index for u in whole for index in range(u.first, u.last + 1)}):
                wordy = sum(bool(unit.length) for unit in self._units[start + shift : end + shift])
                runs.append(Run(changed, weight, wordy, side.hashes[start:end]))
        return Alignment(runs, sum(line in self._places for line in side.hashes) / len(side.hashes))

    def _diagonals(self, hashes: list[int]) -> Iterator[tuple[float, int, int, int]]:
        """Each run's weight, how far down the file it lies, and its start and end in the edit."""
        units, ends = self._units, dict[int, int]()
        for at, line in enumerate(hashes):
            places = self._places.get(line, ())
            for place in places if len(places) <= _REPEATS_MAX else ():
                shift = place - at
                if at < ends.get(shift, 0) or not units[place].length:
                    continue
                start, end = at, at + 1
                while min(start, start + shift) > 0 and hashes[start - 1] == units[start + shift - 1].hash:
                    start -= 1
                while end < min(len(hashes), len(units) - shift) and hashes[end] == units[end + shift].hash:
                    end += 1
                ends[shift] = end
                weight = sum(u.length / len(self._places[u.hash]) for u in units[start + shift : end + shift])
                yield weight, shift, start, end


class Passages:
    """Which runs of lines a version of a file holds."""

    def __init__(self, text: list[str]) -> None:
        hashes = [hash_of(line) for line in map(squeezed, text) if line]
        self.lines, self._spelt = set(hashes), _spelt(hashes)

    def holds(self, hashes: list[int]) -> bool:
        return self.lines.issuperset(hashes) and _spelt(hashes) in self._spelt


def _spelt(hashes: Iterable[int]) -> str:
    return "".join(f"<{number:x}>" for number in hashes)


def is_wordy(line: str) -> bool:
    """Blank lines and bare brackets tell nothing of who wrote them."""
    return _WORDY.search(line) is not None


def _units(text: list[str], near: set[int], known: Container[int]) -> Iterator[_Unit]:
    lines, done = list(map(squeezed, text)), -1
    for index, line in enumerate(lines):
        if not line or index <= done:
            continue
        pieces, done = [line], index
        if index in near and len(line) <= _WRAPPED_CHARACTERS_MAX and hash_of(line) not in known:
            if joined := _joined(lines[index : index + _WRAPPED_LINES_MAX], known):
                pieces, done = [joined[0]], index + joined[1]
            else:
                pieces = _split(text[index], known) or pieces
        for piece in pieces:
            yield _Unit(hash_of(piece), len(piece) if is_wordy(piece) else 0, index, done)


def _joined(lines: list[str], known: Container[int]) -> tuple[str, int] | None:
    """The known line that was broken into these, and how many more than one of them it fills."""
    plain = trimmed = lines[0]
    for more, line in enumerate(lines[1:], 1):
        if not line or len(plain) > _WRAPPED_CHARACTERS_MAX:
            break
        # Formatters put a comma after the last item of a list that they break up.
        plain, trimmed = plain + line, (trimmed.removesuffix(",") if line[0] in ")]}" else trimmed) + line
        for whole in (plain, trimmed):
            if hash_of(whole) in known:
                return whole, more
    return None


def _split(line: str, known: Container[int]) -> list[str] | None:
    """The known lines that were joined into this one."""
    words = [word for word in _BREAK.split(line) if word]
    reached: dict[int, list[str]] = {0: []}
    for start in range(len(words)):
        piece = ""
        for end in range(start + 1, len(words) + 1) if start in reached else ():
            piece += words[end - 1]
            closes = end < len(words) and words[end][0] in ")]}"
            for spelling in (piece, f"{piece},") if closes else (piece,):
                if end not in reached and hash_of(spelling) in known:
                    reached[end] = [*reached[start], spelling]
    return reached.get(len(words))
