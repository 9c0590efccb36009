"""Paths as the file system spells them. On macOS one folder answers to many spellings."""

import os
import re
import time
import unicodedata
from collections import deque
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_FOLDERS_LISTED_MAX = 20_000
_NO_ONE_WORKS_IN = (".git", "node_modules", ".venv", "__pycache__")


def is_local(path: str) -> bool:
    """Whether the file system can be asked about it. A transcript may name anything as its folder."""
    return path.startswith("/") and "\0" not in path


def comparable(path: str, *, ignoring_case: bool) -> str:
    return unicodedata.normalize("NFC", path.casefold() if ignoring_case else path)


def slug(path: str) -> str:
    """What clients keep of a path when they name a folder after it."""
    return re.sub("[^A-Za-z0-9]", "-", path).strip("-")


def true_path(path: str) -> str:
    """Without links, and with each name as its folder lists it. What does not exist stays as it is."""
    found = Path("/")
    for name in Path(os.path.realpath(path)).parts[1:]:
        has_twin = not name.isascii() or os.path.lexists(found / name.swapcase())
        found /= _listed_name(found, name) if has_twin else name
    return str(found)


def ignores_case(path: str) -> bool:
    """Whether the disk that holds the path, or would hold it, takes `A` and `a` for one name."""
    for step in (Path(path), *Path(path).parents) if is_local(path) else ():
        if (other := step.name.swapcase()) != step.name and os.path.lexists(step):
            has_twin = os.path.lexists(step.with_name(other))
            return has_twin and _listed_name(step.parent, other) == _listed_name(step.parent, step.name)
    return False


def folders_at(top: str) -> list[str]:
    """A folder and those below it, nearest first. A server lists them again after a minute."""
    return _folders_at(top, time.monotonic() // 60)


@lru_cache(maxsize=16)
def _folders_at(top: str, minute: float) -> list[str]:
    found, waiting = [top], deque([top] if is_local(top) else [])
    while waiting and len(found) < _FOLDERS_LISTED_MAX:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            below = [
                e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _NO_ONE_WORKS_IN
            ]
            found += below
            waiting += below
    return found


def _listed_name(folder: Path, name: str) -> str:
    with suppress(OSError):
        if os.path.lexists(folder / name) and name not in (listed := os.listdir(folder)):
            wanted = comparable(name, ignoring_case=True)
            return next((own for own in listed if comparable(own, ignoring_case=True) == wanted), name)
    return name
