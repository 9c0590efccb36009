"""One record, in words and as JSON."""

from typing import Any

import msgspec
from msgspec.structs import replace

from memkit.projections.secrets import mask
from memkit.projections.team.project import read_project
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Description, describers


class LogEntry(msgspec.Struct, frozen=True):
    space: str
    record: Record
    actor: Actor
    description: Description
    # For a project's space.
    project_name: str | None = None

    def as_json(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self.record)
        del fields["line"], fields["torn"]
        own = {"space": self.space, "author": self.actor, "headline": self.description.headline}
        own |= {"project_name": self.project_name} if self.project_name else {}
        return fields | {k: v for k, v in (self.description.fields | own).items() if k not in fields}


def entry_of(store: Store, space: Space, record: Record) -> LogEntry:
    """Never fails on one record: the rest of a log must still be listed."""
    try:
        if describe := describers().get(record.kind):
            description = describe(store, space, record)
        else:
            description = Description(
                "(a kind of record that this version of memkit does not know; it is kept)"
            )
    except Erased:
        description = Description("(erased)")
    except Damaged as error:
        description = Description(f"(unreadable: {error})")
    description = replace(
        description, headline=mask(description.headline), body=[mask(line) for line in description.body]
    )
    actor = Actor(*(name and mask(name) for name in msgspec.structs.astuple(space.actor_of(record))))
    owner = space.name.removeprefix("projects/")
    project_name = mask(store.shared(read_project, int(owner)).name) if owner != space.name else None
    return LogEntry(space.name, record, actor, description, project_name)
