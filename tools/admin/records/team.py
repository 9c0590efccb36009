"""Events, documents and project settings, for `log` and `show`."""

import re
from functools import partial
from pathlib import Path

import msgspec

from memkit.projections.evidence.locator import parse_locator
from memkit.projections.secrets import mask
from memkit.projections.team import activity
from memkit.projections.team.conflict import Conflict
from memkit.projections.team.documents import Document, Version, read_documents, space_of
from memkit.projections.team.documents import document_records as records_of_documents
from memkit.projections.team.event import Event, load, load_all
from memkit.projections.team.project import read_links, read_project
from memkit.projections.team.view import LoggedEvent, View, ask
from memkit.store import document as document_records
from memkit.store import event as event_records
from memkit.store.errors import Damaged, MemkitError
from memkit.store.project import LINK, LISTING, REGISTRATION, SHARE, Link, Listing, Registration, Share
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Describe, Description, Shown
from memkit.tools.common.project_ids import joined_to, place_of
from memkit.tools.common.text import one_line
from memkit.tools.history.cited_by import citing_events
from memkit.tools.team import render
from memkit.tools.team.catalogue import Catalogue
from memkit.tools.team.conflicts import conflicts_of
from memkit.tools.team.documents import no_such_version, readable_versions, ref_of, warnings_of
from memkit.tools.team.events import EventReply, read, reply_about
from memkit.tools.team.handoffs import Handoffs, branches_of
from memkit.tools.team.pins import is_archived, with_pin_states
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess
from memkit.tools.team.requests import EventRequest

_MATCHES_MAX = 20
_CHAIN_MAX = 50


def _project_id(space: Space) -> int | None:
    return int(space.name.removeprefix("projects/")) if space.name.startswith("projects/") else None


def _first_blob(record: Record) -> str:
    if not record.blobs:
        raise Damaged(f"{record.kind} record {record.id[:12]} is malformed: it has no blob")
    return record.blobs[0]


class _Reader:
    """One project as the owner sees it from this folder. Kept, so that git is asked about a branch once."""

    def __init__(self, store: Store, project_id: int) -> None:
        owner, place = Principal.owner(Path.cwd()), place_of(store, Path.cwd())
        here = place if place.project_id == project_id else None
        self.access = ProjectAccess(store, owner, read_project(store, project_id), None, None, here)
        self._branches = branches_of(self.access)

    def with_state(self, view: View, event: Event) -> Event:
        return Handoffs(self.access, view, self._branches).with_state(event)


def _event(store: Store, space: Space, record: Record) -> Description:
    header, project_id = event_records.header_of(record), _project_id(space)
    alone = LoggedEvent([[record]], header.type)

    def answer(reader: _Reader, view: View) -> Description:
        entry = view.entry(header.id) or alone
        # Each record is described by its own payload, also one that lost to another with its id.
        others = [own for own in entry.payloads if own[0].data["payload_hash"] != header.payload_hash]
        event = reader.with_state(view, load(space, entry._replace(payloads=[[record], *others])))
        closed = load_all(space, view, [event.supersedes_id] if event.close and event.supersedes_id else [])
        return _described(event, closed, conflicts_of(reader.access, view, [event]))

    if project_id is None:
        return _described(load(space, alone), [], [])
    return ask(store, project_id, None, partial(answer, store.shared(_Reader, project_id)))


def _described(event: Event, closed: list[Event], conflicts: list[Conflict]) -> Description:
    body = [*(event.summary.split("\n") if event.summary != event.title else ()), *render.status_notes(event)]
    body += [line for cited in event.citations for line in render.cited_lines(cited, 200)]
    body += render.warning_lines([conflict.warning for conflict in conflicts])
    subject = closed[0] if closed else event
    what = f"close {subject.category}" if closed else f"{event.event_type} ({event.event_status})"
    branch = f" [{note}]" if (note := render.branch_note(subject)) else ""
    headline = f"{what}: {one_line(subject.title, 160)}{branch}"
    body = [event.title, *body] if closed and not event.title.startswith("Closed ") else body
    return Description(
        headline, [line for line in body if line], event.id, {"event": msgspec.to_builtins(event)}
    )


def _standing(store: Store, space: Space, record: Record) -> Description:
    mark, project_id = event_records.mark_of(record), _project_id(space)
    found = (
        ask(store, project_id, None, lambda view: load_all(space, view, [mark.event])) if project_id else []
    )
    what = "Make a standing rule" if mark.standing else "Make an ordinary decision again"
    return Description(
        f"{what}: {one_line(found[0].title, 160) if found else mark.event}", [f"Event {mark.event}"]
    )


def _document(store: Store, space: Space, record: Record) -> Description:
    for document in read_documents(store, _project_id(space)).values():
        for version in document.versions:
            if version.record.id == record.id and (item := version.item):
                found = document.conflict() if version in document.heads else None
                conflict = render.warning_lines([found.warning] if found else [])
                headline = (
                    f"document {document.id} {item.version} ({item.status}): {document.title_of(version)}"
                )
                fields = {"document": msgspec.to_builtins(ref_of(document, version, item))}
                return Description(headline, conflict, fields=fields)
    is_erased = any(map(space.erasures().touches, record.blobs))
    return Description(f"document: [{'erased' if is_erased else 'damaged'}]")


def _registration(_: Store, space: Space, record: Record) -> Description:
    registration = space.read_as(_first_blob(record), Registration)
    applications = ", ".join(application.id for application in registration.applications)
    body = [f"Repository: {registration.repository}", f"Applications: {applications}"]
    return Description(mask(f"Register project {registration.name}"), list(map(mask, body)))


def _listing(_: Store, space: Space, record: Record) -> Description:
    listing = space.read_as(_first_blob(record), Listing)
    name = listing.document_id
    how = f"List {name} as {listing.on}" if listing.on else f"Leave {name} unlisted"
    return Description(mask(f"{how} for application {listing.application_id}"))


def _link(store: Store, _: Space, record: Record) -> Description:
    project = read_project(store, record.data_as(Link).project)
    return Description(f"Link a folder or repository to project {project.label}")


def _share(store: Store, _: Space, record: Record) -> Description:
    share = record.data_as(Share)
    names = (name for name in read_documents(store, None) if event_records.key_of(name) == share.document)
    verb = {"shared": "shared with", "invited": "expected from", "withheld": "withheld from"}[share.state]
    project = read_project(store, share.project)
    return Description(f"library document {next(names, '(not here)')} {verb} project {project.label}")


DESCRIBE: dict[str, Describe] = {
    event_records.KIND: _event,
    event_records.STANDING_KIND: _standing,
    document_records.KIND: _document,
    REGISTRATION: _registration,
    LISTING: _listing,
    LINK: _link,
    SHARE: _share,
}


def find(store: Store, ref: str, raw: bool) -> list[Shown]:
    """An event by the start of its id, or a document as `ID[@VERSION]`. Either may start with `PROJECT/`.

    A locator gives its pins, if history has nothing to say of it.
    """
    if ref.startswith("memkit:"):
        return _find_pins(store, ref)
    project, _, name = ref.rpartition("/")
    if project and not re.fullmatch("library|[1-9][0-9]{0,17}", project):
        return []
    found = [*_find_events(store, name.lower(), project, raw), *_find_documents(store, name, raw)]
    found = [(owner, shown) for owner, shown in found if project in ("", str(owner or "library"))]
    found = found or _find_lost_documents(store, name, project)
    if len(found) > 1:
        current = place_of(store, Path.cwd()).project_id
        found = [(owner, shown) for owner, shown in found if owner == current] or found
    return [shown for _, shown in found]


def _find_events(store: Store, prefix: str, project: str, raw: bool) -> list[tuple[int | None, Shown]]:
    if not re.fullmatch("[0-9a-f][0-9a-f-]{3,35}", prefix):
        return []
    links = read_links(store)
    return [
        (project_id, shown)
        for project_id in store.project_ids()
        if project == str(project_id) or (not project and joined_to(links, project_id) == project_id)
        for shown in _events_of(store, project_id, prefix, raw)
    ]


def _events_of(store: Store, project_id: int, prefix: str, raw: bool) -> list[Shown]:
    space = store.project(project_id)

    def answer(view: View) -> list[tuple[Event, EventReply, list[Event]]]:
        found = []
        for event in load_all(space, view, view.starting_with(prefix, _MATCHES_MAX), raw=raw):
            reader = store.shared(_Reader, project_id)
            reply = reply_about(reader.access, view, [event := reader.with_state(view, event)])
            found.append((event, reply, activity.chain(space, view, event, _CHAIN_MAX)))
        return found

    shown = []
    for event, reply, chain in ask(store, project_id, None, answer):
        reply.event = with_pin_states(store, Principal.owner(Path.cwd()), event)
        lines = render.reply_lines(reply)
        if len(chain) > 1:
            lines += ["", "Correction chain, oldest first:", *(_chain_line(link, event) for link in chain)]
        shown.append(Shown(f"{project_id}/{event.id}", msgspec.to_builtins(reply), lines))
    return shown


def _chain_line(link: Event, shown: Event) -> str:
    state = "closing" if link.close else "active" if link.event_status == "confirmed" else link.event_status
    state = "closed" if link.closed_by else "superseded" if link.superseded_by else state
    mark, branch = (
        "*" if link.id == shown.id else " ",
        f" [{note}]" if (note := render.branch_note(link)) else "",
    )
    return f"{mark} {link.id} {render.when(link.occurred_at)} {state:<10} {one_line(link.title, 100)}{branch}"


def _find_pins(store: Store, ref: str) -> list[Shown]:
    """For a teammate, who has a locator's pinned words but not its transcript."""
    locator = str(parse_locator(ref)).partition("#")[0]
    pins, lines = [], []
    for citing in citing_events(store, [locator]).get(locator, []):
        event = read(
            store, Principal.owner(Path.cwd()), EventRequest(citing["eventId"], citing["projectId"])
        ).event
        for cited in event.citations if event else ():
            if cited.locator.partition("#")[0] == locator:
                pins.append(msgspec.to_builtins(cited) | {"citedBy": citing})
                lines.append(f"Event {citing['eventId']}: {one_line(citing['title'], 160)}")
                lines += render.cited_lines(cited)
    if not pins or is_archived(store, locator):
        return []
    return [Shown(ref, {"pins": pins}, ["Only the words that events pinned are in this store.", *lines])]


def _find_documents(store: Store, name: str, raw: bool) -> list[tuple[int | None, Shown]]:
    document_id, _, wanted = name.partition("@")
    return [
        (document.project_id, _shown_version(document, version, raw))
        for document in Catalogue(store).documents
        if document.id == document_id and (version := document.find(wanted) if wanted else document.current)
    ]


def _find_lost_documents(store: Store, name: str, project: str) -> list[tuple[int | None, Shown]]:
    """Documents of which every version was erased. Raises if only the wanted version is lacking."""
    document_id, _, wanted = name.partition("@")
    key = event_records.key_of(document_id)
    held = {
        owner: records
        for owner in (None, *store.project_ids())
        if project in ("", str(owner or "library"))
        and (records := [r for r in records_of_documents(store, owner) if r.data.get("document") == key])
    }
    if len(held) > 1 and (current := place_of(store, Path.cwd()).project_id) in held:
        held = {current: held[current]}
    found: list[tuple[int | None, Shown]] = []
    for owner, records in held.items():
        if document := read_documents(store, owner).get(document_id):
            if wanted:
                raise MemkitError(f"{no_such_version(document)} {readable_versions(document)}")
        elif all(any(map(space_of(store, owner).erasures().touches, r.blobs)) for r in records):
            result = {"id": document_id, "state": "erased"}
            lines = [f"document {document_id}: every version was erased."]
            found.append((owner, Shown(f"{owner or 'library'}/{name}", result, lines)))
    return found


def _shown_version(document: Document, version: Version, raw: bool) -> Shown:
    ref = f"{document.project_id or 'library'}/{document.id}@{version.revision}"
    item = version.item
    if item is None:
        state = "erased" if any(map(document.space.erasures().touches, version.record.blobs)) else "damaged"
        return Shown(
            ref, {"id": document.id, "state": state}, [f"document {document.id}: this version is {state}."]
        )
    content = document.content(version) if raw else mask(document.content(version))
    head = f"document {document.id} {item.version} ({item.status} {item.kind}), revision {version.revision}"
    lines = [head, document.title_of(version), f"Review due {item.review_due}"]
    if item.approval:
        lines.append(f"Approved by {item.approval.reviewer} on {item.approval.reviewed_at[:10]}")
    lines += render.warning_lines(warnings_of(document, version))
    result = msgspec.to_builtins(ref_of(document, version, item)) | {"content": content}
    return Shown(ref, result, [*lines, "", *content.rstrip("\n").split("\n")])
