"""Which team project a folder or a repository belongs to."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from memkit.projections.identity import ORIGIN, spellings
from memkit.projections.team.project import automatic_registration, read_links
from memkit.store.event import key_of
from memkit.store.project import Link, Registration
from memkit.store.snapshot import Project as Archived
from memkit.store.snapshot import path_from_text
from memkit.store.store import Store
from memkit.tools.common.repository import Repository, find_repository, git
from memkit.tools.common.text import one_line


class WorkingFolder(NamedTuple):
    """A working directory, and the project that it belongs to."""

    # The repository's main working tree; outside git, the folder itself.
    folder: Path
    identity: str | None
    project_id: int
    # The id that it has when nothing links it to another.
    own_id: int
    # The project that this folder wrote to under an earlier identity, if that is now another one.
    former_id: int | None
    # Every identity that its repository answers to, the canonical one first.
    identities: tuple[str, ...] = ()
    repository: Repository | None = None

    @property
    def link(self) -> Link:
        """Binds the folder, so that its project is found again once it gains a commit or a remote."""
        return Link(
            folder_key(self.folder), self.project_id, key_of(self.identity) if self.identity else None
        )

    @property
    def registration(self) -> Registration:
        kind, _, address = next(iter(self.identities), "").partition(":")
        if kind == "origin":
            path = address.partition("/")[2] or address
            aliases = list(dict.fromkeys([address, (self.identity or "").removeprefix(ORIGIN)]))
            return automatic_registration(one_line(path.rpartition("/")[2], 120), path, aliases)
        name = one_line(self.folder.name, 120) or "root"
        return automatic_registration(name, f"local/{name}", [])


def place_of(store: Store, cwd: Path) -> WorkingFolder:
    cwd = cwd.resolve()
    repository = find_repository(cwd)
    if repository is None:
        return _locate(store, cwd, None, ())
    place = _locate(store, repository.folder, repository.identity, repository.identities)
    return place._replace(repository=repository)


def locate(store: Store, folder: Path, identity: str | None) -> WorkingFolder:
    """The place of a folder and identity that the archive names. The folder may be gone."""
    if identity is None:
        return _locate(store, folder, None, ())
    # An alias is understood only where its clone still is.
    repository = find_repository(folder) if identity.startswith(ORIGIN) else None
    if repository and identity in repository.identities:
        return _locate(store, folder, identity, repository.identities)
    return _locate(store, folder, identity, tuple(dict.fromkeys([*spellings(identity), identity])))


def joined_with(store: Store, own: set[Archived], known: set[Archived]) -> set[Archived]:
    """Those of the archive's projects that a link makes one with these."""
    if not (links := read_links(store)):
        return set()

    def project_id(project: Archived) -> int:
        return locate(store, Path(path_from_text(project.folder)), project.identity).project_id

    ids, folders = set(map(project_id, own)), {folder_key(Path(path_from_text(p.folder))) for p in own}
    # Placing every project is slow, and needed only if another folder links to one of these.
    elsewhere = (link for place, link in links.items() if place not in folders)
    if not any(joined_to(links, link.project) in ids for link in elsewhere):
        return set()
    return {project for project in known if project_id(project) in ids}


def id_of(identity: str) -> int:
    return int(key_of(identity)[:12], 16) or 1


def _locate(store: Store, folder: Path, identity: str | None, identities: tuple[str, ...]) -> WorkingFolder:
    links = read_links(store)
    bound = links.get(folder_key(folder))
    if identity is None:
        # Outside git, the machine's label keeps two people's /home/dev/app apart.
        own_id = id_of(f"folder:{store.replica}:{folder}")
        project_id = bound.project if bound and bound.identity is None else own_id
    else:
        # The clone's own spelling goes first, so that its project never changes.
        names = list(dict.fromkeys([identity, *identities]))
        written = [name for name in names if store.project(id_of(name)).exists()]
        own_id = id_of(written[0] if written else identities[0])
        used = next((name for name in names if key_of(name) in links or name in written), None)
        if used:
            project_id = links[key_of(used)].project if key_of(used) in links else id_of(used)
        elif bound and has_grown(folder, bound.identity, identity):
            project_id = bound.project
        else:
            project_id = own_id
    project_id = joined_to(links, project_id)
    former_id = joined_to(links, bound.project) if bound else project_id
    former = None if former_id == project_id else former_id
    return WorkingFolder(folder, identity, project_id, own_id, former, identities)


def has_grown(folder: Path, earlier_key: str | None, identity: str) -> bool:
    """Whether the folder's identity changed only because it gained its first commit, or its first remote."""
    if identity.startswith("commit:"):
        return earlier_key is None
    roots = git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD") if earlier_key else None
    return roots is not None and any(key_of(f"commit:{root}") == earlier_key for root in roots.split())


def project_key(project_id: int) -> str:
    return key_of(f"project:{project_id}")


def joined_to(links: Mapping[str, Link], project_id: int) -> int:
    """The project that took this one's events, or its own id."""
    seen = set()
    while project_id not in seen and (link := links.get(project_key(project_id))):
        seen.add(project_id)
        project_id = link.project
    return project_id


def folder_key(folder: Path) -> str:
    return key_of(f"folder:{folder}")
