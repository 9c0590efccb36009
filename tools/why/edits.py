"""The archived edits and commits that may bear on one repository, less what its owner keeps out."""

import os
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from memkit.projections.evidence import deeds
from memkit.projections.evidence.conversations import main_thread
from memkit.projections.evidence.deeds import Deed
from memkit.projections.evidence.line_marks import Side, side_of
from memkit.projections.evidence.projects import normal_path
from memkit.projections.evidence.tables import Span, Thread
from memkit.projections.evidence.view import View
from memkit.store.machines import without_machine
from memkit.tools.capture.projects import excluded_area
from memkit.tools.common import paths
from memkit.tools.common.area import Area
from memkit.tools.common.repository import Repository, find_repository
from memkit.tools.history.places import places_for

# `here`: this repository, in any clone or worktree. `lost`: a folder that is gone and had its name.
Where = Literal["here", "lost"]


class Done(NamedTuple):
    """A deed, with where and when it was done."""

    deed: Deed
    call: Span
    conversation: Thread
    where: Where

    @property
    def path(self) -> str:
        return self.deed.row.name

    @property
    def time_ms(self) -> int:
        """When it began, since one call can both edit and commit. Zero if unknown."""
        return self.call.time_ms or self.deed.row.time_ms or 0

    @property
    def precedence(self) -> tuple[object, ...]:
        """Greater for the later one. Of a fork's copy and its original, for the original."""
        own = self.conversation
        return self.time_ms, not own.forked_from, -(own.last_ms or 0), own.session, self.call.arrival


class Edits:
    def __init__(self, view: View, repository: Repository) -> None:
        self.view, self._repository = view, repository
        places = places_for(view, str(repository.worktree))
        self.places = {place.id for place in places}
        trees = (repository.worktree, repository.folder, *repository.linked_worktrees())
        self._tops = {normal_path(str(tree)) for tree in trees}
        self._tops |= {normal_path(p.name.project.folder) for p in places if p.name.project.identity}
        self.to_file = cache(lambda name: self._located(deeds.edits_to(view, name)))
        self.side = cache(self._side)
        self._main = cache(lambda thread: main_thread(view, view.thread(thread)))
        self._is_lost_clone = cache(self._find_lost_clone)

    def writing(self, line_hashes: list[int], first_ms: int, last_ms: int) -> list[Done]:
        return self._located(deeds.edits_writing(self.view, line_hashes, first_ms, last_ms))

    def commits_named(self, full_hash: str) -> list[Done]:
        return self._located(deeds.commits_named(self.view, full_hash))

    def commits_between(self, first_ms: int, last_ms: int) -> list[Done]:
        return self._located(deeds.commits_between(self.view, first_ms, last_ms))

    def is_at(self, edit: Done, path: str) -> bool:
        """Whether the edit's file is the one at this path, in whichever working tree."""
        if not edit.path.endswith(f"/{path}"):
            return edit.path == path
        top = edit.path.removesuffix(f"/{path}")
        if top in self._tops:
            return True
        # `docs/README.md` is not `README.md`. But a worktree that is gone may have lain in any folder.
        inside = self.relative(top)
        return inside is None or not os.path.isdir(self._repository.worktree / inside)

    def relative(self, path: str) -> str | None:
        """A path as it is known in the repository, if it is in a known working tree."""
        top = max((top for top in self._tops if path.startswith(f"{top}/")), key=len, default=None)
        return path.removeprefix(f"{top}/") if top else None

    def may_show(self, span: Span) -> bool:
        """What was archived before it was excluded is still in the store until it is erased."""
        view = self.view
        if view.is_hidden(span):
            return False
        if not view.rules.has_exclusions:
            return True
        place, source = view.place(span.place), view.source(span.strand)
        return not (
            self._excluded.holds(place.workdir, place.name.project)
            or self._excluded.holds_file(source.origin, without_machine(source.root), source.path)
        )

    @cached_property
    def _excluded(self) -> Area:
        known = {place.workdir: place.name.project for place in self.view.places().values()}
        return excluded_area(self.view.store, self.view.rules, known)

    @staticmethod
    def _side(marks: bytes, is_removal: bool) -> Side:
        return side_of(marks, after=not is_removal)

    def _located(self, found: list[Deed]) -> list[Done]:
        numbers = [deed.call_span or deed.row.span or 0 for deed in found]
        spans, located = self.view.spans(set(numbers)), []
        for deed, number in zip(found, numbers, strict=True):
            if (call := spans.get(number)) and (where := self._where(deed, call)) and self.may_show(call):
                is_excluded = self.view.rules.has_exclusions and self._excluded.holds_path(deed.row.name)
                located += [] if is_excluded else [Done(deed, call, self._main(call.thread), where)]
        return located

    def _where(self, deed: Deed, call: Span) -> Where | None:
        if self.relative(deed.row.name):
            return "here"
        if call.place in self.places:
            return "here" if deed.kind == "commit" or not self._is_elsewhere(deed.row.name) else None
        return "lost" if self._is_lost_clone(call.place) else None

    def _is_elsewhere(self, path: str) -> bool:
        """An agent that works in this repository may also edit another's files."""
        other = find_repository(Path(path).parent) if paths.is_local(path) else None
        return other is not None and not set(other.identities) & set(self._repository.identities)

    def _find_lost_clone(self, number: int) -> bool:
        """Git cannot say what a folder was that had gone before its conversations were archived."""
        project = self.view.place(number).name.project
        if project.identity or (paths.is_local(project.folder) and os.path.exists(project.folder)):
            return False
        names = {self._repository.folder.name, (self._repository.identity or "").rpartition("/")[2]}
        steps = normal_path(project.folder).casefold().split("/")
        return any(
            re.match(rf"{re.escape(name.casefold())}(?![a-z])", step)
            for name in names
            if name
            for step in steps
        )
