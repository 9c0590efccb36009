"""Whether the remote is known to hold history that is not here yet. A search that misses must say so."""

from memkit.store.store import Store

_FILE = "history.arriving"


def is_arriving(store: Store) -> bool:
    return (store.cache_path / _FILE).exists()


def set_arriving(store: Store, arriving: bool) -> None:
    if arriving:
        (store.cache_folder() / _FILE).touch(0o600)
    else:
        (store.cache_path / _FILE).unlink(missing_ok=True)
