"""Searching learned memory."""

import re
from collections.abc import Iterator
from itertools import islice

from memkit.projections.learned.cache import Learned
from memkit.projections.learned.view import Memory, Revision, View
from memkit.projections.search.analysis import indexable, words
from memkit.projections.search.forms import forms
from memkit.store.chains import has_lost_records
from memkit.store.errors import Damaged
from memkit.store.store import Store
from memkit.tools.learned.anchors import QUARANTINING, Anchors, evidence, worst
from memkit.tools.learned.caller import Caller
from memkit.tools.learned.requests import MEMORY_ID, Recall
from memkit.tools.learned.results import Found, Recalled, Relative, Relevance
from memkit.tools.learned.scopes import project_scope
from memkit.tools.learned.status import LOST_RECORDS

_TERM = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_EXCERPT_CHARACTERS_MAX = 512
# At the highest salience, a memory's score counts double.
_SALIENCE_FOR_DOUBLE = 100


def recall(store: Store, caller: Caller, request: Recall) -> Recalled:
    return _Search(store, request, caller).run()


class _Search:
    def __init__(self, store: Store, request: Recall, caller: Caller) -> None:
        self._learned, self._anchors = store.shared(Learned), Anchors(store)
        self._request, self._caller = request, caller
        self._exact = MEMORY_ID.fullmatch(request.query)
        named = request.project
        self._scope = self._anchors.ask(lambda view, _: project_scope(view, named)) if named else None
        # The records that were left out, by the reason.
        self._left_out: dict[str, set[str]] = {"quarantined": set(), "archived": set(), "damaged": set()}

    def run(self) -> Recalled:
        request = self._request
        candidates = self._learned.view(self._candidates) if self._learned.space.exists() else []
        # Only a miss is worth reading the whole log for.
        lost = [LOST_RECORDS] if not candidates and has_lost_records(self._learned.space) else []
        advice = {
            "quarantined": "quarantined, because their evidence changed. Pass include_invalid to see them, "
            "and inspect one to check it again",
            "archived": "archived. Pass include_archived to see them",
            "damaged": "damaged. Run `memkit fsck`",
        }
        left_out = [
            f"Memories left out ({len(ids)}) are {advice[why]}." for why, ids in self._left_out.items() if ids
        ]
        return Recalled(
            "matches" if candidates else "no_match",
            self._caller.words(request.query),
            self._scope.token if self._scope else None,
            *(request.include_invalid, request.include_archived, request.related_limit),
            candidates=candidates,
            warnings=lost + left_out,
        )

    def _candidates(self, view: View) -> list[Found]:
        scores = {self._exact[1]: 1.0} if self._exact else view.scores(self._request.query)

        def rank(memory: Memory) -> tuple[float, int, str]:
            weight = 1 + memory.lifecycle.salience / _SALIENCE_FOR_DOUBLE
            return -scores[memory.id] * weight, -memory.current.record.clock, memory.id

        ranked = (memory.current for memory in sorted(filter(None, map(view.memory, scores)), key=rank))
        return [
            self._candidate(view, found)
            for found in islice(filter(self._admits, ranked), self._request.limit)
        ]

    def _admits(self, revision: Revision) -> bool:
        try:
            project = revision.content.project
        except Damaged:
            return self._leave_out("damaged", revision)
        if self._scope and project and project not in self._scope.tokens:
            return False
        if revision.memory.lifecycle.state == "archived" and not self._request.include_archived:
            return self._leave_out("archived", revision)
        if not self._request.include_invalid and self._anchors.state(revision) in QUARANTINING:
            return self._leave_out("quarantined", revision)
        return True

    def _leave_out(self, reason: str, revision: Revision) -> bool:
        self._left_out[reason].add(revision.memory.id)
        return False

    def _candidate(self, view: View, revision: Revision) -> Found:
        states = self._anchors.states(revision, revision.faults)
        state = worst(states)
        return Found(
            **self._caller.described(view, revision, state),
            anchors=list(map(evidence, revision.content.anchors, states)),
            relevance=self._relevance(revision.content.interpretation),
            quarantined=state in QUARANTINING,
            related=list(islice(self._related(view, revision), self._request.related_limit)),
        )

    def _relevance(self, interpretation: str) -> Relevance:
        query = self._request.query
        if self._exact:
            return Relevance("exact_id", "strong", [query])
        terms = dict.fromkeys(_TERM.findall(self._caller.words(query).lower()))
        held = set(words(indexable(interpretation).decode()))
        matched = [
            term
            for term in terms
            if all(held.intersection((*forms(term), w, *forms(w))) for w in words(term))
        ]
        coverage = len(matched) / len(terms) if terms else 0
        band = "strong" if coverage >= 0.6 else "partial" if coverage >= 0.25 else "weak"
        return Relevance("lexical", band, matched)

    def _related(self, view: View, revision: Revision) -> Iterator[Relative]:
        for parent, link, reason in view.parents(revision):
            if self._admits(parent):
                yield self._relative("outgoing", link.relation, reason, parent)
        for child, position in view.children(revision):
            if self._admits(child):
                yield self._relative(
                    "incoming", child.data.parents[position].relation, child.reason(position), child
                )

    def _relative(self, direction: str, relation: str, reason: str, other: Revision) -> Relative:
        state, text = self._anchors.state(other), self._caller.words(other.content.interpretation)
        excerpt = text if len(text) <= _EXCERPT_CHARACTERS_MAX else text[: _EXCERPT_CHARACTERS_MAX - 1] + "…"
        return Relative(
            *(*self._caller.reference(other), relation, self._caller.words(reason), direction),
            is_current=other is other.memory.current,
            interpretation_excerpt=excerpt,
            provenance_kind=other.data.provenance,
            provenance_state=state,
            quarantined=state in QUARANTINING,
            lifecycle=other.memory.lifecycle,
        )
