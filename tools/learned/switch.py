"""Whether learned memory is on. It is off until this machine's owner says otherwise."""

from typing import Literal

import msgspec

from memkit.store.errors import MemkitError
from memkit.tools.common import settings

FILE = "learned-memory.json"


class _Setting(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    enabled: bool


def is_configured() -> bool:
    return (settings.config_dir() / FILE).exists()


def is_enabled() -> bool:
    """An invalid setting means off."""
    return read_setting()[0]


def read_setting() -> tuple[bool, str | None]:
    """Whether it is on, and what is wrong with the setting, if anything."""
    try:
        return settings.read_json(settings.config_dir() / FILE, _Setting).enabled, None
    except (FileNotFoundError, NotADirectoryError):
        return False, None
    except (MemkitError, OSError):
        return False, f"{FILE} is not valid, so learned memory is off. `memkit memory enable` rewrites it."


def set_enabled(enabled: bool) -> None:
    settings.save(FILE, _Setting(1, enabled))
