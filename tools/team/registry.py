"""Loading a registry: a folder of projects.json, documents.json and principals.json."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from memkit.projections.team.documents import Document, read_documents
from memkit.projections.team.project import read_project
from memkit.store.document import Item, add_revision, revision_of
from memkit.store.errors import Refusal, UsageError
from memkit.store.project import REGISTRATION, Registered, Registration
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.team.access.principals import (
    LoadedPrincipals,
    PrincipalsFile,
    load_principals,
    read_principals,
)
from memkit.tools.team.checks import shareable
from memkit.tools.team.document_files import (
    as_stored,
    check_not_erased,
    check_shareable,
    read_text,
    sha256_of,
)
from memkit.tools.team.library import share_declared, withdraw_invitations
from memkit.tools.team.schemas import DocumentEntry, DocumentsFile, ProjectEntry, ProjectsFile

T = TypeVar("T")

_FILE_BYTES_MAX = 16 * 1024 * 1024


class Changes(msgspec.Struct):
    changed: list[str] = []
    unchanged: list[str] = []


class LoadedRegistry(msgspec.Struct):
    projects: Changes
    documents: Changes
    # None if the registry has no principals.json.
    principals: LoadedPrincipals | None


def load_registry(
    store: Store, folder: Path, actor: Actor, principals_path: Path | None = None
) -> LoadedRegistry:
    """Check everything, then write only what differs from the last load."""
    projects = _read(folder / "projects.json", ProjectsFile).projects
    has_documents = os.path.lexists(folder / "documents.json")
    entries = _read(folder / "documents.json", DocumentsFile).documents if has_documents else []
    _require_unique("documents.json", "document", (entry.id for entry in entries))
    documents = [_document(folder, entry) for entry in entries]
    _check_projects(projects, {item.id: item for item, _ in documents})
    if principals_path is None and os.path.lexists(folder / "principals.json"):
        principals_path = folder / "principals.json"
    principals = read_principals(principals_path) if principals_path else None

    # In this order, nothing ever lists a document, or grants a project, that is not there yet.
    loaded = LoadedRegistry(Changes(), _load_documents(store, documents, actor), None)
    for position, project in enumerate(projects):
        registration = msgspec.convert(msgspec.to_builtins(project), Registration)
        is_changed = declare(store, project.id, registration, position, actor)
        share_declared(store, project.id, actor)
        (loaded.projects.changed if is_changed else loaded.projects.unchanged).append(project.name)
    if principals is not None:
        loaded.principals = load_principals(store, principals, [project.id for project in projects])
    return loaded


def write_example(folder: Path) -> None:
    """A small registry, and the JSON Schemas of its files."""
    if folder.exists():
        raise UsageError(f"{folder} exists. Name a new folder.")
    shutil.copytree(Path(__file__).parent / "data/registry", folder, copy_function=shutil.copyfile)
    (folder / "schemas").mkdir()
    for name, shape in {
        "projects": ProjectsFile,
        "documents": DocumentsFile,
        "principals": PrincipalsFile,
    }.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(shape)
        # JSON Schema's patterns spell the end of the text `$`.
        (folder / f"schemas/{name}.schema.json").write_text(
            json.dumps(schema, indent=2).replace(r"\\Z", "$") + "\n"
        )


def declare(store: Store, project_id: int, registration: Registration, position: int, actor: Actor) -> bool:
    """Register a project, and say whether that changed it."""
    with store.project(project_id).write(actor) as writer:
        held = read_project(store, project_id)
        if (held.declared, held.position) == (registration, position):
            return False
        writer.commit_rule(
            REGISTRATION, [writer.put_json(registration, anew=True)], Registered(True, position)
        )
        return True


def _read(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path, _FILE_BYTES_MAX), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal("INVALID_REGISTRY", f"{path} is not valid: {error}.") from None


def _require_unique(place: str, noun: str, values: Iterable[object]) -> None:
    if repeated := [value for value, times in Counter(values).items() if times > 1]:
        raise Refusal("INVALID_REGISTRY", f"{place} has the {noun} {repeated[0]} twice. Remove one.")


def _document(folder: Path, entry: DocumentEntry) -> tuple[Item, str]:
    item = msgspec.convert(msgspec.to_builtins(entry), Item)
    _require_unique(f"Document {item.id}", "profile", item.profiles)
    path = folder.resolve() / item.path
    if ".." in item.path or item.path.startswith("/") or Path(os.path.realpath(path)) != path:
        advice = f"The path of {item.id} must lead to a file inside {folder}, without `..` or a symlink."
        raise Refusal("REFUSED_SOURCE", advice)
    text = read_text(path)
    # A catalogue that was made from a file with a byte-order mark may have hashed the mark too.
    content = next((c for c in (text, f"\ufeff{text}") if sha256_of(c) == item.sha256), None)
    if content is None:
        advice = f"{path} has changed. If that is meant, set the sha256 of {item.id} to {sha256_of(text)}."
        raise Refusal("INVALID_DOCUMENT_HASH", advice)
    if item.status == "approved" and (item.approval is None or item.approval.content_sha256 != item.sha256):
        advice = f"{item.id} is approved, so it needs an approval whose content_sha256 is its sha256."
        raise Refusal("INVALID_APPROVAL", advice)
    check_shareable(item, content)
    return item, content


def _check_projects(projects: list[ProjectEntry], items: dict[str, Item]) -> None:
    _require_unique("projects.json", "project", (project.id for project in projects))
    for project in projects:
        _require_unique(f"Project {project.id}", "alias", project.aliases)
        _require_unique(f"Project {project.id}", "application", (a.id for a in project.applications))
        shareable(msgspec.json.encode(project).decode(), f"Project {project.id}")
        for application in project.applications:
            for names in (application.required_documents, application.reference_documents):
                _require_unique(f"Application {application.id}", "document", names)
                if unknown := [name for name in names if name not in items]:
                    advice = f"Application {application.id} lists {unknown[0]}. Add it to documents.json."
                    raise Refusal("INVALID_CONTEXT_DOCUMENT", advice)
            if unapproved := [
                name for name in application.required_documents if items[name].status != "approved"
            ]:
                advice = f"{application.id} requires {unapproved[0]}. Approve it, or list it for reference."
                raise Refusal("INVALID_REQUIRED_DOCUMENT_STATUS", advice)


def _load_documents(store: Store, documents: list[tuple[Item, str]], actor: Actor) -> Changes:
    changes, library = Changes(), store.space("library")
    if not documents:
        return changes
    with library.write(actor) as writer:
        held = read_documents(store, None)
        for item, content in documents:
            document = held.get(item.id)
            if document and _was_loaded(document, item):
                changes.unchanged.append(item.id)
                continue
            check_not_erased(library, item, content)
            if document is None:
                withdraw_invitations(store, writer, item.id)
            add_revision(writer, item, content, document.latest if document else [], loaded=True)
            changes.changed.append(item.id)
    return changes


def _was_loaded(document: Document, item: Item) -> bool:
    """Whether the last load gave this very entry. What was done to the document since then is kept."""
    loads = [version for version in document.versions if revision_of(version.record).loaded]
    stored = as_stored(document.space, item)
    return any(version.item in (item, stored) for version in (document.current, *loads[-1:]))
