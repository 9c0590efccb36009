"""What can be read off the JavaScript with which a model calls its tools, without running it."""

import re
from collections.abc import Iterator

from memkit.projections.formats.values import without_surrogates
from memkit.store.patterns import lazy

_LITERAL = (
    r"""["']?\s*+:\s*+(?:"((?:[^"\\]++|\\[\s\S])*+)|'((?:[^'\\]++|\\[\s\S])*+)|`((?:[^`\\]++|\\[\s\S])*+))"""
)
_COMMAND = lazy(rf"\b(?:cmd|command){_LITERAL}")
_STEP = lazy(rf"""\bstep{_LITERAL}.\s*+,\s*+["']?status["']?\s*+:\s*+["'`](?P<status>\w++)""")
_ESCAPE = lazy(r"\\(?:u([0-9a-fA-F]{4})|([\s\S]))")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def commands_in_script(script: str) -> Iterator[tuple[str, str]]:
    """Each shell command that is spelt out: as it is written there, and as the shell gets it."""
    for found in _COMMAND.finditer(script):
        written = found[1] or found[2] or found[3] or ""
        yield written, without_escapes(written)


def steps_in_script(script: str) -> list[tuple[str, str]]:
    """The text and status of each step of a plan."""
    return [(without_escapes(f[1] or f[2] or f[3] or ""), f["status"]) for f in _STEP.finditer(script)]


def without_escapes(literal: str) -> str:
    """The inside of a string literal, even of one that was cut short."""
    return without_surrogates(_ESCAPE.sub(_unescaped, literal)) if "\\" in literal else literal


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2])
