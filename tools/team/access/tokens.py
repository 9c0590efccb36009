"""Creating, listing and revoking tokens."""

import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from memkit.store.errors import MemkitError, UsageError
from memkit.store.store import Store
from memkit.tools.common.dates import parse_date
from memkit.tools.common.repository import local_actor
from memkit.tools.common.text import one_line
from memkit.tools.team.access import grants
from memkit.tools.team.access.grants import Holder, Revocation, State, Terms, Token
from memkit.tools.team.principal import READ, WRITE, Principal
from memkit.tools.team.projects import bind, open_project, register


class ListedToken(msgspec.Struct):
    """A token as its owner sees it: neither the secret nor its hash."""

    client_id: str
    state: State
    scopes: list[str]
    applications: dict[str, list[str] | None]
    granted_at: str
    expires_at: datetime | None
    from_registry: bool


def create_token(
    store: Store,
    cwd: Path,
    client_id: str,
    projects: Sequence[str] = (),
    applications: Sequence[str] = (),
    *,
    may_write: bool = False,
    expires_at: datetime | None = None,
) -> tuple[str, ListedToken]:
    """The secret, which nothing keeps, and what it grants. With no project, that of the folder."""
    if not re.match(grants.CLIENT_ID_PATTERN, client_id):
        raise UsageError("a token's name is 1 to 120 of a-z, 0-9 and _ . : -, such as ci-bot.")
    _require_free(store, client_id)
    holder = Holder(client_id, _resolve_grants(store, cwd, projects, applications))
    secret = f"mkt_{secrets.token_hex(32)}"
    terms = Terms(grants.digest_of(secret.encode()), [READ, WRITE] if may_write else [READ], expires_at)
    with store.space("access").write(local_actor()) as writer:
        _require_free(store, client_id)
        record = grants.add_grant(writer, terms, holder)
    return secret, _listed(Token(record, terms, holder, is_revoked=False, is_in_doubt=False))


def list_tokens(store: Store) -> list[ListedToken]:
    return [_listed(token) for token in grants.tokens(store)]


def revoke_tokens(store: Store, client_id: str) -> list[ListedToken]:
    """Revoke every token of a client for good, and return them. Doing it again changes nothing."""

    def own() -> list[Token]:
        return [token for token in grants.tokens(store) if token.holder.client_id == client_id]

    if not own():
        raise MemkitError("no token has that name. `memkit token list` shows the names.")
    with store.space("access").write(local_actor()) as writer:
        for token in own():
            if not token.is_revoked:
                writer.commit_rule(grants.REVOCATION, data=Revocation(token.terms.token_sha256))
    return [_listed(token) for token in own()]


def parse_expiry(text: str) -> datetime:
    """A date, or a span such as `30d` or `in 2 weeks`, which counts forward from now."""
    typed = text.strip().lower().removeprefix("in ")
    moment, now = parse_date(typed), datetime.now(UTC)
    if re.fullmatch(r"(?:[0-9]+|an?) *[a-z]+", typed):
        moment = now + (now - moment)
    moment = moment.replace(microsecond=0)
    if moment <= now:
        raise UsageError(f"{text!r} is in the past. Give --expires a later date, or a span such as 30d.")
    return moment


def _require_free(store: Store, client_id: str) -> None:
    if grants.active_token(store, client_id):
        raise MemkitError(
            f"{client_id} has a token. Choose another name, or first run `memkit token revoke {client_id}`."
        )


def _resolve_grants(
    store: Store, cwd: Path, projects: Sequence[str], applications: Sequence[str]
) -> dict[str, list[str] | None]:
    accesses = [open_project(store, Principal.owner(cwd), name) for name in projects or [""]]
    granted: dict[str, list[str] | None] = {}
    for access in accesses:
        project = access.project
        if not (projects or project.registered or (access.place and access.place.repository)):
            raise UsageError("this folder is no project. Give --project a name from `memkit project list`.")
        chosen = sorted(set(applications) & set(project.applications))
        if applications and not chosen:
            offered = one_line(", ".join(project.applications), 400)
            raise UsageError(f"give --application one of the applications of {project.name}: {offered}.")
        granted[str(project.id)] = chosen or None
    if unknown := set(applications).difference(*(names or () for names in granted.values())):
        raise UsageError(f"none of those projects has the application {min(unknown)!r}.")
    # A remote caller has no folder to name a project by, so it must be registered before its first write.
    for access in accesses:
        if not access.project.registered:
            with access.space.write(local_actor()) as writer:
                register(writer, access)
            bind(access, local_actor())
    return granted


def _listed(token: Token) -> ListedToken:
    terms, holder = token.terms, token.holder
    granted = (holder.client_id, token.state, terms.scopes, holder.applications)
    return ListedToken(*granted, token.record.time, terms.expires_at, from_registry=terms.loaded)
