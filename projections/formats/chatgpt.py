"""The texts of one message in a ChatGPT export."""

import re

import msgspec

from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.model import Role, Text, Unknown
from memkit.projections.formats.texts import (
    add_call,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    unknown,
)
from memkit.projections.formats.values import (
    ANYTHING,
    Object,
    decode,
    embedded,
    mapping,
    sequence,
    string,
    strings_of,
)
from memkit.store.patterns import lazy

_NOISE = ("user_editable_context", "model_editable_context", "reasoning_recap")
# These may hold no text, or only a label for it.
_MAY_BE_BLANK = ("text", "multimodal_text", "thoughts", "code", "tether_browsing_display", "computer_output")

# Locators count the characters that are left without these marks, so the two patterns never change.
_MARK = lazy("\ue200([^\ue200\ue201]*+)\ue201")
_ENTITY = lazy('entity\ue202\\["[^"]*+", ?"([^"]*+)"')
# Also a mark that a stopped reply left open, the controls around cited words, and older forms of citation.
_ANY_MARK = lazy(
    "\ue200([^\ue200\ue201]*+)\ue201|\ue200[^\\s\ue200]*+|\ue202turn\\w++|[\ue201-\ue20f]"
    r"|【[^【】†\n]{1,80}+†[^【】\n]{0,200}+】|&#8203;|:contentReference\[oaicite:[0-9]++\]\{index=[0-9]++\}"
)
_MAY_BE_MARKED = lazy("[\ue200-\ue20f†]|oaicite:")


def texts_of(message: Object, parent: str = "") -> tuple[list[Text], tuple[Unknown, ...]]:
    """A call has no id but its message's, and its result is the message below it."""
    author, content = mapping(message.get("author")), mapping(message.get("content"))
    role, kind = author.get("role"), content.get("content_type")
    hidden = mapping(message.get("metadata")).get("is_visually_hidden_from_conversation")
    if hidden or role == "system" or kind in _NOISE:
        return [], ()
    texts: list[Text] = []
    for n, thought in enumerate(sequence(content.get("thoughts"))):
        first, said = len(texts), string(mapping(thought).get("content"))
        add_reasoning(texts, f"content.thoughts.{n}.content", said)
        _drop_marks(texts[first:], said)
    recipient = string(message.get("recipient"))
    speaker: Role = role if role in ("user", "assistant", "tool") else "unknown"
    for key in ("text", "parts", "result"):
        for part, marked in strings_of(content.get(key), f"content.{key}"):
            first, text = len(texts), _MARK.sub(_entity, marked) if "\ue200" in marked else marked
            text = text if text.strip() else _ANY_MARK.sub(_words, marked)
            if role == "tool":
                add_output(texts, part, text, is_memkit_tool(string(author.get("name"))), call=parent)
            elif role == "assistant" and recipient not in ("", "all"):
                add_call(texts, part, recipient, embedded(text), call=string(message.get("id")))
                continue
            else:
                add_message(texts, part, text, speaker)
            _drop_marks(texts[first:], marked)
    add_images(texts, "content.parts", content.get("parts"), speaker)
    if texts or kind in _MAY_BE_BLANK:
        return texts, ()
    return texts, unknown(kind, msgspec.json.encode(content))


def _drop_marks(added: list[Text], marked: str) -> None:
    for text in added if _MAY_BE_MARKED.search(marked) else ():
        shown = _ANY_MARK.sub(_words, text.unwrapped or marked)
        if shown.strip() and shown != text.text:
            text.unwrapped = shown


def _entity(mark: re.Match[str]) -> str:
    entity = _ENTITY.match(mark[1])
    return entity[1] if entity else ""


def _words(mark: re.Match[str]) -> str:
    """Unlike a citation or a widget, some marks stand for words of the sentence."""
    kind, *fields = (mark[1] or "").split("\ue202")
    if fields and kind.endswith("entity"):
        named = sequence(decode(ANYTHING, fields[0].encode()))
        return string(named[1]) if len(named) > 1 else ""
    return fields[0] if fields and kind in ("url", "link", "link_title", "video", "navlist") else ""
