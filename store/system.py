"""The calls that differ between Linux and macOS."""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

# Past this many files, one flush of their file system is cheaper than a flush of each.
_SEPARATE_FLUSHES_MAX = 24
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)


def flush(paths: Sequence[Path]) -> None:
    """Make these files and folders, all on one file system, survive power loss."""
    if sys.platform == "linux" and len(paths) > _SEPARATE_FLUSHES_MAX and _flush_file_system(paths[0]):
        return
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _flush_one(descriptor, is_last=path is paths[-1])
        except OSError as error:
            error.filename = str(path)
            raise
        finally:
            os.close(descriptor)


def _flush_one(descriptor: int, *, is_last: bool) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Network and read-only file systems may have no flush for a folder, and need none.
        if error.errno not in _UNSUPPORTED or not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise
    if sys.platform == "darwin" and is_last:
        # There fsync reaches only the drive's cache; one full flush empties it for all.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise


def _flush_file_system(path: Path) -> bool:
    import ctypes

    descriptor = os.open(path, os.O_RDONLY)
    try:
        # On failure the caller flushes each file, which names the one at fault.
        return bool(ctypes.CDLL(None).syncfs(descriptor) == 0)
    finally:
        os.close(descriptor)


def share_heaps() -> None:
    """Call before starting threads. glibc gives each its own heap, and each keeps what its work freed."""
    import ctypes

    trim_threshold, map_threshold, arena_max = -1, -3, -8
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(arena_max, 2)
        # Left to itself, glibc raises these two until it returns nothing of a finished batch.
        set_option(map_threshold, 4_000_000)
        set_option(trim_threshold, 16_000_000)


def return_freed_memory() -> None:
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def machine_name() -> bytes:
    try:
        return Path("/etc/machine-id").read_bytes() + os.fsencode(os.uname().nodename)
    except OSError:
        return os.fsencode(os.uname().nodename)


def allow_open_files(count: int) -> None:
    """Raise this process's limit, if need be and as far as it may. macOS starts it at 256."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
