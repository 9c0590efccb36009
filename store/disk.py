"""The one seam through which the store touches files, so that tests can inject faults."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memkit.store import system
from memkit.store.errors import Busy

TEMPORARY_PREFIX = ".tmp-"


def temporary_beside(path: Path) -> Path:
    return path.with_name(TEMPORARY_PREFIX + os.urandom(8).hex())


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_size
    return total


class Disk:
    """Nothing written is durable until it is flushed; a new name needs its folder flushed too."""

    def read(self, path: Path, offset: int = 0, length: int = -1) -> bytes:
        with open(path, "rb") as file:
            if offset:
                file.seek(offset)
            return file.read(length)

    def stat(self, path: Path, *, follow_links: bool = True) -> os.stat_result | None:
        try:
            return os.stat(path, follow_symlinks=follow_links)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, folder: Path) -> list[str]:
        try:
            return sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def create(self, path: Path, data: bytes) -> None:
        _write(path, data, os.O_CREAT | os.O_EXCL)

    def append(self, path: Path, data: bytes) -> None:
        _write(path, data, os.O_APPEND)

    def overwrite(self, path: Path, data: bytes, offset: int = 0) -> None:
        """Write over part of a file. A drive writes it whole only if it lies within one sector."""
        _write(path, data, os.O_CREAT, offset)

    def flush(self, *paths: Path) -> None:
        system.flush(paths)

    def rename(self, old: Path, new: Path) -> None:
        os.rename(old, new)

    def remove(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)

    def make_folder(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)

    def set_mode(self, path: Path, mode: int) -> None:
        os.chmod(path, mode)

    @contextmanager
    def lock(self, path: Path, wait_s: float | None = None) -> Iterator[None]:
        """Exclude other threads and processes. The kernel frees the lock of one that dies."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if wait_s is None:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            else:
                _lock_within(descriptor, path, wait_s)
            yield
        finally:
            os.close(descriptor)

    # The rest is built on the calls above.

    def make_folders(self, path: Path) -> None:
        if self.stat(path) is None:
            self.make_folders(path.parent)
            self.make_folder(path)
        # Also for one that was there: its maker may have died before flushing its name.
        # A parent that may not be read is not one that memkit made.
        with suppress(PermissionError):
            self.flush(path.parent)

    def replace(self, path: Path, data: bytes) -> None:
        """Durably give a file new content, whole or not at all."""
        temporary = temporary_beside(path)
        try:
            self.create(temporary, data)
            self.flush(temporary)
            self.rename(temporary, path)
        except OSError:
            self.remove(temporary)
            raise
        self.flush(path.parent)


def _write(path: Path, data: bytes, flags: int, offset: int = 0) -> None:
    descriptor = os.open(path, os.O_WRONLY | flags, 0o600)
    try:
        if offset:
            os.lseek(descriptor, offset, os.SEEK_SET)
        left = memoryview(data)
        while left:
            left = left[os.write(descriptor, left) :]
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(descriptor)


def _lock_within(descriptor: int, path: Path, wait_s: float) -> None:
    deadline = time.monotonic() + wait_s
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise Busy(f"another memkit process is writing to {path.parent}. Try again.") from None
            time.sleep(0.002)
