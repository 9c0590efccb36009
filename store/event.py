"""A project's events, and the pinned words that they cite."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from memkit.store.blobs import hash_of
from memkit.store.errors import Damaged
from memkit.store.record import Actor, Hash, Record
from memkit.store.space import Writer

KIND = "event"
STANDING_KIND = "event.standing"

TYPES = ("milestone", "decision", "feature", "communication", "release", "incident", "handoff", "correction")
STATUSES = ("proposed", "observed", "confirmed")
SOURCES_MAX = 8
PIN_CHARACTERS_MAX = 8000
LOCATOR_PATTERN = r"^memkit:[a-z0-9_-]{1,32}:[0-9a-f]{24}:[A-Za-z0-9_.]{1,200}(?:#[0-9]{1,12}-[0-9]{1,12})?\Z"

Uuid = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")]
Locator = Annotated[str, msgspec.Meta(pattern=LOCATOR_PATTERN)]
# In this form, times sort as text.
Time = Annotated[str, msgspec.Meta(pattern=r"^[0-9-]{10}T[0-9:]{8}(?:\.[0-9]{6})?\+00:00\Z")]
ProjectId = Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event record's data: all that places the event, and so outlives the erasure of its text.

    The record's blobs are the `Body`, then one `Pin` for each of `cites`. With no blobs, it stands for
    an event that was erased before it was copied from a linked project.
    """

    id: Uuid
    # The project that it was first written to, which `payload_hash` covers.
    project: ProjectId
    # `key_of` the application's id.
    application: Key
    type: str
    status: str
    occurred_at: Time
    payload_hash: Hash
    supersedes_id: Uuid | None = None
    # `key_of` the branch's name.
    branch: Key | None = None
    # The canonical locator of each source of kind `evidence`, in order.
    cites: Annotated[list[Locator], msgspec.Meta(max_length=SOURCES_MAX)] = []
    # Set for an event that was first recorded elsewhere; otherwise it is the record's time.
    recorded_at: Time | None = None
    # Arguments that the writer left out, so that a retry which leaves them out too is a replay.
    defaulted: list[str] = []
    # Whether it is a standing rule. If this is not said, a correction is one when its target is.
    standing: bool | None = None
    # True if it only ends its target, and is never in force itself. To release 1.0 it is one more event.
    close: bool = False
    # When it closes the loser of a conflict: the side that was kept.
    kept: Uuid | None = None

    @property
    def is_closing(self) -> bool:
        return self.close and self.status == "confirmed" and self.supersedes_id is not None


class StandingMark(msgspec.Struct, frozen=True):
    """Makes an existing event a standing rule, or an ordinary one again. An event's last mark holds."""

    event: Uuid
    application: Key
    standing: bool


class SourceRef(msgspec.Struct, frozen=True):
    kind: str
    ref: str


class Body(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event's text. It holds the id so that no two events share a blob, or an erasure."""

    id: str
    application_id: str
    title: str
    summary: str
    details: str
    source_refs: Annotated[list[SourceRef], msgspec.Meta(max_length=SOURCES_MAX)]
    branch: str | None = None
    # For a handoff: the commit that was checked out, and whether the default branch lacked it.
    commit: str | None = None
    unmerged: bool | None = None


class Pin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The words that an event cites, and nothing else of their conversation."""

    locator: str
    origin: str
    role: str
    time: str | None
    text: str
    # True if the author sent it over HTTP, so that the store which holds it never saw the transcript.
    claimed: bool = False
    # The id of the event that cites it, so that erasing one event leaves another's pin alone.
    event: str = ""


def key_of(name: str) -> str:
    """Stands for a name in the log, which holds no text."""
    return hash_of(name.encode(errors="surrogatepass"))[:32]


def time_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def canonical_hash(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def payload_of(header: Header, body: Body) -> dict[str, Any]:
    return {
        "id": header.id,
        "project": header.project,
        "application_id": body.application_id,
        "event_type": header.type,
        "title": body.title,
        "summary": body.summary,
        "details": body.details,
        "event_status": header.status,
        "occurred_at": header.occurred_at,
        "source_refs": [{"kind": source.kind, "ref": source.ref} for source in body.source_refs],
        "supersedes_id": header.supersedes_id,
    }


def sealed(header: Header, body: Body) -> Header:
    """With its `payload_hash`."""
    return msgspec.structs.replace(header, payload_hash=canonical_hash(payload_of(header, body)))


def add_event(
    writer: Writer, header: Header, body: Body, pins: list[Pin], actor: Actor | None = None
) -> None:
    own_pins = [msgspec.structs.replace(pin, event=header.id) for pin in pins]
    # Not `put_json`, which masks strings that an erasure once changed: the payload hash would then fail.
    blobs = [writer.put(msgspec.json.encode(value)) for value in (body, *own_pins)]
    writer.add(KIND, blobs, header, actor)


def mark_of(record: Record) -> StandingMark:
    return record.data_as(StandingMark)


def header_of(record: Record) -> Header:
    header = record.data_as(Header)
    try:
        for time in (header.occurred_at, header.recorded_at or record.time):
            datetime.fromisoformat(time)
    except ValueError:
        raise Damaged(f"event record {record.id[:12]} is malformed: it has an impossible time") from None
    if header.type not in TYPES or header.status not in STATUSES or header.supersedes_id == header.id:
        raise Damaged(f"event record {record.id[:12]} is malformed: its type, status or target is wrong")
    if len(record.blobs) not in (0, 1 + len(header.cites)):
        raise Damaged(f"event record {record.id[:12]} is malformed: its pins and citations differ")
    return header
