"""Recording an event, once, however often the call is retried."""

import uuid
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memkit.projections.secrets.refusal import is_refused
from memkit.projections.team.event import Event, load_all, read_body
from memkit.projections.team.kinds import RULE_CATEGORIES
from memkit.projections.team.view import LoggedEvent, View, ask
from memkit.store.errors import Busy, Refusal, StoreUnavailable
from memkit.store.event import (
    Body,
    Header,
    SourceRef,
    add_event,
    header_of,
    key_of,
    sealed,
    time_text,
)
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.common.repository import git
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.conflicts import conflicts_of
from memkit.tools.team.handoffs import branches_of
from memkit.tools.team.pins import SentPin, is_same_citing, make_pins, ref_of, unquoted, with_pin_states
from memkit.tools.team.principal import WRITE, Principal
from memkit.tools.team.projects import ProjectAccess, bind, only_application, open_project, register
from memkit.tools.team.requests import RecordRequest

LOCK_WAIT_S = 60
_ONLY_DECISIONS = "Only a decision, or a correction of one, can be a standing rule."
# Release 1.0 does not know a closing. Under this type it lists one as neither decision nor handoff.
CLOSING_TYPE = "communication"
_NO_SOURCE = SourceRef("document", "no source was given")


class Recorded(msgspec.Struct):
    event: Event
    project_name: str
    # The event that it names in `supersedes_id`, as that now stands.
    target: Event | None
    replayed: bool
    warnings: list[str]
    readback_verified: bool = True
    indexing: str = "not-configured"
    data_only: bool = True


class _Draft(NamedTuple):
    header: Header
    body: Body
    pins: list[SentPin] | None


def record(
    store: Store, principal: Principal, request: RecordRequest, *, cite_outside: bool = False
) -> Recorded:
    """`cite_outside` allows evidence from another project's conversation, and needs a person's consent."""
    access = open_project(store, principal, request.project_id, request.application_id, WRITE)
    draft = _draft(access, request)
    try:
        replayed = _write(access, draft, cite_outside)
    except Busy:
        advice = "The project is busy, and nothing was stored. Send the same call again."
        raise Refusal("MEMORY_WRITE_RETRY_REQUIRED", advice) from None
    except OSError as error:
        raise Refusal(
            "MEMORY_WRITE_OUTCOME_UNKNOWN",
            f"The disk failed ({error.strerror}), and the event may exist. Read request_id "
            f"{draft.header.id}; if it is absent, send the same call again with that request_id.",
        ) from None
    event = _read_back(access, draft.header.id, replayed)

    def answer(view: View) -> Recorded:
        target = next(iter(load_all(access.space, view, filter(None, [event.supersedes_id]))), None)
        warnings = _warnings(event, target, request)
        warnings += [conflict.warning for conflict in conflicts_of(access, view, [event])]
        return Recorded(event, access.project.name, target, replayed, warnings)

    return replace(access.ask(answer), event=with_pin_states(store, principal, event))


def require_open(entry: LoggedEvent) -> None:
    event_id = entry.header.id
    if entry.closed_by:
        advice = f"{event_id} is already closed, by {choices(entry.closed_by)}."
    elif entry.superseded_by:
        advice = f"{event_id} was superseded by {choices(entry.superseded_by)}. Name the event in force."
    elif entry.header.is_closing:
        advice = f"{event_id} only closes another event. To bring that one back, record it again."
    else:
        return
    raise Refusal("MEMORY_NOT_IN_FORCE", advice)


def _draft(access: ProjectAccess, request: RecordRequest) -> _Draft:
    application_id, event_id = _application(access, request), request.request_id or str(uuid.uuid4())
    if request.supersedes_id == event_id:
        advice = "Give the correction a new request_id, and the old event's id as supersedes_id."
        raise Refusal("MEMORY_CANNOT_SUPERSEDE_SELF", advice)
    event_type, status = _type_and_status(request)
    name = request.branch or access.branch
    # A branch is only a label, so one that cannot be shared is dropped rather than failing the write.
    branch = name if checks.is_text(name, 250) and not is_refused(name) else None
    sources = _sources(access, request) or [_commit(access, branch)]
    details = request.details or request.summary
    body = Body(event_id, application_id, request.title, request.summary, details, sources, branch)
    if event_type == "handoff" and branch == access.branch and (branches := branches_of(access)):
        commit, unmerged = branches.head()
        body = replace(body, commit=commit, unmerged=unmerged)
    header = Header(
        *(event_id, access.project.id, key_of(application_id), event_type, status),
        occurred_at=request.occurred_at or time_text(datetime.now(UTC)),
        payload_hash="",
        supersedes_id=request.supersedes_id,
        branch=key_of(branch) if branch else None,
        defaulted=[name for name in ("occurred_at", "source_refs") if getattr(request, name) is None],
        standing=request.standing if event_type in RULE_CATEGORIES else None,
        close=request.close,
    )
    return _Draft(sealed(header, body), body, request.pins)


def _application(access: ProjectAccess, request: RecordRequest) -> str:
    """A closing belongs where its target does."""
    target = access.ask(lambda view: view.entry(request.supersedes_id or "")) if request.close else None
    return access.application_of(target) if target else only_application(access)


def _type_and_status(request: RecordRequest) -> tuple[str, str]:
    if request.close and not request.supersedes_id:
        raise Refusal("INVALID_SUPERSEDES_ID", "With close, give the event to end as supersedes_id.")
    if request.close and (request.standing or request.event_status == "proposed"):
        advice = (
            "A closing takes effect at once and leaves nothing in force, so it is not proposed or standing."
        )
    elif request.standing and request.event_type not in RULE_CATEGORIES:
        advice = _ONLY_DECISIONS
    else:
        return (CLOSING_TYPE, "confirmed") if request.close else (request.event_type, request.event_status)
    raise Refusal("INVALID_MEMORY_TYPE_OR_STATUS", advice)


def _sources(access: ProjectAccess, request: RecordRequest) -> list[SourceRef]:
    """With each quote turned into a range."""
    given = request.source_refs or []
    if not access.principal.is_owner:
        return [SourceRef(source["kind"], source["ref"]) for source in unquoted(given)]
    try:
        return [SourceRef(source["kind"], ref_of(access.store, source)) for source in given]
    except Refusal:
        # A retry must be a replay even if the transcript has since been erased or hidden.
        held = access.event(request.request_id) if request.request_id else None
        if held and is_same_citing(given, held):
            return held.source_refs
        raise


def _commit(access: ProjectAccess, branch: str | None) -> SourceRef:
    repository = access.place.repository if access.place else None
    commit = git(repository.worktree, "rev-parse", "--verify", "HEAD") if repository else None
    ref = "@".join(part for part in (branch, commit) if part)
    return SourceRef("git", ref) if ref else _NO_SOURCE


def _write(access: ProjectAccess, draft: _Draft, cite_outside: bool) -> bool:
    """Says whether the event was there already."""
    actor = access.principal.actor()
    pins = []
    # Checked before locking too, so that a refused call creates nothing and a replay needs no transcript.
    if not _is_replay(access, draft):
        pins = make_pins(access, draft.body.source_refs, draft.pins, cite_outside)
    with access.space.write(actor, LOCK_WAIT_S) as writer:
        # A replay takes the lock too. The first writer may have died before flushing, and this flushes.
        replayed = _is_replay(access, draft)
        if not replayed:
            register(writer, access)
            add_event(writer, replace(draft.header, cites=[pin.locator for pin in pins]), draft.body, pins)
    bind(access, actor)
    return replayed


def _is_replay(access: ProjectAccess, draft: _Draft) -> bool:
    """Raises unless the event is either there already or can be added."""
    header = draft.header
    ids = (header.id, header.supersedes_id or "")
    # An id must be new to every application, also those that the caller cannot see.
    held, target = ask(access.store, header.project, None, lambda view: list(map(view.entry, ids)))
    if held and not _holds(access.space, held, draft):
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
    if target and not held:
        if header.close and not target.competes_with:
            require_open(target)
        if header.standing and header.type == "correction" and target.category not in RULE_CATEGORIES:
            raise Refusal("INVALID_MEMORY_TYPE_OR_STATUS", _ONLY_DECISIONS)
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
        if header.close == stored.close and sealed(header, body).payload_hash == stored.payload_hash:
            return True
    return False


def _read_back(access: ProjectAccess, event_id: str, replayed: bool) -> Event:
    event, advice = None, "its text fails its hash. Ask a person to run `memkit fsck`."
    try:
        event = access.event(event_id)
    except (OSError, StoreUnavailable) as error:
        advice = f"{access.principal.explain(error)} A retry with this request_id adds no second event."
    if event is None or event.state == "damaged":
        raise Refusal(
            "MEMORY_STORED_EVENT_REQUIRED" if replayed else "MEMORY_WRITE_READBACK_REQUIRED",
            f"Event {event_id} is stored, but could not be read back: {advice}",
        )
    return event


def _warnings(event: Event, target: Event | None, request: RecordRequest) -> list[str]:
    warnings = []
    if event.supersedes_id and event.event_status != "confirmed":
        warnings.append(
            f"This closes nothing: {event.supersedes_id} is superseded only by an event whose status is "
            "confirmed."
        )
        if target and target.superseded_by and not event.kind:
            warnings.append(
                f"No brief shows this, since {choices(target.superseded_by)} has already ended that event."
            )
    elif event.event_type == "correction" and not event.supersedes_id:
        warnings.append("This correction closes nothing, because it has no supersedes_id.")
    elif target and target.standing and not (event.standing or event.close) and request.standing is None:
        warnings.append(
            f"It replaces a standing rule, and is not one. `memkit standing {event.id}` makes it one."
        )
    if request.standing is not None and request.standing != event.standing:
        warnings.append("A replay changes nothing. To change its standing, see `memkit standing --help`.")
    return warnings
