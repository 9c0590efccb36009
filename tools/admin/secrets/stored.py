"""One secret, by its number, for whoever will erase it. Unlike a survey, this holds the secret itself."""

from dataclasses import dataclass, field

from memkit.projections.evidence.view import View
from memkit.projections.rules import KEPT_NUMBER
from memkit.projections.secrets import Secret
from memkit.projections.secrets.copies import find_copies, plain
from memkit.projections.secrets.detector import merged
from memkit.store import snapshot as snapshots
from memkit.store.erasure.records import is_erasure
from memkit.store.errors import UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.secrets.numbering import KeptNumber, scan_archive, take_census
from memkit.tools.admin.secrets.scanning import Scanner
from memkit.tools.history.results import with_fresh_view


@dataclass(frozen=True)
class StoredSecret:
    number: int
    kind: str
    # Decoded from JSON, with any terminal codes and invisible characters left in. Longest first.
    spellings: list[str] = field(repr=False)
    places: list[KeptNumber] = field(repr=False)


def stored_secret(store: Store, number: int, progress: Progress = SILENT) -> StoredSecret:
    """With its spellings in every space, even where nothing beside it shows that it is a secret."""
    return with_fresh_view(store, lambda view, _: _look_up(store, view, number, progress), everywhere=True)


def keep_number(store: Store, secret: StoredSecret, actor: Actor) -> None:
    """Call this just before erasing it, or each later secret would move up to the number before its own."""
    with store.history.write(actor) as writer:
        for place in secret.places:
            writer.commit_rule(KEPT_NUMBER, data=place)


def _look_up(store: Store, view: View, number: int, progress: Progress) -> StoredSecret:
    census = take_census(store, view, progress)
    secret = next((secret for secret in census.secrets if secret.number == number), None)
    if secret is None:
        raise UsageError(f"no secret has the number {number}. `memkit secrets` lists them.")
    spellings = {copy.sighting.spelling for copy in secret.copies}
    plain_spellings = sorted(set(map(plain, spellings)))

    def find(text: str) -> list[Secret]:
        return merged(
            copy for spelling in plain_spellings for copy in find_copies(text, spelling, secret.kind)
        )

    scanner = Scanner(find)
    for _, _, sightings in scan_archive(view, scanner, {}, progress):
        spellings.update(sighting.spelling for sighting in sightings)
    for space in store.spaces():
        records = (record for record in space.records() if not is_erasure(record))
        for name in {
            name for r in records for name in (r.blobs[:1] if r.kind == snapshots.KIND else r.blobs)
        }:
            spellings.update(sighting.spelling for sighting in scanner.in_blob(space, name))
    ordered = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
    return StoredSecret(number, secret.kind, ordered, secret.places)
