"""Deleting this machine's cache, and on request its history or learned memory. Never a project's."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from memkit.projections.cache import discard_caches
from memkit.store import purge as files
from memkit.store.store import Store
from memkit.tools.admin.history_sync import forget_history_remote
from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import printable
from memkit.tools.sync.joined import joined


class PurgeRequest(Struct):
    history: bool = False
    learned: bool = False


class Purge(Struct, rename="camel"):
    outcome: Literal["confirmation_required", "purged"]
    owned_paths: list[str]
    spaces: list[str]
    folder_bytes: dict[Path, int]
    # The history's remote, if it is forgotten too.
    remote: str | None = None
    not_in_json = ("spaces", "folder_bytes", "remote")


def preview_purge(store: Store, request: PurgeRequest) -> Purge:
    spaces = ["history"] * request.history + ["learned"] * request.learned
    folders = files.purgeable(store, spaces)
    paths, entry = [printable(str(folder)) for folder in folders], joined(store) if spaces else None
    return Purge("confirmation_required", paths, spaces, folders, entry.remote if entry else None)


def purge(store: Store, preview: Purge) -> Purge:
    if preview.remote:
        # Otherwise the next sync would bring it all back.
        forget_history_remote(store)
    files.purge(store, preview.spaces, local_actor(), discard_caches)
    return structs.replace(preview, outcome="purged")
