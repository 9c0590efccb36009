"""One file of a log: reading it past damage, and the tip that witnesses how far it was flushed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memkit.store.blobs import hash_of
from memkit.store.disk import Disk
from memkit.store.record import LABEL_PATTERN, Record, parse, salvage

LINE_BYTES_MAX = 16 * 1024 * 1024
FILE_NAME = re.compile(rf"({LABEL_PATTERN})\.([0-9]{{6}})\.(?:jsonl|tip)\Z")
_BLOCK_BYTES = 64 * 1024


class Placed(NamedTuple):
    offset: int
    record: Record

    @property
    def end(self) -> int:
        return self.offset + len(self.record.line)


class BadBytes(NamedTuple):
    offset: int
    length: int


class Tip(NamedTuple):
    """The last record known to be flushed. Without it, the loss of a log's end would go unnoticed."""

    end: int
    clock: int
    id: str


class LogFile:
    def __init__(self, disk: Disk, folder: Path, label: str, number: int) -> None:
        self.disk, self.label, self.number = disk, label, number
        self.name = f"{label}.{number:06}.jsonl"
        self.path = folder / self.name
        self.tip_path = self.path.with_suffix(".tip")

    def size(self) -> int:
        status = self.disk.stat(self.path)
        return status.st_size if status else 0

    def scan(self, offset: int = 0) -> Iterator[Placed | BadBytes]:
        size, read_to, pending = self.size(), offset, b""
        while read_to < size:
            block = self.disk.read(self.path, read_to, min(max(_BLOCK_BYTES, len(pending)), size - read_to))
            if not block:
                break
            read_to += len(block)
            *lines, pending = (pending + block).split(b"\n")
            for line in lines:
                yield from _read_line(offset, line)
                offset += len(line) + 1
            if len(pending) > LINE_BYTES_MAX:
                yield BadBytes(offset, len(pending))
                offset, pending = read_to, b""
        # A record that lacks only its newline is whole: its hash says so.
        yield from _read_line(offset, pending)

    def records(self, offset: int = 0) -> Iterator[Placed]:
        return (found for found in self.scan(offset) if isinstance(found, Placed))

    def backwards(self) -> Iterator[Placed]:
        start, pending, block_bytes = self.size(), b"", 4096
        while start > 0:
            end, start = start, max(0, start - block_bytes)
            block_bytes = min(block_bytes * 4, LINE_BYTES_MAX // 16)
            lines = (self.disk.read(self.path, start, end - start) + pending).split(b"\n")
            offset = end + len(pending) + 1
            pending = lines.pop(0)[:LINE_BYTES_MAX] if start else b""
            for line in reversed(lines):
                offset -= len(line) + 1
                yield from reversed([f for f in _read_line(offset, line) if isinstance(f, Placed)])

    def tip(self) -> Tip | None:
        try:
            text = self.disk.read(self.tip_path, 0, 256)
            end, clock, record_id, _ = text.decode().split()
            tip = Tip(int(end), int(clock), record_id)
        except (FileNotFoundError, ValueError):
            return None
        return tip if _encode(tip) == text else None

    def set_tip(self, tip: Tip) -> None:
        self.disk.overwrite(self.tip_path, _encode(tip))

    def torn(self) -> list[str]:
        tip = self.tip()
        return self.torn_past(tip) if tip else []

    def torn_past(self, tip: Tip) -> list[str]:
        """Records missing from the chain beyond the tip: power failed before they were flushed."""
        torn, seen = [], {tip.id}
        for _, record in self.records(tip.end):
            # Inserted bytes can push flushed records past the tip. A gap before one of those is damage.
            if record.order > (tip.clock, tip.id) and record.prev and record.prev not in seen:
                torn.append(record.prev)
            seen.add(record.id)
        return torn


def _encode(tip: Tip) -> bytes:
    # Every tip has the same length, so it can be overwritten in place.
    text = f"{tip.end:016} {tip.clock:016} {tip.id}".encode()
    return text + f" {hash_of(text)[:8]}\n".encode()


def _read_line(offset: int, line: bytes) -> Iterator[Placed | BadBytes]:
    if record := parse(line):
        yield Placed(offset, record)
    elif line:
        yield BadBytes(offset, len(line))
        yield from (Placed(offset + start, record) for start, record in salvage(line))
