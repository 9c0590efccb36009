"""Adding a record's texts to a list, with blanks dropped and echoes marked."""

from typing import Any

from memkit.projections.formats.echoes import calls_memkit, holds_memkit_output, own_words
from memkit.projections.formats.model import Role, Text, Unknown, Use
from memkit.projections.formats.values import (
    OBJECT,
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
        texts.append(Text(part, f"{name}\n{text}" if name else text, role, "tool_call", echo, call=call))
    return echo


def add_command(texts: list[Text], part: str, command: str, echo: bool, *, call: str = "") -> None:
    """A command that the user typed at the prompt."""
    if command.strip():
        texts.append(Text(part, command, "user", "tool_call", echo, call=call))


def add_output(
    texts: list[Text], part: str, content: Any, echo: bool, role: Role = "tool", *, call: str = ""
) -> None:
    """One marked block makes the whole result an echo."""
    blocks = strings_of(content, part)
    for _, text in blocks:
        echo = echo or holds_memkit_output(text)
    for path, text in blocks:
        if text and not text.isspace():
            texts.append(Text(path, text, role, "tool_output", echo, False, _unescaped(text), "", call))
    if len(blocks) < len(sequence(content)):
        texts += (Text(path, IMAGE, role, "tool_output", echo, call=call) for path in _images(content, part))


def add_images(texts: list[Text], part: str, content: Any, role: Role) -> None:
    """Call it after adding a message's words. Its images leave a placeholder in them, or stand alone."""
    for path in _images(content, part):
        said = next((text for text in reversed(texts) if text.channel == "message"), None)
        if said:
            said.unwrapped = f"{said.unwrapped or said.text}\n{IMAGE}"
        else:
            add_message(texts, path, IMAGE, role)


def _images(content: Any, part: str) -> list[str]:
    blocks = enumerate(map(mapping, sequence(content)))
    return [f"{part}.{n}" for n, b in blocks if (b.get("type") or b.get("content_type")) in _IMAGE_KINDS]


def _unescaped(output: str) -> str | None:
    """An output that is one line of JSON, with the lines inside its strings set free."""
    if output[0] == "{" and output[-1] == "}" and "\n" not in output and _ESCAPE.search(output):
        return flatten(decode(OBJECT, output.encode())) or None
    return None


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
