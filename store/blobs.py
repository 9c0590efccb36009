"""Immutable zstd files, each named by the BLAKE3 of its content."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import zstandard
from blake3 import blake3

from memkit.store.disk import Disk
from memkit.store.errors import Damaged

BLOB_BYTES_MAX = 64 * 1024 * 1024
HASH_PATTERN = r"^[0-9a-f]{64}\Z"
is_hash = re.compile(HASH_PATTERN).match


class _Codecs(threading.local):
    """A zstd context is costly to make, and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def hash_of(content: bytes | memoryview) -> str:
    return blake3(content).hexdigest()


def pack(content: bytes | memoryview) -> bytes:
    if len(content) > BLOB_BYTES_MAX:
        raise ValueError(f"a blob holds at most {BLOB_BYTES_MAX} bytes")
    return _codecs.compressor.compress(content)


def decompress(packed: bytes) -> bytes | None:
    """Decompress untrusted bytes, in bounded memory. None unless they are one whole frame."""
    with suppress(zstandard.ZstdError):
        if zstandard.frame_content_size(packed) <= BLOB_BYTES_MAX:
            return _codecs.decompressor.decompress(packed, BLOB_BYTES_MAX, allow_extra_data=False)
    return None


def unpack(name: str, packed: bytes) -> bytes:
    content = decompress(packed)
    if content is not None and hash_of(content) == name:
        return content
    raise Damaged(f"blob {name[:12]} does not match its hash. Run `memkit fsck`.")


class Blobs:
    def __init__(self, disk: Disk, space_folder: Path) -> None:
        self.disk = disk
        self.folder = space_folder / "blobs"
        self.staging = space_folder / "tmp"

    def path(self, name: str) -> Path:
        return self.folder / f"{name[:2]}/{name}"

    def has(self, name: str) -> bool:
        return self.disk.stat(self.path(name)) is not None

    def read(self, name: str) -> bytes:
        try:
            return unpack(name, self.disk.read(self.path(name)))
        except (FileNotFoundError, NotADirectoryError):
            raise Damaged(f"blob {name[:12]} is missing. Run `memkit fsck`.") from None

    def is_sound(self, name: str) -> bool:
        try:
            self.read(name)
        except Damaged:
            return False
        return True

    def names(self, prefix: str = "") -> Iterator[str]:
        """`prefix` is empty, or has at least two digits."""
        for folder in [prefix[:2]] if prefix else self.disk.names(self.folder):
            yield from (
                n for n in self.disk.names(self.folder / folder) if is_hash(n) and n.startswith(prefix)
            )


class BlobBatch:
    """Blobs that share their flushes. Used only under the space's lock."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._staged: set[str] = set()
        self._named: set[str] = set()

    def put(self, content: bytes | memoryview) -> str:
        blobs, name = self._blobs, hash_of(content)
        # A copy that is already there is read back: trusting a damaged one would lose this one too.
        if name not in self._named and not (blobs.has(name) and blobs.is_sound(name)):
            blobs.disk.create(blobs.staging / name, pack(content))
            self._staged.add(name)
        self._named.add(name)
        return name

    def commit(self) -> None:
        blobs, disk = self._blobs, self._blobs.disk
        if not self._named:
            return
        staged = sorted(self._staged)
        disk.flush(*(blobs.staging / name for name in staged))
        for prefix in sorted({name[:2] for name in staged}):
            disk.make_folder(blobs.folder / prefix)
        for name in staged:
            disk.rename(blobs.staging / name, blobs.path(name))
        # Blobs that were already there count too: their writer may have died before flushing.
        prefixes = sorted({name[:2] for name in self._named})
        disk.flush(*(blobs.folder / prefix for prefix in prefixes), blobs.folder)
        self._staged.clear()
        self._named.clear()
