"""Opening the store that a person named, which may turn out to be a backup."""

from pathlib import Path

from memkit.store.adoption import place_key
from memkit.store.store import Store
from memkit.tools.common import settings


def open_store(path: Path) -> Store:
    """A backup or a copy counts as adopted where it lies in a store's own place."""
    if path.resolve() == settings.default_store_path().resolve():
        return Store(path)
    store = Store(path, may_be_copy=True)
    return Store(path) if store.standing() != "own" and _is_in_place(store) else store


def _is_in_place(store: Store) -> bool:
    from memkit.store.backup import read_receipt
    from memkit.tools.clients.ledger import load_ledger

    here, receipt = place_key(store.path), read_receipt(store.disk, store.path)
    if receipt and here in (receipt.store_key, receipt.folder_key):
        # Where it was written it is the backup itself, even if $MEMKIT_STORE names it.
        return here == receipt.store_key
    installed = (Path(registration.store) for registration in load_ledger().registrations)
    return any(place_key(place) == here for place in (settings.store_path(), *installed))
