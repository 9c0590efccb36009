"""Recording an event, once, however often the call is retried."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memkit.projections.secrets.refusal import is_refused
from memkit.projections.team.event import Event, load, read_body
from memkit.projections.team.view import LoggedEvent, ask
from memkit.store.errors import Busy, Refusal, StoreUnavailable
from memkit.store.event import (
    Body,
    Header,
    SourceRef,
    add_event,
    canonical_hash,
    header_of,
    key_of,
    payload_of,
    time_text,
)
from memkit.store.record import Actor
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.common.repository import git
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.pins import make_pins, with_pin_states
from memkit.tools.team.principal import WRITE, Principal
from memkit.tools.team.projects import ProjectAccess, bind, only_application, open_project, register

_LOCK_WAIT_S = 60
_NO_SOURCE = SourceRef("document", "no source was given")


class Recorded(msgspec.Struct):
    event: Event
    replayed: bool
    warnings: list[str]
    readback_verified: bool = True
    indexing: str = "not-configured"
    data_only: bool = True


class _Draft(NamedTuple):
    header: Header
    body: Body


def record(
    store: Store,
    principal: Principal,
    arguments: Mapping[str, object],
    actor: Actor,
    *,
    cite_outside: bool = False,
) -> Recorded:
    """`arguments` are the tool's, unchecked. `cite_outside` needs a person's consent."""
    if arguments.get("shared_safe") is not True:
        raise Refusal(
            "SHARED_MEMORY_REQUIRES_NON_SENSITIVE_CONTENT",
            "Check that the whole team may read this text, then send shared_safe: true.",
        )
    access = open_project(
        store, principal, arguments.get("project_id"), arguments.get("application_id"), WRITE
    )
    draft = _draft(access, {name: value for name, value in arguments.items() if value is not None})
    try:
        replayed = _write(store, principal, access, draft, arguments.get("pins"), actor, cite_outside)
    except Busy:
        advice = "The project is busy, and nothing was stored. Send the same call again."
        raise Refusal("MEMORY_WRITE_RETRY_REQUIRED", advice) from None
    except OSError as error:
        raise Refusal(
            "MEMORY_WRITE_OUTCOME_UNKNOWN",
            f"The disk failed ({error.strerror}), and the event may exist. Read request_id "
            f"{draft.header.id}; if it is absent, send the same call again with that request_id.",
        ) from None
    event = _read_back(store, principal, access, draft.header.id, replayed)
    return Recorded(with_pin_states(store, principal, event), replayed, _warnings(event))


def _draft(access: ProjectAccess, given: Mapping[str, object]) -> _Draft:
    application_id = only_application(access)
    event_id = checks.event_id(
        given.get("request_id", str(uuid.uuid4())), "INVALID_MEMORY_REQUEST_ID", "request_id"
    )
    event_type = checks.event_type(given.get("event_type"))
    status = checks.event_status(given.get("event_status", "observed"))
    title = checks.event_text(given.get("title"), "title")
    summary = checks.event_text(given.get("summary"), "summary")
    details = checks.event_text(given.get("details", summary), "details")
    occurred_at = checks.moment(given.get("occurred_at", time_text(datetime.now(UTC))))
    branch = _branch(access, given.get("branch"))
    sources = checks.sources(given["source_refs"]) if "source_refs" in given else [_commit(access, branch)]
    target = None
    if given.get("supersedes_id", "") != "":
        target = checks.event_id(given["supersedes_id"], "INVALID_SUPERSEDES_ID", "supersedes_id")
    if target == event_id:
        advice = "Give the correction a new request_id, and the old event's id as supersedes_id."
        raise Refusal("MEMORY_CANNOT_SUPERSEDE_SELF", advice)
    body = Body(event_id, application_id, title, summary, details, sources, branch)
    header = Header(
        *(event_id, access.project.id, key_of(application_id), event_type, status, occurred_at),
        payload_hash="",
        supersedes_id=target,
        branch=key_of(branch) if branch else None,
        defaulted=[name for name in ("occurred_at", "source_refs") if name not in given],
    )
    return _Draft(replace(header, payload_hash=canonical_hash(payload_of(header, body))), body)


def _branch(access: ProjectAccess, sent: object) -> str | None:
    name = sent or (access.place.repository.branch if access.place and access.place.repository else None)
    # It is only a label, so one that cannot be shared is dropped rather than failing the write.
    return name if checks.is_text(name, 250) and not is_refused(name) else None


def _commit(access: ProjectAccess, branch: str | None) -> SourceRef:
    repository = access.place.repository if access.place else None
    commit = git(repository.worktree, "rev-parse", "--verify", "HEAD") if repository else None
    ref = "@".join(part for part in (branch, commit) if part)
    return SourceRef("git", ref) if ref else _NO_SOURCE


def _write(
    store: Store,
    principal: Principal,
    access: ProjectAccess,
    draft: _Draft,
    sent: object,
    actor: Actor,
    cite_outside: bool,
) -> bool:
    """Says whether the event was there already."""
    space = store.project(access.project.id)
    pins = []
    # Looked at before the lock too: a refused call then creates nothing, and a replay needs no transcript.
    if not _is_replay(store, space, draft):
        pins = make_pins(store, principal, access, draft.body.source_refs, sent, cite_outside=cite_outside)
    with space.write(actor, _LOCK_WAIT_S) as writer:
        # A replay comes here too: leaving the block flushes what a writer that died had only appended.
        replayed = _is_replay(store, space, draft)
        if not replayed:
            register(writer, store, access)
            add_event(writer, replace(draft.header, cites=[pin.locator for pin in pins]), draft.body, pins)
    bind(store, access.place, actor)
    return replayed


def _is_replay(store: Store, space: Space, draft: _Draft) -> bool:
    """Raises unless the event is either there already or can be added."""
    header = draft.header
    held, target = ask(
        store,
        header.project,
        None,
        lambda view: (view.entry(header.id), view.entry(header.supersedes_id or "")),
    )
    if held and not _holds(space, held, draft):
        raise Refusal(
            "MEMORY_REQUEST_ID_CONFLICT",
            "This request_id was used for other content. To retry, send exactly the same arguments. To "
            "change the event, use a new request_id, with the old one as supersedes_id.",
        )
    if not held and header.supersedes_id and (not target or target.header.application != header.application):
        raise Refusal(
            "SUPERSEDED_MEMORY_NOT_AVAILABLE",
            "supersedes_id must be an event of this project and application. Find it by search or timeline.",
        )
    return held is not None


def _holds(space: Space, entry: LoggedEvent, draft: _Draft) -> bool:
    for record in (record for records in entry.payloads for record in records):
        stored = header_of(record)
        # An event that was joined from a linked project keeps that project's id.
        header, body = replace(draft.header, project=stored.project), draft.body
        left_out = set(stored.defaulted) & set(header.defaulted)
        if "occurred_at" in left_out:
            header = replace(header, occurred_at=stored.occurred_at)
        if "source_refs" in left_out:
            body = replace(body, source_refs=read_body(space, record)[0].source_refs or body.source_refs)
        if canonical_hash(payload_of(header, body)) == stored.payload_hash:
            return True
    return False


def _read_back(
    store: Store, principal: Principal, access: ProjectAccess, event_id: str, replayed: bool
) -> Event:
    advice = "its text fails its hash. Ask a person to run `memkit fsck`."
    try:
        entry = ask(store, access.project.id, access.applications, lambda view: view.entry(event_id))
        event = load(store.project(access.project.id), entry) if entry else None
    except (OSError, StoreUnavailable) as error:
        event, advice = (
            None,
            f"{principal.explain(error)} A retry with this request_id adds no second event.",
        )
    if event is None or event.state == "damaged":
        raise Refusal(
            "MEMORY_STORED_EVENT_REQUIRED" if replayed else "MEMORY_WRITE_READBACK_REQUIRED",
            f"Event {event_id} is stored, but could not be read back: {advice}",
        )
    return event


def _warnings(event: Event) -> list[str]:
    warnings = []
    if event.supersedes_id and event.event_status != "confirmed":
        warnings.append(
            f"This closes nothing: {event.supersedes_id} is superseded only by an event whose status is "
            "confirmed."
        )
    elif event.event_type == "correction" and not event.supersedes_id:
        warnings.append("This correction closes nothing, because it has no supersedes_id.")
    if event.competes_with:
        warnings.append(
            f"{event.supersedes_id} was already superseded by {choices(event.competes_with)}. To settle "
            "which holds, supersede the wrong one."
        )
    if event.other_payloads:
        warnings.append("Another replica recorded other content under this id. Supersede it to settle that.")
    return warnings
