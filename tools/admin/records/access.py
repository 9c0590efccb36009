"""Grants and revocations, in words."""

from memkit.projections.team.project import read_project
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Describe, Description
from memkit.tools.common.text import one_line
from memkit.tools.team.access.grants import GRANT, REVOCATION, Revocation, read_grant, tokens


def grants_text(store: Store, applications: dict[str, list[str] | None]) -> str:
    return ", ".join(
        one_line(read_project(store, int(project_id)).label, 150)
        + (f" for {', '.join(names)}" if names else "")
        for project_id, names in applications.items()
    )


def _grant(store: Store, space: Space, record: Record) -> Description:
    terms, holder = read_grant(space, record)
    fields = {"client_id": holder.client_id}
    if not terms.scopes:
        return Description(f"Withdraw the token of {holder.client_id}", fields=fields)
    body = [f"Scopes: {', '.join(terms.scopes)}", f"Projects: {grants_text(store, holder.applications)}"]
    if terms.expires_at:
        body.append(f"Expires: {terms.expires_at:%Y-%m-%d %H:%M} UTC")
    return Description(f"Grant a token to {holder.client_id}", body, fields=fields)


def _revocation(store: Store, _: Space, record: Record) -> Description:
    digest = record.data_as(Revocation).token_sha256
    client_id = next((t.holder.client_id for t in tokens(store) if t.terms.token_sha256 == digest), None)
    return Description(
        f"Revoke the token of {client_id or 'an unknown client'}", fields={"client_id": client_id}
    )


DESCRIBE: dict[str, Describe] = {GRANT: _grant, REVOCATION: _revocation}
