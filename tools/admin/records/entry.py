"""One record, in words and as JSON."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import click
import msgspec

from memkit.projections.secrets import mask
from memkit.store import event
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Description, describers
from memkit.tools.common.text import one_line, printable

_describers = cache(describers)


@dataclass(frozen=True)
class Entry:
    space: str
    record: Record
    actor: Actor
    description: Description

    def as_json(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self.record)
        del fields["line"], fields["torn"]
        own = {"space": self.space, "author": self.actor, "headline": self.description.headline}
        return fields | {k: v for k, v in (self.description.fields | own).items() if k not in fields}

    def line(self) -> str:
        ref = self.description.ref or self.record.id[:12]
        is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", ref)
        name = click.style(one_line(ref[:8] if is_uuid else ref, 200), fg="yellow")
        # An event's headline says its type, which tells more.
        kind = "" if self.record.kind == event.KIND else click.style(f" {self.record.kind}", fg="cyan")
        headline = re.sub(rf"^{re.escape(self.record.kind)}:? ", "", self.description.headline)
        return f"{name}{kind} {one_line(headline, 200)}"

    def lines(self) -> list[str]:
        """As git shows a commit. Stored text is always indented, so it cannot pass for another entry."""
        record, description = self.record, self.description
        heading = click.style(f"{record.kind} {one_line(description.ref or record.id, 200)}", fg="yellow")
        author = " via ".join(filter(None, (self.actor.person, self.actor.client))) or "unknown"
        text = [description.headline, *(["", *description.body] if description.body else [])]
        return [
            f"{heading} {click.style(f'({self.space})', fg='cyan')}",
            f"Author: {one_line(author, 200)}",
            f"Date:   {record.time[:10]} {record.time[11:19]} UTC",
            "",
            *(f"    {line}".rstrip() for line in printable("\n".join(text)).split("\n")),
        ]


def entry_of(store: Store, space: Space, record: Record) -> Entry:
    """Never fails on one record: the rest of a log must still be listed."""
    describe = _describers().get(record.kind)
    try:
        description = (
            describe(store, space, record)
            if describe
            else Description("(a kind of record that this version of memkit does not know; it is kept)")
        )
    except Erased:
        description = Description("(erased)")
    except Damaged as error:
        description = Description(f"(unreadable: {error})")
    description = replace(
        description, headline=mask(description.headline), body=[mask(line) for line in description.body]
    )
    actor = Actor(*(name and mask(name) for name in msgspec.structs.astuple(space.actor_of(record))))
    return Entry(space.name, record, actor, description)
