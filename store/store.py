"""The store: a folder of spaces, and the version of their format."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, cast

from memkit.store import adoption, system
from memkit.store.blobs import hash_of
from memkit.store.disk import TEMPORARY_PREFIX, Disk
from memkit.store.errors import StoreUnavailable
from memkit.store.record import Actor
from memkit.store.space import Space, Writer

T = TypeVar("T")

FORMAT = 1
FORMAT_TEXT = f"memkit store, format {FORMAT}\n".encode()
# These are the owner's alone, and leave the machine only sealed.
PRIVATE_SPACES = ("history", "learned")
FIXED_SPACES = (*PRIVATE_SPACES, "library", "access")
_SPACE_NAME = re.compile(rf"(?:{'|'.join(FIXED_SPACES)}|projects/[1-9][0-9]{{0,18}})\Z")
# Prefixes of the files that macOS or an interrupted write leaves in any folder.
LITTER = (".DS_Store", "._", TEMPORARY_PREFIX)
# What a new volume or a file manager leaves in a folder that is otherwise empty.
_HARMLESS = ("lost+found", *LITTER)
_FILES_BESIDES_LOCKS = 256


def is_store(folder: Path) -> bool:
    return os.path.isfile(folder / "FORMAT")


class Store:
    """Opening one writes nothing; the first write makes the folder. Safe to share between threads."""

    def __init__(
        self,
        path: Path,
        disk: Disk | None = None,
        replica: str | None = None,
        *,
        may_be_copy: bool = False,
        machine: Callable[[], str] = str,
    ) -> None:
        """With `may_be_copy`, a backup or a copy that lies at the path is only read until it is adopted.

        `machine` gives this machine's id, which another process may make while the store is open.
        """
        self.machine = machine
        self.path, self.cache_path = path, path / adoption.CACHE
        self._may_be_copy, self._is_tagged = may_be_copy, False
        self.disk = disk or Disk()
        self.replica = replica or hash_of(b"memkit replica " + system.machine_name())[:16]
        self._spaces: dict[str, Space] = {}
        self._shared: dict[tuple[Any, ...], Any] = {}
        self._shared_lock = RLock()
        self.exists()

    def exists(self) -> bool:
        """Raises if the folder is something else, or of a newer format."""
        # Listed first: a store that another process is making gets FORMAT before anything else.
        names = self.disk.names(self.path)
        if "FORMAT" in names:
            if (version := self._version()) and version > FORMAT:
                raise StoreUnavailable(
                    f"{self.path} has format {version}, and this memkit reads format {FORMAT}. "
                    "Upgrade memkit; the store was not touched."
                )
            if version or self._holds_a_log():
                return True
        elif self._holds_a_log():
            return True
        status = self.disk.stat(self.path)
        if status and not stat.S_ISDIR(status.st_mode):
            raise StoreUnavailable(f"{self.path} is a file, not a store. Give --store a folder.")
        if any(not name.startswith(_HARMLESS) for name in names):
            raise StoreUnavailable(
                f"{self.path} is not a memkit store: it holds other files and no FORMAT file of memkit's. "
                "Give --store a store, or a new or empty folder."
            )
        return False

    def _version(self) -> int | None:
        try:
            text = self.disk.read(self.path / "FORMAT", 0, 64)
        except FileNotFoundError:
            return None
        found = re.match(rb"memkit store, format ([1-9][0-9]*)\s", text)
        return int(found[1]) if found else None

    def _holds_a_log(self) -> bool:
        return any(space.exists() for space in self.spaces())

    def lost_format(self) -> bool:
        """Whether FORMAT is missing or damaged. Records can still be read, but none may be written."""
        # It is read again, since another process may have made FORMAT and then a log meanwhile.
        return self._version() is None and self._holds_a_log() and self._version() is None

    def restore_format(self) -> None:
        self._check_permitted()
        self.disk.replace(self.path / "FORMAT", FORMAT_TEXT)

    def is_read_only(self) -> bool:
        return not self._is_permitted() or self.lost_format() or self.standing() != "own"

    def standing(self) -> adoption.Standing:
        if not self._may_be_copy or not self.disk.stat(self.path):
            return "own"
        standing = adoption.standing_of(self.disk, self.path)
        self._may_be_copy = standing != "own"
        return standing

    def adopt(self) -> None:
        """Make a backup or a copy a store like any other, for good."""
        self._may_be_copy = False
        with self.history.write(Actor()):
            self.cache_folder()

    def nested_copies(self) -> list[Path]:
        """Stores that lie inside this one, as after `cp -r BACKUP STORE`. Nothing reads them."""
        folders = (self.path / name for name in self.disk.names(self.path) if name not in FIXED_SPACES)
        return [folder for folder in folders if is_store(folder)]

    def _is_permitted(self) -> bool:
        status = self.disk.stat(self.path)
        # The mode counts too: root may write anywhere, but a backup marked read-only should stay as it is.
        return status is None or bool(status.st_mode & stat.S_IWUSR and os.access(self.path, os.W_OK))

    def _check_permitted(self) -> None:
        if not self._is_permitted():
            raise StoreUnavailable(f"{self.path} is read-only. Make it writable, or use a copy.")
        if self.standing() == "backup":
            raise StoreUnavailable(
                f"{self.path} is a backup, so it is only read. To merge it into your store, run `memkit "
                f"backup --restore {self.path}`; to write to it, `memkit backup --adopt {self.path}`."
            )

    def create(self) -> None:
        """Make sure that the store exists and can be written. That adopts a plain copy, but not a backup."""
        self._check_permitted()
        if not self.exists():
            self.disk.make_folders(self.path)
            os.chmod(self.path, 0o700)
            self.restore_format()
        elif self.lost_format():
            raise StoreUnavailable(
                f"{self.path / 'FORMAT'} is missing or damaged. Run `memkit fsck --repair`."
            )
        if self.standing() == "copy":
            adoption.tag_cache(self.disk, self.path)

    def cache_folder(self) -> Path:
        if not (self._is_tagged and self.cache_path.exists()):
            self.create()
            adoption.tag_cache(self.disk, self.path)
            self._is_tagged = True
        return self.cache_path

    def space(self, name: str) -> Space:
        if name not in self._spaces:
            if not _SPACE_NAME.match(name):
                raise ValueError(f"not the name of a space: {name!r}")
            machine = self.machine if name in PRIVATE_SPACES else str
            space = Space(self.disk, self.path, name, self.replica, self.create, machine)
            self._spaces.setdefault(name, space)
        return self._spaces[name]

    @property
    def history(self) -> Space:
        return self.space("history")

    def project(self, project_id: int) -> Space:
        return self.space(f"projects/{project_id}")

    def project_ids(self) -> list[int]:
        names = self.disk.names(self.path / "projects")
        return sorted(int(name) for name in names if _SPACE_NAME.match(f"projects/{name}"))

    def spaces(self) -> list[Space]:
        fixed = [self.space(name) for name in FIXED_SPACES if self.disk.stat(self.path / name)]
        return fixed + [self.project(project_id) for project_id in self.project_ids()]

    @contextmanager
    def write_all(
        self, actor: Actor, names: Iterable[str] | None = None, wait_s: float | None = None
    ) -> Iterator[dict[str, Writer]]:
        """Hold the locks of these spaces, or of all. They are taken by name, so that none can deadlock."""
        names = sorted((space.name for space in self.spaces()) if names is None else names)
        system.allow_open_files(len(names) + _FILES_BESIDES_LOCKS)
        with ExitStack() as locks:
            yield {name: locks.enter_context(self.space(name).write(actor, wait_s)) for name in names}

    def close(self) -> None:
        """Close whatever is `shared` and holds files open."""
        for value in list(self._shared.values()):
            if close := getattr(value, "close", None):
                close()

    def shared(self, make: Callable[..., T], *arguments: Any) -> T:
        """The one `make(store, *arguments)` of this store, so that open caches are reused between calls."""
        with self._shared_lock:
            key = (make, *arguments)
            if key not in self._shared:
                self._shared[key] = make(self, *arguments)
            return cast(T, self._shared[key])
