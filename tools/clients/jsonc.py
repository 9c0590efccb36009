"""Edits JSON that may hold comments and trailing commas, changing no byte outside the edit."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[][{{}}:,]|[^][{{}}:,\s/\ufeff]+", re.DOTALL)
_SPACE = " \t\r\n"


class _Child(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    comma: int | None = None


class _Container(NamedTuple):
    opening: int
    closing: int
    children: list[_Child]


def load(text: str) -> Any:
    """Raises ValueError. A text with no value at all counts as an empty object."""
    text = text.removeprefix("\ufeff")
    try:
        return json.loads(text)
    except ValueError:
        # Blanked rather than cut, so that an error names the right line and column.
        for ignored in (_COMMENT, r",(?=\s*[]}])"):
            text = re.sub(rf"({_STRING})|{ignored}", _blank, text, flags=re.DOTALL)
        return json.loads(text) if text.strip() else {}


def has_value(text: str) -> bool:
    return _root(text) is not None


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member, or with an index past the end add an element. Its parent must exist."""
    parent = _find(text, keys[:-1])
    if child := _child(parent, keys[-1]):
        indent = _indent_at(text, child.start) if "\n" in text[child.value_start : child.end] else None
        return text[: child.value_start] + _render(text, value, indent) + text[child.end :]
    label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
    inside = text[parent.opening + 1 : parent.closing]
    # After any comment, which belongs to what came before it.
    place = parent.opening + 1 + len(inside.rstrip(_SPACE))
    outer = _indent_at(text, parent.opening)
    if inside.strip(_SPACE) and "\n" not in inside:
        added = " " + label + _render(text, value, None)
    else:
        last_start = parent.children[-1].start if parent.children else parent.opening
        on_own_line = "\n" in text[parent.opening : last_start]
        indent = _indent_at(text, last_start) if on_own_line else outer + _step(text)
        added = newline_of(text) + indent + label + _render(text, value, indent)
    if not inside.strip(_SPACE):
        return text[:place] + added + newline_of(text) + outer + text[parent.closing :]
    if not parent.children:
        return text[:place] + added + text[place:]
    last = parent.children[-1]
    if last.comma is not None:
        return text[:place] + added + "," + text[place:]
    return text[: last.end] + "," + text[last.end : place] + added + text[place:]


def remove(text: str, keys: Keys) -> str:
    """Undo `put`, except for the spacing inside a parent that was empty."""
    parent = _find(text, keys[:-1])
    child = _child(parent, keys[-1])
    if child is None:
        return text
    before, after = text[: child.start], text[child.end :]
    if child.comma is not None:
        after = text[child.end : child.comma] + text[child.comma + 1 :]
    elif len(parent.children) > 1 and (comma := parent.children[-2].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    # Joining two lines must not move what follows into a comment.
    follows_comment = _TOKEN.findall(before, parent.opening)[-1].startswith("//")
    if follows_comment and not after.lstrip(" \t").startswith(("\r", "\n")):
        return before + after
    return before.rstrip(_SPACE) + after


def spacing(text: str, keys: Keys) -> str | None:
    """The white space in a container that holds nothing else."""
    container = _find(text, keys)
    inside = text[container.opening + 1 : container.closing]
    return None if inside.strip(_SPACE) else inside


def set_spacing(text: str, keys: Keys, inside: str) -> str:
    container = _find(text, keys)
    return text[: container.opening + 1] + inside + text[container.closing :]


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _blank(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"[^\n]", " ", found[0])


def _root(text: str) -> int | None:
    return next((token.start() for token in _TOKEN.finditer(text) if token[0][0] != "/"), None)


def _find(text: str, keys: Keys) -> _Container:
    container = _scan(text, _root(text) or 0)
    for key in keys:
        child = _child(container, key)
        if child is None:
            raise KeyError(key)
        container = _scan(text, child.value_start)
    return container


def _child(container: _Container, key: str | int) -> _Child | None:
    # Of two members with one name, readers take the last.
    return next((child for child in reversed(container.children) if child.key == key), None)


def _scan(text: str, opening: int) -> _Container:
    """The direct children of a container, in text that `load` accepts."""
    children: list[_Child] = []
    own: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text, opening + 1):
        mark = token[0][0]
        if mark == "/":
            continue
        if depth == 0 and mark in ",]}":
            if own:
                is_member = text[opening] == "{"
                key = json.loads(own[0][0]) if is_member else len(children)
                comma = token.start() if mark == "," else None
                value_start = own[2 if is_member else 0].start()
                children.append(_Child(key, own[0].start(), value_start, own[-1].end(), comma))
                own = []
            if mark != ",":
                return _Container(opening, token.start(), children)
            continue
        depth -= mark in "]}"
        if depth == 0:
            own.append(token)
        depth += mark in "[{"
    raise ValueError("a bracket is never closed")


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    found = re.search(r'\n([ \t]+)"', text)
    return found[1] if found else "  "


def _render(text: str, value: Any, indent: str | None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_step(text)).replace("\n", newline_of(text) + indent)
