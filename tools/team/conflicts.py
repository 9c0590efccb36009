"""Disagreements between writers that nobody has settled, each with the way to settle it."""

from memkit.projections.team.documents import read_documents
from memkit.projections.team.project import read_project
from memkit.projections.team.view import Conflict, View, ask
from memkit.store.store import Store
from memkit.tools.common.text import choices

_WARNINGS_MAX = 5


def conflicts(store: Store, project_id: int) -> list[str]:
    """Among the project's events, its documents, and the library documents that it lists."""
    listed = read_project(store, project_id).listed()
    documents = [
        *read_documents(store, project_id).values(),
        *(document for name, document in read_documents(store, None).items() if name in listed),
    ]
    about_events = map(_wording, ask(store, project_id, None, View.conflicts))
    return [*about_events, *(document.conflict for document in documents if document.conflict)]


def event_warnings(found: list[Conflict]) -> list[str]:
    left_out = len(found) - _WARNINGS_MAX
    more = (
        [f"{left_out} more conflicts are open; `memkit project conflicts` lists all."] if left_out > 0 else []
    )
    return [*map(_wording, found[:_WARNINGS_MAX]), *more]


def _wording(conflict: Conflict) -> str:
    if conflict.kind == "payloads":
        return (
            f"Conflict: two replicas recorded different content as event {conflict.event_id}. Read it, then "
            "supersede it with a confirmed event."
        )
    return (
        f"Conflict: {choices(conflict.rivals)} each supersede event {conflict.event_id}. Supersede all but "
        "the right one with confirmed events."
    )
