"""Deleting the cache or the records of a space, once every file there is known to be memkit's own."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from memkit.store.adoption import BACKUP_FILES, CACHE
from memkit.store.blobs import is_hash
from memkit.store.disk import folder_bytes
from memkit.store.erasure.records import PLANS_FOLDER
from memkit.store.errors import MemkitError
from memkit.store.logfile import FILE_NAME
from memkit.store.record import RULES_SUFFIX, Actor
from memkit.store.space import Space
from memkit.store.store import FIXED_SPACES, LITTER, Store

_TOP = ("FORMAT", "projects", CACHE, "lost+found", PLANS_FOLDER, *BACKUP_FILES, *FIXED_SPACES)
_CACHE = re.compile(
    r"CACHEDIR\.TAG|hooks|"
    rf"(?:{'|'.join(FIXED_SPACES)}|projects-[0-9]+|sync-(?:history)?[0-9a-f-]*)\.[a-z_.-]+"
)


def purgeable(store: Store, spaces: list[str]) -> dict[Path, int]:
    """The folders that would be emptied, and their sizes. Raises if a file in them may be someone else's."""
    if not store.exists():
        return {}
    if store.standing() != "own":
        store.create()
    if store.is_read_only():
        raise MemkitError(f"{store.path} is read-only, so nothing was deleted.")
    if unknown := list(_unknown_entries(store, spaces)):
        more = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
        raise MemkitError(
            f"nothing was deleted: memkit does not know {unknown[0]}{more}. Move it out of the store first."
        )
    folders = filter(Path.exists, (store.path / name for name in (*spaces, CACHE)))
    return {folder: folder_bytes(folder) for folder in folders}


def purge(store: Store, spaces: list[str], actor: Actor, discard_all: Callable[[Store], None]) -> None:
    if not purgeable(store, spaces):
        return
    for space in map(store.space, spaces):
        if space.folder.exists():
            with space.write(actor):
                _empty(space)
    discard_all(store)
    # A running server may be refilling it already.
    shutil.rmtree(store.cache_path, ignore_errors=True)


def _empty(space: Space) -> None:
    """Rules stay: without them the next capture would bring back what was excluded or erased."""
    disk, erasures = space.disk, space.erasures()
    named = {name for rule in space.rules() for name in rule.all_blobs}
    kept = {file for name in named for file in erasures.files_for(name)}
    # Newest first, tips before files and records before blobs, so that a crash leaves a sound space.
    for file in reversed(space.log.files()):
        if not file.label.endswith(RULES_SUFFIX):
            for path in (file.tip_path, file.path):
                disk.remove(path)
                disk.flush(space.log.folder)
    for name in set(space.blobs.names()) - kept:
        disk.remove(space.blobs.path(name))
    disk.flush(*(space.blobs.folder / prefix for prefix in disk.names(space.blobs.folder)))


def _unknown_entries(store: Store, spaces: list[str]) -> Iterator[Path]:
    yield from (path for path in _entries(store.path) if path.name not in _TOP)
    for folder in (store.cache_path, *(store.path / name for name in spaces)):
        if folder.is_symlink() or folder.is_file():
            yield folder
            return
        yield from (path for path in _files(folder) if path.is_symlink())
    yield from (path for path in _entries(store.cache_path) if not _CACHE.fullmatch(path.name))
    for space in map(store.space, spaces):
        own = (space.log.folder, space.blobs.folder, space.blobs.staging, space.folder / "lock")
        yield from (path for path in _entries(space.folder) if path not in own)
        yield from (path for path in _entries(space.log.folder) if not FILE_NAME.match(path.name))
        for path in _files(space.blobs.folder):
            if not (
                path.name.startswith(LITTER) or (is_hash(path.name) and path == space.blobs.path(path.name))
            ):
                yield path


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith(LITTER))


def _files(folder: Path) -> Iterator[Path]:
    """Everything below a folder but folders themselves. Links are listed and not followed."""
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in files)
        yield from (Path(parent, name) for name in folders if os.path.islink(os.path.join(parent, name)))
