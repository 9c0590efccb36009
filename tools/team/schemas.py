"""The shapes of a registry's files."""

from datetime import date
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from memkit.store.document import KINDS, STATUSES
from memkit.store.event import ProjectId
from memkit.store.record import Hash

_SOME = Meta(min_length=1)
_UNIQUE = Meta(extra_json_schema={"uniqueItems": True})

Name = Annotated[str, Meta(min_length=1, max_length=120)]
DocumentId = Annotated[str, Meta(pattern=r"^[a-z0-9_.:-]{1,120}\Z")]
ApplicationId = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_.:/-]{1,120}\Z")]


def _one_of(values: tuple[str, ...]) -> Meta:
    return Meta(pattern=rf"^(?:{'|'.join(values)})\Z", extra_json_schema={"enum": list(values)})


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class ApplicationEntry(_Strict):
    id: ApplicationId
    name: str
    required_documents: Annotated[list[DocumentId], _UNIQUE]
    reference_documents: Annotated[list[DocumentId], _UNIQUE]


class ProjectEntry(_Strict):
    id: ProjectId
    name: Name
    repository: Annotated[str, Meta(pattern=r"^[a-z0-9_.-]+/[a-z0-9_.-]+\Z")]
    aliases: Annotated[list[Name], _UNIQUE]
    applications: Annotated[list[ApplicationEntry], _SOME]


class ApprovalEntry(_Strict):
    reviewer: str
    reviewed_at: str
    review_ref: str
    content_sha256: Hash


class DocumentEntry(_Strict):
    id: DocumentId
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    version: Annotated[str, Meta(pattern=r"^[0-9]{1,18}\.[0-9]{1,18}\.[0-9]{1,18}\Z")]
    kind: Annotated[str, _one_of(KINDS)]
    status: Annotated[str, _one_of(STATUSES)]
    sha256: Hash
    path: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_./-]+\Z")]
    profiles: Annotated[list[str], _UNIQUE]
    source_refs: list[dict[str, Any]]
    review_due: date
    source_repository: str | None = None
    approval: ApprovalEntry | None = None


class ProjectsFile(_Strict):
    projects: Annotated[list[ProjectEntry], _SOME]


class DocumentsFile(_Strict):
    documents: Annotated[list[DocumentEntry], _SOME]
