"""A space's append-only, hash-chained log: one series of files per replica label."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby, repeat
from pathlib import Path
from typing import Any, NamedTuple

from memkit.store.disk import Disk
from memkit.store.logfile import FILE_NAME, LINE_BYTES_MAX, LogFile, Tip
from memkit.store.record import OPENING, RULES_SUFFIX, Record, seal

_FILE_BYTES_MAX = 64 * 1024 * 1024

# For each file, the start, end and id of the last record that a reader has taken from it.
Cursor = dict[str, tuple[int, int, str]]


class Draft(NamedTuple):
    """A record before the log gives it a place."""

    kind: str
    actor: str
    blobs: Sequence[str]
    data: Any


class _End(NamedTuple):
    """How a file ends: with its last record, or with its tip if the file has lost that record."""

    file: LogFile
    clock: int
    id: str | None
    # Set while the tip lags behind the file, whose end may then be unflushed.
    unsettled: Tip | None = None
    # Nothing may be added to it.
    is_closed: bool = False


class Log:
    """Reading takes no lock. `append` and `adopt` need the space's."""

    def __init__(self, disk: Disk, folder: Path) -> None:
        self.disk, self.folder = disk, folder
        self._files: dict[str, LogFile | None] = {}
        self._ends: dict[str, tuple[tuple[int, int, int], _End]] = {}

    def files(self, *, rules_only: bool = False) -> list[LogFile]:
        """Every file, including one of which only the tip is left."""
        found = {}
        for name in self.disk.names(self.folder):
            if name not in self._files:
                parts = FILE_NAME.match(name)
                self._files[name] = parts and LogFile(self.disk, self.folder, parts[1], int(parts[2]))
            file = self._files[name]
            if file and (not rules_only or file.label.endswith(RULES_SUFFIX)):
                found[file.name] = file
        return list(found.values())

    def since(self, cursor: Cursor, *, rules_only: bool = False) -> Iterator[Record]:
        """Records past the cursor, by clock then id. The cursor moves as each one is yielded."""
        streams = [
            zip(file.records(cursor[file.name][1] if file.name in cursor else 0), repeat(file.name))
            for file in self.files(rules_only=rules_only)
            if file.size() > (cursor[file.name][1] + 1 if file.name in cursor else 0)
        ]
        last = None
        for placed, name in heapq.merge(*streams, key=lambda item: item[0].record.order):
            cursor[name] = (placed.offset, placed.end, placed.record.id)
            if placed.record.id != last:
                yield placed.record
            last = placed.record.id

    def until(self, cursor: Cursor) -> Iterator[Record]:
        """The records that a reader with this cursor has read, in no order."""
        for file in self.files():
            end = cursor[file.name][1] if file.name in cursor else 0
            yield from (placed.record for placed in file.records() if placed.end <= end)

    def newest_first(self) -> Iterator[Record]:
        streams = [(placed.record for placed in file.backwards()) for file in self.files()]
        merged = heapq.merge(*streams, key=lambda record: record.order, reverse=True)
        return (next(copies) for _, copies in groupby(merged, key=lambda record: record.id))

    def end(self) -> Cursor:
        """The cursor of a reader who has read everything."""
        lasts = {file.name: next(file.backwards(), None) for file in self.files()}
        return {name: (last.offset, last.end, last.record.id) for name, last in lasts.items() if last}

    def with_prefix(self, prefix: str) -> Iterator[Record]:
        """The records whose ids begin so. Searching the bytes is far quicker than checking every hash."""
        opening = re.compile(re.escape(OPENING + prefix.encode()))
        for file in self.files():
            for found in opening.finditer(self.disk.read(file.path) if file.size() else b""):
                placed = next(file.records(found.start()), None)
                if placed and placed.record.id.startswith(prefix):
                    yield placed.record

    def is_unreadable(self) -> bool:
        """Whether records were written and none is left. A first write that was torn leaves no tip."""
        return any(self.disk.stat(f.tip_path) for f in self.files()) and next(self.since({}), None) is None

    def unchecked_lines(self) -> Iterator[bytes]:
        """For finding a few records by their bytes, which is far quicker than parsing all."""
        for file in self.files():
            yield from self.disk.read(file.path).split(b"\n") if file.size() else ()

    def holds(self, cursor: Cursor) -> bool:
        """Whether this is still the log that the cursor was taken from, and not an older or other one."""
        try:
            return all(
                record_id.encode() in (line := self.disk.read(self.folder / name, start, end - start))[:80]
                and len(line) == end - start
                for name, (start, end, record_id) in cursor.items()
            )
        except FileNotFoundError:
            return False

    def append(self, label: str, drafts: Sequence[Draft], machine: str = "") -> list[Record]:
        """Add records to this replica's series. Afterwards the whole log is durable, even with no drafts."""
        if not drafts:
            self._settle()
            return []
        own = [file for file in self.files() if file.label == label]
        torn = own[-1].torn() if own else []
        ends = self._settle()
        clock = max((end.clock for end in ends), default=0)
        head = max((e for e in ends if e.file.label == label), key=lambda end: end.clock, default=None)
        prev = head.id if head else None
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        records = []
        for draft in drafts:
            clock += 1
            fields = {"prev": prev, "replica": label, "clock": clock, "time": time, **draft._asdict()}
            fields |= {"machine": machine} if machine else {}
            records.append(seal(fields | {"torn": torn} if torn else fields))
            prev, torn = records[-1].id, []
        self._write(label, records, ends)
        return records

    def adopt(self, records: Iterable[Record]) -> None:
        """Add records that were written elsewhere, unchanged. The caller leaves out those already held."""
        # Leave a file with a gap from power loss alone: moving its tip would make the gap look like damage.
        ends = [e._replace(is_closed=True) if e.unsettled and e.file.torn() else e for e in self._settle()]
        ordered = sorted(records, key=lambda record: (record.replica, record.order))
        for label, series in groupby(ordered, key=lambda record: record.replica):
            self._write(label, list(series), ends)

    def flush(self) -> None:
        """Make durable whatever a reader can see: its writer may have died before flushing it."""
        self._flush_unsettled([self._end_of(file) for file in self.files()])

    def _flush_unsettled(self, ends: list[_End]) -> None:
        unsettled = [end.file for end in ends if end.unsettled]
        for file in unsettled:
            if tip := file.tip():
                # After a flush that failed, the kernel skips those pages unless they are written again.
                self.disk.overwrite(file.path, self.disk.read(file.path, tip.end), tip.end)
        if unsettled:
            self.disk.flush(*(file.path for file in unsettled), self.folder)

    def _settle(self) -> list[_End]:
        ends = [self._end_of(file) for file in self.files()]
        self._flush_unsettled(ends)
        for end in ends:
            # The tip moves past a gap only once a record says that power loss caused it.
            if end.unsettled and not end.file.torn():
                end.file.set_tip(end.unsettled)
        return ends

    def _end_of(self, file: LogFile) -> _End:
        status = self.disk.stat(file.path)
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns) if status else (0, 0, 0)
        known = self._ends.get(file.name)
        if known and known[0] == stamp:
            return known[1]
        # The tip is read first, since afterwards it could belong to a newer append.
        tip = file.tip()
        last = next(file.backwards(), None)
        if tip and (last is None or last.end < tip.end):
            return _End(file, tip.clock, tip.id, is_closed=True)
        if last is None:
            return _End(file, 0, None)
        actual = Tip(last.end, last.record.clock, last.record.id)
        if actual != tip:
            return _End(file, actual.clock, actual.id, unsettled=actual)
        self._ends[file.name] = (stamp, _End(file, tip.clock, tip.id))
        return self._ends[file.name][1]

    def _write(self, label: str, records: list[Record], ends: list[_End]) -> None:
        if any(len(record.line) > LINE_BYTES_MAX for record in records):
            raise ValueError(f"a record holds at most {LINE_BYTES_MAX} bytes")
        lines = b"".join(record.line + b"\n" for record in records)
        series = [end for end in ends if end.file.label == label]
        # Every file is kept in order, so that readers can merge files lazily.
        end = next((e for e in reversed(series) if (e.clock, e.id or "") < records[0].order), None)
        size = end.file.size() if end and not end.is_closed else 0
        if end and 0 < size < _FILE_BYTES_MAX:
            file = end.file
            if self.disk.read(file.path, size - 1, 1) != b"\n":
                # A torn tail stays where it is, on a line of its own.
                lines = b"\n" + lines
            if len(records) > 1:
                # Power loss may keep a later record and lose an earlier. Only a tip tells that from damage.
                self.disk.flush(file.tip_path, self.folder)
            self.disk.append(file.path, lines)
            self.disk.flush(file.path)
        else:
            number = series[-1].file.number + 1 if series else 1
            file, size = LogFile(self.disk, self.folder, label, number), 0
            self.disk.replace(file.path, lines)
        file.set_tip(Tip(size + len(lines) - 1, records[-1].clock, records[-1].id))
