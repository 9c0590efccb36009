"""A consistent copy of a store that is in use, proven by opening it alone."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec

from memkit.store import event, fsck
from memkit.store.adoption import MANIFEST, RECEIPT, place_key
from memkit.store.disk import Disk
from memkit.store.erasure.erasing import waiting
from memkit.store.erasure.records import PLANS_FOLDER, plan_names
from memkit.store.errors import Damaged, MemkitError, StoreUnavailable
from memkit.store.logfile import LogFile
from memkit.store.manifest import Manifest, read_manifest, verify, write_checksums
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import Store


class Receipt(msgspec.Struct, kw_only=True):
    """Exists only for a backup that passed every check, so its flags are always true."""

    status: str = "confirmed"
    events: int
    records: int
    bytes: int
    backup_sha256: str
    manifest_verified: bool = True
    tamper_rejected: bool = True
    restore_verified: bool = True
    # The store still holds every record that was copied. It may have gained more.
    source_unchanged: bool = True
    # `place_key` of the store, and of the folder that the backup was written to.
    store_key: str = ""
    folder_key: str = ""


class _LogEnd(NamedTuple):
    """How far one log file reached at the moment that the backup stands for."""

    space: Space
    file: LogFile
    size: int
    tip: bytes | None

    def records(self) -> Iterator[Record]:
        return (placed.record for placed in takewhile(lambda p: p.end <= self.size, self.file.records()))


class _Copy:
    def __init__(self, disk: Disk, folder: Path) -> None:
        self.disk, self.folder = disk, folder
        self.digests: dict[str, str] = {}
        self.byte_count = 0
        self._folders = {folder}

    def put(self, name: str, content: bytes) -> None:
        path = self.folder / name
        for parent in reversed(path.parents[: name.count("/")]):
            if parent not in self._folders:
                self.disk.make_folder(parent)
                self._folders.add(parent)
        self.disk.create(path, content)
        self.digests[name] = hashlib.sha256(content).hexdigest()
        self.byte_count += len(content)

    def flush(self) -> None:
        self.disk.flush(*(self.folder / name for name in self.digests), *sorted(self._folders))

    def clear(self) -> None:
        for name in self.digests:
            self.disk.remove(self.folder / name)
        self.digests, self.byte_count = {}, 0


def copy_store(store: Store, folder: Path, progress: Progress = SILENT) -> Receipt:
    disk = store.disk
    _check_target(store, folder)
    disk.make_folders(folder)
    copy = _Copy(disk, folder)
    try:
        ends = _copy_beside_writers(store, copy, progress)
        copy.flush()
        # FORMAT comes last, so that an unfinished backup never passes for a sound store.
        if disk.stat(store.path / "FORMAT"):
            copy.put("FORMAT", disk.read(store.path / "FORMAT"))
            disk.flush(folder / "FORMAT")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    manifest = write_checksums(disk, folder, copy.digests)
    _write_json(disk, folder / MANIFEST, manifest)
    _prove_manifest(disk, folder)
    records, events = _prove_store(Store(folder, disk), ends, progress)
    receipt = Receipt(events=events, records=records, bytes=copy.byte_count, backup_sha256=manifest.sha256)
    receipt.store_key, receipt.folder_key = place_key(store.path), place_key(folder)
    _write_json(disk, folder / RECEIPT, receipt)
    return receipt


def read_receipt(disk: Disk, folder: Path) -> Receipt | None:
    try:
        return msgspec.json.decode(disk.read(folder / RECEIPT, 0, 4096), type=Receipt)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return None


def _check_target(store: Store, folder: Path) -> None:
    if not store.exists():
        raise StoreUnavailable(f"there is no store at {store.path}, so there is nothing to back up.")
    if folder.is_symlink() or store.disk.stat(folder):
        raise MemkitError(f"{folder} already exists. Name a new folder, such as {folder}-YYYY-MM-DD.")
    if folder.resolve().is_relative_to(store.path.resolve()):
        raise MemkitError(f"{folder} is inside the store. Name a folder outside it, best on another disk.")


def _copy_beside_writers(store: Store, copy: _Copy, progress: Progress) -> list[_LogEnd]:
    """Writers wait only while the logs' lengths are noted, since all else that they do is add files.

    An erasure removes files, and the copy may by then hold its text. It is then made again, under the locks.
    """
    with _writers_waiting(store) as spaces:
        ends, erasures = _log_ends(spaces), _erasure_state(store, spaces)
    with suppress(FileNotFoundError):
        _copy_files(store, spaces, ends, copy, progress)
        if _erasure_state(store, spaces) == erasures:
            return ends
    copy.clear()
    with _writers_waiting(store) as spaces:
        ends = _log_ends(spaces)
        _copy_files(store, spaces, ends, copy, progress)
    return ends


@contextmanager
def _writers_waiting(store: Store) -> Iterator[list[Space]]:
    spaces = sorted(store.spaces(), key=lambda space: space.name)
    with store.write_all(Actor(), [] if store.is_read_only() else [space.name for space in spaces]):
        yield spaces


def _log_ends(spaces: list[Space]) -> list[_LogEnd]:
    files = ((space, file) for space in spaces for file in space.log.files())
    return [
        _LogEnd(s, f, f.size(), s.disk.read(f.tip_path) if s.disk.stat(f.tip_path) else None)
        for s, f in files
    ]


def _erasure_state(store: Store, spaces: list[Space]) -> object:
    plans = plan_names(store.disk, store.path)
    return plans, [(space.erasure_stamp(), [record.id for record in waiting(space)]) for space in spaces]


def _copy_files(
    store: Store, spaces: list[Space], ends: list[_LogEnd], copy: _Copy, progress: Progress
) -> None:
    disk = store.disk
    for name in plan_names(disk, store.path):
        copy.put(f"{PLANS_FOLDER}/{name}", disk.read(store.path / PLANS_FOLDER / name))
    for space, file, size, tip in ends:
        if size:
            copy.put(f"{space.name}/log/{file.name}", disk.read(file.path, 0, size))
        if tip is not None:
            copy.put(f"{space.name}/log/{file.tip_path.name}", tip)
    for space in spaces:
        # Also blobs that no record names: the record may be damaged, and repaired later.
        for name in progress.each(f"Copying {space.name}", list(space.blobs.names())):
            copy.put(f"{space.name}/blobs/{name[:2]}/{name}", disk.read(space.blobs.path(name)))


def _prove_manifest(disk: Disk, folder: Path) -> None:
    manifest = read_manifest(disk, folder / MANIFEST)
    verify(disk, folder, manifest)
    with suppress(Damaged):
        verify(disk, folder, msgspec.structs.replace(manifest, sha256=f"{int(manifest.sha256, 16) ^ 1:064x}"))
        raise MemkitError(f"a changed manifest passed the check, so {folder} is not confirmed.")


def _prove_store(restored: Store, ends: list[_LogEnd], progress: Progress) -> tuple[int, int]:
    """Count the copy's records and events, having compared each with the store's, read afresh."""
    if damage := [finding for finding in fsck.check(restored, (), progress).findings if finding.is_damage]:
        more = f" (and {len(damage) - 1:,} more)" if damage[1:] else ""
        raise Damaged(
            f"{restored.path} is kept, but not confirmed: {damage[0].path} {damage[0].message}{more}. "
            "Run `memkit fsck` on the store, then back up again."
        )
    records, events = 0, set()
    for end in ends:
        log = restored.space(end.space.name).log
        twin = end._replace(file=LogFile(log.disk, log.folder, end.file.label, end.file.number))
        for original, copied in zip_longest(end.records(), twin.records()):
            if original != copied:
                raise Damaged(
                    f"{end.file.path} changed while it was copied. Run `memkit fsck`, then back up again."
                )
            records += 1
            if copied.kind == event.KIND:
                events.add((end.space.name, str(copied.data.get("id"))))
    return records, len(events)


def _write_json(disk: Disk, path: Path, value: Manifest | Receipt) -> None:
    disk.replace(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
