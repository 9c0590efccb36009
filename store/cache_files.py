"""Small files in `cache/`. Any of them may be lost, so none is flushed, and a bad one counts as absent."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from memkit.store.disk import temporary_beside
from memkit.store.store import Store

T = TypeVar("T")


def cache_root(store: Store) -> Path:
    """`cache/`, made if need be. A read-only store gets a private folder for the life of the process."""
    return store.shared(_scratch_root) if store.is_read_only() else store.cache_folder()


def _scratch_root(store: Store) -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="memkit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def load(path: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return None


def save(path: Path, value: object) -> None:
    """A failure is ignored, since it costs no more than losing the file does."""
    with suppress(OSError), saving(path, value):
        pass


@contextmanager
def saving(path: Path, value: object) -> Iterator[None]:
    """Write the value before the block runs, and put it in place only once the block has succeeded."""
    draft = temporary_beside(path)
    try:
        draft.write_bytes(msgspec.json.encode(value))
        yield
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
