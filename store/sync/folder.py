"""A remote that is a folder: a mount, or one that another program copies between machines."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memkit.store.disk import Disk, temporary_beside
from memkit.store.sync.folder_search import FolderSearch
from memkit.store.sync.remote import SEALED_FOLDER, RemoteError
from memkit.store.sync.strays import Inventory

# Tells the remote from the empty mount point that is left when its volume is away.
MARKER = "memkit-remote.txt"
_MARKER_TEXT = b"`memkit sync` keeps its data here. Do not edit or remove these files.\n"


class FolderRemote:
    concurrency = 1

    def __init__(self, root: Path, disk: Disk) -> None:
        self.root, self.disk = root, disk

    def is_prepared(self) -> bool:
        with self._explained():
            return self.disk.stat(self.root / MARKER) is not None

    def prepare(self) -> None:
        with self._explained():
            if self.disk.stat(self.root / MARKER):
                return
            if self.disk.stat(self.root.parent) is None:
                raise RemoteError(f"{self.root.parent} does not exist. Mount it or make it first.")
            self.disk.make_folders(self.root)
            with suppress(FileExistsError):
                self.disk.create(self.root / MARKER, _MARKER_TEXT)
                self._share(self.root / MARKER, 0o666)

    def names(self, folder: str) -> list[str]:
        with self._explained():
            return self.disk.names(self._folder(folder))

    def size(self, key: str) -> int | None:
        with self._explained():
            status = self.disk.stat(self._path(key), follow_links=False)
        # A link could lead anywhere, and reading a pipe would never end.
        return status.st_size if status and stat.S_ISREG(status.st_mode) else None

    def get(self, key: str, bytes_max: int) -> bytes | None:
        size = self.size(key)
        with self._explained(), suppress(FileNotFoundError):
            if size is not None:
                return self.disk.read(self.root / key, 0, size) if size <= bytes_max else b""
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            self._write(self._path(key, make=True), data)

    def delete(self, key: str) -> None:
        with self._explained():
            self.disk.remove(self._path(key))

    def flush(self, folder: str) -> None:
        with self._explained():
            path = self._folder(folder)
            if self.disk.stat(path):
                # The folders above it too: whoever made them may not have lived to flush them.
                self.disk.flush(path, *path.parents[: folder.count("/") + 1])

    def search(self, prefix: str) -> Inventory:
        with self._explained():
            # It fails if the volume is away, where a search would find nothing and so report nothing.
            self._folder(prefix)
            return FolderSearch(self.root, self.disk, prefix, MARKER, self._explained).run()

    def _path(self, key: str, *, make: bool = False) -> Path:
        folder, _, name = key.rpartition("/")
        return self._folder(folder, make=make) / name

    def _folder(self, folder: str, *, make: bool = False) -> Path:
        if self.disk.stat(self.root / MARKER) is None:
            option = "--history " if folder.startswith(SEALED_FOLDER) else ""
            raise RemoteError(
                f"{self.root} is not there, or has lost its {MARKER}. Mount it, or run "
                f"`memkit sync {option}{self.root}` to fill it again."
            )
        path = self.root
        for part in folder.split("/"):
            path /= part
            status = self.disk.stat(path, follow_links=False)
            if status is None and make:
                self.disk.make_folder(path)
                self._share(path, 0o2777)
            elif status and not stat.S_ISDIR(status.st_mode):
                raise RemoteError(f"{path} is a link or a file, where a folder belongs. Remove it.")
        return path

    def _write(self, path: Path, data: bytes) -> None:
        temporary = temporary_beside(path)
        try:
            self.disk.create(temporary, data)
            self._share(temporary, 0o666)
            if data:
                self.disk.flush(temporary)
            self.disk.rename(temporary, path)
        except OSError:
            self.disk.remove(temporary)
            raise

    def _share(self, path: Path, mask: int) -> None:
        """Whoever may use the remote's folder may use what is in it. Some file systems have no modes."""
        if root := self.disk.stat(self.root):
            with suppress(OSError):
                self.disk.set_mode(path, root.st_mode & mask)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename or self.root
            raise RemoteError(f"the remote cannot be used: {error.strerror}: {place}.") from error
