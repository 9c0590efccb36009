"""What `why` is asked about: lines of a file or of a commit, each in the version that first had it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from memkit.store.errors import UsageError
from memkit.tools.common.paths import true_path
from memkit.tools.common.repository import Repository, find_repository
from memkit.tools.common.text import count, size
from memkit.tools.why.git import FILE_BYTES_MAX, Commit, Git

_FILES_MAX = 1000
# As compilers, grep and GitHub write them: `:12`, `:12-20`, `:12:5`, `#L12-L20`.
_LINES = re.compile(r"(.+?)(?::|#L)([0-9]{1,12})(?:[-,]L?([0-9]{1,12})|:[0-9]{0,12})?", re.DOTALL)
_HASH = re.compile(r"[0-9a-f]{7,64}")
_UNSHALLOW = "`git fetch --unshallow` gets the rest of its history."


class Line(NamedTuple):
    path: str
    # A line that a commit removed has its number in the commit's parent.
    is_removed: bool
    number: int


class Change(NamedTuple):
    """Lines that one commit brought into one file, or took out of it."""

    # None if they are not committed yet.
    commit: Commit | None
    # The names that the file is known to have had.
    paths: tuple[str, ...]
    # The whole file with those lines in it.
    text: list[str]
    # For each one's index in `text`, what the caller knows it as.
    lines: dict[int, list[Line]]
    # The file before the commit, or after it if the lines were removed. None if there is no such file.
    other: list[str] | None
    is_removal: bool = False

    @property
    def is_new_file(self) -> bool:
        return self.other is None and not self.is_removal


@dataclass
class Subject:
    kind: Literal["lines", "file", "commit"]
    repository: Repository
    git: Git
    # The commit that was named, or else the one that is checked out.
    revision: str | None
    commits: list[Commit]
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Of a file: its path in the repository, all of its lines, and the numbers of those asked about.
    path: str = ""
    text: list[str] = field(default_factory=list)
    numbers: range = range(0)
    is_modified: bool = False


def find_subject(folder: Path, target: str) -> Subject:
    """A file is meant rather than a commit of the same name."""
    if not target.strip() or "\0" in target or not _is_encodable(target):
        raise UsageError("name a FILE:LINE, a FILE:START-END, a FILE or a commit.")
    if file := _existing(folder, target):
        return _file_subject(file, target)
    named = _LINES.fullmatch(target)
    if named and (file := _existing(folder, named[1])):
        return _file_subject(file, named[1], (int(named[2]), int(named[3] or named[2])))
    repository = find_repository(Path(true_path(str(folder))))
    git = Git(repository.worktree) if repository else None
    if repository and git and (full_hash := git.resolve(target)):
        return _commit_subject(repository, git, full_hash)
    if named:
        raise UsageError(f"there is no file {named[1]!r}.")
    if git is None:
        raise UsageError(f"there is no file {target!r}, and this folder is not in a git repository.")
    advice = f" This is a shallow clone: {_UNSHALLOW}" if git.cut_off else ""
    raise UsageError(f"{target!r} is neither a file nor a commit that this repository knows.{advice}")


def tracked_subject(worktree: Path, path: str, between: tuple[int, int] | None) -> Subject | None:
    """None unless git tracks exactly this path, and no link leads from it to another file."""
    top = Path(true_path(str(worktree)))
    if path not in Git(top).files(None) or not (top / path).exists():
        return None
    return (
        _file_subject(top / path, path, between) if Path(true_path(str(top / path))) == top / path else None
    )


def commit_subject(worktree: Path, abbreviated: str) -> Subject | None:
    """By its hash alone."""
    repository = find_repository(worktree)
    git = Git(worktree)
    full_hash = git.resolve(abbreviated) if _HASH.fullmatch(abbreviated) else None
    return _commit_subject(repository, git, full_hash) if repository and full_hash else None


def _file_subject(file: Path, name: str, between: tuple[int, int] | None = None) -> Subject:
    """`file` has no links in it, and `name` is what the caller called it."""
    repository = find_repository(file.parent)
    if file.is_dir():
        raise UsageError(f"{name!r} is a folder. Name a file in it.")
    if repository is None or ".git" in file.relative_to(repository.worktree).parts:
        raise UsageError(f"{name!r} is outside any git repository's files, and `why` needs their history.")
    text = _read(file, name)
    first, last = between or (1, len(text))
    if between and not 1 <= first <= last:
        raise UsageError("lines count from 1, and a range runs from the lower to the higher, as in 10-20.")
    if between and first > len(text):
        raise UsageError(f"{name!r} has only {count(len(text), 'line')}.")
    git, path = Git(repository.worktree), file.relative_to(repository.worktree).as_posix()
    numbers = range(first, min(last, len(text)) + 1)
    blame = git.blame(path, first, numbers[-1]) if numbers else []
    commits = sorted({part.commit for part in blame if part.commit}, key=lambda c: (-c.authored_ms, c.hash))
    subject = Subject("lines" if between else "file", repository, git, git.resolve("HEAD"), commits)
    subject.path, subject.text, subject.numbers = path, text, numbers
    names = [f"HEAD:{path}", *(f"{part.commit.hash}:{part.path}" for part in blame if part.commit)]
    versions = git.blobs({*names, *(part.previous for part in blame if part.previous)})
    subject.is_modified = lines_of(versions.get(names[0], b"")) != text
    for commit, old_path, previous, then in blame:
        version = lines_of(versions.get(f"{commit.hash}:{old_path}", b"")) if commit else None
        before = lines_of(versions.get(previous, b"")) or [] if previous else None
        # Git holds something else than the file, if a filter such as LFS or an encoding lies between them.
        if version and len(version) >= max(then):
            lines = {old - 1: [Line(path, False, number) for number in now] for old, now in then.items()}
        else:
            version, lines = text, {n - 1: [Line(path, False, n)] for now in then.values() for n in now}
        subject.changes.append(Change(commit, (old_path, path), version, lines, before))
    if last > len(text):
        subject.warnings.append(f"The file ends at line {len(text):,}.")
    if any(commit.is_cut_off for commit in commits):
        subject.warnings.append(f"This is a shallow clone, so git cannot date the older lines. {_UNSHALLOW}")
    return subject


def lines_of(content: bytes) -> list[str] | None:
    """As git counts them. None for a binary file."""
    if b"\0" in content[:8000]:
        return None
    text = content.decode("utf-8-sig", errors="replace")
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if content else []


def _commit_subject(repository: Repository, git: Git, full_hash: str) -> Subject:
    commit, parent = git.commit(full_hash)
    if commit.is_cut_off:
        raise UsageError(
            f"this shallow clone ends at {full_hash[:10]}, so its changes are unknown. {_UNSHALLOW}"
        )
    subject = Subject("commit", repository, git, full_hash, [commit])
    diffs = [diff for diff in git.diff(full_hash, parent) if diff.added or diff.removed]
    kept = diffs[:_FILES_MAX]
    blobs = git.blobs({blob for diff in kept for blob in (diff.old_blob, diff.blob) if blob})
    unread = {diff.path for diff in diffs[_FILES_MAX:]}
    for diff in kept:
        old, new = (
            lines_of(blobs.get(blob, b"")) or [] if blob else None for blob in (diff.old_blob, diff.blob)
        )
        for path, text, other, numbers, is_removal in (
            (diff.path, new, old, diff.added, False),
            (diff.old_path, old, new, diff.removed, True),
        ):
            if numbers and text:
                lines = {number - 1: [Line(path, is_removal, number)] for number in numbers}
                subject.changes.append(
                    Change(commit, (diff.path, diff.old_path), text, lines, other, is_removal)
                )
            elif numbers:
                unread.add(diff.path)
    if unread:
        limits = f"{_FILES_MAX:,} files of up to {size(FILE_BYTES_MAX)} each"
        subject.warnings.append(f"{count(len(unread), 'file')} of the commit left out: `why` reads {limits}.")
    return subject


def _existing(folder: Path, name: str) -> Path | None:
    """Relative to the folder, or else to the top of its repository, as git prints paths."""
    repository = find_repository(folder)
    for base in (folder, *([repository.worktree] if repository else [])):
        if os.path.exists(path := os.path.join(base, os.path.expanduser(name))):
            return Path(true_path(path))
    return None


def _read(file: Path, name: str) -> list[str]:
    if not file.is_file():
        raise UsageError(f"{name!r} is not a regular file.")
    if file.stat().st_size > FILE_BYTES_MAX:
        raise UsageError(f"{name!r} is over {size(FILE_BYTES_MAX)}, which is the most that `why` reads.")
    try:
        content = file.read_bytes()
    except OSError as error:
        raise UsageError(f"{name!r} cannot be read: {error.strerror}.") from None
    if (text := lines_of(content)) is None:
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        cause = "is UTF-16, which git takes for a binary file" if is_wide else "is a binary file"
        raise UsageError(f"{name!r} {cause}, so it has no lines to trace. Ask about its commit.")
    return text


def _is_encodable(name: str) -> bool:
    try:
        return bool(os.fsencode(name))
    except UnicodeError:
        return False
