"""From Mooncite's names for evidence and projects to memkit's."""

from contextlib import suppress
from urllib.parse import unquote

from msgspec.structs import replace

from memkit.projections.evidence.locator import parse_locator
from memkit.projections.evidence.resolve import spans_at, spans_of_entry
from memkit.projections.evidence.view import View
from memkit.projections.learned import mooncite
from memkit.projections.learned.records import Anchor, Content, Facts
from memkit.store.errors import MemkitError
from memkit.store.store import Store
from memkit.tools.learned.anchors import Anchors, copies_of, is_what_mooncite_cited, projection_of
from memkit.tools.learned.scopes import project_scope


def uuid_of(mooncite_id: str) -> str:
    return mooncite_id.partition(":")[2]


class Translation:
    def __init__(self, store: Store) -> None:
        self._anchors = Anchors(store)
        self._projects: dict[str, str] = {}

    def content(self, row: mooncite.Revision, cited: list[mooncite.Evidence]) -> Content:
        project = self._project(row.scope_project) if row.scope_project else None
        content = Content(uuid_of(row.memory_id), row.interpretation, project, row.provenance_note)
        content.memkit_version = row.mooncite_version
        if cited:
            content.anchors, content.evidence_projection = self._anchors.ask(
                lambda view, coverage: ([_anchor(view, anchor) for anchor in cited], projection_of(coverage))
            )
        return content

    def state(self, anchor: Anchor) -> str:
        return self._anchors.standing(anchor).state

    def _project(self, token: str) -> str:
        """Mooncite's value stays if the project has no history here."""
        if token not in self._projects:
            self._projects[token] = token
            with suppress(MemkitError):
                self._projects[token] = self._anchors.ask(lambda view, _: project_scope(view, token).token)
        return self._projects[token]


def _anchor(view: View, row: mooncite.Evidence) -> Anchor:
    """One of memkit's own if the archive holds the same words; otherwise as Mooncite saved it."""
    saved = Facts(
        *(row.source_origin, row.source_root_digest, row.source_project, row.source_session_id),
        *(row.expected_record_digest, row.expected_span_digest, row.expected_context_digest),
        *(row.expected_role, row.expected_source_kind, row.expected_parent_id),
        *(row.expected_branch_state, row.expected_compaction_state),
    )
    locator, session = parse_locator(row.evidence_id), row.source_session_id.split(":", 2)[-1]
    # The entry's id also finds what the two programs file differently, such as a subagent's messages.
    entry_id = unquote(row.evidence_uri.rpartition("/")[0].rpartition("/")[2])
    for span in [*(spans_at(view, locator) if locator else ()), *spans_of_entry(view, entry_id)]:
        with suppress(MemkitError):
            if is_what_mooncite_cited(saved, view.raw(span), view.read(span)[1].text):
                copies = copies_of(view, str(view.locator(span)))
                copy = min(copies, key=lambda copy: not copy.saved.session_id.endswith(f":{session}"))
                # Words that were abandoned since are no longer in the context in which they were cited.
                was_current = saved.branch_state == "current"
                return (
                    replace(copy, saved=replace(copy.saved, branch_state="current")) if was_current else copy
                )
    return Anchor(row.evidence_id, saved)
