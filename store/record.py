"""One line of a log, named by its own hash."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from blake3 import blake3

from memkit.store.blobs import HASH_PATTERN
from memkit.store.errors import Damaged

T = TypeVar("T")

LABEL_PATTERN = r"[0-9a-f]{16}(?:-rules)?"
RULES_SUFFIX = "-rules"
CLOCK_MAX = 2**53 - 1

Hash = Annotated[str, msgspec.Meta(pattern=HASH_PATTERN)]

OPENING = b'{"id":"'
_BODY_START = len(OPENING) + 64 + len(b'",')


class Actor(msgspec.Struct, frozen=True, omit_defaults=True):
    """Who wrote a record. Names are text, so this is a blob and the record holds its hash."""

    person: str | None = None
    client: str | None = None
    conversation: str | None = None


class Record(msgspec.Struct, frozen=True, gc=False):
    """Holds no user text or path: those are in blobs, where they can be erased."""

    id: Hash
    prev: Hash | None
    replica: Annotated[str, msgspec.Meta(pattern=rf"^{LABEL_PATTERN}\Z")]
    clock: Annotated[int, msgspec.Meta(ge=1, le=CLOCK_MAX)]
    # The writer's wall clock, in UTC. Shown, and never used for order.
    time: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,15}Z\Z")]
    kind: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_.-]{0,39}\Z")]
    actor: Hash
    blobs: list[Hash]
    data: dict[str, Any]
    # Records that this one's writer found missing from an append that was never acknowledged.
    torn: list[Hash] = []
    # In the private spaces, once its writer has synced them: see `machines.py`.
    machine: Annotated[str, msgspec.Meta(pattern=r"^(?:[0-9a-f]{16})?\Z")] = ""
    # The exact bytes, without the newline. They preserve keys that a later release added.
    line: bytes = b""

    @property
    def order(self) -> tuple[int, str]:
        return self.clock, self.id

    @property
    def all_blobs(self) -> tuple[str, ...]:
        return self.actor, *self.blobs

    @property
    def is_rule(self) -> bool:
        return self.replica.endswith(RULES_SUFFIX)

    def data_as(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.data, shape)
        except msgspec.ValidationError as error:
            raise Damaged(f"{self.kind} record {self.id[:12]} is malformed: {error}") from None


_decode = msgspec.json.Decoder(Record).decode


def seal(fields: dict[str, Any]) -> Record:
    body = msgspec.json.encode(fields)
    record = parse(OPENING + blake3(body).hexdigest().encode() + b'",' + body[1:])
    if record is None:
        raise ValueError(f"not the fields of a record: {sorted(fields)}")
    return record


def parse(line: bytes) -> Record | None:
    """The record that is exactly these bytes, if its hash holds."""
    digest = blake3(b"{" + line[_BODY_START:]).hexdigest()
    if line[:_BODY_START] != OPENING + digest.encode() + b'",':
        return None
    try:
        record = _decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if record.id != digest:
        return None
    msgspec.structs.force_setattr(record, "line", line)
    return record


def salvage(line: bytes) -> Iterator[tuple[int, Record]]:
    """Whole records inside a bad line, with their offsets: a damaged newline costs no record."""
    start = line.find(OPENING)
    while start >= 0:
        following = line.find(OPENING, start + 1)
        # A nested object may open like a record; its hash fails and the search goes on.
        while following >= 0 and line[following + _BODY_START - 2 :][:9] != b'","prev":':
            following = line.find(OPENING, following + 1)
        piece = line[start:following] if following >= 0 else line[start:]
        for candidate in (piece, piece[:-1], piece[: piece.rfind(b"}") + 1]):
            if record := parse(candidate):
                yield start, record
                break
        start = following
