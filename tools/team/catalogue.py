"""All of a store's documents at one moment, and which of them a caller may see."""

from collections.abc import Container, Iterable
from functools import cached_property

import msgspec

from memkit.projections.team.documents import Document, of_project, read_documents
from memkit.projections.team.project import Project, read_project, read_shares
from memkit.store.document import Item, revision_of
from memkit.store.errors import Refusal
from memkit.store.event import canonical_hash, key_of
from memkit.store.project import Registration, Sharing
from memkit.store.store import Store
from memkit.tools.team.library import IN_FORCE
from memkit.tools.team.principal import READ, Principal
from memkit.tools.team.projects import ProjectAccess, require_scope


class Catalogue:
    def __init__(self, store: Store, principal: Principal | None = None) -> None:
        """Without a principal, everything is visible."""
        self._guest = principal if principal and not principal.is_owner else None
        projects = [read_project(store, project_id) for project_id in store.project_ids()]
        # Adding a document always writes a listing, so the other projects have none.
        self._projects = [project for project in projects if project.declared or project.ever_listed]
        self._library = read_documents(store, None)
        self._own = {p.id: read_documents(store, p.id) for p in self._projects if p.ever_listed}
        self._shares = read_shares(store)

    def lookup(self, project_id: int | None, name: str) -> Document | None:
        """What an id means in a project: its own document, else the library's."""
        return self._own.get(project_id or 0, {}).get(name) or self._library.get(name)

    @cached_property
    def documents(self) -> list[Document]:
        found = [*self._library.values(), *(d for own in self._own.values() for d in own.values())]
        return sorted(found, key=lambda document: (document.id, document.project_id or 0))

    @cached_property
    def visible(self) -> list[Document]:
        """A guest sees what its applications list. What nobody lists is seen where it once was listed."""
        if (guest := self._guest) is None:
            return self.documents
        granted = [project for project in self._projects if guest.may_use(project.id)]
        mine = {d for p in granted for d in self._opened(p, p.listed(guest.applications(p.id)), IN_FORCE)}
        listed = {d for p in self._projects for d in self._named(p, p.listed())}
        once_mine = {d for p in granted for d in self._opened(p, p.ever_listed, (*IN_FORCE, "unlisted"))}
        once_listed = {d for p in self._projects for d in self._named(p, p.ever_listed)}
        seen = mine | (set(self._library.values()) - once_listed) | (once_mine - listed)
        return [document for document in self.documents if document in seen]

    @cached_property
    def snapshot_id(self) -> str:
        """A hash of the registry as it was loaded, and of the later changes that the caller may see."""
        visible = set(self.visible)
        items = {
            f"{d.project_id}/{d.id}" if d.project_id else d.id: item
            for d in self.documents
            if (item := d.current.item if d in visible else _as_loaded(d))
        }
        projects = [
            {"id": project.id, **msgspec.to_builtins(registration)}
            for project in sorted(self._projects, key=lambda project: (project.position, project.id))
            if (registration := self._as_seen(project))
        ]
        return canonical_hash(msgspec.to_builtins({"documents": items, "registry": {"projects": projects}}))

    def _as_seen(self, project: Project) -> Registration | None:
        if self._guest and not self._guest.may_use(project.id):
            return project.declared
        granted = self._guest.applications(project.id) if self._guest else None
        declared = {a.id: a for a in project.declared.applications} if project.declared else {}
        seen = [
            application if granted is None or name in granted else declared.get(name)
            for name, application in project.applications.items()
        ]
        return Registration(project.name, project.repository, project.aliases, list(filter(None, seen)))

    def _named(self, project: Project, names: Iterable[str]) -> list[Document]:
        return [document for name in names if (document := self.lookup(project.id, name))]

    def _opened(self, project: Project, names: Iterable[str], states: Container[Sharing]) -> list[Document]:
        """Of those named, the project's own documents, and the library's whose share is in such a state."""
        named = self._named(project, names)
        return [d for d in named if d.project_id or self._shares.get((project.id, key_of(d.id))) in states]


def open_catalogue(store: Store, principal: Principal, snapshot_id: str) -> Catalogue:
    require_scope(principal, READ)
    catalogue = Catalogue(store, principal)
    if snapshot_id and snapshot_id != catalogue.snapshot_id:
        advice = (
            "The documents have changed. Call get_work_context again, or pass version and no snapshot_id."
        )
        raise Refusal("CONTENT_VERSION_GONE", advice)
    return catalogue


def visible_documents(access: ProjectAccess) -> list[Document]:
    """Those of one project that its caller may see."""
    store, project = access.store, access.project
    if not project.ever_listed:
        return []
    documents = of_project(project, read_documents(store, project.id), read_documents(store, None))
    visible = documents if access.principal.is_owner else Catalogue(store, access.principal).visible
    return [document for document in documents if document in visible]


def _as_loaded(document: Document) -> Item | None:
    return next((v.item for v in reversed(document.versions) if revision_of(v.record).loaded), None)
