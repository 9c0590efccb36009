"""What a hook tells a conversation: the brief, and later what is new. Neither waits for a lock."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memkit.projections.team import at_once
from memkit.projections.team.at_once import Reach, ask_at_once, ask_cache, documents_at_once
from memkit.projections.team.documents import Document, of_project
from memkit.projections.team.event import Event, is_readable, load_all
from memkit.projections.team.kinds import KINDS, PROPOSAL, STANDING
from memkit.projections.team.timeline import usable_header, usable_mark
from memkit.projections.team.view import View, timeline_of
from memkit.store.log import Cursor
from memkit.store.record import Actor, Record
from memkit.store.store import Store
from memkit.tools.team.conflicts import OpenConflicts, conflicts_of, damage_warnings, open_conflicts
from memkit.tools.team.handoffs import Handoffs, branches_of, ranked
from memkit.tools.team.omissions import Census, census
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, link_advice, open_project

_GIT_S = 0.4
_CORRECTIONS_MAX = 5
# An event's date, status, id and author take at least this much room, beside its words.
_LINE_CHARACTERS_MIN = 70
# Of each kind, this many are read whatever room there is. More follow only while they might fit.
_ALWAYS_READ = {"decision": 15, "handoff": 3, PROPOSAL: 2}
_RECENT_MAX = 12


class Reading(NamedTuple):
    """The ids of the documents that `get_work_context` would list."""

    required: list[str]
    reference: list[str]


class Briefing(NamedTuple):
    """More than fits the hook's budget, for it to choose from."""

    project_name: str
    # Newest first, but handoffs whose branch is finished come last of all.
    events: list[Event]
    corrections: list[Event]
    # The latest handoff made on the branch that is checked out, if there is one.
    branch_handoffs: list[Event]
    census: Census
    conflicts: OpenConflicts
    # None if the documents could not be read at once.
    reading: Reading | None
    warnings: list[str]
    # Give its cursor to `news_since`.
    reach: Reach


class Arrival(NamedTuple):
    event: Event
    actor: Actor
    # The event that it supersedes, if that could be read at once.
    target: Event | None
    # True if the event is not new, and only its standing changed.
    is_marked: bool


class News(NamedTuple):
    arrivals: list[Arrival]
    # Those that an arrival is a side of.
    conflicts: OpenConflicts
    cursor: Cursor


def briefing(store: Store, folder: Path, characters_max: int) -> Briefing:
    """It creates nothing for a project that has no records."""
    access = open_project(store, Principal.owner(folder), None)
    documents = _documents(access)

    def answer(view: View, reach: Reach) -> Briefing:
        loader, branch = Handoffs(access, view, branches_of(access, _GIT_S)), access.branch
        counted = census(access, view, characters_max // _LINE_CHARACTERS_MIN + 1)
        branch_handoffs = loader.load(view.handoffs_of([branch], 1) if branch else [])
        corrections = [
            event for event in loader.load(view.corrections(_CORRECTIONS_MAX)) if event.kind != PROPOSAL
        ]
        events = _enough(loader, view, counted, characters_max)
        return Briefing(
            access.project.name,
            events=list(filter(is_readable, ranked(events))),
            corrections=list(filter(is_readable, corrections)),
            branch_handoffs=list(filter(is_readable, branch_handoffs)),
            census=counted,
            conflicts=open_conflicts(access, view, documents or [], events),
            reading=None if documents is None else _reading(access, documents),
            warnings=link_advice(store, access.place) + damage_warnings(events),
            reach=reach,
        )

    return ask_at_once(store, access.space, answer)


def news_since(store: Store, folder: Path, cursor: Cursor) -> News | None:
    """What reached this store since the cursor, however old it says it is.

    None if the cursor is from another log, or if too much has come: ask for the brief again.
    """
    access, cursor = open_project(store, Principal.owner(folder), None), dict(cursor)
    space = access.space
    if not space.log.holds(cursor):
        return None
    records = list(islice(space.log.since(cursor), at_once.RECORDS_MAX))
    if len(records) == at_once.RECORDS_MAX:
        return None
    added = {header.id: record for record in records if (header := usable_header(record))}
    marked = {mark.event: record for record in records if (mark := usable_mark(record))}
    if not added and not marked:
        return News([], OpenConflicts([], 0), cursor)

    def answer(view: View, _: Reach | None = None) -> News:
        arrivals = _arrivals(access, view, added, marked)
        found = conflicts_of(access, view, (arrival.event for arrival in arrivals))
        return News(arrivals, OpenConflicts(found, len(found)), cursor)

    if news := ask_cache(store, space, answer):
        return news
    # Without the earlier records, a mark says nothing and a proposal may be out of date.
    headers = filter(None, map(usable_header, added.values()))
    if marked or any(header.supersedes_id and header.status != "confirmed" for header in headers):
        return None
    with closing(timeline_of(space, records)) as db:
        return answer(View(db, None))


def _arrivals(
    access: ProjectAccess, view: View, added: dict[str, Record], marked: dict[str, Record]
) -> list[Arrival]:
    arrivals, causes = [], marked | added
    for event in filter(is_readable, Handoffs(access, view, branches_of(access, _GIT_S)).load(causes)):
        # An unconfirmed event is no news once it, or what it would correct, has been closed.
        if event.kind or (event.id in added and event.supersedes_id and event.event_status == "confirmed"):
            target = next(iter(load_all(access.space, view, filter(None, [event.supersedes_id]))), None)
            arrivals.append(
                Arrival(event, access.space.actor_of(causes[event.id]), target, event.id not in added)
            )
    return arrivals


def _enough(loader: Handoffs, view: View, counted: Census, characters_max: int) -> list[Event]:
    """The first of each kind, and then as many more as the room could hold."""
    events = {event.id: event for event in loader.leading(_ALWAYS_READ["handoff"])}
    first = [i for kind, most in _ALWAYS_READ.items() for i in counted.newest.get(kind, [])[:most]]
    first += [*counted.newest.get(STANDING, []), *view.current(_RECENT_MAX)]
    events |= {event.id: event for event in loader.load(i for i in dict.fromkeys(first) if i not in events)}
    room = characters_max - _room_for(events.values())
    for event_id in (i for kind in KINDS for i in counted.newest.get(kind, []) if i not in events):
        if room <= 0:
            break
        loaded = loader.load([event_id])
        events |= {event.id: event for event in loaded}
        room -= _room_for(loaded)
    return list(events.values())


def _room_for(events: Iterable[Event]) -> int:
    """The least that they take."""
    return sum(_LINE_CHARACTERS_MIN + len(event.title) for event in filter(is_readable, events))


def _documents(access: ProjectAccess) -> list[Document] | None:
    if not access.project.ever_listed:
        return []
    own, library = (documents_at_once(access.store, owner) for owner in (access.project.id, None))
    return None if own is None or library is None else of_project(access.project, own, library)


def _reading(access: ProjectAccess, documents: list[Document]) -> Reading:
    """Only an approved version is ever required."""
    reading = Reading([], [])
    for document in documents:
        if (item := document.current.item) and (lists := access.project.lists_of(document.id).values()):
            approved = [earlier.version for earlier in document.items if earlier.status == "approved"]
            if "required" in lists and item.status == "approved":
                reading.required.append(document.id)
            elif "required" in lists and approved:
                reading.reference.append(
                    f"{document.id} (required; its last approved version is {approved[-1]})"
                )
            else:
                reading.reference.append(document.id)
    return reading
