"""Adding a record's texts to a list, with blanks dropped and echoes marked."""

from collections.abc import Callable
from typing import Any

from memkit.projections.formats.echoes import (
    call_without_memkit,
    calls_memkit,
    command_without_memkit,
    holds_memkit_output,
    may_hold_memkit_output,
    names_memkit,
    own_words,
    without_memkit_output,
)
from memkit.projections.formats.model import Role, Text, Unknown, Use
from memkit.projections.formats.values import (
    ANYTHING,
    decode,
    flatten,
    identifier,
    mapping,
    sequence,
    strings_of,
)
from memkit.store.patterns import lazy

IMAGE = "[image]"

_OPEN_CALLS_MAX = 256
_IMAGE_KINDS = ("image", "input_image", "image_url", "local_image", "image_asset_pointer")
# Three words in a row, or a run of a script that has no spaces.
_PROSE = lazy(rb"[A-Za-z\x80-\xff]{2}[,.:]? [A-Za-z\x80-\xff]++[,.:]? [A-Za-z\x80-\xff]{2}|[\x80-\xff]{12}")
_PROSE_BYTES_SEARCHED = 64 * 1024
_ESCAPE = lazy(r'\\[nt"]')


def add_message(
    texts: list[Text],
    part: str,
    text: Any,
    role: Role,
    *,
    use: Use | None = None,
    unwrapped: str | None = None,
) -> None:
    """Unless `use` says otherwise, what the user says is a prompt."""
    if type(text) is str and text and not text.isspace():
        words = own_words(text)
        use = use if use is not None else "prompt" if role == "user" else ""
        texts.append(Text(part, words or text, role, "message", not words, False, unwrapped, use))


def add_attached(texts: list[Text], part: str, text: Any, *, unwrapped: str | None = None) -> None:
    """A file, a selection or another agent's words, which the client filed as the person's message."""
    first = len(texts)
    add_message(texts, part, text, "tool", unwrapped=unwrapped)
    for added in texts[first:]:
        added.channel = "tool_output"


def add_title(texts: list[Text], part: str, title: Any, *, by_user: bool = False) -> None:
    """The entry that holds it should have `branch="current"`, unless it is a link in the tree."""
    if type(title) is str and title.strip():
        texts.append(Text(part, title, "summary", "title", use="own_title" if by_user else "title"))


def add_reasoning(texts: list[Text], part: str, text: Any) -> None:
    if type(text) is str and text and not text.isspace():
        texts.append(Text(part, text, "assistant", "reasoning"))


def add_call(
    texts: list[Text], part: str, name: str, arguments: Any, role: Role = "assistant", *, call: str = ""
) -> bool:
    """Returns whether it is a call to memkit, so that its result is an echo."""
    echo = calls_memkit(name, arguments)
    text = flatten(arguments)
    if text and not text.isspace():
        heading = f"{name}\n" if name else ""
        rest = flatten(call_without_memkit(name, arguments)) if names_memkit(text) else text
        unwrapped = None if rest == text else heading + rest
        texts.append(Text(part, heading + text, role, "tool_call", echo, False, unwrapped, "", call))
    return echo


def add_command(
    texts: list[Text], part: str, command: str, echo: bool, role: Role = "user", *, call: str = ""
) -> None:
    """A bare command line, such as one that the user typed at the prompt."""
    if command.strip():
        texts.append(
            Text(part, command, role, "tool_call", echo, False, command_without_memkit(command), "", call)
        )


def unescaped(output: str) -> str | None:
    """An output that is one line of JSON, with the lines inside its strings set free."""
    if (
        output.startswith(("{", "[{"))
        and output[-1] in "}]"
        and "\n" not in output
        and _ESCAPE.search(output)
    ):
        return flatten(decode(ANYTHING, output.encode())) or None
    return None


def add_output(
    texts: list[Text],
    part: str,
    content: Any,
    echo: bool,
    role: Role = "tool",
    *,
    call: str = "",
    unwrap: Callable[[str], str | None] = unescaped,
) -> None:
    """What memkit printed is cut from the view. One block where that fails makes the whole result an echo."""
    first, blocks = len(texts), strings_of(content, part)
    for path, text in blocks:
        if text and not text.isspace():
            view = unwrap(text)
            view = None if not view or view.isspace() else view
            rest = without_memkit_output(view or text) if may_hold_memkit_output(text) else None
            echo = echo or (holds_memkit_output(text) if rest is None else not rest)
            texts.append(Text(path, text, role, "tool_output", False, False, rest or view, "", call))
    if len(blocks) < len(sequence(content)):
        texts += (Text(path, mark, role, "tool_output", call=call) for path, mark in _images(content, part))
    for added in texts[first:] if echo else ():
        added.echo = True


def as_answer(output: Text, typed: str) -> None:
    """A tool's output has turned out to be what the person typed, if anything."""
    if typed.strip():
        output.role, output.channel, output.unwrapped, output.echo = "user", "message", typed.strip(), False


def add_images(texts: list[Text], part: str, content: Any, role: Role) -> None:
    """Call it after adding a message's words. Its images leave a placeholder in them, or stand alone."""
    for path, mark in _images(content, part):
        said = next((text for text in reversed(texts) if text.channel == "message"), None)
        if said:
            said.unwrapped = f"{said.unwrapped or said.text}\n{mark}"
        else:
            add_message(texts, path, mark, role)


def _images(content: Any, part: str) -> list[tuple[str, str]]:
    blocks = enumerate(map(mapping, sequence(content)))
    return [
        (f"{part}.{n}", IMAGE) for n, b in blocks if (b.get("type") or b.get("content_type")) in _IMAGE_KINDS
    ]


def unknown(kind: Any, raw: bytes) -> tuple[Unknown, ...]:
    """For a record, or a block of one, that the reader has no rule for."""
    holds_words = _PROSE.search(raw, 0, _PROSE_BYTES_SEARCHED)
    return (Unknown(identifier(kind) or "(no type)"),) if holds_words else ()


def note_call(calls: list[str], call_id: Any) -> None:
    """Remember a call to memkit, so that its result is known when it comes."""
    if call := identifier(call_id):
        calls.append(call)
        del calls[:-_OPEN_CALLS_MAX]


def mark_repeats(texts: list[Text]) -> None:
    for text in texts:
        text.repeat = True


def between(text: str, opening: str, closing: str) -> str:
    return text.partition(opening)[2].rpartition(closing)[0]


def without_blocks(text: str, tag: str) -> str:
    """The text without any `<tag>…</tag>` that a client put in it."""
    opening, closing = f"<{tag}>", f"</{tag}>"
    kept = []
    position = 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join([*kept, text[position:]]).strip() if kept else text
