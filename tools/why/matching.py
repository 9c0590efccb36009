"""Deciding which edit, if any, is behind each line. docs/why.md states these rules."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Literal, NamedTuple

from memkit.projections.evidence.deeds import read_action
from memkit.projections.evidence.line_marks import hash_of, only_adds, squeezed
from memkit.projections.formats import actions
from memkit.store.errors import Damaged
from memkit.tools.why.alignment import Passages, Run, Version, is_wordy
from memkit.tools.why.edits import Done, Edits
from memkit.tools.why.git import Commit, Git
from memkit.tools.why.subject import Change, Line

# In characters. A run this weighty is not written twice by chance.
_STRONG = 80
# A lighter one counts only if most of its edit is in the file, or its conversation has a strong run there.
_ENOUGH = 20
_MOST = 0.5
# Git counts whole seconds.
_CLOCK_SLACK_MS = 2000
# How long after git dates a commit the command that made it may end: hooks, tests and a push can follow.
_COMMAND_MS_MAX = 600_000
_RENAME_LOOK_BACK_MS = 30 * 86_400_000
_RENAME_PROBES = 8

Doubt = Literal["few_lines", "renamed", "lost_folder", "overwrote", "shallow", "no_edit"]


class Credit(NamedTuple):
    edit: Done
    commit: Commit | None
    doubts: frozenset[Doubt]


class Committing(NamedTuple):
    """A command whose output shows that it made a commit."""

    command: Done
    # False if the commit has another hash now, and is known by its subject and time.
    has_same_hash: bool


class _Candidate(NamedTuple):
    edit: Done
    run: Run
    share: float
    doubts: frozenset[Doubt]


def credits(edits: Edits, git: Git, change: Change, committers: set[int]) -> dict[Line, Credit]:
    """`committers` are the conversations that made the change's commit."""
    names = dict.fromkeys(path.rpartition("/")[2] for path in change.paths)
    named = [edit for name in names for edit in edits.to_file(name) if _is_in_time(edit, change.commit)]
    own = [edit for edit in named if any(edits.is_at(edit, path) for path in change.paths)]
    found = _choose(change, list(_candidates(edits, change, own)), committers)
    if change.is_new_file and (rest := [index for index in change.lines if index not in found]):
        found = _choose(change, list(_of_renamed_files(edits, git, change, rest)), committers) | found
    found = _bridged(change, found)
    return {line: credit for index, credit in found.items() for line in change.lines[index]}


def committing(edits: Edits, commit: Commit) -> list[Committing]:
    found = [Committing(command, True) for command in edits.commits_named(commit.hash)]
    for command in edits.commits_between(commit.authored_ms, commit.authored_ms + _COMMAND_MS_MAX):
        if not commit.hash.startswith(command.deed.row.name) and _is_in_time(
            command, commit, as_authored=True
        ):
            with suppress(Damaged):
                printed = read_action(edits.view, command.deed, actions.Commit)
                found += [Committing(command, False)] if printed and printed.subject == commit.subject else []
    return sorted(found, key=lambda made: made.command.precedence, reverse=True)


def _is_in_time(done: Done, commit: Commit | None, *, as_authored: bool = False) -> bool:
    if commit is None:
        return True
    limit = commit.authored_ms if as_authored else max(commit.authored_ms, commit.committed_ms)
    return done.time_ms <= limit + _CLOCK_SLACK_MS


def _candidates(edits: Edits, change: Change, possible: list[Done]) -> Iterator[_Candidate]:
    sides = [(edit, edits.side(edit.deed.row.lines, change.is_removal)) for edit in possible]
    if not sides:
        return
    version = Version(change.text, change.lines, {line for _, side in sides for line in side.hashes})
    wanted, commit = version.hashes_of(change.lines), change.commit
    other = Passages(change.other or [])
    for edit, side in sides:
        if wanted.isdisjoint(side.hashes):
            continue
        runs, share = version.align(side)
        # What the file held without this commit is from an earlier one, so these lines are a copy or a move.
        runs = [run for run in runs if not other.holds(run.hashes)]
        if change.is_removal and not _has_left_its_mark(edits, edit, other):
            continue
        is_whole_file = only_adds(edit.deed.row.lines) and side.hashes[0] == _first_hash(change.text)
        doubts: dict[Doubt, bool] = {
            "lost_folder": edit.where == "lost",
            "overwrote": is_whole_file and not change.is_new_file,
            "shallow": commit is not None and commit.is_cut_off,
        }
        # It may have written the file again, with lines that it found there, before a rebase.
        if is_whole_file and share < 1 and not _is_in_time(edit, commit, as_authored=True):
            doubts["overwrote"] = True
        for run in runs:
            yield _Candidate(edit, run, share, frozenset(doubt for doubt in doubts if doubts[doubt]))


def _has_left_its_mark(edits: Edits, edit: Done, after: Passages) -> bool:
    """Whether most of what it put in place of the removed lines is in the file. If not, it was undone."""
    hashes, changed = edits.side(edit.deed.row.lines, False)
    written = [line for line, is_written in zip(hashes, changed, strict=True) if is_written]
    return sum(line in after.lines for line in written) >= _MOST * len(written)


def _of_renamed_files(edits: Edits, git: Git, change: Change, rest: list[int]) -> Iterator[_Candidate]:
    """Git knows nothing of a name that a file lost before its first commit, or in a squash."""
    lines = sorted({squeezed(line) for line in change.text if is_wordy(line)}, key=lambda s: (-len(s), s))
    probes = list(map(hash_of, lines[:_RENAME_PROBES]))
    commit, now_ms = change.commit, int(time.time() * 1000)
    first_ms, last_ms = (commit.authored_ms, commit.committed_ms) if commit else (now_ms, now_ms)
    others = edits.writing(probes, first_ms - _RENAME_LOOK_BACK_MS, last_ms + _CLOCK_SLACK_MS)
    others = [
        edit
        for edit in others
        if _is_in_time(edit, commit) and not any(edits.is_at(edit, path) for path in change.paths)
    ]
    if not others or not any(is_wordy(change.text[index]) for index in rest):
        return
    # If the other file is still there, these lines are a copy, which anyone may have made.
    files = git.files(commit)
    files = files if commit else {path for path in files if (git.worktree / path).exists()}
    gone = {
        edit.path
        for edit in others
        if not any(edits.is_at(edit, path) for path in _endings(edit.path) if path in files)
        and (commit or not os.path.exists(edit.path))
    }
    for path in sorted(gone):
        history = [
            e for e in edits.to_file(path.rpartition("/")[2]) if e.path == path and _is_in_time(e, commit)
        ]
        found = list(_candidates(edits, change, history))
        if any(candidate.run.weight >= _STRONG and candidate.share >= _MOST for candidate in found):
            yield from (candidate._replace(doubts=candidate.doubts | {"renamed"}) for candidate in found)


def _choose(change: Change, candidates: list[_Candidate], committers: set[int]) -> dict[int, Credit]:
    proven = {c.edit.conversation.id for c in candidates if _is_strong(c.run)}
    continued = {
        c.edit.conversation.id for c in candidates if c.run.weight >= _ENOUGH and "overwrote" not in c.doubts
    }
    rivals: dict[int, list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        own = candidate.edit.conversation.id
        if _counts(candidate, change, own in proven, own in continued):
            for index in candidate.run.changed:
                rivals[index] += [candidate] if index in change.lines else []

    def rank(candidate: _Candidate) -> tuple[object, ...]:
        # A later edit is behind a commit only if that was amended or squashed.
        is_early = _is_in_time(candidate.edit, change.commit, as_authored=True)
        return (
            "overwrote" not in candidate.doubts,
            is_early or candidate.edit.conversation.id in committers,
            _is_strong(candidate.run),
            candidate.edit.precedence,
        )

    chosen = {index: max(found, key=rank) for index, found in rivals.items() if found}
    few: frozenset[Doubt] = frozenset(["few_lines"])
    return {
        index: Credit(edit, change.commit, doubts if _is_strong(run) else doubts | few)
        for index, (edit, run, _, doubts) in chosen.items()
    }


def _bridged(change: Change, found: dict[int, Credit]) -> dict[int, Credit]:
    """With the blank lines and bare brackets that lie between two lines of one conversation."""
    bridged = dict(found)
    for first, last in pairwise(sorted(found)):
        between = range(first + 1, last)
        if found[first].edit.conversation.id == found[last].edit.conversation.id and all(
            index in change.lines and not is_wordy(change.text[index]) for index in between
        ):
            bridged |= dict.fromkeys(between, found[first])
    return bridged


def _counts(candidate: _Candidate, change: Change, is_proven: bool, is_continued: bool) -> bool:
    edit, run, share, doubts = candidate
    if "overwrote" in doubts and not _is_in_time(edit, change.commit, as_authored=True):
        # Unless its conversation went on to edit the file, nothing shows that it is part of this commit.
        return is_continued
    if _is_strong(run):
        return True
    return run.weight >= _ENOUGH and (is_proven or (share >= _MOST and "lost_folder" not in doubts))


def _is_strong(run: Run) -> bool:
    return run.weight >= _STRONG and run.wordy_lines > 1


def _first_hash(text: list[str]) -> int:
    return hash_of(next(filter(None, map(squeezed, text)), ""))


def _endings(path: str) -> list[str]:
    steps = path.split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]
