"""Listing projects, and telling memkit that a folder belongs to one of them."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from memkit.projections.team.documents import read_documents
from memkit.projections.team.event import read_body, recorded_at
from memkit.projections.team.project import Project, read_links, read_project, read_shares
from memkit.projections.team.timeline import usable_header, usable_mark
from memkit.projections.team.view import ask
from memkit.store import event
from memkit.store.errors import Damaged
from memkit.store.event import Header, Pin, add_event, key_of
from memkit.store.project import LISTING, Link, Listing
from memkit.store.record import Actor, Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store
from memkit.tools.common.project_ids import WorkingFolder, joined_to, place_of, project_key
from memkit.tools.team.document_copies import copy_versions
from memkit.tools.team.library import share
from memkit.tools.team.projects import add_links, linkable_identities, resolve_project


class ProjectRow(msgspec.Struct):
    id: int
    name: str
    repository: str
    aliases: list[str]
    applications: list[str]
    events: int
    current: bool
    # The project that took over its events.
    joined_to: int | None


class Linked(msgspec.Struct):
    project_id: int
    name: str
    # The project that the folder belonged to before, if that has records.
    previous_id: int | None
    previous_name: str | None
    joined: bool
    events_copied: int = 0
    documents_copied: int = 0


def list_projects(store: Store, cwd: Path) -> list[ProjectRow]:
    """Those with records, and the folder's own."""
    here, links = resolve_project(store, cwd), read_links(store)
    projects = {i: read_project(store, i) for i in store.project_ids() if store.project(i).exists()}
    projects[here.id] = here
    return [
        ProjectRow(
            *(project.id, project.name, project.repository, project.aliases, list(project.applications)),
            events=ask(store, project.id, None, lambda view: view.size),
            current=project.id == here.id,
            joined_to=None if joined_to(links, project.id) == project.id else joined_to(links, project.id),
        )
        for project in sorted(projects.values(), key=lambda project: (project.name.casefold(), project.id))
    ]


def link(store: Store, cwd: Path, name: str, actor: Actor, join: bool | None = None) -> Linked:
    """Make the folder's repository use another project.

    By default its events come along only if its project is its own, so that mending a wrong link
    does not copy one team's memory into another's.
    """
    place, target = place_of(store, cwd), resolve_project(store, cwd, name)
    previous = read_project(store, place.project_id)
    has_previous = previous.id != target.id and store.project(previous.id).exists()
    is_own = previous.id == place.own_id and not previous.declared
    joined = has_previous and (is_own if join is None else join)
    linked = Linked(target.id, target.name, None, None, joined)
    if has_previous:
        linked.previous_id, linked.previous_name = previous.id, previous.name
    # The target may itself have been joined to another project, which this undoes.
    was_joined = joined_to(read_links(store), target.id) != target.id
    links = [Link(project_key(target.id), target.id)] if was_joined else []
    if joined:
        with store.project(target.id).write(actor) as writer:
            linked.events_copied = _copy_events(store, previous.id, target.id, writer)
            linked.documents_copied = _copy_documents(store, previous, target, writer)
        _copy_shares(store, previous, target, actor)
        links.append(Link(project_key(previous.id), target.id))
    add_links(store, links + links_of(store, place, target.id), actor)
    return linked


def unlink(store: Store, cwd: Path, actor: Actor) -> Project:
    """Give the folder's repository its own project back. Events that were copied stay where they are."""
    place = place_of(store, cwd)
    if place.project_id != (own_id := place.own_id):
        add_links(store, [Link(project_key(own_id), own_id), *links_of(store, place, own_id)], actor)
    return resolve_project(store, cwd)


def links_of(store: Store, place: WorkingFolder, project_id: int) -> list[Link]:
    """What makes the place, and its repository's other clones, use that project."""
    of_repository = [Link(key_of(identity), project_id) for identity in linkable_identities(store, place)]
    return [*of_repository, replace(place.link, project=project_id)]


def _copy_events(store: Store, source_id: int, target_id: int, writer: Writer) -> int:
    source = store.project(source_id)
    held = {(h.id, h.payload_hash) for h in map(usable_header, store.project(target_id).records()) if h}
    before, known = len(held), {event_id for event_id, _ in held}
    for record in source.records():
        header, mark = usable_header(record), usable_mark(record)
        # An event that the target had already keeps the standing that it has there.
        if mark and mark.event not in known:
            writer.add(record.kind, [], mark, source.actor_of(record))
        elif header and (header.id, header.payload_hash) not in held:
            _copy_event(source, record, replace(header, recorded_at=recorded_at(record, header)), writer)
            held.add((header.id, header.payload_hash))
    return len(held) - before


def _copy_event(source: Space, record: Record, header: Header, writer: Writer) -> None:
    body, state = read_body(source, record)
    if state == "damaged":
        raise Damaged(f"event {header.id} fails its hash. Run `memkit fsck`, or link with --no-join.")
    if state != "intact":
        # Erased text would fail its hash in the target, so copy only the record, which still supersedes.
        writer.add(event.KIND, [], header, source.actor_of(record))
        return
    add_event(writer, header, body, pins_of(source, record), source.actor_of(record))


def pins_of(space: Space, record: Record) -> list[Pin]:
    """For a copy of the event. A pin that lost any words to an erasure is copied empty."""
    return [
        Pin(locator, "", "", None, "") if space.recent_erasures().touches(blob) else space.read_as(blob, Pin)
        for locator, blob in zip(event.header_of(record).cites, record.blobs[1:], strict=True)
    ]


def _copy_documents(store: Store, source: Project, target: Project, writer: Writer) -> int:
    """A document that both have keeps both histories, and shows as a conflict if they end differently."""
    held, copied = read_documents(store, target.id), 0
    for name, document in read_documents(store, source.id).items():
        copied += copy_versions(document, held.get(name), writer)
    for name in sorted(source.ever_listed - target.ever_listed):
        on = next(iter(source.lists_of(name).values()), None)
        for application_id in target.applications:
            writer.commit_rule(LISTING, [writer.put_json(Listing(application_id, name, on), anew=True)])
    return copied


def _copy_shares(store: Store, source: Project, target: Project, actor: Actor) -> None:
    shares, library = read_shares(store), read_documents(store, None)
    for name in sorted((source.ever_listed - target.ever_listed) & library.keys()):
        if state := shares.get((source.id, key_of(name))):
            share(store, target.id, [name], "shared" if state == "invited" else state, actor)
