"""Changing what is in force without saying anything new: closing, settling, and making a standing rule."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from memkit.projections.team.event import Event, first_readable, load
from memkit.projections.team.kinds import RULE_CATEGORIES
from memkit.projections.team.view import LoggedEvent, View
from memkit.store.errors import Refusal
from memkit.store.event import (
    STANDING_KIND,
    Body,
    Header,
    SourceRef,
    StandingMark,
    add_event,
    header_of,
    key_of,
    sealed,
    time_text,
)
from memkit.store.record import Record
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools.common.text import choices
from memkit.tools.team.linking import pins_of
from memkit.tools.team.principal import WRITE, Principal
from memkit.tools.team.projects import ProjectAccess, open_project
from memkit.tools.team.record import CLOSING_TYPE, LOCK_WAIT_S, Recorded, record, require_open
from memkit.tools.team.requests import RecordRequest


class Settled(msgspec.Struct):
    project_id: int
    project_name: str
    # What is now in force, unless the side that was kept has no text left.
    event: Event | None
    closed: list[Event]
    data_only: bool = True


class Marked(msgspec.Struct):
    project_id: int
    project_name: str
    event: Event
    changed: bool
    data_only: bool = True


def close(
    store: Store, principal: Principal, project: str | int | None, event_id: str, why: str | None = None
) -> Recorded:
    """Finish a handoff or withdraw a decision."""
    access = open_project(store, principal, project, scope=WRITE)
    title = _closing_title(access.ask(lambda view: _entry(view, event_id)))
    request = RecordRequest(
        event_type=CLOSING_TYPE,
        title=title,
        summary=title if why is None else why,
        shared_safe=True,
        supersedes_id=event_id,
        close=True,
        project_id=project,
    )
    return record(store, principal, request)


def settle(
    store: Store, principal: Principal, project: str | int | None, event_id: str, payload: str | None = None
) -> Settled:
    """Keep one side of a conflict, and close the others. `payload` is the start of a `payload_hash`."""
    access = open_project(store, principal, project, scope=WRITE)
    with _writing(access, event_id) as (writer, entry):
        rivals = access.ask(lambda view: view.entries(view.rivals(event_id, entry.header.application)))
        is_side = event_id in (rival.header.id for rival in rivals)
        losers = [rival for rival in rivals if rival.header.id != event_id and not rival.superseded_by]
        kept: str | None = event_id
        if entry.superseded_by and not is_side:
            require_open(entry)
        elif entry.superseded_by or (payload and entry.payloads[1:]):
            kept, losers = _restate(access, writer, entry, _payload(entry, payload)), []
        elif losers:
            for loser in losers:
                _add_closing(access, writer, loser, event_id)
        elif entry.payloads[1:]:
            _payload(entry, "")
    closed = [event for loser in losers if (event := access.event(loser.header.id))]
    if kept != event_id:
        closed = list(filter(None, [access.event(event_id)]))
    return Settled(access.project.id, access.project.name, access.event(kept) if kept else None, closed)


def set_standing(
    store: Store, principal: Principal, project: str | int | None, event_id: str, standing: bool
) -> Marked:
    access = open_project(store, principal, project, scope=WRITE)
    with _writing(access, event_id) as (writer, entry):
        require_open(entry)
        if standing and entry.category not in RULE_CATEGORIES:
            raise Refusal(
                "INVALID_MEMORY_TYPE_OR_STATUS",
                f"Only a decision can be a standing rule, and the type of {event_id} is {entry.category}.",
            )
        if is_changed := entry.is_standing != standing:
            writer.add(STANDING_KIND, data=StandingMark(event_id, entry.header.application, standing))
    event = load(access.space, access.ask(lambda view: _entry(view, event_id)))
    return Marked(access.project.id, access.project.name, event, is_changed)


@contextmanager
def _writing(access: ProjectAccess, event_id: str) -> Iterator[tuple[Writer, LoggedEvent]]:
    # Looked for before locking too, so that a refused command creates nothing.
    access.ask(lambda view: _entry(view, event_id))
    with access.space.write(access.principal.actor(), LOCK_WAIT_S) as writer:
        yield writer, access.ask(lambda view: _entry(view, event_id))


def _entry(view: View, event_id: str) -> LoggedEvent:
    if entry := view.entry(event_id):
        return entry
    raise Refusal(
        "SUPERSEDED_MEMORY_NOT_AVAILABLE", f"This project has no event {event_id}. See `memkit log`."
    )


def _closing_title(target: LoggedEvent) -> str:
    """It does not repeat the target's title, which would then outlive that event's erasure."""
    return f"Closed {target.category} {target.header.id[:8]}"


def _add_closing(access: ProjectAccess, writer: Writer, target: LoggedEvent, kept: str | None) -> None:
    event_id, application_id = str(uuid.uuid4()), access.application_of(target)
    summary = f"A conflict was settled in favour of {kept}." if kept else "A conflict was settled."
    sources = [SourceRef("user_instruction", "memkit settle")]
    body = Body(event_id, application_id, _closing_title(target), summary, summary, sources)
    header = Header(
        *(event_id, access.project.id, key_of(application_id), CLOSING_TYPE, "confirmed"),
        occurred_at=time_text(datetime.now(UTC)),
        payload_hash="",
        supersedes_id=target.header.id,
        close=True,
        kept=kept,
    )
    add_event(writer, sealed(header, body), body, [])


def _payload(entry: LoggedEvent, prefix: str | None) -> list[Record]:
    """The records of one of its payloads. With no prefix, those of the one that is shown."""
    hashes = [str(records[0].data["payload_hash"]) for records in entry.payloads]
    found = [0] if prefix is None else [n for n, own in enumerate(hashes) if own.startswith(prefix.lower())]
    if len(found) != 1:
        offered = choices(own[:12] for own in hashes)
        raise Refusal("INVALID_ARGUMENT", f"After the id, give the hash of the content to keep: {offered}.")
    return entry.payloads[found[0]]


def _restate(access: ProjectAccess, writer: Writer, entry: LoggedEvent, records: list[Record]) -> str | None:
    """Put a payload in force under a new id, since nothing reopens an old one. Returns that id."""
    chosen, body, state = first_readable(access.space, records)
    if state == "damaged":
        raise Refusal("MEMORY_STORED_EVENT_INVALID", "That side's text fails its hash. Run `memkit fsck`.")
    old, application_id = header_of(chosen), access.application_of(entry)
    # Only a confirmed event closes another, and keeping a proposal must not confirm it.
    closes = old.status != "proposed" and state != "erased"
    if not closes:
        _add_closing(access, writer, entry, None)
    if state == "erased":
        return None
    # The id follows from the choice, so that two people who choose alike record one event.
    event_id = str(uuid.uuid5(uuid.UUID(old.id), old.payload_hash))
    body = replace(body, id=event_id, application_id=application_id)
    header = replace(
        old,
        id=event_id,
        project=access.project.id,
        application=key_of(application_id),
        status="confirmed" if closes else old.status,
        supersedes_id=old.id if closes else None,
        standing=entry.is_standing or (records is not entry.payloads[0] and old.standing),
        recorded_at=None,
        defaulted=[],
    )
    add_event(writer, sealed(header, body), body, pins_of(access.space, chosen))
    return event_id
