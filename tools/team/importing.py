"""Importing an Agent Memory Kit database, exported by psql as one JSON object per row."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec

from memkit.projections.secrets.refusal import is_refused
from memkit.projections.team.event import texts_of
from memkit.projections.team.project import read_project
from memkit.projections.team.view import View, ask
from memkit.store.errors import Refusal
from memkit.store.event import (
    Body,
    Header,
    ProjectId,
    add_event,
    canonical_hash,
    key_of,
    payload_of,
    time_text,
)
from memkit.store.project import DEFAULT_APPLICATION, Application, Registration
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.registry import declare

# One statement, so one consistent view. Events come last, so a cut-off export has none without its author.
EXPORT_SQL = " UNION ALL ".join(
    f"SELECT jsonb_build_object('{table}', t) FROM {table} t"
    for table in ("projects", "applications", "memory_audit", "project_events")
)
_BATCH_EVENTS = 2000


class _ProjectRow(msgspec.Struct):
    id: ProjectId
    name: str
    aliases: list[str] | None = None


class _ApplicationRow(msgspec.Struct):
    project: ProjectId
    id: str
    name: str


class _AuditRow(msgspec.Struct):
    event_id: str
    actor: str
    payload_hash: str


class _EventRow(msgspec.Struct):
    canonical_payload: dict[str, Any]
    recorded_at: Annotated[datetime, msgspec.Meta(tz=True)]


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    projects: _ProjectRow | None = None
    applications: _ApplicationRow | None = None
    memory_audit: _AuditRow | None = None
    project_events: _EventRow | None = None


class _Event(NamedTuple):
    header: Header
    body: Body


class _Export(NamedTuple):
    projects: dict[int, _ProjectRow]
    applications: list[_ApplicationRow]
    audits: dict[str, _AuditRow]
    events: dict[str, _Event]


class Imported(msgspec.Struct):
    projects: list[int]
    events: int = 0
    already_present: int = 0
    warnings: list[str] = []


def import_events(store: Store, lines: Iterable[str], actor: Actor) -> Imported:
    """Check the whole export, then add what the store lacks. A second run finishes an interrupted one."""
    export = _parse(lines)
    by_project: dict[int, list[_Event]] = {project_id: [] for project_id in sorted(export.projects)}
    for event in _targets_first(export):
        by_project[event.header.project].append(event)
    for project_id, events in by_project.items():
        _absent(store, project_id, events)
    imported = Imported(list(by_project), warnings=_warnings(export))
    for project_id, events in by_project.items():
        if not read_project(store, project_id).declared:
            declare(store, project_id, _registration(export, project_id, events), 0, actor)
        # In batches, so that agents who write meanwhile wait for one batch at most.
        for start in range(0, len(events), _BATCH_EVENTS):
            with store.project(project_id).write(actor) as writer:
                for header, body in _absent(store, project_id, events[start : start + _BATCH_EVENTS]):
                    audit = export.audits.get(header.id)
                    add_event(writer, header, body, [], Actor(client=audit.actor if audit else None))
                    imported.events += 1
        if _absent(store, project_id, events):
            raise Refusal(
                "MEMORY_WRITE_READBACK_REQUIRED", "Some events could not be read back. Run `memkit fsck`."
            )
    imported.already_present = len(export.events) - imported.events
    return imported


def _parse(lines: Iterable[str]) -> _Export:
    export = _Export({}, [], {}, {})
    for number, text in enumerate(lines, 1):
        try:
            line = msgspec.json.decode(text, type=_Line) if text.strip() else _Line()
            event = _event(line.project_events) if line.project_events else None
        except (msgspec.DecodeError, RecursionError, OverflowError, UnicodeError) as error:
            advice = f"Line {number} is not a row of the export: {error}. See `memkit import --help`."
            raise Refusal("INVALID_IMPORT", advice) from None
        except Refusal as refusal:
            raise Refusal("MEMORY_STORED_EVENT_INVALID", f"Line {number}: {refusal.advice}") from None
        if line.projects:
            export.projects[line.projects.id] = line.projects
        if line.applications:
            export.applications.append(line.applications)
        if line.memory_audit:
            export.audits[line.memory_audit.event_id] = line.memory_audit
        first = event and export.events.setdefault(event.header.id, event).header
        if event and first and first.payload_hash != event.header.payload_hash:
            advice = f"Line {number} repeats event {first.id} with other content."
            raise Refusal("MEMORY_REQUEST_ID_CONFLICT", advice)
    if not export.projects:
        raise Refusal("INVALID_IMPORT", "The export holds no project. Check that psql succeeded.")
    return export


def _event(row: _EventRow) -> _Event:
    payload = row.canonical_payload
    body = msgspec.convert(payload | {"branch": None}, Body)
    fields = {
        name: payload.get(name) for name in ("id", "project", "occurred_at", "payload_hash", "supersedes_id")
    }
    fields |= {
        "application": key_of(body.application_id),
        "type": checks.event_type(payload.get("event_type"), "event_type"),
        "status": checks.event_status(payload.get("event_status"), "event_status"),
        "recorded_at": time_text(row.recorded_at),
    }
    header = msgspec.convert(fields, Header)
    texts_fit = all(len(getattr(body, name)) <= most for name, most in checks.TEXT_CHARACTERS_MAX.items())
    if canonical_hash(payload_of(header, body)) != header.payload_hash:
        advice = f"event {header.id} does not match its payload_hash. Restore that row, or leave it out."
    elif checks.moment(header.occurred_at) != header.occurred_at or not texts_fit:
        advice = f"event {header.id} has a time or a text that no write allows. Leave it out."
    else:
        return _Event(header, body)
    raise Refusal("MEMORY_STORED_EVENT_INVALID", advice)


def _targets_first(export: _Export) -> list[_Event]:
    """In the order of recording, as far as that puts each target before its corrections."""
    ordered: dict[str, _Event] = {}
    for event in sorted(export.events.values(), key=lambda e: (e.header.recorded_at, e.header.id)):
        chain: dict[str, _Event] = {}
        link: _Event | None = event
        while link and link.header.id not in ordered:
            if link.header.id in chain:
                raise Refusal(
                    "MEMORY_STORED_EVENT_INVALID", f"The corrections of event {link.header.id} form a cycle."
                )
            chain[link.header.id] = link
            link = _target(export, link.header)
        ordered |= reversed(chain.items())
    return list(ordered.values())


def _target(export: _Export, header: Header) -> _Event | None:
    """Also checks that the event's other rows agree with it."""
    target, audit = export.events.get(header.supersedes_id or ""), export.audits.get(header.id)
    if header.project not in export.projects:
        fault = f"is of project {header.project}, which the export lacks"
    elif audit and audit.payload_hash != header.payload_hash:
        fault = "has another hash in its audit row"
    elif header.supersedes_id and (
        not target
        or (target.header.project, target.header.application) != (header.project, header.application)
    ):
        fault = f"supersedes {header.supersedes_id}, which its project and application lack"
    else:
        return target
    raise Refusal(
        "MEMORY_STORED_EVENT_INVALID", f"Event {header.id} {fault}. Export the whole database again."
    )


def _absent(store: Store, project_id: int, events: list[_Event]) -> list[_Event]:
    def answer(view: View) -> list[_Event]:
        absent = []
        for event in events:
            held = view.payload_hashes(event.header.id)
            if held and event.header.payload_hash not in held:
                advice = f"The store has other content as {event.header.id}. Import into a new --store."
                raise Refusal("MEMORY_REQUEST_ID_CONFLICT", advice)
            absent += [] if held else [event]
        return absent

    return ask(store, project_id, None, answer)


def _registration(export: _Export, project_id: int, events: list[_Event]) -> Registration:
    names = {event.body.application_id: event.body.application_id for event in events}
    names |= {row.id: row.name for row in export.applications if row.project == project_id}
    project = export.projects[project_id]
    names = names or {DEFAULT_APPLICATION: project.name}
    applications = [Application(name, names[name], [], []) for name in sorted(names)]
    return Registration(project.name, "", project.aliases or [], applications)


def _warnings(export: _Export) -> list[str]:
    events = export.events
    found = {
        "These events have no audit row, so their author is unknown": [
            i for i in events if i not in export.audits
        ],
        "These events have an audit row but are missing: deleted, or the export was cut short": [
            event_id for event_id in export.audits if event_id not in events
        ],
        "These events seem to hold a secret. It is masked when shown; `memkit erase` removes it": [
            body.id for _, body in events.values() if any(map(is_refused, texts_of(body)))
        ],
    }
    return [f"{warning}: {choices(ids)}" for warning, ids in found.items() if ids]
