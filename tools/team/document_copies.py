"""Copying a document into another project, where the erasures of its own project do not apply."""

from msgspec.structs import replace

from memkit.projections.team.documents import Document
from memkit.store.blobs import hash_of
from memkit.store.document import Item, add_revision
from memkit.store.errors import Damaged
from memkit.store.space import Writer
from memkit.tools.team.document_files import as_stored, is_erased_text, sha256_of


def copy_versions(document: Document, held: Document | None, writer: Writer) -> bool:
    """Add the versions that `held` lacks, as erasures have left them, and say whether there were any."""
    known = held.items if held else []
    parents: list[str] = []
    for version in (version for version in document.versions if not version.is_erased):
        content = document.content(version)
        if version.item is None:
            raise Damaged(f"a version of {document.id} was damaged while it was copied. Try again.")
        item = _describing(replace(version.item, id=document.id), content)
        is_known = version.item in known or item in known or as_stored(writer.space, item) in known
        # What was erased in the other project stays erased there.
        if not is_known and not is_erased_text(writer.space, hash_of(content.encode())):
            add_revision(writer, item, content, parents)
            parents = [writer.commit()[-1].id]
    return bool(parents)


def _describing(item: Item, content: str) -> Item:
    """Hash the text anew. The target has no erasure to explain why a partly erased text fails its hash."""
    sha256, approval = sha256_of(content), item.approval
    if approval and approval.content_sha256 == item.sha256:
        approval = replace(approval, content_sha256=sha256)
    return replace(item, sha256=sha256, approval=approval)
