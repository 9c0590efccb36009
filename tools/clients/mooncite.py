"""Taking over the folders that Mooncite was told to read."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from memkit.projections.formats.home import Root
from memkit.projections.rules import Rules
from memkit.store.store import Store
from memkit.tools.capture.roots import added_roots, automatic_roots, is_hidden
from memkit.tools.common import settings


class _Source(Struct):
    origin: str
    root: str


class _Sources(Struct):
    version: Literal[1]
    sources: list[_Source]


def sources_path() -> Path:
    return settings.xdg_dir("XDG_CONFIG_HOME", ".config") / "mooncite/sources.json"


def roots_to_adopt(store: Store) -> list[Root]:
    """Mooncite's roots, less those that memkit already reads or was told to stop reading."""
    if not sources_path().is_file():
        return []
    known = {root[:2] for root in (*added_roots(), *automatic_roots())}
    roots = [Root(item.origin, item.root) for item in settings.read_json(sources_path(), _Sources).sources]
    rules = Rules(store.history)
    return [root for root in roots if root[:2] not in known and not is_hidden(root, rules)]
