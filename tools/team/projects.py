"""Which project a folder or a name means, and which of its applications a caller may use."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from memkit.projections.identity import ORIGIN, spellings
from memkit.projections.team.project import (
    Project,
    automatic_registration,
    read_links,
    read_project,
    unregistered,
)
from memkit.projections.team.view import ask
from memkit.store.event import key_of
from memkit.store.project import LINK, REGISTRATION, Link, Registered, Registration
from memkit.store.record import Actor
from memkit.store.snapshot import Project as Archived
from memkit.store.snapshot import path_from_text
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools.repository import Repository, find_repository, git, local_actor
from memkit.tools.team.errors import Refusal, choices
from memkit.tools.team.principal import READ, Principal
from memkit.tools.text import one_line

PROJECT_ID_MAX = 2**63 - 1


class Place(NamedTuple):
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
            _folder_key(self.folder), self.project_id, key_of(self.identity) if self.identity else None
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


class Scope(NamedTuple):
    """A project, as far as one call may see it."""

    project: Project
    # The application that the call named, if it named one.
    application_id: str | None
    # None for all of them.
    applications: frozenset[str] | None
    # Set when it is the project of the owner's working directory.
    place: Place | None

    @property
    def application_ids(self) -> list[str]:
        return [
            name
            for name in self.project.applications
            if self.applications is None or name in self.applications
        ]


def place_of(store: Store, cwd: Path) -> Place:
    cwd = cwd.resolve()
    repository = find_repository(cwd)
    if repository is None:
        return _locate(store, cwd, None, ())
    place = _locate(store, repository.folder, repository.identity, repository.identities)
    return place._replace(repository=repository)


def locate(store: Store, folder: Path, identity: str | None) -> Place:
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

    ids, folders = set(map(project_id, own)), {_folder_key(Path(path_from_text(p.folder))) for p in own}
    # A first write links its own folder. Only a link from elsewhere makes it worth placing every project.
    elsewhere = (link for place, link in links.items() if place not in folders)
    if not any(joined_to(links, link.project) in ids for link in elsewhere):
        return set()
    return {project for project in known if project_id(project) in ids}


def id_of(identity: str) -> int:
    return int(key_of(identity)[:12], 16) or 1


def _locate(store: Store, folder: Path, identity: str | None, identities: tuple[str, ...]) -> Place:
    links = read_links(store)
    bound = links.get(_folder_key(folder))
    if identity is None:
        # Outside git, the machine's label keeps two people's /home/dev/app apart.
        own_id = id_of(f"folder:{store.replica}:{folder}")
        project_id = bound.project if bound and bound.identity is None else own_id
    else:
        # The clone's own spelling goes first, so that it keeps whatever project it has had.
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
    return Place(folder, identity, project_id, own_id, former, identities)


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


def resolve_project(store: Store, cwd: Path, name: str | int | None = None, *, known: bool = True) -> Project:
    """The owner's project by id, name or alias; else that of the folder. It need not have been written to.

    Without `known`, any id is accepted, as for a project that is about to be pulled.
    """
    if not known and (project_id := _as_id(name)):
        return read_project(store, project_id)
    return open_scope(store, Principal.owner(cwd), name).project


def open_scope(
    store: Store, principal: Principal, project: object, application: object = None, scope: str = READ
) -> Scope:
    """Check a call's project, the caller's scope and the call's application, in that order."""
    place = place_of(store, principal.folder) if principal.folder else None
    found = _find(store, principal, place, project)
    require_scope(principal, scope)
    granted = principal.applications(found.id)
    whole = Scope(found, None, granted, place if place and place.project_id == found.id else None)
    if application is None or application == "":
        return whole
    if not isinstance(application, str):
        raise Refusal("INVALID_APPLICATION", "application_id must be a string.")
    is_granted = granted is None or application in granted
    # An application that a registry no longer names still has its events.
    if not is_granted or not (
        application in found.applications or ask(store, found.id, [application], lambda view: view.totals)
    ):
        raise Refusal(
            "APPLICATION_NOT_AVAILABLE", f"Use one of these applications: {choices(whole.application_ids)}."
        )
    return whole._replace(application_id=application, applications=frozenset([application]))


def require_scope(principal: Principal, scope: str) -> None:
    if scope not in principal.scopes:
        code = "MEMORY_READ_FORBIDDEN" if scope == READ else "MEMORY_WRITE_FORBIDDEN"
        raise Refusal(code, f"Ask the server's owner for a token with the scope {scope}.")


def only_application(scope: Scope) -> str:
    names = [scope.application_id] if scope.application_id else scope.application_ids
    if len(names) != 1:
        raise Refusal("AMBIGUOUS_APPLICATION", f"Set application_id to one of: {choices(names)}.")
    return names[0]


def visible_projects(store: Store, principal: Principal) -> list[Project]:
    """Those with records, less any whose events were joined to another project."""
    links = read_links(store) if principal.is_owner else {}
    ids = [i for i in store.project_ids() if principal.may_use(i) and joined_to(links, i) == i]
    return [read_project(store, i) for i in ids if store.project(i).exists()]


def register(writer: Writer, store: Store, scope: Scope) -> None:
    """Give a project its name at its first write. Needs the project's lock."""
    if scope.place and not read_project(store, scope.project.id).registered:
        writer.commit_rule(REGISTRATION, [writer.put_json(scope.place.registration, anew=True)], Registered())


def ensure_registered(store: Store, cwd: Path, project: Project) -> None:
    """Register the folder's project ahead of its first event, as when a token is made for it."""
    if not project.registered:
        scope, actor = open_scope(store, Principal.owner(cwd), project.id), local_actor()
        with store.project(project.id).write(actor) as writer:
            register(writer, store, scope)
        bind(store, scope.place, actor)


def bind(store: Store, place: Place | None, actor: Actor) -> None:
    """Fix a folder's project, after a write from it."""
    if place is None:
        return
    links = read_links(store)
    # A folder whose identity changed keeps its old binding, and its warning, until a person links it.
    wanted = [place.link] if place.former_id is None else []
    wanted += [
        Link(key_of(identity), place.project_id)
        for identity in linkable_identities(store, place)
        if key_of(identity) not in links and place.project_id != joined_to(links, id_of(identity))
    ]
    add_links(store, [link for link in wanted if links.get(link.place) != link], actor)


def linkable_identities(store: Store, place: Place) -> list[str]:
    """The clone's own, which is all that an older memkit looks up, and the one that other clones look up."""
    if place.identity is None:
        return []
    canonical = place.identities[0]
    is_taken = id_of(canonical) != place.own_id and store.project(id_of(canonical)).exists()
    return list(dict.fromkeys([place.identity, *([] if is_taken else [canonical])]))


def add_links(store: Store, links: list[Link], actor: Actor) -> None:
    if links:
        with store.space("library").write(actor) as writer:
            held = read_links(store)
            for link in links:
                if held.get(link.place) != link:
                    writer.commit_rule(LINK, data=link)


def link_advice(store: Store, place: Place | None) -> list[str]:
    """Warnings for a folder whose memory is probably under another id."""
    if place is None:
        return []
    if place.former_id and store.project(place.former_id).exists():
        return [
            f"This folder wrote to project {place.former_id} before its git identity changed. If it is the "
            f"same project, a person can join them with `memkit project link {place.former_id}`."
        ]
    if store.project(place.project_id).exists():
        return [
            f"Project {other} holds memory of this repository too, under another of its addresses. A person "
            f"can join them with `memkit project link {other}`."
            for other in _split_off(store, place)
        ]
    return [
        f"Project {project.id} is registered for this repository. A person can use it from here with "
        f"`memkit project link {project.id}`."
        for project in visible_projects(store, Principal.owner(place.folder))
        if project.declared and project.answers_to(place.registration.repository)
    ]


def _split_off(store: Store, place: Place) -> list[int]:
    """The projects that an older memkit made for the same repository, since it took them for two."""
    written = [i for i in map(id_of, place.identities) if i != place.own_id and store.project(i).exists()]
    links = read_links(store) if written and place.project_id == place.own_id else None
    return [] if links is None else sorted({joined_to(links, i) for i in written} - {place.project_id})


def _folder_key(folder: Path) -> str:
    return key_of(f"folder:{folder}")


def _as_id(name: object) -> int | None:
    if isinstance(name, str) and name.isascii() and name.strip().isdigit() and len(name) < 40:
        name = int(name)
    return name if type(name) is int and 1 <= name <= PROJECT_ID_MAX else None


def _find(store: Store, principal: Principal, place: Place | None, name: object) -> Project:
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    if isinstance(name, bool) or not isinstance(name, str | int | None):
        raise Refusal("INVALID_PROJECT", "Give the project as an integer id, or as its name.")
    project_id = _as_id(name)
    if place and (name is None or name == "" or project_id == place.project_id):
        return _project_at(store, place)
    if project_id and principal.may_use(project_id) and store.project(project_id).exists():
        return read_project(store, project_id)
    projects = visible_projects(store, principal)
    # A folder that has never been written to answers to its name only if no real project does.
    unwritten = [_project_at(store, place)] if place and not store.project(place.project_id).exists() else []
    for candidates in (projects, unwritten) if isinstance(name, str) else ():
        matches = [project for project in candidates if project.answers_to(str(name))]
        if len(matches) > 1:
            raise Refusal("AMBIGUOUS_PROJECT", f"Give the id of one of these: {_offer(matches)}.")
        if matches:
            return matches[0]
    default = " Leave it out for the project of the current folder." if place else ""
    raise Refusal(
        "PROJECT_NOT_AVAILABLE", f"Name one of these projects: {_offer(projects + unwritten)}.{default}"
    )


def _project_at(store: Store, place: Place) -> Project:
    project = read_project(store, place.project_id)
    return project if project.registered else unregistered(place.project_id, place.registration)


def _offer(projects: list[Project]) -> str:
    return choices(f"{project.id} ({project.name})" for project in projects)
