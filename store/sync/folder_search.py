"""Finding the files in and around a folder remote that may be copies of a space's objects.

Names only choose what to look at. What a file is, and whether it may go, is decided from its content.
"""

import re
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from os import stat_result
from pathlib import Path
from typing import NamedTuple

from memkit.store.blobs import is_hash
from memkit.store.disk import TEMPORARY_PREFIX, Disk
from memkit.store.sync.remote import SEALED_FOLDER
from memkit.store.sync.strays import Inventory, Leftover, Stray

ENTRIES_MAX = 200_000
# Where Syncthing and Resilio keep deleted files, under their old paths. Each is at the top of the folder
# that the service shares, which may be the remote or any folder above it.
_MIRRORS = (".stversions", ".sync/Archive")
# Where Dropbox keeps them, under names of its own.
_CACHE = ".dropbox.cache"
_SERVICE_FOLDER = re.compile(r"\.(?:stversions|sync|dropbox\.cache|tmp\.drive\w+|rsync-partial|~tmp~)\Z")
# A service may add words on either side of a name.
_PROJECTS = re.compile(r"(?:copy of |\.)?projects(?![a-z])", re.IGNORECASE)
_is_conflict = re.compile(r"conflicted copy|(?:sync|case).conflict|[_(]conflict", re.IGNORECASE).search
_PROJECT_ID = re.compile(r"\D*([0-9]+)")
_OBJECT_NAME = re.compile(rf"[0-9a-f]{{32}}|{re.escape(TEMPORARY_PREFIX)}")


class _Folder(NamedTuple):
    path: Path
    # How many parts of `projects/ID/library` have been passed on the way here, in any spelling.
    depth: int = 0
    # A service keeps copies here, and may have given them any name.
    is_of_service: bool = False
    is_kept: bool = False


class FolderSearch:
    """Follows no link. `explained` turns the faults of a later read or deletion into `RemoteError`."""

    def __init__(
        self,
        root: Path,
        disk: Disk,
        prefix: str,
        marker: str,
        explained: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._root, self._disk, self._marker, self._explained = root.resolve(), disk, marker, explained
        self._own = self._root / prefix
        self._parts = prefix.split("/")
        self._inventory = Inventory()

    def run(self) -> Inventory:
        waiting, entries = [*self._outside(), _Folder(self._root)], 0
        while waiting:
            folder = waiting.pop()
            try:
                names = self._other_than_objects(folder.path)
                entries += len(names)
                if entries > ENTRIES_MAX:
                    reason = f"the search for copies stopped here, after {ENTRIES_MAX:,} other files"
                    self._inventory.unsearched.append(Leftover(self._shown(folder.path), reason))
                    break
                # The deepest last, so that the space's own folders are searched before the limit is reached.
                waiting += sorted(self._search(folder, names), key=lambda below: below.depth)
            except OSError as error:
                if folder.depth or folder.is_of_service:
                    reason = f"it cannot be searched for copies ({error.strerror})"
                    self._inventory.unsearched.append(Leftover(self._shown(folder.path), reason))
        return self._inventory

    def _outside(self) -> Iterator[_Folder]:
        """The services' folders above the remote, and copies of the remote or of a folder above it."""
        for level in (self._root, *self._root.parents[:-1]):
            above, below = level.parent, self._root.relative_to(level)
            for place in (Path(_CACHE), *(Path(mirror, level.name, below) for mirror in _MIRRORS)):
                if self._is_folder(above, place):
                    yield _Folder(above / place, is_of_service=True)
            copy_name = re.compile(rf"(?:[Cc]opy of )?{re.escape(level.name)}(?![^\W_])")
            with suppress(OSError):
                for name in filter(copy_name.match, self._disk.names(above)):
                    is_copy = name != level.name and (level == self._root or _is_conflict(name))
                    if is_copy and self._is_folder(above, Path(name, below, "projects")):
                        yield _Folder(above / name / below, is_kept=not _is_conflict(name))

    def _is_folder(self, start: Path, below: Path) -> bool:
        with suppress(OSError):
            steps = [*reversed(below.parents[:-1]), below]
            statuses = (self._disk.stat(start / step, follow_links=False) for step in steps)
            return all(status and stat.S_ISDIR(status.st_mode) for status in statuses)
        return False

    def _other_than_objects(self, folder: Path) -> list[str]:
        names = self._disk.names(folder)
        if folder.parent != self._own or folder.name not in ("heads", "segments", "blobs"):
            return names
        if folder.name != "heads":
            objects = self._inventory.segments if folder.name == "segments" else self._inventory.blobs
            objects.extend(filter(is_hash, names))
        return [name for name in names if not is_hash(name)]

    def _search(self, folder: _Folder, names: list[str]) -> Iterator[_Folder]:
        """Note the strays in a folder, and yield the folders below it that may hold more."""
        is_by_service = folder.is_of_service or _is_conflict(folder.path.name)
        is_other_remote = self._marker in names and folder.path != self._root and not is_by_service
        if is_other_remote or "FORMAT" in names:
            folder = folder._replace(is_kept=True)
        for name in names:
            status = self._disk.stat(folder.path / name, follow_links=False)
            if status and stat.S_ISREG(status.st_mode) and status.st_size:
                self._note(folder, name, status)
            elif status and stat.S_ISDIR(status.st_mode) and folder.path / name != self._root / SEALED_FOLDER:
                if _SERVICE_FOLDER.match(name):
                    yield folder._replace(path=folder.path / name, is_of_service=True)
                elif (depth := self._depth_below(folder.depth, name)) is not None:
                    yield folder._replace(path=folder.path / name, depth=depth)

    def _depth_below(self, depth: int, name: str) -> int | None:
        """None for a folder of another space. The same blob may be there, and not have been erased there."""
        if depth == 0:
            return int(bool(_PROJECTS.match(name)))
        if depth == 1:
            number = _PROJECT_ID.match(name)
            return 1 if number is None else 2 if number[1] == self._parts[1] else None
        if depth == 2:
            is_wanted = ("library" in name.lower()) == (len(self._parts) == 3)
            return len(self._parts) if is_wanted else None
        return depth

    def _note(self, folder: _Folder, name: str, status: stat_result) -> None:
        path, depth = folder.path / name, folder.depth
        # A file such as projects.zip is suspect like the folder that it is named after.
        is_near = depth == len(self._parts) or self._depth_below(depth, name) == depth + 1
        # Other files are not opened, since that would make the service download the user's own.
        if not (is_near or depth or folder.is_of_service or _OBJECT_NAME.search(name)):
            return

        def read(bytes_max: int) -> bytes:
            with self._explained():
                return self._disk.read(path, 0, min(bytes_max, status.st_size))

        def delete() -> None:
            with self._explained():
                self._disk.remove(path)

        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        is_near = is_near and not folder.is_kept
        stray = Stray(
            self._shown(path), status.st_size, stamp, status.st_mtime, is_near, folder.is_kept, read, delete
        )
        self._inventory.strays.append(stray)

    def _shown(self, path: Path) -> str:
        shown = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return bytes(shown).decode(errors="backslashreplace")
