"""Checking a space's log: which records it has lost, and which blobs that leaves without a record."""

import errno
from collections.abc import Collection, Iterable
from typing import Literal, get_args

from msgspec import Struct

from memkit.store.logfile import BadBytes, LogFile
from memkit.store.machines import Ownership, ownership
from memkit.store.record import Record
from memkit.store.space import Space

Damage = Literal[
    "format", "plan", "unreadable_log", "lost_records", "malformed_record", "blob", "snapshot", "document"
]
# Findings that mean no loss of anything acknowledged.
Remark = Literal[
    "arriving",
    "bad_bytes",
    "tip",
    "unknown_kind",
    "unfinished",
    "waiting",
    "unreferenced",
    "cache",
    "misnamed_text",
]
_REMARKS = get_args(Remark)

# Faults of one file. Any other, such as too many open files, says nothing about the store.
FILE_FAULTS = (errno.EIO, errno.EISDIR, errno.EACCES, errno.ELOOP)


class Finding(Struct):
    code: Damage | Remark
    # Empty if it concerns the whole store.
    space: str
    # Relative to the store.
    path: str
    message: str
    # The blob or the record that is lost.
    name: str = ""
    # The records that cannot be read in full because of it.
    touches: list[Record] = []

    @property
    def is_damage(self) -> bool:
        return self.code not in _REMARKS


class _Chains(Struct):
    records: dict[str, Record] = {}
    findings: list[Finding] = []
    # For each record that a tip or another record refers to: the referring file, and words for it.
    named: dict[str, tuple[LogFile, str]] = {}
    torn: set[str] = set()
    # What other machines' records follow. Sync brings the newest first, so it may not have come yet.
    expected: set[str] = set()


def check_log(space: Space) -> tuple[dict[str, Record], list[Finding]]:
    """Every record that can be read, by id, and what is wrong with the log."""
    chains, owners = _Chains(), ownership(space)
    for file in space.log.files():
        try:
            _read_file(space, file, chains, owners)
        except OSError as error:
            if error.errno not in FILE_FAULTS:
                raise
            message = f"cannot be read: {error.strerror}"
            chains.findings.append(Finding("unreadable_log", space.name, _path(space, file), message))
    lost = chains.named.keys() - chains.records.keys() - chains.torn
    if lost and all(finding.code != "unreadable_log" for finding in chains.findings):
        # A writer may have added them to a file that had been read already.
        lost -= {record.id for record in space.records()} | space.erasures().marks.given_up
    for name in sorted(lost):
        file, place = chains.named[name]
        message = f"has lost record {name[:12]}, {place}, and maybe some before it"
        chains.findings.append(Finding("lost_records", space.name, _path(space, file), message, name))
    if chains.expected - chains.records.keys() - chains.torn - lost - space.erasures().marks.given_up:
        message = "lacks some records of other machines. `memkit sync --history` fetches what has been sent"
        chains.findings.append(Finding("arriving", space.name, f"{space.name}/log", message))
    return chains.records, chains.findings


def has_lost_records(space: Space) -> bool:
    """Those that the owner has given up do not count."""
    return any(finding.is_damage for finding in check_log(space)[1])


def _path(space: Space, file: LogFile) -> str:
    return f"{space.name}/log/{file.name}"


def _read_file(space: Space, file: LogFile, chains: _Chains, owners: Ownership) -> None:
    # The tip is read first, since afterwards it could belong to a newer append.
    tip, bad_bytes, follows_bad = file.tip(), 0, False
    for found in file.scan():
        if isinstance(found, BadBytes):
            bad_bytes, follows_bad = bad_bytes + found.length, True
            continue
        record = found.record
        chains.records[record.id] = record
        chains.torn.update(record.torn)
        # Only the documents that a project lists are synced, so the library's chains have gaps.
        if record.prev and not follows_bad and owners.other(record):
            chains.expected.add(record.prev)
        elif record.prev and (follows_bad or space.name != "library"):
            chains.named[record.prev] = (file, f"which came before {record.id[:12]} of {record.time[:19]}Z")
        follows_bad = False
    path = _path(space, file)
    if tip:
        chains.named.setdefault(tip.id, (file, "its last"))
        chains.torn.update(file.torn_past(tip))
    else:
        message = "is missing or damaged, so a loss at the end of its log would go unnoticed"
        chains.findings.append(Finding("tip", space.name, path.removesuffix("jsonl") + "tip", message))
    if bad_bytes:
        message = f"holds {bad_bytes:,} bytes that are no record, as after a crash; they are skipped and kept"
        chains.findings.append(Finding("bad_bytes", space.name, path, message))


def unreferenced(space: Space, records: Iterable[Record]) -> list[str]:
    erasures = space.erasures()
    names = {name for record in records for name in record.all_blobs}
    needed = names.union(erasures.outdated, *map(erasures.files_for, names))
    return [name for name in space.blobs.names() if name not in needed]


def count_leftovers(space: Space) -> int:
    return len(unreferenced(space, space.records())) + len(space.disk.names(space.blobs.staging))


def stranded(space: Space, given_up: Collection[str] = ()) -> list[str]:
    """The blobs that may belong to lost records. Each could be the only copy of its text."""
    records, findings = check_log(space)
    is_lacking = any(finding.is_damage and finding.name not in given_up for finding in findings)
    return unreferenced(space, records.values()) if is_lacking else []
