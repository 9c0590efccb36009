"""Handoffs, with what has become of their branches. Those whose work is over sink below the others."""

from collections.abc import Iterable

from msgspec.structs import replace

from memkit.projections.team.event import Event, load_all, read_body
from memkit.projections.team.view import View
from memkit.tools.team.branches import Branches
from memkit.tools.team.projects import ProjectAccess

_GIT_S = 3
# Beyond those wanted, how many handoffs are looked at in search of one whose branch is still open.
_EXAMINED_MAX = 12
_DEPTHS = {None: 0, "open": 0, "absent": 1, "merged": 2, "gone": 2}


def has_sunk(event: Event) -> bool:
    return event.branch_state in ("merged", "gone")


def branches_of(access: ProjectAccess, git_s: float = _GIT_S) -> Branches | None:
    """Only a caller in a clone of the project learns a branch's state."""
    repository = access.place.repository if access.place else None
    return Branches(repository, git_s) if repository else None


class Handoffs:
    def __init__(self, access: ProjectAccess, view: View, branches: Branches | None = None) -> None:
        self._space, self._view, self._branches = access.space, view, branches or branches_of(access)

    def load(self, event_ids: Iterable[str]) -> list[Event]:
        """As `load_all`, with the `branch_state` of each handoff in force."""
        return list(map(self.with_state, load_all(self._space, self._view, event_ids)))

    def with_state(self, event: Event) -> Event:
        if not (self._branches and event.kind == "handoff" and event.branch):
            return event
        if (entry := self._view.entry(event.id)) is None:
            return event
        record = entry.origin or entry.payloads[0][0]
        is_ours = record.replica == self._space.replica
        return replace(
            event, branch_state=self._branches.state(read_body(self._space, record)[0], is_ours=is_ours)
        )

    def leading(self, most: int) -> list[Event]:
        """The newest whose branch is open, however many finished ones are newer; then the others."""
        found = {event.id: event for event in self.load(self._view.current(most, "handoff"))}
        if self._branches and self._view.kinds["handoff"] > most and any(map(_depth, found.values())):
            # Going by branch finds an old open one without reading all that lie above it.
            likely, unlikely = self._branches.by_promise()
            limit = most + _EXAMINED_MAX
            ids = self._view.handoffs_of([None, *likely], limit) + self._view.handoffs_of(unlikely, limit)
            for event_id in [event_id for event_id in ids if event_id not in found][:limit]:
                if sum(not _depth(event) for event in found.values()) >= most:
                    break
                found |= {event.id: event for event in self.load([event_id])}
        return ranked(found.values())[:most]


def ranked(handoffs: Iterable[Event]) -> list[Event]:
    return sorted(sorted(handoffs, key=lambda event: (event.occurred_at, event.id), reverse=True), key=_depth)


def _depth(event: Event) -> int:
    return _DEPTHS[event.branch_state]
