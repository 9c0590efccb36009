"""Disagreements between writers that nobody has settled, each with the way to settle it."""

from collections.abc import Iterable

from memkit.projections.team.event import Event
from memkit.projections.team.project import read_project
from memkit.projections.team.view import Conflict, View, ask
from memkit.store.store import Store
from memkit.tools.common.text import choices

_WARNINGS_MAX = 5


def conflicts(store: Store, project_id: int) -> list[str]:
    """Among the project's events, its documents, and the library documents that it lists."""
    # Imported late, since a hook loads this module and reads no document.
    from memkit.projections.team.documents import read_documents

    listed = read_project(store, project_id).listed()
    documents = [
        *read_documents(store, project_id).values(),
        *(document for name, document in read_documents(store, None).items() if name in listed),
    ]
    about_events = map(_wording, ask(store, project_id, None, View.conflicts))
    return [*about_events, *(document.conflict for document in documents if document.conflict)]


def event_warnings(found: list[Conflict], events: Iterable[Event] = ()) -> list[str]:
    """About the damaged ones of these events, and then about the conflicts."""
    warnings = list(map(_wording, found[:_WARNINGS_MAX]))
    if damaged := sorted(event.id for event in events if event.state == "damaged"):
        advice = f"the text of {choices(damaged)} fails its hash. Run `memkit fsck`."
        warnings.insert(0, f"MEMORY_STORED_EVENT_INVALID: {advice}")
    if left_out := len(found[_WARNINGS_MAX:]):
        warnings.append(f"{left_out} more conflicts are open; `memkit project conflicts` lists all.")
    return warnings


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
