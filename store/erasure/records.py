"""Erasure records and plans, and what they add up to for each blob."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from memkit.store.blobs import hash_of, is_hash
from memkit.store.disk import Disk
from memkit.store.erasure.filler import Offset, Range, merged
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.errors import Damaged
from memkit.store.record import Actor, Hash, Record

KIND = "erasure"
# When two replicas erase from one blob at once, this record names the blob with both applied.
UNION_KIND = "erasure.union"
PLANS_FOLDER = "erasing"


class Erased(Damaged):
    """A blob was erased whole. It is a `Damaged`, so that code which copes with damage copes with it."""


class Edit(msgspec.Struct, frozen=True, omit_defaults=True):
    """What became of one blob. The ranges include those of every erasure that the writer knew."""

    blob: Hash
    length: Offset
    ranges: list[Range] = []
    # The blob with those ranges filled. None if it was erased whole.
    replacement: Hash | None = None


class Erasure(msgspec.Struct, omit_defaults=True):
    """An erasure record's data. Its blob, if it has one, is its `Marks`."""

    edits: list[Edit]
    # Random, and the same in every record that one command wrote.
    plan: str = ""

    @property
    def key(self) -> str:
        return hash_of(msgspec.json.encode(self))


class Step(msgspec.Struct):
    space: str
    erasure: Erasure
    marks: Marks | None


class Plan(msgspec.Struct):
    """A file in `erasing/`, named by its hash. Readers obey it from the moment that it exists."""

    actor: Actor
    steps: list[Step]
    # For each space, blobs to clear although the records that erase them were written elsewhere.
    confirmed: dict[str, list[Hash]] = {}


def plan_names(disk: Disk, root: Path) -> list[str]:
    return list(filter(is_hash, disk.names(root / PLANS_FOLDER)))


def read_plan(disk: Disk, root: Path, name: str) -> Plan | None:
    """None if it has been finished meanwhile."""
    try:
        content = disk.read(root / PLANS_FOLDER / name)
    except FileNotFoundError:
        return None
    with suppress(msgspec.DecodeError):
        if hash_of(content) == name:
            return msgspec.json.decode(content, type=Plan)
    raise Damaged(f"the plan of an unfinished erasure, {PLANS_FOLDER}/{name[:12]}, is damaged.")


def is_erasure(record: Record) -> bool:
    return record.is_rule and record.kind in (KIND, UNION_KIND)


class Fate(NamedTuple):
    """What all the erasures of one blob add up to."""

    length: int
    whole: bool
    ranges: list[Range]
    # Replacements with every range filled.
    current: list[str]
    # The original, then the replacements that still hold some erased text.
    outdated: list[str]


class Erasures:
    """Every erasure of a space at one moment. It never changes; ask the space for a newer one."""

    def __init__(self, rules: Iterable[Record], steps: Iterable[Step], read: Callable[[str], bytes]) -> None:
        self._read = read
        # The blobs that `marks` could not read. If one is healed, the space makes a new `Erasures`.
        self.lost_marks: set[str] = set()
        self.records: list[tuple[Record, Erasure]] = []
        for record in filter(is_erasure, rules):
            with suppress(Damaged):
                self.records.append((record, record.data_as(Erasure)))
        self.by_key = {erasure.key: erasure for _, erasure in self.records}
        self.recorded = set(self.by_key)
        self.planned = [step for step in steps if step.erasure.key not in self.recorded]
        self.by_key |= {step.erasure.key: step.erasure for step in self.planned}
        self.stamp = hash_of("".join(sorted(self.by_key)).encode())[:12]
        self._edits: dict[str, list[Edit]] = {}
        for erasure in self.by_key.values():
            for edit in erasure.edits:
                self._edits.setdefault(edit.blob, []).append(edit)

    def __bool__(self) -> bool:
        return bool(self.records or self.planned)

    def touches(self, name: str) -> bool:
        return name in self._edits

    def is_whole(self, name: str) -> bool:
        return any(edit.replacement is None for edit in self._edits.get(name, ()))

    def fate(self, name: str) -> Fate | None:
        edits = self._edits.get(name)
        if not edits:
            return None
        whole, length = self.is_whole(name), max(edit.length for edit in edits)
        ranges = [Range(0, length)] if whole else merged(r for edit in edits for r in edit.ranges)
        named = {e.replacement: e for e in edits if e.replacement and e.replacement != name}
        current = [file for file, edit in named.items() if not whole and merged(edit.ranges) == ranges]
        return Fate(length, whole, ranges, current, [name, *(file for file in named if file not in current)])

    def files_for(self, name: str) -> list[str]:
        """The files of which any one is enough to read a blob, best first. Empty if it needs none."""
        fate = self.fate(name)
        if fate is None:
            return [name]
        return [] if fate.whole else fate.current + fate.outdated[::-1]

    def original_of(self, file: str) -> str:
        """The blob that a file stands for, if the file holds erased text; else the file's own name."""
        return file if file in self._edits else self.outdated.get(file, file)

    @cached_property
    def replaced(self) -> dict[str, str]:
        """Each replacement that an erasure ever made, and the blob that it was made from."""
        # Two blobs may leave the same replacement. The one that is still readable sorts last, and wins.
        names = sorted(self._edits, key=lambda name: (not self.is_whole(name), name))
        return {edit.replacement: name for name in names for edit in self._edits[name] if edit.replacement}

    @cached_property
    def outdated(self) -> dict[str, str]:
        """Each file that holds erased text, and the blob that it stands for. None may be sent or kept."""
        fates = {name: fate for name in self._edits if (fate := self.fate(name))}
        current = {file for fate in fates.values() for file in fate.current}
        return {file: name for name, fate in fates.items() for file in fate.outdated if file not in current}

    @cached_property
    def marks(self) -> AllMarks:
        return AllMarks(self.marks_unknown_to(()))

    def marks_unknown_to(self, recorded: Collection[str]) -> list[Marks]:
        """Those of every erasure whose key is not among these."""
        marks = [step.marks for step in self.planned if step.marks and step.erasure.key not in recorded]
        records = (record for record, erasure in self.records if not recorded or erasure.key not in recorded)
        for name in dict.fromkeys(name for record in records for name in record.blobs):
            try:
                with suppress(msgspec.DecodeError, UnicodeError):
                    marks.append(msgspec.json.decode(self._read(name), type=Marks))
            except Damaged:
                # `fsck` reports a lost one; it must not stop every capture.
                self.lost_marks.add(name)
        return marks
