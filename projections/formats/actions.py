"""What a tool call did, in terms that are the same for every client.

A call and its result are different records, and either may come first. So each gives what it knows,
under the call's id, and `evidence.deeds` joins them.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from memkit.store.patterns import lazy

StepStatus = Literal["pending", "in_progress", "completed", "cancelled"]

_STATUSES: dict[str, StepStatus] = {
    **dict.fromkeys(("in_progress", "in-progress", "active"), "in_progress"),
    **dict.fromkeys(("completed", "done"), "completed"),
    **dict.fromkeys(("cancelled", "canceled", "deleted", "abandoned"), "cancelled"),
}
# What git prints when it has made a commit. The branch may be `detached HEAD`.
_COMMITTED = lazy(r"\n\[([^\]\n]{1,200}?)(?: \([^()\n]{1,40}\))? ([0-9a-f]{7,64})\] ([^\n]{0,1000})")


class Edit(Struct, tag=True):
    """A change to one file. It counts once the call has an `Outcome` that did not fail."""

    call: str
    # As the client wrote it, so it may be relative to the entry's folder.
    path: str
    # Lines that begin with `+`, `-` or a space.
    diff: list[str]
    # It comes from the result, which knows better than the arguments, and replaces the call's own edits.
    is_reported: bool = False


class Command(Struct, tag=True):
    call: str
    text: str
    # Where it ran, if the call says so. It may be relative to the entry's folder.
    folder: str = ""


class Commit(Struct, tag=True):
    """Readers need not give these: they are found in the output of any `Command`."""

    call: str
    hash: str
    branch: str
    subject: str


class Step(Struct):
    text: str
    status: StepStatus = "pending"
    id: str = ""


class Plan(Struct, tag=True):
    """Either prose or a list of steps."""

    call: str
    text: str = ""
    steps: list[Step] = []
    # It adds these steps to the list, or changes those with the same ids. An empty text stays as it was.
    is_update: bool = False


class Delegation(Struct, tag=True):
    """The call started a subagent."""

    call: str
    # The subagent's `Session.agent` or `Session.id`. Empty where only the call is known.
    name: str = ""


class Overflow(Struct, tag=True):
    """The call's whole output is in a side file."""

    call: str
    # Its `Session.side_file`.
    name: str


class Outcome(Struct, tag=True):
    """The call has ended. A command that exits with another status than 0 has failed."""

    call: str
    failed: bool = False
    exit_status: int | None = None
    # A command may still have been running, or a script may not have printed how it ended.
    is_status_known: bool = True


Action = Edit | Command | Commit | Plan | Delegation | Overflow | Outcome


def replacement(old: Any, new: Any) -> list[str]:
    """The diff of putting one text in place of another. Lines that both start or end with are context."""
    before, after = _lines(old), _lines(new)
    most = min(len(before), len(after))
    start = next((n for n in range(most) if before[n] != after[n]), most)
    end = next((n for n in range(most - start) if before[-1 - n] != after[-1 - n]), most - start)
    return [
        *(f" {line}" for line in before[:start]),
        *(f"-{line}" for line in before[start : len(before) - end]),
        *(f"+{line}" for line in after[start : len(after) - end]),
        *(f" {line}" for line in after[len(after) - end :]),
    ]


def unified(patch: Any) -> list[str]:
    """The lines of one file's unified diff, without its headers."""
    lines = _lines(patch)
    first_hunk = next((n for n, line in enumerate(lines) if line.startswith("@@")), len(lines))
    return [line for line in lines[first_hunk:] if line.startswith(("+", "-", " "))]


def step(text: Any, status: Any, step_id: Any = "") -> Step:
    return Step(
        text if type(text) is str else "",
        _STATUSES.get(status, "pending") if type(status) is str else "pending",
        str(step_id) if type(step_id) in (str, int) else "",
    )


def exit_status(pattern: re.Pattern[str], output: str) -> int | None:
    """`pattern` has one group, of at most nine digits and perhaps a sign."""
    found = pattern.search(output)
    return int(found[1]) if found else None


def commits_in(call: str, output: str) -> Iterator[Commit]:
    for found in _COMMITTED.finditer(f"\n{output}") if "] " in output else ():
        yield Commit(call, found[2], found[1], found[3].rstrip())


def _lines(text: Any) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if type(text) is str and text else []
