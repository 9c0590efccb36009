"""Which records `log` lists. Lazy: the first one costs the same in any size of store."""

import heapq
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import repeat
from pathlib import Path

from msgspec import Struct, field

from memkit.projections.archive import Archive
from memkit.projections.evidence.projects import ProjectName
from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.team.event import actor_name
from memkit.store import event, snapshot
from memkit.store.erasure import records as erasure
from memkit.store.errors import Damaged, Refusal, UsageError
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import FIXED_SPACES, Store
from memkit.tools.admin.records.entry import LogEntry, entry_of
from memkit.tools.common.area import Area
from memkit.tools.common.dates import parse_date
from memkit.tools.common.project_ids import locate, place_of
from memkit.tools.team.projects import resolve_project


class LogRequest(Struct, kw_only=True):
    # A date as people type it.
    since: str | None = None
    space: str | None = None
    project: str | None = None
    # A record's kind, the first part of a dotted one, or an event's type.
    kind: str | None = None
    # Part of the author as `log` prints it, in any case.
    author: str | None = None
    everything: bool = False
    cwd: Path = field(default_factory=Path.cwd)


def log(store: Store, request: LogRequest) -> Iterator[LogEntry]:
    """Newest first. With nothing else chosen, a folder whose project has events gets those."""
    since = f"{parse_date(request.since).isoformat(timespec='microseconds')[:26]}Z" if request.since else ""
    spaces, kinds = _spaces(store, request.space), {request.kind.lower()} if request.kind else set()
    if not (request.everything or request.space or request.project) and kinds <= {event.KIND, *event.TYPES}:
        own = store.project(place_of(store, request.cwd).project_id)
        if any(record.kind == event.KIND for record in own.log.newest_first()):
            # An erasure changes what the events say, so it is listed among them.
            spaces, kinds = [own], kinds or {event.KIND, erasure.KIND}
    project = _Project(store, request.cwd, request.project) if request.project else None
    streams = [zip(project.records(s) if project else s.log.newest_first(), repeat(s)) for s in spaces]
    authors: dict[str, str] = {}

    def is_authors(space: Space, record: Record) -> bool:
        if record.actor not in authors:
            authors[record.actor] = actor_name(space.actor_of(record)).casefold()
        return (request.author or "").strip().casefold() in authors[record.actor]

    # Each space keeps its logical order; wall clocks only interleave them, and may run backwards.
    for record, space in heapq.merge(*streams, key=lambda found: found[0].time, reverse=True):
        is_chosen = record.time >= since and (not kinds or kinds & _kinds_of(record))
        if is_chosen and (not request.author or is_authors(space, record)):
            yield entry_of(store, space, record)


def _spaces(store: Store, name: str | None) -> list[Space]:
    if name is None:
        return store.spaces()
    name = name.strip("/").lower()
    chosen = [space for space in store.spaces() if name in (space.name, space.name.partition("/")[0])]
    if not chosen and name not in (*FIXED_SPACES, "projects"):
        known = ", ".join([*FIXED_SPACES, "projects", *(f"projects/{i}" for i in store.project_ids()[:10])])
        raise UsageError(f"there is no space {name!r}. Give --space one of: {known}.")
    return chosen


def _kinds_of(record: Record) -> set[str]:
    other = str(record.data.get("type")) if record.kind == event.KIND else record.kind.partition(".")[0]
    return {record.kind, other}


class _Project:
    """What `--project` names: a team project, the folders that its conversations were held in, or both."""

    def __init__(self, store: Store, cwd: Path, name: str) -> None:
        self._store, self._name = store, name
        self._id: int | None = None
        self._folder = (cwd / os.path.expanduser(name)).resolve() if name[0] in "./~" else None
        try:
            place = place_of(store, self._folder) if self._folder else None
            self._id = place.project_id if place else resolve_project(store, cwd, name).id
        except Refusal as refusal:
            # A project that has only conversations is known by its folder's name.
            if refusal.code != "PROJECT_NOT_AVAILABLE":
                raise

    def records(self, space: Space) -> Iterator[Record]:
        if space is self._store.history:
            return filter(partial(self._is_snapshot_in, self._area()), space.log.newest_first())
        return space.log.newest_first() if space.name == f"projects/{self._id}" else iter(())

    def _area(self) -> Area:
        store = self._store
        area = Area(store, known := store.shared(Archive).projects())
        if self._folder:
            return area.add_project_at(str(self._folder))
        return area.add_projects(
            project
            for project in set(known.values())
            if ProjectName(project).answers_to(self._name)
            or locate(store, Path(project.folder), project.identity).project_id == self._id
        )

    def _is_snapshot_in(self, area: Area, record: Record) -> bool:
        space = self._store.history
        with suppress(Damaged):
            if record.kind == snapshot.KIND and record.blobs:
                head = partial(space.read, record.blobs[1]) if record.blobs[1:] else bytes
                return any(area.holds(*p) for p in Workplaces(snapshot.source_of(space, record), head).all())
        return False
