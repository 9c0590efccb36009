"""Remotes from which `memkit fsck --repair` can fetch what was lost."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from memkit.store.repair import Donor
from memkit.store.store import Store
from memkit.store.sync.donor import RemoteDonor
from memkit.store.sync.folder import MARKER
from memkit.store.sync.remote import Remote
from memkit.tools.common import settings
from memkit.tools.sync import remotes

Warn = Callable[[str], None]


def remembered_donors(store: Store, warn: Warn) -> list[Donor]:
    """One that cannot be reached is passed over, with a warning."""
    # Projects that share a remote would each give the same warning.
    remembered, warn = remotes.remembered(store).items(), cache(warn)
    return [
        _donor(store, partial(remotes.connect, store, address, project_id), [project_id], warn)
        for project_id, address in remembered
    ]


def remote_donor_at(store: Store, place: str, warn: Warn) -> Donor | None:
    """None if the place is not a remote; it may be a backup."""
    if not place.startswith("s3://") and not (settings.store_path(place) / MARKER).exists():
        return None
    address = remotes.address_of(store, place, Path.cwd())
    return _donor(store, partial(remotes.connect, store, address, is_named=True), store.project_ids(), warn)


def _donor(store: Store, connect: Callable[[], Remote], project_ids: list[int], warn: Warn) -> Donor:
    names = [store.project(project_id).name for project_id in project_ids]
    prefixes = {name: [name] for name in names} | {"library": [f"{name}/library" for name in names]}
    return RemoteDonor(cache(connect), prefixes, warn)
