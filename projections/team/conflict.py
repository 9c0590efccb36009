"""A disagreement between writers that nobody has settled, and how it is worded wherever it is shown."""

import shlex
from typing import Literal

import msgspec

_SIDES_WORDED_MAX = 6
_TITLE_CHARACTERS_MAX = 160


class Side(msgspec.Struct, frozen=True):
    # An event's id, or a document's revision.
    id: str
    title: str
    author: str
    recorded_at: str
    # Leaves this side in force, and no other.
    command: str
    # What else tells it from the other sides, such as a document's version.
    note: str = ""


class Conflict(msgspec.Struct, frozen=True):
    kind: Literal["corrections", "settlements", "payloads", "document"]
    # The document's id, or that of the event where the sides part, if it is known.
    subject: str | None
    # What is wrong, as a sentence.
    summary: str
    sides: list[Side]

    def lines(self, sides_max: int | None = _SIDES_WORDED_MAX) -> list[str]:
        lines = [f"Conflict: {self.summary} To settle it, run the command of the side to keep:"]
        for side in self.sides[:sides_max]:
            facts = ", ".join(filter(None, (side.recorded_at[:10], side.note)))
            lines.append(f"  {quoted(side.title)} by {side.author[:80]} ({facts}): `{side.command}`")
        if left_out := len(self.sides) - len(lines) + 1:
            lines.append(f"  and {left_out:,} more, which `memkit project conflicts` lists.")
        return lines

    @property
    def warning(self) -> str:
        return "\n".join(self.lines())


def quoted(title: str) -> str:
    """On one line and without backticks, so that a title cannot pass for a side or for its command."""
    return '"' + " ".join(title[:_TITLE_CHARACTERS_MAX].replace("`", "'").split()) + '"'


def command(verb: str, operands: list[str], project_id: int | None) -> str:
    """It names the project, so that it works in any folder."""
    options = ["--project", str(project_id)] if project_id else []
    words = [*options, "--", *operands] if operands[0].startswith("-") else [*operands, *options]
    return f"memkit {verb} {shlex.join(words)}"
