"""Where this machine keeps the store and its own settings."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from memkit.store.disk import Disk
from memkit.store.errors import MemkitError

T = TypeVar("T")


def xdg_dir(variable: str, default: str) -> Path:
    # The XDG specification says to ignore a relative path.
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def config_dir() -> Path:
    return xdg_dir("XDG_CONFIG_HOME", ".config") / "memkit"


def store_path(given: str | None = None) -> Path:
    chosen = given or os.environ.get("MEMKIT_STORE")
    if chosen:
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    return default_store_path()


def default_store_path() -> Path:
    return xdg_dir("XDG_DATA_HOME", ".local/share") / "memkit" / "store"


def decode_saved_text(data: bytes, name: object) -> str:
    """Decode a file that a person may have saved: UTF-8, or UTF-16 with a byte-order mark."""
    import webencodings

    try:
        return str(webencodings.decode(data, "utf-8", "strict")[0])
    except UnicodeDecodeError as error:
        raise MemkitError(f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_json(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(decode_saved_text(path.read_bytes(), path), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise MemkitError(f"{path} is not valid: {error}. Correct it or remove it.") from None


def load(name: str, shape: type[T]) -> T:
    """Read one settings file; a missing one gives the shape's defaults."""
    try:
        return read_json(config_dir() / name, shape)
    except (FileNotFoundError, NotADirectoryError):
        return shape()


def save(name: str, value: object) -> None:
    disk = Disk()
    disk.make_folders(config_dir())
    disk.replace(config_dir() / name, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
