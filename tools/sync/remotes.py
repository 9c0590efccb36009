"""Addresses of remotes, and the one that this machine remembers for each project."""

import os
import re
from pathlib import Path

import msgspec

from memkit.store.disk import Disk
from memkit.store.errors import UsageError
from memkit.store.store import Store, is_store
from memkit.store.sync.folder import FolderRemote
from memkit.store.sync.remote import Remote
from memkit.store.sync.s3 import Access, S3Remote
from memkit.tools.common import settings

_FILE = "remotes.json"


class _Remembered(msgspec.Struct, omit_defaults=True):
    # So that a backup or a trial store, opened with --store, never syncs unasked.
    store: str
    project: int
    remote: str
    # Lacking for a folder, and for a bucket that an earlier release remembered.
    s3: Access | None = None


class _Remotes(msgspec.Struct):
    remotes: list[_Remembered] = []


def remembered(store: Store) -> dict[int, str]:
    return {entry.project: entry.remote for entry in _entries(store)}


def store_name(store: Store) -> str:
    return _text(store.path.resolve())


def _entries(store: Store) -> list[_Remembered]:
    path = store_name(store)
    return [entry for entry in settings.load(_FILE, _Remotes).remotes if entry.store == path]


def remember(store: Store, project_id: int, address: str | None, reached: Remote | None = None) -> None:
    """Set a project's remote, or with None forget it. `reached` is a connection to it that has worked."""
    disk, path = Disk(), store_name(store)
    access = reached.access if isinstance(reached, S3Remote) else None
    added = [_Remembered(path, project_id, address, access)] if address else []
    if added and added[0] in _entries(store):
        return
    disk.make_folders(settings.config_dir())
    with disk.lock(settings.config_dir() / "remotes.lock"):
        kept = [
            e for e in settings.load(_FILE, _Remotes).remotes if (e.store, e.project) != (path, project_id)
        ]
        settings.save(_FILE, _Remotes(kept + added))


def address_of(store: Store, typed: str, cwd: Path) -> str:
    """One spelling for a remote, which means the same from any folder."""
    if typed.startswith("s3://"):
        return typed.rstrip("/")
    if not typed.strip() or re.match(r"[\w+.@-]+:(?!\Z)", typed):
        raise UsageError(f"{typed!r} is not a remote. Give a folder, or s3://bucket/prefix.")
    folder = Path(os.path.normpath(cwd / os.path.expanduser(typed)))
    if "/" not in typed and not folder.exists():
        raise UsageError(f"there is no folder {typed!r} here. To make one, write it as ./{typed}.")
    if folder.resolve().is_relative_to(store.path.resolve()) or is_store(folder):
        raise UsageError(f"{folder} is a store, or inside one. A remote is a separate folder.")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give a folder, or s3://bucket/prefix.")
    if _text(folder) != str(folder):
        raise UsageError(f"the name of {_text(folder)} is not UTF-8. Choose another folder.")
    return str(folder)


def connect(
    store: Store,
    address: str,
    project_id: int | None = None,
    *,
    prepare: bool = False,
    is_named: bool = False,
    access: Access | None = None,
) -> Remote:
    """With `prepare`, a folder is made a remote if it is not one yet. `is_named` if a person typed it."""
    if address.startswith("s3://"):
        # Another project's way to the same address is a better guess than Amazon.
        known = {e.project: e.s3 for e in _entries(store) if e.remote == address and e.s3}
        access = access or known.get(project_id or 0) or next(iter(known.values()), None)
        return S3Remote(address, access, is_named=is_named)
    folder = FolderRemote(Path(address), store.disk)
    if prepare:
        folder.prepare()
    return folder


def _text(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
