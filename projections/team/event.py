"""An event as readers get it: its hash-checked text, its author, and what has become of it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from memkit.projections.secrets import mask
from memkit.projections.team.view import LoggedEvent, View
from memkit.projections.terminal import without_codes
from memkit.store.errors import Damaged
from memkit.store.event import (
    Body,
    Header,
    Pin,
    SourceRef,
    canonical_hash,
    header_of,
    key_of,
    payload_of,
    time_text,
)
from memkit.store.record import Actor, Record
from memkit.store.space import Space

# `redacted`: some of its text was erased, so the rest can no longer be checked against `payload_hash`.
State = Literal["intact", "redacted", "erased", "damaged"]
PinState = Literal["verified", "archived", "pinned", "erased", "damaged"]
# What has become of a handoff's branch in the reader's clone. `absent`: the clone has seen neither the
# branch nor its work, so it may only be unpushed or unfetched.
BranchState = Literal["open", "absent", "merged", "gone"]

# Far above what a write allows. It bounds what a remote can make a reader show.
_CHARACTERS_MAX = 100_000


class CitedWords(msgspec.Struct, frozen=True):
    locator: str
    state: PinState
    text: str = ""
    origin: str | None = None
    role: str | None = None
    time: str | None = None
    claimed: bool = False

    @property
    def seen(self) -> str:
        return without_codes(self.text)


class OtherPayload(msgspec.Struct, frozen=True):
    """What another replica recorded under the same id."""

    payload_hash: str
    event_type: str
    title: str
    summary: str
    details: str
    actor: str
    recorded_at: str


class Event(msgspec.Struct, frozen=True):
    id: str
    project: int
    application_id: str
    event_type: str
    title: str
    summary: str
    details: str
    event_status: str
    occurred_at: str
    source_refs: list[SourceRef]
    supersedes_id: str | None
    payload_hash: str
    recorded_at: str
    shared_safe: bool
    actor: str
    branch: str | None
    state: State
    superseded_by: list[str]
    disputed_by: list[str]
    competes_with: list[str]
    other_payloads: list[OtherPayload]
    citations: list[CitedWords]
    # Its type, or that of what it corrects.
    category: str
    # Where a brief lists or counts it. None once no brief does.
    kind: str | None
    standing: bool
    # True if it only ends the event that it supersedes. `closed_by` holds those that ended this one.
    close: bool
    closed_by: list[str]
    branch_state: BranchState | None = None


def is_readable(event: Event) -> bool:
    return event.state in ("intact", "redacted")


def load_all(space: Space, view: View, event_ids: Iterable[str], *, raw: bool = False) -> list[Event]:
    """Leaves out those that the view does not hold."""
    return [load(space, entry, raw=raw) for entry in view.entries(event_ids)]


def load(space: Space, entry: LoggedEvent, *, raw: bool = False) -> Event:
    """Never fails on a bad blob: the event's `state` says so. `raw` leaves secrets unmasked."""
    record, body, state = first_readable(space, entry.payloads[0])
    header = header_of(record)
    body = body if raw else _masked(body)
    payload = payload_of(header, body)
    payload["source_refs"] = body.source_refs
    return Event(
        **payload,
        payload_hash=header.payload_hash,
        recorded_at=recorded_at(record, header),
        shared_safe=True,
        actor=actor_name(space.actor_of(record)),
        branch=(read_body(space, entry.origin)[0] if entry.origin else body).branch,
        state=state,
        superseded_by=list(entry.superseded_by),
        disputed_by=list(entry.disputed_by),
        competes_with=list(entry.competes_with),
        other_payloads=[_other_payload(space, records) for records in entry.payloads[1:]],
        citations=read_citations(space, record, header, raw=raw),
        category=entry.category,
        kind=entry.kind,
        standing=entry.is_standing,
        close=header.is_closing,
        closed_by=list(entry.closed_by),
    )


def read_citations(space: Space, record: Record, header: Header, *, raw: bool) -> list[CitedWords]:
    pins = zip(header.cites, record.blobs[1:], strict=False)
    return [_cited_words(space, locator, blob, raw) for locator, blob in pins]


def read_body(space: Space, record: Record) -> tuple[Body, State]:
    """The record's text, or a placeholder if there is none to give."""
    header = header_of(record)
    is_touched = not record.blobs or space.recent_erasures().touches(record.blobs[0])
    with suppress(Damaged, IndexError):
        body = space.read_as(record.blobs[0], Body)
        if sum(map(len, texts_of(body))) <= _CHARACTERS_MAX and (is_touched or _matches(header, body)):
            return body, "redacted" if is_touched else "intact"
    state: State = "erased" if is_touched else "damaged"
    return Body(header.id, "", f"[{state}]", "", "", []), state


def texts_of(body: Body) -> list[str]:
    return [body.title, body.summary, body.details, *(source.ref for source in body.source_refs)]


def recorded_at(record: Record, header: Header) -> str:
    return header.recorded_at or time_text(datetime.fromisoformat(record.time))


def actor_name(actor: Actor) -> str:
    return mask(" via ".join(name[:200] for name in (actor.person, actor.client) if name)) or "unknown"


def _matches(header: Header, body: Body) -> bool:
    is_own = key_of(body.application_id) == header.application
    return is_own and canonical_hash(payload_of(header, body)) == header.payload_hash


def first_readable(space: Space, records: list[Record]) -> tuple[Record, Body, State]:
    for record in records:
        body, state = read_body(space, record)
        if state != "damaged":
            return record, body, state
    return records[0], body, state


def _masked(body: Body) -> Body:
    """A write refuses whatever is masked, so only an event from elsewhere, or an old one, changes here."""
    sources = [SourceRef(source.kind, mask(source.ref)) for source in body.source_refs]
    title, summary, details = map(mask, (body.title, body.summary, body.details))
    return msgspec.structs.replace(body, title=title, summary=summary, details=details, source_refs=sources)


def _other_payload(space: Space, records: list[Record]) -> OtherPayload:
    record, body, _ = first_readable(space, records)
    header, body = header_of(record), _masked(body)
    return OtherPayload(
        *(header.payload_hash, header.type, body.title, body.summary, body.details),
        *(actor_name(space.actor_of(record)), recorded_at(record, header)),
    )


def _cited_words(space: Space, locator: str, blob: str, raw: bool) -> CitedWords:
    erased = space.recent_erasures().touches(blob)
    try:
        pin = space.read_as(blob, Pin)
    except Damaged:
        return CitedWords(locator, "erased" if erased else "damaged")
    text = pin.text[:_CHARACTERS_MAX]
    state: PinState = "erased" if erased or not text else "pinned"
    return CitedWords(
        locator, state, text if raw else mask(text), pin.origin, pin.role, pin.time, pin.claimed
    )
