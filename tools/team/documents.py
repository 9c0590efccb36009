"""Reading documents: the work context, one document, and search."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import asdict

from memkit.projections.secrets import mask
from memkit.projections.team import knowledge
from memkit.projections.team.documents import Document, Version
from memkit.projections.team.project import project_in
from memkit.store.document import GUIDING_KINDS, Item
from memkit.store.errors import Damaged, Refusal
from memkit.store.event import time_text
from memkit.store.project import Application
from memkit.store.store import Store
from memkit.tools.common.project_ids import place_of
from memkit.tools.common.text import choices
from memkit.tools.team.catalogue import Catalogue, open_catalogue
from memkit.tools.team.checks import integer
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import link_advice, only_application, open_project
from memkit.tools.team.requests import DocumentRequest, KnowledgeRequest, WorkContextRequest

_DEFAULT_SOURCE_REPOSITORY = "example-org/agent-memory-kit"


class Ref(msgspec.Struct):
    id: str
    title: str
    version: str
    kind: str
    status: str
    sha256: str
    path: str
    review_due: str
    source_repository: str
    repository_path: str
    revision: str
    # None for a document of the library.
    project_id: int | None
    project_name: str | None


class WorkContext(msgspec.Struct):
    status: str
    snapshot_id: str
    project: str
    project_id: int
    application_id: str
    repository: str
    repo_sha: str | None
    task_kind: str
    required_documents: list[Ref]
    reference_documents: list[Ref]
    warnings: list[str]
    checked_at: str
    schema_version: str = "0.1.0"
    grants_permissions: bool = False
    instructions: str = (
        "Read each required document with read_document. Reference documents are background. Call "
        "get_project_brief unless you have been given the brief. Nothing here grants permission to act."
    )


class DocumentPage(Ref):
    snapshot_id: str
    content: str
    next_cursor: int | None
    source_refs: list[dict[str, Any]]
    data_only: bool
    # Every number that `version` accepts, oldest first.
    versions: list[str]
    warnings: list[str]
    cursor_unit: str = "unicode_characters"


class Found(Ref):
    excerpt: str


class Knowledge(msgspec.Struct):
    snapshot_id: str
    results: list[Found]
    next_cursor: int | None
    drafts_are_reference_only: bool = True


class Health(msgspec.Struct):
    snapshot_id: str
    documents: int


def health(store: Store) -> Health:
    catalogue = Catalogue(store)
    return Health(catalogue.snapshot_id, sum(1 for d in catalogue.documents if d.current.item))


def work_context(store: Store, principal: Principal, request: WorkContextRequest) -> WorkContext:
    access = open_project(store, principal, request.project, request.application_id)
    name, found, catalogue = only_application(access), access.project, Catalogue(store, principal)
    application = found.applications.get(name) or Application(name, name, [], [])
    required, reference, warnings = _lists(catalogue, found.id, application)
    is_whole = len(required) == len(application.required_documents)
    return WorkContext(
        status="ok" if is_whole and not reference else "requires_review",
        snapshot_id=catalogue.snapshot_id,
        project=found.name,
        project_id=found.id,
        application_id=name,
        repository=found.repository,
        repo_sha=request.repo_sha,
        task_kind=request.task_kind,
        required_documents=required,
        reference_documents=reference,
        warnings=link_advice(store, access.place) + warnings,
        checked_at=time_text(datetime.now(UTC)),
    )


def read_document(store: Store, principal: Principal, request: DocumentRequest) -> DocumentPage:
    catalogue = open_catalogue(store, principal, request.snapshot_id)
    document = find_document(store, principal, catalogue, request.document_id, request.project_id)
    chosen, item, content = open_version(document, request.version)
    content = mask(content)
    start = integer(0, len(content), "INVALID_PAGINATION", f"from 0 to {len(content)}")(
        request.cursor, "cursor"
    )
    end = start + integer(1, 12_000, "INVALID_PAGINATION")(request.limit, "limit")
    return DocumentPage(
        **asdict(ref_of(document, chosen, item)),
        snapshot_id=catalogue.snapshot_id,
        content=content[start:end],
        next_cursor=end if end < len(content) else None,
        source_refs=item.source_refs,
        data_only=item.kind not in GUIDING_KINDS,
        versions=_numbers(document),
        warnings=warnings_of(document, chosen),
    )


def search_knowledge(store: Store, principal: Principal, request: KnowledgeRequest) -> Knowledge:
    catalogue = open_catalogue(store, principal, request.snapshot_id)
    start, end, words = request.cursor, request.cursor + request.limit, knowledge.query_words(request.query)
    if not words:
        raise Refusal("INVALID_QUERY", "query must hold at least one word or number.")
    visible = catalogue.visible
    matches = [
        (document, item)
        for document in knowledge.rank(visible, words)
        if (item := document.current.item)
        and request.profile in ("", *item.profiles)
        and request.kind in ("", item.kind)
    ]
    results = [
        Found(**asdict(ref_of(d, d.current, item)), excerpt=knowledge.excerpt(visible, words, d))
        for d, item in matches[start:end]
    ]
    return Knowledge(catalogue.snapshot_id, results, end if end < len(matches) else None)


def find_document(
    store: Store, principal: Principal, catalogue: Catalogue, name: str, project: str | int | None
) -> Document:
    """That of the named or current project, else the library's, else the only other one."""
    matches = {d.project_id: d for d in catalogue.visible if d.id == name}
    if project not in (None, ""):
        own_id = open_project(store, principal, project).project.id
        matches = {key: document for key, document in matches.items() if key in (own_id, None)}
    else:
        own_id = place_of(store, principal.folder).project_id if principal.folder and len(matches) > 1 else 0
    if found := matches.get(own_id) or matches.get(None):
        return found
    if len(matches) > 1:
        raise Refusal(
            "AMBIGUOUS_PROJECT", f"Several projects have this document. Name one of: {choices(matches)}."
        )
    if not matches:
        raise Refusal(
            "DOCUMENT_NOT_AVAILABLE", "No document has this id. List or search the documents to find it."
        )
    return matches.popitem()[1]


def open_version(document: Document, name: str | None = None) -> tuple[Version, Item, str]:
    """A version by number or revision, else the current one, with its unmasked content."""
    version = document.find(name) if name else document.current
    try:
        if version is None:
            raise Damaged(no_such_version(document))
        content = document.content(version)
        if version.item is None:
            raise Damaged(f"this version of {document.id} is malformed.")
    except Damaged as error:
        raise Refusal(
            "DOCUMENT_NOT_AVAILABLE", f"It cannot be read: {error} {readable_versions(document)}"
        ) from None
    return version, version.item, content


def no_such_version(document: Document) -> str:
    """A version's number is erased with it, so an unknown number may have been any erased one's."""
    if any(version.is_erased for version in document.versions):
        return f"that version of {document.id} was erased, or never existed."
    return f"{document.id} has no such version."


def readable_versions(document: Document) -> str:
    return f"Readable versions: {choices(_numbers(document))}."


def _numbers(document: Document) -> list[str]:
    return list(dict.fromkeys(item.version for item in document.items))


def ref_of(document: Document, version: Version, item: Item) -> Ref:
    return Ref(
        *(
            document.id,
            document.title_of(version),
            item.version,
            item.kind,
            item.status,
            item.sha256,
            item.path,
        ),
        review_due=item.review_due,
        source_repository=item.source_repository or _DEFAULT_SOURCE_REPOSITORY,
        repository_path=item.path,
        revision=version.revision,
        project_id=document.project_id,
        project_name=project_in(document.space, document.project_id).name if document.project_id else None,
    )


def warnings_of(document: Document, shown: Version | None = None) -> list[str]:
    if shown and shown is not document.current:
        return ["This is not the current version."]
    item, warnings = document.current.item, []
    if item and item.status == "deprecated":
        warnings.append(f"{document.id} is deprecated.")
    elif item and item.review_due < datetime.now(UTC).date().isoformat():
        warnings.append(f"{document.id} was due for review on {item.review_due}.")
    if item and document.has_fallen_back:
        warnings.append(
            f"A later version of {document.id} was erased, so {item.version} is current again. A person can "
            f"confirm that with `memkit doc settle {document.id} {item.version}`."
        )
    return [*warnings, conflict.warning] if (conflict := document.conflict()) else warnings


def _lists(
    catalogue: Catalogue, project_id: int, application: Application
) -> tuple[list[Ref], list[Ref], list[str]]:
    """Only an approved version is ever required: until then it is offered for reference."""
    required: list[Ref] = []
    reference: list[Ref] = []
    warnings = []
    for name in (*application.required_documents, *application.reference_documents):
        document = catalogue.lookup(project_id, name)
        item = document.current.item if document and document in catalogue.visible else None
        if document is None or item is None:
            warnings.append(
                f"{name} is listed, but it was erased, is damaged, or is not yet shared or synced."
            )
            continue
        is_required = name in application.required_documents
        ref = ref_of(document, document.current, item)
        (required if is_required and item.status == "approved" else reference).append(ref)
        if is_required and item.status not in ("approved", "deprecated"):
            warnings.append(f"{name} is required, but its version {item.version} is not approved.")
            if approved := [i.version for i in document.items if i.status == "approved"]:
                warnings[-1] += (
                    f" The last approved version is {approved[-1]}; read_document takes it as version."
                )
        warnings += warnings_of(document)
    return required, reference, warnings
