"""Asking git about lines and commits. Nothing here writes to the repository."""

import codecs
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from memkit.store.errors import UsageError

FILE_BYTES_MAX = 4_000_000
_TIMEOUT_S = 120
# They would point git at another repository than the folder's, as they do inside one of its hooks.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")
# Without the second, a partial clone would ask its remote for what it lacks, and store that.
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SETTINGS = ["--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotePath=true"]
_HUNK = re.compile(rb"@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? @@")
_BLOBS = re.compile(rb"index ([0-9a-f]+)\.\.([0-9a-f]+)")


class Commit(NamedTuple):
    hash: str
    author: str
    subject: str
    # A rebase, amend or squash keeps the first, and renews the second.
    authored_ms: int
    committed_ms: int
    # It is where a shallow clone's history ends, so it seems to add all that came before.
    is_cut_off: bool


class Blamed(NamedTuple):
    """Lines that one commit brought into one file."""

    # None if they are not committed yet.
    commit: Commit | None
    path: str
    # As `COMMIT:PATH`, the version that the commit changed. None if it made the file.
    previous: str | None
    # Each line's number then, and its numbers today.
    numbers: dict[int, list[int]]


class FileDiff(NamedTuple):
    old_path: str
    path: str
    # None on the side where the file is not.
    old_blob: str | None
    blob: str | None
    removed: list[int]
    added: list[int]


class Git:
    def __init__(self, worktree: Path) -> None:
        self.worktree = worktree

    @cached_property
    def cut_off(self) -> set[str]:
        """The oldest commits of a shallow clone. Empty in any other."""
        file = self.worktree / os.fsdecode(self._run("rev-parse", "--git-path", "shallow")[:-1])
        return set(file.read_text(errors="replace").split()) if file.is_file() else set()

    def resolve(self, name: str) -> str | None:
        """The commit that a name means."""
        if name.startswith(("-", "^")):
            return None
        done = self._start("rev-parse", "--verify", f"{name}^{{commit}}")
        if b"is ambiguous" in done.stderr and done.returncode:
            raise UsageError(f"{name!r} starts the hashes of several objects. Give more of it.")
        if done.returncode and b"Needed a single revision" not in done.stderr:
            # If git can read the repository at all, the fault is in the name.
            self._run("rev-parse", "--git-dir")
        return None if done.returncode else done.stdout.decode().strip()

    def commit(self, full_hash: str) -> tuple[Commit, str | None]:
        """With its first parent."""
        form = "--format=%P%x00%aN%x00%s%x00%at%x00%ct"
        shown = self._run("rev-list", "--max-count=1", "--encoding=UTF-8", form, full_hash, "--")
        parents, author, subject, *times = _text(shown).split("\n", 1)[1].strip("\n").split("\0")
        authored, committed = (1000 * int(time or 0) for time in times)
        commit = Commit(full_hash, author, subject, authored, committed, full_hash in self.cut_off)
        return commit, next(iter(parents.split()), None)

    def diff(self, commit: str, parent: str | None) -> list[FileDiff]:
        """The lines that a commit changed in more than white space."""
        ends = [parent, commit] if parent else ["--root", "--no-commit-id", commit]
        compare = ["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules"]
        hunks = _hunks(self._run(*compare, "-p", "-U0", "-w", "--full-index", *ends))
        fields, diffs = iter(self._run(*compare, "-z", "--raw", *ends).split(b"\0")[:-1]), []
        for facts in fields:
            _, _, old, new, status = facts.decode().split()
            old_path = os.fsdecode(next(fields))
            path = os.fsdecode(next(fields)) if status[0] in "RC" else old_path
            old_blob, blob = (name if name.strip("0") else None for name in (old, new))
            diffs.append(FileDiff(old_path, path, old_blob, blob, *hunks.get((old, new), ([], []))))
        return diffs

    def blame(self, path: str, first: int, last: int) -> list[Blamed]:
        """Of the file as it is on disk, past changes of white space, moves and renames."""
        options = ["--incremental", "-w", "-M", "-C", "--no-textconv", "--no-ignore-revs-file"]
        done = self._start("blame", *options, "--encoding=UTF-8", f"-L{first},{last}", "--", path)
        if done.returncode:
            if self.resolve("HEAD") and b"no such path" not in done.stderr:
                raise _refusal(done)
            return [Blamed(None, path, None, {number: [number] for number in range(first, last + 1)})]
        found: dict[tuple[str, str], Blamed] = {}
        # Git describes a commit only the first time that it names it.
        described: dict[str, dict[str, str]] = defaultdict(dict)
        for entry, name in re.findall(rb"(?ms)^(.*?)^filename ([^\n]*)\n", done.stdout):
            head, *rest = _text(entry).split("\n")
            full_hash, then, now, count = head.split()
            facts = {key: value for key, _, value in (line.partition(" ") for line in rest)}
            described[full_hash] |= facts
            commit, source = self._described(full_hash, described[full_hash]), _unquoted(name)
            parent, _, old_name = facts.get("previous", "").partition(" ")
            previous = f"{parent}:{_unquoted(old_name.encode())}" if parent else None
            blamed = found.setdefault((full_hash, source), Blamed(commit, source, previous, {}))
            for step in range(int(count)):
                blamed.numbers.setdefault(int(then) + step, []).append(int(now) + step)
        return list(found.values())

    def blobs(self, names: Iterable[str]) -> dict[str, bytes]:
        """By hash or `COMMIT:PATH`. Leaves out those that are missing or over the limit."""
        # A batch has one name a line.
        hashes = {
            name: _text(self._start("rev-parse", name).stdout).strip() if {"\n", "\r"} & set(name) else name
            for name in names
        }
        if not hashes:
            return {}
        listed = self._run("cat-file", "--batch-check=%(objecttype) %(objectsize)", given=hashes.values())
        sizes = {
            name: int(found[1])
            for name, line in zip(hashes, listed.split(b"\n"), strict=False)
            if (found := re.fullmatch(rb"blob ([0-9]+)", line)) and int(found[1]) <= FILE_BYTES_MAX
        }
        stream, at, blobs = self._run("cat-file", "--batch", given=map(hashes.__getitem__, sizes)), 0, {}
        for name, size in sizes.items():
            at = stream.index(b"\n", at) + 1
            blobs[name], at = stream[at : at + size], at + size + 1
        return blobs

    def files(self, commit: Commit | None) -> set[str]:
        """Those of a commit, or else the tracked ones."""
        asked = ["ls-tree", "-r", "--name-only", commit.hash] if commit else ["ls-files"]
        return set(map(os.fsdecode, self._run(asked[0], "-z", *asked[1:]).split(b"\0")[:-1]))

    def _described(self, full_hash: str, facts: dict[str, str]) -> Commit | None:
        if not full_hash.strip("0"):
            return None
        times = (1000 * int(facts[f"{who}-time"]) for who in ("author", "committer"))
        return Commit(
            full_hash, facts["author"], facts["summary"], next(times), next(times), full_hash in self.cut_off
        )

    def _run(self, *arguments: str, given: Iterable[str] = ()) -> bytes:
        done = self._start(*arguments, given=given)
        if done.returncode:
            raise _refusal(done)
        return done.stdout

    def _start(self, *arguments: str, given: Iterable[str] = ()) -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
        environment |= _ENVIRONMENT
        try:
            return subprocess.run(
                ["git", *_SETTINGS, *arguments],
                cwd=self.worktree,
                env=environment,
                input=b"".join(os.fsencode(line) + b"\n" for line in given),
                capture_output=True,
                timeout=_TIMEOUT_S,
            )
        except FileNotFoundError:
            raise UsageError("`why` needs git, and there is none on the PATH. Install git.") from None
        except subprocess.TimeoutExpired:
            raise UsageError(f"git {arguments[0]} took over {_TIMEOUT_S} s. Ask about fewer lines.") from None


def _hunks(patch: bytes) -> dict[tuple[str, str], tuple[list[int], list[int]]]:
    """The numbers of the lines removed and added, for each pair of blobs."""
    found: dict[tuple[str, str], tuple[list[int], list[int]]] = {}
    sides: tuple[list[int], list[int]] = ([], [])
    for line in patch.split(b"\n"):
        if blobs := _BLOBS.match(line):
            sides = found[blobs[1].decode(), blobs[2].decode()] = ([], [])
        elif hunk := _HUNK.match(line):
            for side, start, count in zip(sides, hunk.groups()[::2], hunk.groups()[1::2], strict=True):
                side.extend(range(int(start), int(start) + int(count or 1)))
    return found


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def _text(output: bytes) -> str:
    return output.decode(errors="replace")


def _refusal(done: subprocess.CompletedProcess[bytes]) -> UsageError:
    if b"lazy fetching disabled" in done.stderr:
        return UsageError(
            "this partial clone lacks the old versions that are needed, and `why` fetches nothing. "
            "`git blame` on the file, or `git show` on the commit, fetches them."
        )
    said = " ".join(_text(done.stderr).split()).removeprefix("fatal: ")
    return UsageError(f"git cannot answer: {said[:400]}")
