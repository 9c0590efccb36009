"""The records of the `access` space, and which tokens they leave in force."""

import hashlib
import hmac
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec

from memkit.store.errors import Damaged
from memkit.store.record import Hash, Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store
from memkit.tools.team.principal import Principal

# Both kinds are rules, so that a server reads them at every call without a cache.
GRANT = "token"
REVOCATION = "token.revocation"

CLIENT_ID_PATTERN = r"^[a-z0-9_.:-]{1,120}\Z"

State = Literal["active", "expired", "revoked", "withdrawn", "suspended"]


class Terms(msgspec.Struct, frozen=True, omit_defaults=True):
    """A grant record's data. Its one blob is the `Holder`. A token's latest grant replaces the others."""

    token_sha256: Hash
    # Empty once a registry has stopped listing the token.
    scopes: list[str]
    expires_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    # True if it came from a registry, which may then withdraw it.
    loaded: bool = False


class Holder(msgspec.Struct, frozen=True):
    client_id: str
    # The applications granted in each project, by its id; None grants all of them.
    applications: dict[Annotated[str, msgspec.Meta(pattern=r"^[1-9][0-9]{0,18}\Z")], list[str] | None]


class Revocation(msgspec.Struct, frozen=True):
    """Final: it outranks every grant of the token, earlier or later."""

    token_sha256: Hash


@dataclass(frozen=True, eq=False)
class Token:
    record: Record
    terms: Terms
    holder: Holder
    is_revoked: bool
    # A later record is lost, and it may have been this token's revocation.
    is_in_doubt: bool

    @property
    def state(self) -> State:
        if self.is_revoked:
            return "revoked"
        if not self.terms.scopes:
            return "withdrawn"
        if self.terms.expires_at and self.terms.expires_at <= datetime.now(UTC):
            return "expired"
        return "suspended" if self.is_in_doubt else "active"

    @property
    def principal(self) -> Principal:
        grants = {
            int(project_id): None if names is None else frozenset(names)
            for project_id, names in self.holder.applications.items()
        }
        return Principal(self.holder.client_id, frozenset(self.terms.scopes), grants)


def digest_of(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def add_grant(writer: Writer, terms: Terms, holder: Holder) -> Record:
    return writer.commit_rule(GRANT, [writer.put_json(holder)], terms)


def read_grant(space: Space, record: Record) -> tuple[Terms, Holder]:
    if len(record.blobs) != 1:
        raise Damaged(f"token record {record.id[:12]} is malformed: it needs one blob")
    return record.data_as(Terms), space.read_as(record.blobs[0], Holder)


def tokens(store: Store) -> list[Token]:
    """Every token as of now, oldest grant first."""
    return store.shared(_Tokens).current()


def authenticate(store: Store, secret: bytes) -> Token | None:
    digest = digest_of(secret)
    matching = [token for token in tokens(store) if hmac.compare_digest(token.terms.token_sha256, digest)]
    return next((token for token in matching if token.state == "active"), None)


def active_token(store: Store, client_id: str) -> Token | None:
    own = [token for token in tokens(store) if token.holder.client_id == client_id]
    return next((token for token in reversed(own) if token.state == "active"), None)


class _Tokens:
    def __init__(self, store: Store) -> None:
        self._space = store.space("access")
        self._known: tuple[list[Record], list[Token]] | None = None

    def current(self) -> list[Token]:
        rules, known = self._space.rules(), self._known
        if known and known[0] is rules:
            return known[1]
        lost_clock = self._space.lost_rule_clock()
        found, is_whole = self._fold(rules, lost_clock)
        # An answer that met damage is not kept: a repair adds no record, so nothing would refresh it.
        self._known = (rules, found) if is_whole and not lost_clock else None
        return found

    def _fold(self, rules: list[Record], lost_clock: int) -> tuple[list[Token], bool]:
        revoked = {str(rule.data.get("token_sha256")) for rule in rules if rule.kind == REVOCATION}
        latest = {str(rule.data.get("token_sha256")): rule for rule in rules if rule.kind == GRANT}
        found = []
        for digest, record in sorted(latest.items(), key=lambda item: item[1].order):
            # An unreadable grant admits no one.
            with suppress(Damaged):
                terms, holder = read_grant(self._space, record)
                found.append(Token(record, terms, holder, digest in revoked, record.clock <= lost_clock))
        return found, len(found) == len(latest)
