"""Adding, approving and comparing versions of documents. For the store's owner."""

import difflib
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from memkit.projections.secrets import mask
from memkit.projections.team.documents import Document, document_records, read_documents, space_of
from memkit.projections.team.project import read_project
from memkit.store.document import Approval, Item, add_revision, heading_of, is_erased, original_text, restate
from memkit.store.errors import Refusal
from memkit.store.event import time_text
from memkit.store.project import LISTING, Listing, ListName, Sharing
from memkit.store.record import Actor
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools.common.repository import find_repository
from memkit.tools.common.text import one_line
from memkit.tools.team import library as sharing
from memkit.tools.team.catalogue import Catalogue
from memkit.tools.team.document_files import (
    as_stored,
    check_not_erased,
    check_shareable,
    read_text,
    sha256_of,
)
from memkit.tools.team.documents import Ref, find_document, open_version, ref_of, warnings_of
from memkit.tools.team.principal import WRITE, Principal
from memkit.tools.team.projects import ProjectAccess, bind, only_application, open_project, register
from memkit.tools.team.schemas import DocumentEntry

REVIEW_DAYS = 365
_RULES = {
    "id": "Give an --id of 1 to 120 lower-case Latin letters, digits and the marks _ . : -.",
    "title": "Give a --title of 1 to 200 characters.",
    "version": "Give a --version of three numbers, such as 1.2.0.",
}

Placing = ListName | Literal["unlisted"]


class Editor(NamedTuple):
    """Who is working on documents, and in which project."""

    store: Store
    principal: Principal
    actor: Actor
    project: str | None = None
    application: str | None = None

    def access(self) -> ProjectAccess:
        return open_project(self.store, self.principal, self.project, self.application, WRITE)

    def document(self, name: str) -> Document:
        # Naming the project keeps a command from changing another project's document of the same id.
        project_id = self.access().project.id
        return find_document(self.store, self.principal, Catalogue(self.store), name, project_id)


class ListedDocument(Ref):
    # For each application of the project that lists it, the list.
    lists: dict[str, ListName]
    warnings: list[str]


class DocumentList(msgspec.Struct):
    documents: list[ListedDocument]
    # How many were left out, because their current version cannot be read.
    damaged: int


class SavedDocument(msgspec.Struct):
    document: ListedDocument
    changed: bool


def add(
    editor: Editor, path: Path, given: dict[str, object], on: Placing | None = None, *, library: bool = False
) -> SavedDocument:
    """Add a file as a document's next version. `given` holds the catalogue fields that a person set."""
    access, content = editor.access(), read_text(path)
    if not content.strip():
        raise Refusal("REFUSED_SOURCE", f"{path} is empty. Write the document first.")
    name = str(given.get("id") or re.sub(r"[^a-z0-9_.:-]+", "-", path.stem.lower()).strip("-")[:120])
    existing = Catalogue(editor.store).lookup(access.project.id, name)
    if library and existing and existing.project_id:
        raise Refusal(
            "INVALID_DOCUMENT", f"This project has its own {name}. Give the library's another --id."
        )
    owner_id = existing.project_id if existing else None if library else access.project.id
    is_new_here = name not in access.project.ever_listed
    application_id = only_application(access) if on or is_new_here else None

    def next_version(document: Document | None) -> Item:
        item = _next_item(document, path, content, access, given | {"id": name})
        same_number = document.find(item.version) if document else None
        if same_number and same_number.item and same_number.item.sha256 != item.sha256:
            raise Refusal(
                "INVALID_DOCUMENT", f"{name} {item.version} exists with other text. Give a new --version."
            )
        return item

    # Check before anything is written. Then list it first, since an unlisted document is never found.
    item = next_version(existing)
    check_shareable(item, content)
    check_not_erased(space_of(editor.store, owner_id), item, content)
    is_moved = application_id is not None and place(editor, access, application_id, name, on or "reference")
    with space_of(editor.store, owner_id).write(editor.actor) as writer:
        document = read_documents(editor.store, owner_id).get(name)
        is_revised = _revise(editor.store, writer, document, next_version(document), content)
    is_shared = application_id is not None and _share_as_listed(editor, name)
    return _saved(editor, name, is_revised or is_moved or is_shared)


def approve(
    editor: Editor, name: str, review_ref: str, review_due: str | None, on: Placing | None = None
) -> SavedDocument:
    """Approving again renews the review."""
    access = editor.access()
    application_id = only_application(access) if on else None

    def approved(item: Item) -> Item:
        approval = Approval(
            editor.actor.person or "unknown", time_text(datetime.now(UTC)), review_ref, item.sha256
        )
        renewed = replace(item, status="approved", approval=approval, review_due=review_due or _next_review())
        is_same = item.approval and item.approval.review_ref == review_ref
        return item if is_same and replace(renewed, approval=item.approval) == item else renewed

    is_changed = _restate(editor, name, None, approved)
    is_moved = bool(application_id and on and place(editor, access, application_id, name, on))
    is_shared = bool(on) and _share_as_listed(editor, name)
    return _saved(editor, name, is_changed or is_moved or is_shared)


def deprecate(editor: Editor, name: str) -> SavedDocument:
    """It leaves this project's lists, and stays readable and searchable."""
    access = editor.access()
    moves = [_restate(editor, name, None, lambda item: replace(item, status="deprecated"))]
    for application_id in access.application_ids:
        if name in access.project.listed(frozenset([application_id])):
            moves.append(place(editor, access, application_id, name, "unlisted"))
    return _saved(editor, name, any([*moves, _share_as_listed(editor, name)]))


def share(editor: Editor, name: str) -> SavedDocument:
    """Let the project's team have a library document that someone else listed."""
    if editor.document(name).project_id is None and name not in editor.access().project.listed():
        raise Refusal(
            "INVALID_DOCUMENT", f"This project does not list {name}. Add its file here with `memkit doc add`."
        )
    return _saved(editor, name, _share_as_listed(editor, name))


def settle(editor: Editor, name: str, version: str) -> SavedDocument:
    """Make one version current, ending any conflict."""
    return _saved(editor, name, _restate(editor, name, version, lambda item: item))


def listing(editor: Editor, *, everywhere: bool = False) -> DocumentList:
    """The project's documents and the library's; or with `everywhere`, also other projects'."""
    store, access, damaged = editor.store, editor.access(), 0
    owner_ids = [None, *(store.project_ids() if everywhere else [access.project.id])]
    for owner_id in owner_ids:
        space, records = space_of(store, owner_id), document_records(store, owner_id)
        held = {str(record.data.get("document")) for record in records if not is_erased(space, record)}
        damaged += len(held - {d.key for d in read_documents(store, owner_id).values() if d.current.item})
    documents = [d for d in Catalogue(store).documents if d.project_id in owner_ids]
    return DocumentList([_listed(access, d, item) for d in documents if (item := d.current.item)], damaged)


def diff(document: Document, old: str | None = None, new: str | None = None) -> list[str]:
    """A unified diff, with secrets masked. By default, of the current text against the one before it."""
    new_version, new_item, new_text = open_version(document, new)
    if old is None:
        before = document.versions[: document.versions.index(new_version)]
        old = next(
            (v.revision for v in reversed(before) if v.item and v.item.sha256 != new_item.sha256), None
        )
    old_label, old_text = "(nothing)", ""
    if old is not None:
        _, old_item, old_text = open_version(document, old)
        old_label = f"{document.id} {old_item.version}"
    sides = [mask(text).removesuffix("\n").split("\n") if text else [] for text in (old_text, new_text)]
    return list(
        difflib.unified_diff(sides[0], sides[1], old_label, f"{document.id} {new_item.version}", lineterm="")
    )


def place(editor: Editor, access: ProjectAccess, application_id: str, name: str, on: Placing) -> bool:
    """Put a document on one of an application's lists, and say whether that moved it."""
    with access.space.write(editor.actor) as writer:
        register(writer, access)
        project = read_project(editor.store, access.project.id)
        is_moved = (
            name not in project.ever_listed or project.lists_of(name).get(application_id, "unlisted") != on
        )
        if is_moved:
            entry = Listing(application_id, name, None if on == "unlisted" else on)
            writer.commit_rule(LISTING, [writer.put_json(entry, anew=True)])
    bind(access, editor.actor)
    return is_moved


def _share_as_listed(editor: Editor, name: str) -> bool:
    """Share a library document with the project's team if the project lists it, and stop if not."""
    if editor.document(name).project_id is not None:
        return False
    project = editor.access().project
    state: Sharing = "shared" if name in project.listed() else "unlisted"
    return sharing.share(editor.store, project.id, [name], state, editor.actor)


def _restate(editor: Editor, name: str, version: str | None, change: Callable[[Item], Item]) -> bool:
    known = editor.document(name)
    with known.space.write(editor.actor) as writer:
        document = read_documents(editor.store, known.project_id).get(name, known)
        chosen, item, content = open_version(document, version)
        item = change(item)
        check_shareable(item, content)
        if known.space.erasures().is_whole(original_text(known.space, chosen.record.blobs[1])):
            raise Refusal("DOCUMENT_NOT_AVAILABLE", f"The text of {name} {item.version} was erased.")
        if _is_current(document, item):
            return False
        restate(writer, chosen.record, item, document.latest)
        return True


def _revise(store: Store, writer: Writer, document: Document | None, item: Item, content: str) -> bool:
    if document and _is_current(document, item):
        return False
    check_not_erased(writer.space, item, content)
    if document is None and writer.space is space_of(store, None):
        sharing.withdraw_invitations(store, writer, item.id)
    add_revision(writer, item, content, document.latest if document else [])
    return True


def _is_current(document: Document, item: Item) -> bool:
    """Whether writing this item would change nothing."""
    is_current = document.current.item in (item, as_stored(document.space, item))
    return is_current and not document.rivals and not document.has_fallen_back


def _next_item(
    document: Document | None, path: Path, content: str, access: ProjectAccess, given: dict[str, object]
) -> Item:
    """New text is a draft until it is approved."""
    items = document.items if document else []
    numbers = [re.match(r"([0-9]{1,18})\.([0-9]{1,18})\.", item.version) for item in items]
    major, minor = max(((int(found[1]), int(found[2])) for found in numbers if found), default=(1, -1))
    defaults: dict[str, object] = {
        "title": heading_of(content) or one_line(path.stem, 200),
        "version": f"{major}.{minor + 1}.0",
        "kind": "project-guide",
        "status": "draft",
        "sha256": sha256_of(content),
        "path": _shared_path(path),
        "profiles": [],
        "source_refs": [],
        "review_due": _next_review(),
        "source_repository": access.project.repository,
    }
    item = _checked(defaults | given)
    if document is None or not items:
        return item
    # What is inherited is not checked again, since an erasure may have put filler in any field.
    if (earlier := document.current.item) and earlier.sha256 == item.sha256:
        inherited = set(Item.__struct_fields__)
    else:
        earlier, inherited = items[-1], {"kind", "profiles", "source_refs", "source_repository"}
        # A title that came from a heading belongs to that text, and must go when that text is erased.
        if earlier.title not in document.automatic_titles:
            inherited.add("title")
    return replace(item, **{field: getattr(earlier, field) for field in inherited - given.keys()})


def _checked(fields: dict[str, object]) -> Item:
    try:
        entry = msgspec.json.decode(msgspec.json.encode(fields), type=DocumentEntry)
    except (msgspec.DecodeError, UnicodeError) as error:
        advice = next((rule for field, rule in _RULES.items() if f"`$.{field}`" in str(error)), f"{error}.")
        raise Refusal("INVALID_DOCUMENT", advice) from None
    return msgspec.convert(msgspec.to_builtins(entry), Item)


def _shared_path(path: Path) -> str:
    """Its place in its repository, else its name: never a path of this machine."""
    whole = path.resolve()
    repository = find_repository(whole.parent)
    relative = whole.relative_to(repository.worktree).as_posix() if repository else whole.name
    return re.sub(r"[^a-zA-Z0-9_./-]|\.(?=\.)", "_", relative)


def _next_review() -> str:
    return (datetime.now(UTC) + timedelta(days=REVIEW_DAYS)).date().isoformat()


def _listed(access: ProjectAccess, document: Document, item: Item) -> ListedDocument:
    lists = access.project.lists_of(document.id) if document.project_id in (None, access.project.id) else {}
    ref = ref_of(document, document.current, item)
    return ListedDocument(**msgspec.structs.asdict(ref), lists=lists, warnings=warnings_of(document))


def _saved(editor: Editor, name: str, changed: bool) -> SavedDocument:
    document = editor.document(name)
    return SavedDocument(_listed(editor.access(), document, open_version(document)[1]), changed)
