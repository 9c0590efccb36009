"""What has become of the branch that a handoff was left on, as far as this clone can tell."""

import re
import time
from functools import cached_property
from typing import NamedTuple

from memkit.projections.team.event import BranchState
from memkit.store.event import Body
from memkit.tools.common.repository import Repository, git

# Tried in order, if no remote says which branch is its default.
_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_COMMIT = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_OWN_WORK = ("commit", "cherry-pick", "revert", "am:")
# Of the default branch, when looking for a squashed copy of another's changes.
_COMMITS_SEARCHED_MAX = 300


class _Ref(NamedTuple):
    name: str
    tip: str
    is_local: bool
    # It tracks a remote branch that has been deleted.
    is_orphan: bool


class _NoAnswer(Exception):
    """git failed, is missing, or ran out of time."""


class Branches:
    """Asks git as little as it can, and for no longer than `seconds` in all. It never fetches."""

    def __init__(self, repository: Repository, seconds: float) -> None:
        self._folder, self._current = repository.worktree, repository.branch
        self._seconds_left = seconds
        self._answers: dict[tuple[str, ...], str | None] = {}

    def head(self) -> tuple[str | None, bool | None]:
        """The commit that is checked out, and whether the default branch lacks it."""
        commit = None
        try:
            commit = self._git("rev-parse", "--verify", "--quiet", "HEAD")
            return commit, not self._is_in_default(commit) if commit and self._default_tips else None
        except _NoAnswer:
            return commit, None

    def by_promise(self) -> tuple[list[str], list[str]]:
        """The clone's branches: those that are surely not merged whole, and the others."""
        try:
            merged = [name for name in self._refs if name != self._default and self._is_contained(name)]
            return list(self._refs.keys() - merged), merged
        except _NoAnswer:
            return [], []

    def state(self, handoff: Body, *, is_ours: bool) -> BranchState | None:
        """`is_ours`: it was recorded on this machine. None if there is no telling."""
        name, commit = handoff.branch, _commit_of(handoff)
        try:
            if not name:
                return None
            if name == self._default or (name == self._current and name not in self._refs):
                return "open"
            if name not in self._refs:
                return self._of_missing(handoff, commit, is_ours)
            if self._is_merged(name, commit, handoff.unmerged):
                return "merged"
            return "gone" if all(ref.is_orphan for ref in self._refs[name]) else "open"
        except _NoAnswer:
            return None

    def _of_missing(self, handoff: Body, commit: str | None, is_ours: bool) -> BranchState:
        is_held = commit and self._git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}")
        if not (commit and is_held):
            return "gone" if is_ours else "absent"
        if not self._is_in_default(commit):
            return "gone"
        if handoff.unmerged:
            return "merged"
        # A teammate's new branch starts at a commit that everyone has, so holding that one shows nothing.
        return "gone" if is_ours or not self._was_on_default(commit) else "absent"

    def _is_merged(self, name: str, commit: str | None, was_unmerged: bool | None) -> bool:
        refs = self._refs[name]
        if not self._is_contained(name):
            if was_unmerged is False and all(ref.tip == commit for ref in refs):
                return False
            return all(ref.name in self._contained or self._was_squashed(ref.tip) for ref in refs)
        # The default branch also contains a branch that has no commits of its own yet.
        if was_unmerged is not None and (was_unmerged or all(ref.tip == commit for ref in refs)):
            return was_unmerged
        return any(map(self._had_work, refs))

    def _had_work(self, ref: _Ref) -> bool:
        if not ref.is_local:
            return len(self._refs[ref.name.split("/", 3)[3]]) == 1 or not self._was_on_default(ref.tip)
        moves = (self._git("reflog", "show", "--format=%gs", ref.name, "--") or "").splitlines()
        fetched = "/" + ref.name.removeprefix("refs/heads/")
        is_worked_on = any(move.startswith(_OWN_WORK) or move.endswith(fetched) for move in moves)
        return is_worked_on or not self._was_on_default(ref.tip)

    def _is_contained(self, name: str) -> bool:
        return all(ref.name in self._contained for ref in self._refs[name])

    def _is_in_default(self, commit: str) -> bool:
        return self._git("rev-list", "-n1", commit, "--not", *self._default_tips, "--") == ""

    def _was_on_default(self, commit: str) -> bool:
        """Whether the default branch itself once stood there, rather than merging it from the side."""
        for tip in self._default_tips:
            line = self._git("rev-list", "--first-parent", "--parents", f"{commit}..{tip}", "--") or ""
            if commit == tip or line.rpartition("\n")[2].split()[1:2] == [commit]:
                return True
        return False

    def _was_squashed(self, tip: str) -> bool:
        """Whether the default branch has since held each file just as this branch leaves it."""
        raw = ("--raw", "--no-abbrev", "--no-renames", "--no-color")
        for default in self._default_tips:
            if changes := _files_in(self._git("diff", *raw, f"{default}...{tip}", "--") or ""):
                later = (
                    "--format=",
                    "--no-show-signature",
                    f"-n{_COMMITS_SEARCHED_MAX}",
                    f"{tip}..{default}",
                )
                if changes <= _files_in(self._git("log", *raw, *later, "--") or ""):
                    return True
        return False

    @cached_property
    def _listing(self) -> list[list[str]]:
        fields = "%(refname)%09%(objectname)%09%(symref)%09%(upstream)%09."
        listed = self._git("for-each-ref", f"--format={fields}", "refs/heads", "refs/remotes")
        if listed is None:
            raise _NoAnswer
        return [line.split("\t") for line in listed.split("\n") if line]

    @cached_property
    def _refs(self) -> dict[str, list[_Ref]]:
        """By the branch's name: its local ref, and that of each remote."""
        refs: dict[str, list[_Ref]] = {}
        existing = {"", *(name for name, *_ in self._listing)}
        for name, tip, points_to, upstream, _ in self._listing:
            is_local = name.startswith("refs/heads/")
            if not points_to and (branch := name.split("/", 2 if is_local else 3)[2 if is_local else 3 :]):
                refs.setdefault(branch[0], []).append(_Ref(name, tip, is_local, upstream not in existing))
        return refs

    @cached_property
    def _default(self) -> str | None:
        heads = (points_to for name, _, points_to, *_ in self._listing if name == "refs/remotes/origin/HEAD")
        names = (*(head.removeprefix("refs/remotes/origin/") for head in heads), *_USUAL_DEFAULTS)
        return next((name for name in names if name in self._refs), None)

    @cached_property
    def _default_tips(self) -> list[str]:
        return sorted({ref.tip for ref in self._refs.get(self._default or "", ())})

    @cached_property
    def _contained(self) -> set[str]:
        """The refs whose every commit the default branch has."""
        merged = [f"--merged={tip}" for tip in self._default_tips if len(self._refs) > 1]
        listed = merged and self._git(
            "for-each-ref", "--format=%(refname)", *merged, "refs/heads", "refs/remotes"
        )
        return set((listed or "").split("\n"))

    def _git(self, *arguments: str) -> str | None:
        if arguments not in self._answers:
            started = time.monotonic()
            answer = (
                git(self._folder, *arguments, timeout_s=self._seconds_left)
                if self._seconds_left > 0
                else None
            )
            self._seconds_left -= time.monotonic() - started
            if answer is None and self._seconds_left <= 0:
                raise _NoAnswer
            self._answers[arguments] = answer
        return self._answers[arguments]


def _commit_of(handoff: Body) -> str | None:
    """An earlier release kept it only as the default source, `BRANCH@COMMIT`. Anyone may have written it."""
    named = [source.ref.rpartition("@")[2] for source in handoff.source_refs if source.kind == "git"]
    return next(filter(_COMMIT.fullmatch, [handoff.commit or "", *named]), None)


def _files_in(raw_diff: str) -> set[tuple[str, str]]:
    """Each changed path, with the hash of what it then held."""
    changes = (line.partition("\t") for line in raw_diff.split("\n") if line.startswith(":"))
    return {(path, facts.split()[3]) for facts, _, path in changes}
