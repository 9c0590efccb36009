"""The pages of documents: the list, one version, and what changed between two."""

from typing import NamedTuple

from starlette.responses import Response

from memkit.projections.team.documents import Document
from memkit.projections.team.event import actor_name
from memkit.store.document import Item
from memkit.store.record import Actor
from memkit.tools.faces.web.diffs import rows_of
from memkit.tools.faces.web.visit import Visit
from memkit.tools.team import authoring
from memkit.tools.team.documents import open_version, warnings_of


class Edition(NamedTuple):
    revision: str
    # None if it was erased, or cannot be read.
    item: Item | None
    time: str
    actor: str
    is_current: bool


def listing(visit: Visit) -> Response:
    return visit.render("documents.html", documents=authoring.listing(_editor(visit)).documents)


def document(visit: Visit) -> Response:
    found = _editor(visit).document(visit.text("id"))
    version, item, content = open_version(found, visit.text("version"))
    # The page has shown the title already.
    body = content.removeprefix(f"# {item.title}\n")
    return _render(visit, "document.html", found, item, version.revision, content=body)


def changes(visit: Visit) -> Response:
    found = _editor(visit).document(visit.text("id"))
    version, item, _ = open_version(found, visit.text("version"))
    lines = authoring.diff(found, visit.text("from") or None, version.revision)
    labels = [line[4:].removeprefix(f"{found.id} ") for line in lines[:2]]
    return _render(
        visit, "changes.html", found, item, version.revision, labels=labels, rows=rows_of(lines[2:])
    )


def _editor(visit: Visit) -> authoring.Editor:
    return authoring.Editor(visit.store, visit.owner, Actor(), str(visit.project.id))


def _render(
    visit: Visit, template: str, found: Document, item: Item, revision: str, **values: object
) -> Response:
    editions = [
        Edition(
            v.revision, v.item, v.record.time, actor_name(found.space.actor_of(v.record)), v is found.current
        )
        for v in reversed(found.versions)
    ]
    values |= {"item": item, "revision": revision, "editions": editions, "warnings": warnings_of(found)}
    return visit.render(template, document=found, **values)
