"""The remote of this machine's history, and its key. They are in the settings, which no backup holds."""

import msgspec

from memkit.store.disk import Disk
from memkit.store.store import Store
from memkit.store.sync.keys import Key, KeyFile
from memkit.store.sync.s3 import Access
from memkit.tools.common import settings
from memkit.tools.sync.remotes import store_name

_FILE = "history-remotes.json"


class Joined(msgspec.Struct, frozen=True, omit_defaults=True):
    store: str
    remote: str
    key: Key
    # As it lies on the remote, so that it can be put back there.
    key_file: KeyFile
    s3: Access | None = None


class _Settings(msgspec.Struct):
    remotes: list[Joined] = []


def joined(store: Store) -> Joined | None:
    name = store_name(store)
    return next((entry for entry in settings.load(_FILE, _Settings).remotes if entry.store == name), None)


def set_joined(store: Store, entry: Joined | None) -> None:
    disk, name = Disk(), store_name(store)
    disk.make_folders(settings.config_dir())
    with disk.lock(settings.config_dir() / "remotes.lock"):
        others = [other for other in settings.load(_FILE, _Settings).remotes if other.store != name]
        settings.save(_FILE, _Settings([*others, entry] if entry else others))
