"""Finding a repository's project on a remote, where an older memkit keeps it under another id.

That memkit takes each address of a repository for a project of its own, and looks only under that id.
"""

import time
from contextlib import suppress
from pathlib import Path

from memkit.projections.identity import spellings
from memkit.projections.team.project import read_links
from memkit.store.cache_files import cache_root
from memkit.store.errors import MemkitError
from memkit.store.event import key_of
from memkit.store.project import Link
from memkit.store.store import Store
from memkit.tools.common.project_ids import WorkingFolder, id_of, place_of
from memkit.tools.common.repository import local_actor
from memkit.tools.sync import remotes
from memkit.tools.team.linking import links_of
from memkit.tools.team.projects import add_links

_BUCKET_ASKED_EVERY_S = 24 * 3600


def find_on_remote(
    store: Store, cwd: Path, project_id: int, address: str, *, is_named: bool, repair: bool
) -> int:
    """The project to sync. If it is the folder's own, this also settles its `other_ids`."""
    place = place_of(store, cwd)
    ids = [id_of(identity) for identity in place.identities]
    if project_id != place.project_id or project_id not in ids or len(ids) == 1:
        return project_id
    found = []
    # If the remote cannot be read, the sync that follows says why.
    with suppress(MemkitError, OSError):
        asked = cache_root(store) / f"sync-{project_id}-{key_of(f'{address} {ids}')[:12]}.asked"
        is_recent = asked.exists() and 0 <= time.time() - asked.stat().st_mtime < _BUCKET_ASKED_EVERY_S
        # Each id costs a bucket a request, which an idle sync should not pay every time.
        if repair or not (address.startswith("s3://") and is_recent and store.project(project_id).exists()):
            remote = remotes.connect(store, address, project_id, is_named=is_named)
            found = [i for i in ids if remote.names(f"{store.project(i).name}/heads")]
            asked.touch(0o600)
    is_unused = not store.project(project_id).exists() and project_id not in remotes.remembered(store)
    links = []
    if is_unused and found and project_id not in found:
        project_id = found[0]
        links = links_of(store, place, project_id)
    others = {*found, *_expected_ids(place, project_id)} - {project_id}
    links += [Link(_key(project_id, other), other) for other in sorted(others)]
    add_links(store, links, local_actor())
    return project_id


def other_ids(store: Store, project_id: int) -> list[int]:
    """The ids under which remotes keep the project too. One that is a project here syncs by itself."""
    ids = [
        link.project for link in read_links(store).values() if link.place == _key(project_id, link.project)
    ]
    return [other for other in ids if not store.project(other).exists()]


def _expected_ids(place: WorkingFolder, project_id: int) -> list[int]:
    """Where teammates will look, if they would not find the project under its own id."""
    canonical = place.identities[0]
    if project_id == id_of(canonical):
        return [id_of(place.identity or canonical)]
    # Nobody else can work out an id that came from this machine's alias for the server.
    return [] if project_id in map(id_of, spellings(canonical)) else [id_of(canonical)]


def _key(project_id: int, other_id: int) -> str:
    return key_of(f"remote:{project_id}:{other_id}")
