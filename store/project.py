"""What a project is called, which documents it lists, and which folders belong to it.

All four kinds are rules (`Space.rules`), so that a hook reads them without a cache.
"""

from typing import Literal

import msgspec

from memkit.store.event import Key, ProjectId

# In the project's space. Its one blob is a `Registration`, and its data is `Registered`.
REGISTRATION = "project"
# In the project's space. Its one blob is a `Listing`.
LISTING = "project.listing"
# In the library, with no blob; its data is a `Link`. Never synced: a remote must not be able to
# redirect what is written in another repository.
LINK = "project.link"
# In the library, with no blob; its data is a `Share`. Never synced either: whoever can write to a project's
# remote can change its lists, so a listing alone must not open a document that other projects use.
SHARE = "project.share"

DEFAULT_APPLICATION = "default"

ListName = Literal["required", "reference"]
# `shared` and `unlisted`: a person here put the document on the project's lists, or on none of them.
# `invited`: the project listed an id that the library lacked, so a teammate may bring that document.
# `withheld`: that id was then taken by a document written here.
Sharing = Literal["shared", "unlisted", "invited", "withheld"]


class Application(msgspec.Struct, frozen=True):
    id: str
    name: str
    required_documents: list[str]
    reference_documents: list[str]


class Registration(msgspec.Struct, frozen=True):
    name: str
    repository: str
    aliases: list[str]
    applications: list[Application]


class Registered(msgspec.Struct, frozen=True, omit_defaults=True):
    # True if it came from a registry or an import. Those outrank the one that a first write makes.
    declared: bool = False
    # Its place in projects.json, which `snapshot_id` covers.
    position: int = 0


class Listing(msgspec.Struct, frozen=True):
    """Puts one document on one of an application's lists, or with None takes it off."""

    application_id: str
    document_id: str
    on: ListName | None


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """The latest link of a place decides its project."""

    # `key_of` a repository's identity, or of one of the other names that docs/format.md lists.
    place: Key
    project: ProjectId
    # For a folder: `key_of` the identity that it had then, if it had one.
    identity: Key | None = None


class Share(msgspec.Struct, frozen=True):
    """The latest share of a library document and a project decides whether the project's team gets it."""

    # `key_of` the document's id.
    document: Key
    project: ProjectId
    state: Sharing
