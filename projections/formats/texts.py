"""Adding a record's texts to a list, with blanks dropped and echoes marked."""

from typing import Any

from memkit.projections.formats.echoes import calls_memkit, holds_memkit_output, own_words
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.values import flatten, identifier, strings_of

_OPEN_CALLS_MAX = 256


def add_message(texts: list[Text], part: str, text: Any, role: Role) -> None:
    if type(text) is str and text and not text.isspace():
        words = own_words(text)
        texts.append(Text(part, words or text, role, "message", echo=not words))


def add_reasoning(texts: list[Text], part: str, text: Any) -> None:
    if type(text) is str and text and not text.isspace():
        texts.append(Text(part, text, "assistant", "reasoning"))


def add_call(texts: list[Text], part: str, name: str, arguments: Any, role: Role = "assistant") -> bool:
    """Returns whether it is a call to memkit."""
    echo = calls_memkit(name, arguments)
    text = flatten(arguments)
    if text and not text.isspace():
        texts.append(Text(part, f"{name}\n{text}" if name else text, role, "tool_call", echo))
    return echo


def add_command(texts: list[Text], part: str, command: str, echo: bool) -> None:
    """A command that the user ran from the prompt."""
    if command.strip():
        texts.append(Text(part, command, "tool", "tool_call", echo))


def add_output(texts: list[Text], part: str, content: Any, echo: bool, role: Role = "tool") -> None:
    """One marked block makes the whole result an echo."""
    blocks = strings_of(content, part)
    for _, text in blocks:
        echo = echo or holds_memkit_output(text)
    for path, text in blocks:
        if text and not text.isspace():
            texts.append(Text(path, text, role, "tool_output", echo))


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
