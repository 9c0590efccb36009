"""The little that the catalogue keeps of each action. The rest is read from its record when it is wanted."""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

from blake3 import blake3

from memkit.projections.evidence.line_marks import packed
from memkit.projections.evidence.projects import normal_path
from memkit.projections.formats.actions import (
    Action,
    Command,
    Commit,
    Delegation,
    Edit,
    Outcome,
    Overflow,
    Plan,
    commits_in,
    replacement,
)
from memkit.projections.formats.model import Entry
from memkit.projections.formats.shell import files_written
from memkit.store.patterns import lazy

WHOLE_LIST, UPDATE, PROSE = range(3)

_MAY_COMMIT = lazy(r"commit|cherry-pick|revert|merge|rebase|\bgit\s+(?:am|ci?)\b")
_PATH_CHARACTERS_MAX = 1024


class ActionRow(NamedTuple):
    call: int
    # Tells the actions of one call apart, and is the same wherever one of them is written again.
    mark: int
    # The class of the action in lower case, or `reported` for an edit that a result reports.
    kind: str
    # Its place in `actions_of` its entry.
    number: int
    time_ms: int | None
    # An edit's path, a commit's hash, or the name of a subagent or side file.
    name: str | None = None
    # The last name of an edit's path.
    file: str | None = None
    # For an edit, the lines added. For an outcome, None if it succeeded, else its exit status or 0.
    # For a command, whether it may commit. For a plan, `WHOLE_LIST`, `UPDATE` or `PROSE`.
    value: int | None = None
    removed: int | None = None
    # An edit's lines, as `line_marks` packs them.
    lines: bytes | None = None


def call_hash(call: str) -> int:
    return int.from_bytes(blake3(call.encode(errors="replace")).digest(6), signed=True)


def actions_of(entry: Entry) -> list[Action]:
    """With the commits that its outputs show, if they are a command's, and the files that commands write."""
    written = [
        Edit(action.call, posixpath.join(action.folder, path), replacement("", text))
        for action in entry.actions
        if type(action) is Command
        for path, text in files_written(action.text)
    ]
    ended = {action.call for action in entry.actions if type(action) is Outcome}
    outputs = (t for t in entry.texts if t.channel == "tool_output" and t.call in ended and "] " in t.text)
    commits = (commit for text in outputs for commit in commits_in(text.call, text.seen))
    return [*entry.actions, *commits, *written]


def rows_of(entry: Entry, actions: list[Action]) -> Iterator[tuple[Action, ActionRow]]:
    for number, action in enumerate(actions):
        kind, facts, content = type(action).__name__.lower(), list[Any](), ""
        match action:
            case Edit(path=path, diff=diff):
                if not path or len(path) > _PATH_CHARACTERS_MAX:
                    continue
                kind, content = "reported" if action.is_reported else kind, "".join(diff)
                facts = _edit_facts(full_path(entry.folder, path), diff)
            case Command(text=content):
                facts = [None, None, bool(_MAY_COMMIT.search(content))]
            case Plan():
                form = UPDATE if action.is_update else PROSE if action.text else WHOLE_LIST
                facts, content = [None, None, form], repr(action)
            case Commit(hash=name) | Delegation(name=name) | Overflow(name=name):
                facts = [name]
            case Outcome():
                facts, content = [None, None, (action.exit_status or 0) if action.failed else None], entry.id
        mark = crc32(f"{kind}{facts[:3]}{content}".encode(errors="replace")) - 2**31
        call = call_hash(action.call or entry.id)
        yield action, ActionRow(call, mark, kind, number, entry.time_ms, *facts)


def full_path(folder: str | None, path: str) -> str:
    path = normal_path(path)
    is_absolute = path.startswith(("/", "~")) or path[1:3] == ":/"
    return posixpath.normpath(path if is_absolute or not folder else f"{normal_path(folder)}/{path}")


def _edit_facts(path: str, diff: list[str]) -> list[Any]:
    signs = [line[:1] for line in diff]
    return [path, path.rpartition("/")[2], signs.count("+"), signs.count("-"), packed(diff)]
