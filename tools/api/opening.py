"""Opening the store that a person named, which may turn out to be a backup."""

from contextlib import suppress
from pathlib import Path

from memkit.store.adoption import place_key
from memkit.store.erasure.records import plan_names
from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.tools.common import settings
from memkit.tools.common.machine import MachineId


def open_store(path: Path, progress: Progress = SILENT) -> Store:
    """`store_at`, with any interrupted erasure finished. Until that is possible its text stays hidden."""
    store = store_at(path)
    if store.lost_format():
        progress.note(
            "memkit: FORMAT is missing or damaged, so nothing new is stored. Run `memkit fsck --repair`."
        )
    if plan_names(store.disk, store.path):
        from memkit.projections.erased import clear_caches
        from memkit.store.erasure import erasing

        with suppress(OSError):
            erasing.finish(store, clear_caches, wait_s=0)
    return store


def store_at(path: Path) -> Store:
    """Writes nothing. A backup or a copy is only read, unless it has been put where a store belongs."""
    machine = MachineId()
    if path.resolve() == settings.default_store_path().resolve():
        return Store(path, machine=machine)
    store = Store(path, may_be_copy=True, machine=machine)
    return Store(path, machine=machine) if store.standing() != "own" and _is_in_place(store) else store


def _is_in_place(store: Store) -> bool:
    from memkit.store.backup import read_receipt
    from memkit.tools.clients.ledger import load_ledger

    here, receipt = place_key(store.path), read_receipt(store.disk, store.path)
    if receipt and here in (receipt.store_key, receipt.folder_key):
        # In the folder that it was written to it stays a backup, even if $MEMKIT_STORE names it.
        return here == receipt.store_key
    installed = (Path(registration.store) for registration in load_ledger().registrations)
    return any(place_key(place) == here for place in (settings.store_path(), *installed))
