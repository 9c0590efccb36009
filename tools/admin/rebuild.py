"""Rebuilding the caches from the store alone."""

from memkit.projections.archive import Archive
from memkit.projections.cache import discard_caches
from memkit.projections.evidence.cache import Evidence
from memkit.projections.evidence.scope import Scope
from memkit.projections.team.view import ask
from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.store.system import share_heaps
from memkit.tools.history.results import Result


class Rebuilt(Result, kw_only=True):
    outcome: str = "rebuilt"
    source_files: int
    evidence_spans: int
    generation: str


def rebuild(store: Store, progress: Progress = SILENT) -> Rebuilt:
    """Reads no transcript. The smaller caches are dropped, and rebuilt when next read."""
    store.create()
    discard_caches(store)
    share_heaps()
    evidence = store.shared(Evidence)
    with (
        progress.step("Indexing", evidence.backlog_bytes(2**62), in_bytes=True) as evidence.advanced,
        evidence.sized_for(evidence.backlog_bytes()),
    ):
        spans, generation = evidence.view(lambda view: (Scope(view).span_count(), view.generation()))
    for project_id in store.project_ids():
        ask(store, project_id, None, lambda view: view.size)
    files = {(file.root, file.path) for file in store.shared(Archive).files()}
    return Rebuilt(source_files=len(files), evidence_spans=spans, generation=generation)
