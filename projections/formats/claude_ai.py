"""The texts of one message in a Claude.ai export."""

import msgspec

from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.model import Role, Text, Unknown
from memkit.projections.formats.texts import (
    add_attached,
    add_call,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    note_call,
    unknown,
)
from memkit.projections.formats.values import Object, mapping, sequence, string

_ROLES: dict[str, Role] = {"human": "user", "assistant": "assistant"}
_NOTICE = "```\nThis block is not supported on your current device yet.\n```"
_WORDLESS_BLOCKS = ("image", "token_budget", "flag")
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic")


def texts_of(message: Object, memkit_calls: list[str]) -> tuple[list[Text], tuple[Unknown, ...]]:
    role = _ROLES.get(string(message.get("sender")), "unknown")
    texts: list[Text] = []
    strange: list[Unknown] = []
    for n, block in enumerate(map(mapping, sequence(message.get("content")))):
        kind, part, name = block.get("type"), f"content.{n}", string(block.get("name"))
        if kind == "thinking":
            add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
        elif kind == "tool_use":
            if add_call(texts, f"{part}.input", name, block.get("input"), call=string(block.get("id"))):
                note_call(memkit_calls, block.get("id"))
        elif kind == "tool_result":
            call = string(block.get("tool_use_id"))
            echo = is_memkit_tool(name) or call in memkit_calls
            add_output(texts, f"{part}.content", block.get("content"), echo, call=call)
        elif "text" in block:
            add_message(texts, f"{part}.text", block["text"], role)
        elif kind not in _WORDLESS_BLOCKS:
            strange += unknown(kind, msgspec.json.encode(block))
    if not any(text.channel == "message" for text in texts):
        flattened = string(message.get("text")).replace(_NOTICE, "").strip()
        if not any(text.text.strip() == flattened for text in texts):
            add_message(texts, "text", flattened, role)
    files = [mapping(file) for file in sequence(message.get("files"))]
    images = [
        file | {"type": "image"} if string(file.get("file_name")).lower().endswith(_IMAGE_ENDINGS) else {}
        for file in files
    ]
    add_images(texts, "files", images, role)
    for n, attachment in enumerate(map(mapping, sequence(message.get("attachments")))):
        add_attached(texts, f"attachments.{n}.extracted_content", attachment.get("extracted_content"))
    return texts, tuple(strange)
