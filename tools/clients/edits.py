"""Changes to several of the user's files: worked out in memory, then all made or all undone."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from memkit.store.disk import Disk, temporary_beside
from memkit.store.errors import MemkitError


class Edits:
    """A file's text is None while it does not exist. Bytes that are not UTF-8 pass through unchanged."""

    def __init__(self) -> None:
        self._before: dict[Path, str | None] = {}
        self._after: dict[Path, str | None] = {}
        self._modes: dict[Path, int] = {}

    def read(self, file: str | Path) -> str | None:
        path = _target(file)
        if path not in self._before:
            self._before[path] = _read(path)
        return self._after.get(path, self._before[path])

    def write(self, file: str | Path, text: str | None, mode: int = 0o600) -> None:
        """`mode` is for a new file; one that exists keeps its own."""
        self.read(file)
        self._after[_target(file)], self._modes[_target(file)] = text, mode

    def changed(self) -> list[Path]:
        return [path for path, text in self._after.items() if text != self._before[path]]

    def missing_folders(self) -> list[Path]:
        return sorted({folder for path in self.changed() for folder in path.parents if not folder.exists()})

    def apply(self, disk: Disk, first: Path | None = None) -> None:
        made_folders = self.missing_folders()
        begun: list[Path] = []
        try:
            for path in sorted(self.changed(), key=lambda path: first is None or path != _target(first)):
                disk.make_folders(path.parent)
                begun.append(path)
                self._swap(disk, path, self._before[path], self._after[path])
        except BaseException:
            for path in reversed(begun):
                with suppress(OSError, MemkitError):
                    self._swap(disk, path, self._after[path], self._before[path])
            remove_empty(made_folders)
            raise

    def _swap(self, disk: Disk, path: Path, old: str | None, new: str | None) -> None:
        temporary = temporary_beside(path)
        try:
            if new is not None:
                disk.create(temporary, new.encode(errors="surrogateescape"))
                status = disk.stat(path)
                os.chmod(temporary, stat.S_IMODE(status.st_mode) if status else self._modes[path])
                if status:
                    with suppress(PermissionError):
                        os.chown(temporary, status.st_uid, status.st_gid)
                disk.flush(temporary)
            # As late as possible: a running client rewrites its settings at any time.
            if _read(path) != old:
                raise MemkitError(f"{path} was changed by another program just now. Run this again.")
            if new is None:
                disk.remove(path)
            else:
                disk.rename(temporary, path)
            disk.flush(path.parent)
        finally:
            disk.remove(temporary)


def is_writable(file: str) -> bool:
    path = _target(file)
    folder = next(folder for folder in path.parents if folder.exists())
    # The mode counts too: a file marked read-only is managed by something else, whoever runs this.
    return all(
        not item.exists() or (item.stat().st_mode & stat.S_IWUSR and os.access(item, os.W_OK))
        for item in (path, folder)
    )


def remove_empty(folders: list[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _target(file: str | Path) -> Path:
    # Dotfiles are often links into a repository. Writing to the target keeps them links.
    return Path(os.path.realpath(file))


def _read(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if not path.is_file():
        raise MemkitError(f"{path} is not a regular file. Move it away.")
    return path.read_bytes().decode(errors="surrogateescape")
