"""Loading a registry's principals.json."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from memkit.store.errors import Refusal
from memkit.store.record import Hash
from memkit.store.store import Store
from memkit.tools.common.repository import local_actor
from memkit.tools.common.settings import decode_saved_text
from memkit.tools.team.access.grants import CLIENT_ID_PATTERN, Holder, Terms, Token, add_grant, tokens

_FILE_BYTES_MAX = 4 * 1024 * 1024
_SOME = msgspec.Meta(min_length=1)


class PrincipalEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    client_id: Annotated[str, msgspec.Meta(pattern=CLIENT_ID_PATTERN)]
    token_sha256: Hash
    scopes: Annotated[list[Literal["memory:read", "memory:write"]], _SOME]
    projects: Annotated[list[Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]], _SOME]
    applications: dict[str, Annotated[list[str], _SOME]]


class PrincipalsFile(msgspec.Struct, forbid_unknown_fields=True):
    principals: Annotated[list[PrincipalEntry], _SOME]


class LoadedPrincipals(msgspec.Struct):
    """Client ids, by what the load did to each."""

    granted: list[str] = []
    unchanged: list[str] = []
    # Listed in the file, but revoked here. A new token hash in the file admits the client again.
    revoked: list[str] = []
    # Loaded earlier, and no longer in the file with that token.
    withdrawn: list[str] = []


def read_principals(path: Path) -> list[PrincipalEntry]:
    """Check the file and write nothing."""
    if path.stat().st_size > _FILE_BYTES_MAX or not path.is_file():
        raise Refusal("INVALID_PRINCIPALS", f"{path} must be a regular file of at most 4 MiB.")
    try:
        entries = msgspec.json.decode(
            decode_saved_text(path.read_bytes(), path), type=PrincipalsFile
        ).principals
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal("INVALID_PRINCIPALS", f"{path} is not valid: {error}.") from None
    seen: set[tuple[str, str]] = set()
    for entry in entries:
        for key in ("client_id", "token_sha256"):
            if (key, getattr(entry, key)) in seen:
                raise Refusal("INVALID_PRINCIPALS", f"in {path}, {entry.client_id} repeats a {key}.")
            seen.add((key, getattr(entry, key)))
        if set(map(str, entry.projects)) != set(entry.applications):
            raise Refusal(
                "INVALID_PRINCIPAL_SCOPE",
                f"in {path}, the projects of {entry.client_id} differ from the keys of its applications.",
            )
    return entries


def load_principals(
    store: Store, entries: Sequence[PrincipalEntry], project_ids: Collection[int]
) -> LoadedPrincipals:
    """Make the loaded tokens of a registry, whose projects these are, match its file. Idempotent."""
    loaded = LoadedPrincipals()
    with store.space("access").write(local_actor()) as writer:
        known = {token.terms.token_sha256: token for token in tokens(store)}
        # Withdrawals first, so that an interrupted load errs towards less access.
        for token in _no_longer_listed(known.values(), entries, project_ids):
            add_grant(writer, msgspec.structs.replace(token.terms, scopes=[]), token.holder)
            loaded.withdrawn.append(token.holder.client_id)
        for entry in entries:
            terms = Terms(entry.token_sha256, sorted(set(entry.scopes)), loaded=True)
            holder = Holder(entry.client_id, {k: sorted(set(v)) for k, v in entry.applications.items()})
            before = known.get(entry.token_sha256)
            if before and before.is_revoked:
                loaded.revoked.append(entry.client_id)
            elif before and (before.terms, before.holder) == (terms, holder):
                loaded.unchanged.append(entry.client_id)
            else:
                add_grant(writer, terms, holder)
                loaded.granted.append(entry.client_id)
    return loaded


def _no_longer_listed(
    known: Collection[Token], entries: Sequence[PrincipalEntry], project_ids: Collection[int]
) -> list[Token]:
    """Tokens made by hand, and those of a registry of other projects, are not this file's to withdraw."""
    digests = {entry.token_sha256 for entry in entries}
    clients = {entry.client_id for entry in entries}
    return [
        token
        for token in known
        if token.terms.loaded
        and token.state in ("active", "suspended")
        and token.terms.token_sha256 not in digests
        and (
            token.holder.client_id in clients or any(int(p) in project_ids for p in token.holder.applications)
        )
    ]
