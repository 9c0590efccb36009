"""Which project a folder or a name means, and which of its applications a caller may use."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from memkit.projections.team.event import Event, load_all, read_body
from memkit.projections.team.project import Project, read_links, read_project, unregistered
from memkit.projections.team.view import LoggedEvent, View, ask
from memkit.store.errors import Refusal
from memkit.store.event import key_of
from memkit.store.project import LINK, REGISTRATION, Link, Registered
from memkit.store.record import Actor
from memkit.store.space import Space, Writer
from memkit.store.store import Store
from memkit.tools.common.project_ids import WorkingFolder, id_of, joined_to, place_of
from memkit.tools.common.text import choices
from memkit.tools.team.principal import READ, Principal

T = TypeVar("T")

PROJECT_ID_MAX = 2**63 - 1


class ProjectAccess(NamedTuple):
    """A project, as far as one call may see it."""

    store: Store
    principal: Principal
    project: Project
    # The application that the call named, if it named one.
    application_id: str | None
    # None for all of them.
    applications: frozenset[str] | None
    # Set when it is the project of the owner's working directory.
    place: WorkingFolder | None

    @property
    def space(self) -> Space:
        return self.store.project(self.project.id)

    def ask(self, question: Callable[[View], T]) -> T:
        return ask(self.store, self.project.id, self.applications, question)

    def event(self, event_id: str) -> Event | None:
        """An event of an application that was not granted looks exactly like one that does not exist."""
        return next(iter(self.ask(lambda view: load_all(self.space, view, [event_id]))), None)

    def application_of(self, entry: LoggedEvent) -> str:
        """The log holds only a hash of an application's id, and the event's own text may be erased."""
        names = (*self.project.applications, read_body(self.space, entry.payloads[0][0])[0].application_id)
        for name in names:
            if key_of(name) == entry.header.application:
                return name
        raise Refusal("APPLICATION_NOT_AVAILABLE", "That event's application is no longer known.")

    @property
    def branch(self) -> str | None:
        return self.place.repository.branch if self.place and self.place.repository else None

    @property
    def application_ids(self) -> list[str]:
        granted = self.applications
        return [name for name in self.project.applications if granted is None or name in granted]


def resolve_project(store: Store, cwd: Path, name: str | int | None = None, *, known: bool = True) -> Project:
    """The owner's project by id, name or alias; else that of the folder. It need not have been written to.

    Without `known`, any id is accepted, as for a project that is about to be pulled.
    """
    if not known and (project_id := _as_id(name)) and project_id != place_of(store, cwd).project_id:
        return read_project(store, project_id)
    return open_project(store, Principal.owner(cwd), name).project


def open_project(
    store: Store,
    principal: Principal,
    project: str | int | None,
    application: str | None = None,
    scope: str = READ,
) -> ProjectAccess:
    """Check a call's project, the caller's scope and the call's application, in that order."""
    place = place_of(store, principal.folder) if principal.folder else None
    found = _find(store, principal, place, project)
    require_scope(principal, scope)
    granted = principal.applications(found.id)
    here = place if place and place.project_id == found.id else None
    whole = ProjectAccess(store, principal, found, None, granted, here)
    if not application:
        return whole
    chosen = whole._replace(application_id=application, applications=frozenset([application]))
    is_granted = granted is None or application in granted
    # An application that a registry no longer names still has its events.
    if is_granted and (application in found.applications or chosen.ask(lambda view: view.totals)):
        return chosen
    raise Refusal(
        "APPLICATION_NOT_AVAILABLE", f"Use one of these applications: {choices(whole.application_ids)}."
    )


def require_scope(principal: Principal, scope: str) -> None:
    if scope not in principal.scopes:
        code = "MEMORY_READ_FORBIDDEN" if scope == READ else "MEMORY_WRITE_FORBIDDEN"
        raise Refusal(code, f"Ask the server's owner for a token with the scope {scope}.")


def only_application(access: ProjectAccess) -> str:
    names = [access.application_id] if access.application_id else access.application_ids
    if len(names) != 1:
        raise Refusal("AMBIGUOUS_APPLICATION", f"Set application_id to one of: {choices(names)}.")
    return names[0]


def visible_projects(store: Store, principal: Principal) -> list[Project]:
    """Those with records, less any whose events were joined to another project."""
    links = read_links(store) if principal.is_owner else {}
    ids = [i for i in store.project_ids() if principal.may_use(i) and joined_to(links, i) == i]
    return [read_project(store, i) for i in ids if store.project(i).exists()]


def register(writer: Writer, access: ProjectAccess) -> None:
    """Give a project its name at its first write. Needs the project's lock."""
    if (place := access.place) and not read_project(access.store, access.project.id).registered:
        writer.commit_rule(REGISTRATION, [writer.put_json(place.registration, anew=True)], Registered())


def bind(access: ProjectAccess, actor: Actor) -> None:
    """After a write, remember the folder's project, so that a first commit or remote does not change it."""
    store, place = access.store, access.place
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


def linkable_identities(store: Store, place: WorkingFolder) -> list[str]:
    """The clone's own spelling, which an older memkit looks up, and the canonical one, for other clones."""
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


def link_advice(store: Store, place: WorkingFolder | None) -> list[str]:
    """Warnings for a folder whose memory is probably under another id."""
    if place is None:
        return []
    if place.former_id and store.project(place.former_id).exists():
        return [
            f"This folder wrote to project {read_project(store, place.former_id).label} before its git "
            f"identity changed. If it is the same project, a person can join them with "
            f"`memkit project link {place.former_id}`."
        ]
    if store.project(place.project_id).exists():
        return [
            f"Project {read_project(store, other).label} holds memory of this repository too, under another "
            f"of its addresses. A person can join them with `memkit project link {other}`."
            for other in _split_off(store, place)
        ]
    return [
        f"Project {project.label} is registered for this repository. A person can use it from here with "
        f"`memkit project link {project.id}`."
        for project in visible_projects(store, Principal.owner(place.folder))
        if project.declared and project.answers_to(place.registration.repository)
    ]


def _split_off(store: Store, place: WorkingFolder) -> list[int]:
    """The projects that an older memkit made for the same repository, since it took them for two."""
    written = [i for i in map(id_of, place.identities) if i != place.own_id and store.project(i).exists()]
    links = read_links(store) if written and place.project_id == place.own_id else None
    return [] if links is None else sorted({joined_to(links, i) for i in written} - {place.project_id})


def _as_id(name: str | int | None) -> int | None:
    if isinstance(name, str) and name.isascii() and name.strip().isdigit() and len(name) < 40:
        name = int(name)
    return name if type(name) is int and 1 <= name <= PROJECT_ID_MAX else None


def _find(store: Store, principal: Principal, place: WorkingFolder | None, name: str | int | None) -> Project:
    project_id = _as_id(name)
    if place and (name in (None, "") or project_id == place.project_id):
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


def _project_at(store: Store, place: WorkingFolder) -> Project:
    project = read_project(store, place.project_id)
    return project if project.registered else unregistered(place.project_id, place.registration)


def _offer(projects: list[Project]) -> str:
    return choices(f"{project.id} ({project.name})" for project in projects)
