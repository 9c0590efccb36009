"""This machine's id. It is in the settings, so a copy of the store elsewhere is not taken for this one."""

import os
from typing import Annotated

import msgspec

from memkit.store.disk import Disk
from memkit.tools.common import settings

_FILE = "machine.json"


class _Machine(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^(?:[0-9a-f]{16})?\Z")] = ""


class MachineId:
    """Gives the id, or nothing until there is one."""

    def __init__(self) -> None:
        self._id = ""

    def __call__(self) -> str:
        self._id = self._id or settings.load(_FILE, _Machine).id
        return self._id


def make_machine_id() -> None:
    """It is random, since two machines can have one name, and a name can change."""
    disk = Disk()
    disk.make_folders(settings.config_dir())
    with disk.lock(settings.config_dir() / "lock"):
        if not settings.load(_FILE, _Machine).id:
            settings.save(_FILE, _Machine(os.urandom(8).hex()))
