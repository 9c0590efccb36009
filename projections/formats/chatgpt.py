"""The texts of one message in a ChatGPT export."""

import re

from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.texts import add_call, add_message, add_output, add_reasoning
from memkit.projections.formats.values import Object, embedded, mapping, sequence, string, strings_of

_NOISE = ("user_editable_context", "model_editable_context", "reasoning_recap")
_MARKER = re.compile("\ue200([^\ue200\ue201]*+)\ue201")
# Unlike a citation, this marker stands for words of the sentence.
_ENTITY = re.compile('entity\ue202\\["[^"]*+", ?"([^"]*+)"')


def texts_of(message: Object) -> list[Text]:
    author, content = mapping(message.get("author")), mapping(message.get("content"))
    role = author.get("role")
    hidden = mapping(message.get("metadata")).get("is_visually_hidden_from_conversation")
    if hidden or role == "system" or content.get("content_type") in _NOISE:
        return []
    texts: list[Text] = []
    for n, thought in enumerate(sequence(content.get("thoughts"))):
        add_reasoning(texts, f"content.thoughts.{n}.content", mapping(thought).get("content"))
    recipient = string(message.get("recipient"))
    speaker: Role = role if role in ("user", "assistant") else "unknown"
    for key in ("text", "parts", "result"):
        for part, marked in strings_of(content.get(key), f"content.{key}"):
            text = _MARKER.sub(_shown, marked) if "\ue200" in marked else marked
            if role == "tool":
                add_output(texts, part, text, is_memkit_tool(string(author.get("name"))))
            elif role == "assistant" and recipient not in ("", "all"):
                add_call(texts, part, recipient, embedded(text))
            else:
                add_message(texts, part, text, speaker)
    return texts


def _shown(marker: re.Match[str]) -> str:
    entity = _ENTITY.match(marker[1])
    return entity[1] if entity else ""
