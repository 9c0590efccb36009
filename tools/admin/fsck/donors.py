"""Where a repair finds good copies."""

from collections.abc import Sequence

from memkit.store.errors import UsageError
from memkit.store.repair import Copy, Donor
from memkit.store.store import Store
from memkit.tools.capture.live import LiveFiles
from memkit.tools.common import settings
from memkit.tools.sync.donors import Warn, remembered_donors, remote_donor_at


def donors_at(store: Store, places: Sequence[str], warn: Warn) -> list[Donor]:
    """The given backups and remotes, the live transcripts, and the remotes that projects sync with."""
    given = [remote_donor_at(store, place, warn) or _backup_at(place) for place in places]
    return [*given, LiveFiles(), *remembered_donors(store, warn)]


def _backup_at(place: str) -> Donor:
    backup = Store(settings.store_path(place))
    if not place or not backup.exists():
        raise UsageError(f"there is no backup or remote at {place!r}.")
    return Copy(backup)
