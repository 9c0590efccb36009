"""The texts of one message in a Claude.ai export."""

from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.texts import add_call, add_message, add_output, add_reasoning, note_call
from memkit.projections.formats.values import Object, mapping, sequence, string

_ROLES: dict[str, Role] = {"human": "user", "assistant": "assistant"}
_NOTICE = "```\nThis block is not supported on your current device yet.\n```"


def texts_of(message: Object, memkit_calls: list[str]) -> list[Text]:
    role = _ROLES.get(string(message.get("sender")), "unknown")
    texts: list[Text] = []
    for n, block in enumerate(map(mapping, sequence(message.get("content")))):
        kind, part, name = block.get("type"), f"content.{n}", string(block.get("name"))
        if kind == "thinking":
            add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
        elif kind == "tool_use":
            if add_call(texts, f"{part}.input", name, block.get("input")):
                note_call(memkit_calls, block.get("id"))
        elif kind == "tool_result":
            echo = is_memkit_tool(name) or block.get("tool_use_id") in memkit_calls
            add_output(texts, f"{part}.content", block.get("content"), echo)
        else:
            add_message(texts, f"{part}.text", block.get("text"), role)
    if not any(text.channel == "message" for text in texts):
        flattened = string(message.get("text")).replace(_NOTICE, "").strip()
        if not any(text.text.strip() == flattened for text in texts):
            add_message(texts, "text", flattened, role)
    for n, attachment in enumerate(map(mapping, sequence(message.get("attachments")))):
        add_message(texts, f"attachments.{n}.extracted_content", attachment.get("extracted_content"), role)
    return texts
