"""A project's name, applications and document lists, folded from its rules."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from memkit.store.errors import Damaged
from memkit.store.project import (
    DEFAULT_APPLICATION,
    LINK,
    LISTING,
    REGISTRATION,
    SHARE,
    Application,
    Link,
    Listing,
    ListName,
    Registered,
    Registration,
    Share,
    Sharing,
)
from memkit.store.space import Space
from memkit.store.store import Store

# For an application and a document, the list that it is on; None once it has been taken off.
_Lists = dict[tuple[str, str], ListName | None]


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    repository: str
    aliases: list[str] = field(default_factory=list)
    applications: dict[str, Application] = field(default_factory=dict)
    # False until the first write.
    registered: bool = False
    # What a registry or an import last said of it, before any `doc` command changed its lists.
    declared: Registration | None = None
    position: int = 0
    # Every document that it has ever listed.
    ever_listed: frozenset[str] = frozenset()

    @property
    def label(self) -> str:
        """How a result names it."""
        return f"{self.name} ({self.id})"

    def answers_to(self, name: str) -> bool:
        names = (str(self.id), self.name, self.repository, *self.aliases)
        return name.strip().casefold() in {own.strip().casefold() for own in names}

    def lists_of(self, document_id: str) -> dict[str, ListName]:
        """The list that the document is on, for each application that lists it."""
        return {
            a.id: "required" if document_id in a.required_documents else "reference"
            for a in self.applications.values()
            if document_id in (*a.required_documents, *a.reference_documents)
        }

    def listed(self, applications: frozenset[str] | None = None) -> set[str]:
        chosen = [a for a in self.applications.values() if applications is None or a.id in applications]
        return {document for a in chosen for document in (*a.required_documents, *a.reference_documents)}


def automatic_registration(name: str, repository: str, aliases: list[str]) -> Registration:
    return Registration(name, repository, aliases, [Application(DEFAULT_APPLICATION, name, [], [])])


def unregistered(project_id: int, registration: Registration) -> Project:
    applications = {application.id: application for application in registration.applications}
    return Project(project_id, registration.name, registration.repository, registration.aliases, applications)


def read_project(store: Store, project_id: int) -> Project:
    return project_in(store.project(project_id), project_id)


def project_in(space: Space, project_id: int) -> Project:
    stamp = (space.erasure_stamp(), *(rule.id for rule in space.rules()))
    project, damaged_blobs = _fold(space, project_id, stamp)
    if any(map(space.is_sound, damaged_blobs)):
        _fold.cache_clear()
        project, _ = _fold(space, project_id, stamp)
    return project


def read_links(store: Store) -> dict[str, Link]:
    links = {}
    for rule in store.space("library").rules():
        if rule.kind == LINK:
            with suppress(Damaged):
                link = rule.data_as(Link)
                links[link.place] = link
    return links


def read_shares(store: Store) -> dict[tuple[int, str], Sharing]:
    """By project and `key_of` a library document's id."""
    shares = {}
    for rule in store.space("library").rules():
        if rule.kind == SHARE:
            with suppress(Damaged):
                share = rule.data_as(Share)
                shares[share.project, share.document] = share.state
    return shares


@lru_cache(maxsize=1024)
def _fold(space: Space, project_id: int, stamp: tuple[str, ...]) -> tuple[Project, list[str]]:
    """The last declared registration holds; with none, the first automatic one, so two clones agree.

    Also returns the blobs that could not be read: the answer holds only until one of them is repaired.
    """
    damaged_blobs = []
    automatic, declared, position = None, None, 0
    lists: _Lists = {}
    for rule in (rule for rule in space.rules() if rule.kind in (LISTING, REGISTRATION) and rule.blobs):
        if not space.is_sound(rule.blobs[0]):
            damaged_blobs.append(rule.blobs[0])
        with suppress(Damaged):
            if rule.kind == LISTING:
                listing = space.read_as(rule.blobs[0], Listing)
                _move(lists, {(listing.application_id, listing.document_id): listing.on})
            else:
                how, registration = rule.data_as(Registered), space.read_as(rule.blobs[0], Registration)
                if not how.declared:
                    automatic = automatic or registration
                    continue
                lists |= dict.fromkeys(_entries(declared) if declared else ())
                _move(lists, _entries(registration))
                declared, position = registration, how.position
    chosen = declared or automatic or automatic_registration(f"project-{project_id}", "", [])
    project = Project(
        *(project_id, chosen.name, chosen.repository, chosen.aliases),
        applications={a.id: _with_lists(a, lists) for a in chosen.applications},
        registered=bool(declared or automatic),
        declared=declared,
        position=position,
        ever_listed=frozenset(document for _, document in lists),
    )
    return project, damaged_blobs


def _move(lists: _Lists, entries: _Lists) -> None:
    for key, on in entries.items():
        # Taken out first, so that it goes to the end of its list.
        lists.pop(key, None)
        lists[key] = on


def _entries(registration: Registration) -> _Lists:
    entries: _Lists = {}
    for application in registration.applications:
        entries |= {(application.id, document): "reference" for document in application.reference_documents}
        entries |= {(application.id, document): "required" for document in application.required_documents}
    return entries


def _with_lists(application: Application, lists: _Lists) -> Application:
    own = [(document, on) for (owner, document), on in lists.items() if owner == application.id]
    return msgspec.structs.replace(
        application,
        required_documents=[document for document, on in own if on == "required"],
        reference_documents=[document for document, on in own if on == "reference"],
    )
