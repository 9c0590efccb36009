"""A backup's manifest: it seals a list of checksums, which seals every file."""

import hashlib
import re
import stat
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from memkit.store.adoption import CHECKSUMS
from memkit.store.disk import Disk
from memkit.store.erasure.records import PLANS_FOLDER, plan_names
from memkit.store.errors import Damaged
from memkit.store.store import FORMAT, Store

_FORMAT_NAME = "memkit-store-v"
_LINE = re.compile(r"([0-9a-f]{64})  ((?:\w[\w.-]*/)*\w[\w.-]*)", re.ASCII)
_BLOCK_BYTES = 4 * 1024 * 1024


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`bytes` and `sha256` are those of `file`, the list of checksums."""

    file: str
    format: str
    bytes: int
    sha256: str
    created_at: str


def write_checksums(disk: Disk, folder: Path, digests: Mapping[str, str]) -> Manifest:
    """In the form that `sha256sum --check` reads."""
    listing = "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()
    disk.replace(folder / CHECKSUMS, listing)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Manifest(
        CHECKSUMS, f"{_FORMAT_NAME}{FORMAT}", len(listing), hashlib.sha256(listing).hexdigest(), now
    )


def read_manifest(disk: Disk, path: Path) -> Manifest:
    try:
        return msgspec.json.decode(disk.read(path, 0, 4096), type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged(f"there is no {path}: this is not a backup, or it was never finished.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(f"{path} is not a backup's manifest: {error}.") from None


def verify(disk: Disk, folder: Path, manifest: Manifest) -> None:
    """Raises `Damaged` unless the folder holds exactly the files that the manifest sealed."""
    digests = _checksums(disk, folder, manifest)
    faults = [
        f"{name} {'is missing' if actual is None else 'has changed'}"
        for name, digest in digests.items()
        if (actual := _digest(disk, folder / name)) != digest
    ]
    if not faults:
        faults = [
            f"{name} was added" for name in _canonical_files(Store(folder, disk)) if name not in digests
        ]
    if faults:
        more = f"; and {len(faults) - 5:,} more" if len(faults) > 5 else ""
        raise Damaged(
            f"{folder} is not as it was backed up: {'; '.join(faults[:5])}{more}. "
            f"`memkit --store {folder} fsck` tells what can still be read."
        )


def _checksums(disk: Disk, folder: Path, manifest: Manifest) -> dict[str, str]:
    if manifest.file != CHECKSUMS or manifest.format != f"{_FORMAT_NAME}{FORMAT}":
        raise Damaged(
            f"this memkit cannot check {manifest.file} in format {manifest.format}. "
            "For an Agent Memory Kit database, see `memkit import --help`."
        )
    listing = disk.read(folder / CHECKSUMS) if disk.stat(folder / CHECKSUMS) else b""
    lines = [_LINE.fullmatch(line) for line in listing.decode(errors="replace").splitlines()]
    is_sealed = (len(listing), hashlib.sha256(listing).hexdigest()) == (manifest.bytes, manifest.sha256)
    if not (is_sealed and lines and all(lines)):
        raise Damaged(
            f"{folder / CHECKSUMS} does not match the manifest: one of them is damaged or was changed."
        )
    return {line[2]: line[1] for line in lines if line}


def _digest(disk: Disk, path: Path) -> str | None:
    status = disk.stat(path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return None
    digest = hashlib.sha256()
    for offset in range(0, status.st_size, _BLOCK_BYTES):
        digest.update(disk.read(path, offset, min(_BLOCK_BYTES, status.st_size - offset)))
    return digest.hexdigest()


def _canonical_files(store: Store) -> Iterator[str]:
    """The files that can change an answer, which leaves out caches and locks."""
    yield from (f"{PLANS_FOLDER}/{name}" for name in plan_names(store.disk, store.path))
    for space in store.spaces():
        yield from (f"{space.name}/log/{file.name}" for file in space.log.files() if file.size())
        yield from (f"{space.name}/blobs/{name[:2]}/{name}" for name in space.blobs.names())
