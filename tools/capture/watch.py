"""Finding the files below the roots, and noticing cheaply which may have changed."""

import os
import shlex
import stat
import time
from collections.abc import Iterator
from heapq import nlargest
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memkit.projections.formats.home import ABOVE, Root, path_in
from memkit.projections.formats.registry import kindred, origin_named
from memkit.tools.capture.roots import may_be_transcript

DEPTH_MAX = 64
NOT_A_TRANSCRIPT = "is not named like a transcript"
_PACKED = "is packed in a way that memkit does not read here. Unpack it"
_OTHER_PACKINGS = (".zip", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.zst", ".xz", ".bz2", ".lz4")
# Past this many names, a linked folder is taken to hold transcripts.
_LINKED_NAMES_MAX = 2000
# A quick look covers this many of the most recently changed files, and of each root's deeper folders.
_ACTIVE_FILES = 100
_ACTIVE_DEEPER_FOLDERS = 50
# A change this soon after a listing may not move the folder's time.
_CLOCK_TICK_NS = 50_000_000


class LiveFile(NamedTuple):
    root: Root
    # Relative to the root.
    path: str
    size: int
    modified_ms: int
    fingerprint: str

    @property
    def full_path(self) -> str:
        return path_in(self.root.folder, self.path)


class Passed(NamedTuple):
    """Something below a root that is not read."""

    root: Root
    path: str
    reason: str
    # True if it may hold transcripts.
    failed: bool = False


def live_file(root: Root, path: str, status: os.stat_result) -> LiveFile:
    fingerprint = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
    modified_ns = status.st_mtime_ns
    if origin_named(root.origin).is_database(path):
        # A database changes in its write-ahead log first.
        try:
            log = os.lstat(f"{path_in(root.folder, path)}-wal")
            if log.st_size:
                fingerprint += f":{log.st_size}:{log.st_mtime_ns}"
                modified_ns = max(modified_ns, log.st_mtime_ns)
        except OSError:
            pass
    if status.st_ctime_ns % 10**9 == 0 and time.time_ns() - status.st_ctime_ns < 2 * 10**9:
        # This file system counts in seconds, so a second change could leave the same times.
        fingerprint += f":{time.time_ns()}"
    return LiveFile(root, path, status.st_size, modified_ns // 10**6, fingerprint)


class _Folder(NamedTuple):
    changed_ns: int
    files: dict[str, LiveFile]
    children: list[str]
    passed: list[Passed]


class Watch:
    """What the roots held when last looked at. Symbolic links below a root are never followed."""

    def __init__(self, roots: list[Root]) -> None:
        self.roots = roots
        self._folders: dict[tuple[Root, str], _Folder] = {}
        self.has_failures = False
        self._listed: list[LiveFile] = []
        self._active_files: list[tuple[dict[str, LiveFile], str]] = []
        self._active_folders: list[tuple[str, tuple[Root, str], int]] = []
        for root in roots:
            self._list(root, "")
        self._choose_active()

    def files(self) -> Iterator[LiveFile]:
        # Copied, since `status` reads these while a capture updates them.
        return (file for folder in list(self._folders.values()) for file in list(folder.files.values()))

    def passed(self) -> Iterator[Passed]:
        return (item for folder in list(self._folders.values()) for item in folder.passed)

    def look_quickly(self) -> list[LiveFile]:
        """Look for new files and at recently active ones. Returns those that may have changed."""
        self._listed = []
        changed = [key for path, key, known_ns in self._active_folders if _changed_ns(path) != known_ns]
        for key in changed:
            if key in self._folders:
                self._list(*key)
        if changed:
            self._choose_active()
        for files, path in self._active_files:
            known = files[path]
            try:
                file = live_file(known.root, path, os.lstat(known.full_path))
            except OSError:
                continue
            if file.fingerprint != known.fingerprint:
                files[path] = file
                self._listed.append(file)
        return self._listed

    def update(self, file: LiveFile) -> None:
        folder = self._folders.get((file.root, file.path.rpartition("/")[0]))
        if folder and file.path in folder.files:
            folder.files[file.path] = file

    def _choose_active(self) -> None:
        self.has_failures = any(item.failed for item in self.passed())
        files = (
            (f.modified_ms, folder.files, f.path)
            for folder in self._folders.values()
            for f in folder.files.values()
        )
        self._active_files = [item[1:] for item in nlargest(_ACTIVE_FILES, files, key=lambda item: item[0])]
        # New conversations appear in a root's own folders, or in its latest deeper ones.
        deeper: dict[Root, list[tuple[Root, str]]] = {root: [] for root in self.roots}
        chosen: list[tuple[Root, str]] = []
        for key in self._folders:
            (deeper[key[0]] if "/" in key[1] else chosen).append(key)
        for keys in deeper.values():
            chosen += nlargest(
                _ACTIVE_DEEPER_FOLDERS, keys, key=lambda key: abs(self._folders[key].changed_ns)
            )
        self._active_folders = [
            (path_in(key[0].folder, key[1]), key, self._folders[key].changed_ns) for key in chosen
        ]

    def _list(self, root: Root, path: str) -> None:
        full_path = path_in(root.folder, path)
        changed_ns = _changed_ns(full_path)
        if time.time_ns() - changed_ns < _CLOCK_TICK_NS:
            changed_ns = -changed_ns
        before = self._folders.get((root, path))
        folder = self._folders[root, path] = _Folder(changed_ns, {}, [], [])
        try:
            if not path and (reason := _why_root_is_unread(root, self.roots)) is not None:
                folder.passed.extend([Passed(root, path, reason, failed=True)] if reason else [])
            elif path.count("/") >= DEPTH_MAX:
                folder.passed.append(Passed(root, path, f"is over {DEPTH_MAX} folders deep", failed=True))
            elif path == ABOVE:
                self._read_outer_file(root, folder)
            else:
                folder.children.extend([ABOVE] if root.outer_file and not path else [])
                self._read_entries(root, path, folder)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            folder.passed.append(Passed(root, path, f"cannot be listed: {error.strerror}", failed=True))
        self._listed += folder.files.values()
        for child in set(before.children if before else ()) - set(folder.children):
            self._forget(root, child)
        for child in folder.children:
            if (root, child) not in self._folders:
                self._list(root, child)

    def _read_outer_file(self, root: Root, folder: _Folder) -> None:
        if (path := root.outer_file) and stat.S_ISREG(
            (status := os.lstat(path_in(root.folder, path))).st_mode
        ):
            folder.files[path] = live_file(root, path, status)

    def _read_entries(self, root: Root, path: str, folder: _Folder) -> None:
        prefix = f"{path}/" if path else ""
        with os.scandir(path_in(root.folder, path)) as entries:
            for entry in entries:
                child = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if root.covers(child, is_folder=True):
                        folder.children.append(child)
                elif entry.is_symlink():
                    if root.covers(child, is_folder=os.path.isdir(entry.path)):
                        folder.passed.append(_passed_link(root, child, self.roots))
                elif not may_be_transcript(root, child):
                    if root.covers(child):
                        is_packed = child.lower().endswith(_OTHER_PACKINGS)
                        reason = _PACKED if is_packed else NOT_A_TRANSCRIPT
                        folder.passed.append(Passed(root, child, reason, failed=is_packed))
                else:
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    if stat.S_ISREG(status.st_mode):
                        folder.files[child] = live_file(root, child, status)
                    else:
                        folder.passed.append(Passed(root, child, "is not a regular file"))

    def _forget(self, root: Root, path: str) -> None:
        if folder := self._folders.pop((root, path), None):
            for child in folder.children:
                self._forget(root, child)


def _why_root_is_unread(root: Root, roots: list[Root]) -> str | None:
    """None if it can be listed; empty if there is nothing to say."""
    target = os.path.realpath(root.folder)
    if target == root.folder:
        return None
    if not os.path.exists(target):
        links = (path for path in (Path(root.folder), *Path(root.folder).parents) if path.is_symlink())
        is_dangling = not root.main_folder and any(not link.exists() for link in links)
        return "is behind a symbolic link that leads nowhere. Mend the link" if is_dangling else ""
    if root.automatic:
        return None
    if any(other.folder == target for other in roots):
        return ""
    return f"is behind a symbolic link. To read it, run `memkit source add {root.origin} {target}`"


def _passed_link(root: Root, path: str, roots: list[Root]) -> Passed:
    target = Path(os.path.realpath(f"{root.folder}/{path}"))
    kin = (os.path.realpath(other.folder) for other in roots if other.origin in kindred(root.origin))
    if target.exists() and any(map(target.is_relative_to, kin)):
        return Passed(root, path, NOT_A_TRANSCRIPT)
    if not target.is_dir():
        # A project's folder that is on a disk which is not mounted looks like this too.
        hides_text = may_be_transcript(root, path) or (not target.exists() and "/" not in path)
    else:
        files = (Path(folder, name) for folder, _, names in os.walk(target) for name in names)
        names = [f"{path}/{file.relative_to(target)}" for file in islice(files, _LINKED_NAMES_MAX)]
        hides_text = len(names) == _LINKED_NAMES_MAX or any(may_be_transcript(root, name) for name in names)
    if not hides_text:
        return Passed(root, path, NOT_A_TRANSCRIPT)
    if not target.exists():
        return Passed(root, path, "is a symbolic link that leads nowhere. Mend it or remove it", failed=True)
    command = (
        f"memkit source add {root.origin} {shlex.quote(str(target if target.is_dir() else target.parent))}"
    )
    reason = f"is a symbolic link, which is never followed. To read it, run `{command}`"
    return Passed(root, path, reason, failed=True)


def _changed_ns(path: str) -> int:
    """Zero if there is nothing at the path."""
    try:
        return os.stat(path).st_ctime_ns
    except (FileNotFoundError, NotADirectoryError):
        return 0
    except OSError:
        return 1
