"""The pages of documents: the list, one version, and what changed between two."""

from typing import NamedTuple

from starlette.responses import Response

from memkit.projections.team.documents import Document, Version
from memkit.store.document import Item
from memkit.store.record import Actor
from memkit.tools.faces.web.diffs import rows_of
from memkit.tools.faces.web.visit import Visit
from memkit.tools.team import authoring
from memkit.tools.team.documents import open_version, warnings_of


class Edition(NamedTuple):
    """One text of a document. Approving it, or settling on it, adds a record and no edition."""

    # Those of its records, oldest first.
    revisions: list[str]
    # As it was last. None if it was erased, or cannot be read.
    item: Item | None
    time: str
    actor: str
    is_current: bool


def listing(visit: Visit) -> Response:
    return visit.render("documents.html", documents=authoring.listing(_editor(visit)).documents)


def document(visit: Visit) -> Response:
    found = _editor(visit).document(visit.text("id"))
    version, _, content = open_version(found, visit.text("version"))
    # The page has shown the title already.
    body = content.removeprefix(f"# {found.title_of(version)}\n")
    return _render(visit, "document.html", found, version, content=body)


def changes(visit: Visit) -> Response:
    found = _editor(visit).document(visit.text("id"))
    version, _, _ = open_version(found, visit.text("version"))
    lines = authoring.diff(found, visit.text("from") or None, version.revision)
    labels = [line[4:].removeprefix(f"{found.id} ") for line in lines[:2]]
    return _render(visit, "changes.html", found, version, labels=labels, rows=rows_of(lines[2:]))


def _editor(visit: Visit) -> authoring.Editor:
    return authoring.Editor(visit.store, visit.owner, Actor(), str(visit.project.id))


def _render(visit: Visit, template: str, found: Document, version: Version, **values: object) -> Response:
    editions = _editions(found)
    shown = next(edition for edition in editions if version.revision in edition.revisions)
    conflict = found.conflict(visit.project.id)
    warnings = [warning for warning in warnings_of(found) if not warning.startswith("Conflict: ")]
    values |= {"item": shown.item, "title": found.title_of(version), "revision": version.revision}
    values |= {"editions": editions, "shown": shown, "warnings": warnings, "conflict": conflict}
    return visit.render(template, document=found, **values)


def _editions(found: Document) -> list[Edition]:
    """Newest first."""
    alike: dict[object, list[Version]] = {}
    for version in found.versions:
        key = (version.item.version, version.item.sha256) if version.item else version.revision
        alike.setdefault(key, []).append(version)
    return [
        Edition(
            [version.revision for version in own],
            *(own[-1].item, own[0].record.time, found.author_of(own[0])),
            is_current=found.current in own,
        )
        for own in reversed(alike.values())
    ]
