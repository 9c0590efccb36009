"""Deleting this machine's cache, and on request its history or learned memory. Never a project's."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from memkit.projections.cache import discard_caches
from memkit.store import purge as files
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import printable


class PurgeRequest(Struct):
    history: bool = False
    learned: bool = False


class Purge(Struct, rename="camel"):
    outcome: Literal["confirmation_required", "purged"]
    owned_paths: list[str]
    spaces: list[str]
    folder_bytes: dict[Path, int]
    not_in_json = ("spaces", "folder_bytes")


def preview_purge(store: Store, request: PurgeRequest) -> Purge:
    spaces = ["history"] * request.history + ["learned"] * request.learned
    folders = files.purgeable(store, spaces)
    return Purge("confirmation_required", [printable(str(folder)) for folder in folders], spaces, folders)


def purge(store: Store, preview: Purge) -> Purge:
    files.purge(store, preview.spaces, local_actor(), discard_caches)
    return structs.replace(preview, outcome="purged")
