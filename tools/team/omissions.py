"""What a brief leaves out: how many of each kind, and how to get them."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import msgspec

from memkit.projections.team.event import Event
from memkit.projections.team.kinds import KINDS, PROPOSAL, noun_of
from memkit.projections.team.timeline import anchor_of
from memkit.projections.team.view import View
from memkit.tools.team.projects import ProjectAccess

# A timeline cursor below this is an offset. One above it names the last event seen, so pages never shift.
ANCHORED = 2**48
PAGE_EVENTS_MAX = 50


class Omitted(msgspec.Struct):
    kind: str
    count: int
    # The tool call that returns them, from the first that is not shown. It gives a `next_cursor` if need be.
    tool: str
    arguments: dict[str, str | int]
    # The command that lists all of this kind.
    command: str

    @property
    def phrase(self) -> str:
        noun = f"{noun_of(self.kind)}{'' if self.count == 1 else 's'}"
        return f"{self.count:,} more {noun}{'' if self.kind == PROPOSAL else ' in force'}"

    @property
    def call(self) -> str:
        given = (f"{name}={json.dumps(value)}" for name, value in self.arguments.items())
        return f"{self.tool}({', '.join(given)})"


class Census(NamedTuple):
    """All that is current in a project. Whoever shows only part of it asks here what is left."""

    totals: dict[str, int]
    # The ids of the newest of each kind, in order.
    newest: dict[str, list[str]]
    # The project and application that a call must name to get the same events.
    scope: dict[str, str | None]

    def omitted(self, shown: Iterable[Event]) -> list[Omitted]:
        kinds = {event.id: event.kind for event in shown}
        counts, found = Counter(kinds.values()), []
        scope = {name: value for name, value in self.scope.items() if value}
        options = [f"--{name.removesuffix('_id')}={value}" for name, value in scope.items()]
        for kind in KINDS:
            if left := self.totals.get(kind, 0) - counts[kind]:
                arguments: dict[str, str | int] = {**scope, "kind": kind, "limit": PAGE_EVENTS_MAX}
                if passed := list(takewhile(kinds.__contains__, self.newest.get(kind, ()))):
                    arguments["cursor"] = ANCHORED + anchor_of(passed[-1])
                command = shlex.join(["memkit", "brief", "--kind", kind, *options])
                found.append(Omitted(kind, left, "get_project_timeline", arguments, command))
        return found


def census(access: ProjectAccess, view: View, shown_max: int) -> Census:
    """`shown_max` is the most of any one kind that may be shown."""
    scope = {
        "project_id": None if access.place else str(access.project.id),
        "application_id": access.application_id,
    }
    return Census(dict(view.kinds), {kind: view.current(shown_max, kind) for kind in view.kinds}, scope)
