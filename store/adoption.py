"""Telling a store that is in use from a backup or a copy of one, which is only read until it is adopted."""

import os
from pathlib import Path
from typing import Literal

from memkit.store.blobs import hash_of
from memkit.store.disk import Disk

CHECKSUMS, MANIFEST, RECEIPT = BACKUP_FILES = ("SHA256SUMS", "manifest.json", "receipt.json")
CACHE = "cache"
_TAG = f"{CACHE}/CACHEDIR.TAG"
_TAG_TEXT = (
    b"Signature: 8a477f597d28d172789f06886806bc55\n# memkit rebuilds all of this folder from its logs.\n"
)
# The tag's last line says where the store lies. In a copy it names another place.
_PLACE_OPENING = b"# Place: "
# `backup` was made by `memkit backup`, and `copy` by any other means.
Standing = Literal["own", "backup", "copy"]


def place_key(folder: Path) -> str:
    return hash_of(os.fsencode(folder.resolve()))[:32]


def standing_of(disk: Disk, folder: Path) -> Standing:
    if tagged := _tagged_place(disk, folder):
        # Either match will do: a renamed store keeps its inode, and one on a memory stick its path.
        return "copy" if set(tagged).isdisjoint(_place(disk, folder)) else "own"
    # Whoever writes to a store leaves a lock file, and a backup has none.
    is_written = any(folder.glob("*/lock")) or any(folder.glob("projects/*/lock"))
    return "backup" if disk.stat(folder / MANIFEST) and not is_written else "own"


def tag_cache(disk: Disk, folder: Path) -> None:
    """Tell backup programs to skip `cache/`, and note where the store lies. Losing the tag costs nothing."""
    if _tagged_place(disk, folder) != (place := _place(disk, folder)):
        (folder / CACHE).mkdir(0o700, exist_ok=True)
        (folder / _TAG).write_bytes(_TAG_TEXT + _PLACE_OPENING + b" ".join(place) + b"\n")


def _place(disk: Disk, folder: Path) -> list[bytes]:
    status = disk.stat(folder)
    return [place_key(folder).encode(), b"%032x" % (status.st_ino if status else 0)]


def _tagged_place(disk: Disk, folder: Path) -> list[bytes]:
    try:
        words = disk.read(folder / _TAG, 0, 512).partition(_PLACE_OPENING)[2].split()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return words if list(map(len, words)) == [32, 32] else []
