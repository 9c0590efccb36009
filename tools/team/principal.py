"""Who is calling, and what they were granted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from memkit.store.errors import explain
from memkit.store.record import Actor
from memkit.tools.common.repository import local_actor

READ = "memory:read"
WRITE = "memory:write"
SCOPES = (READ, WRITE)


@dataclass(frozen=True)
class Principal:
    client_id: str
    scopes: frozenset[str]
    # The applications granted in each project; None grants all of that project's. Unused for the owner.
    grants: Mapping[int, frozenset[str] | None] = field(default_factory=dict)
    # The working directory of the store's owner, who may use every project. Nobody else has one, so
    # nobody else reaches history or gets a project by default.
    folder: Path | None = None

    # The client that the owner is calling through, and that client's id of the conversation, if known.
    client: str | None = None
    conversation: str | None = None

    @classmethod
    def owner(cls, folder: Path) -> "Principal":
        return cls("owner", frozenset(SCOPES), folder=folder)

    @property
    def is_owner(self) -> bool:
        return self.folder is not None

    def may_use(self, project_id: int) -> bool:
        return self.is_owner or project_id in self.grants

    def applications(self, project_id: int) -> frozenset[str] | None:
        """The project's applications that this caller may see; None for all."""
        return None if self.is_owner else self.grants.get(project_id, frozenset())

    def explain(self, error: BaseException) -> str:
        """Why the store failed. The cause names paths of this machine, so only the owner is told it."""
        if self.is_owner:
            return explain(error)
        return "The server cannot use its store. Try again later, and tell its owner if that lasts."

    def actor(self) -> Actor:
        """What a remote caller says about itself is not recorded: only its token vouches for it."""
        if not self.is_owner:
            return Actor(client=self.client_id)
        return local_actor(self.client, self.conversation, self.folder)
