"""Account exports. ChatGPT and Claude.ai both write `conversations.json`, so shape decides."""

import re
from collections.abc import Iterator
from typing import Any

from memkit.projections.formats import chatgpt, claude_ai
from memkit.projections.formats.documents import Document, DocumentReader, Message, reread_title
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Entry, Found, Reader, Session, Unknown
from memkit.projections.formats.origin import Origin, json_key
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    decode,
    digest,
    identifier,
    mapping,
    sequence,
    string,
    time_ms,
)

# Each node's parent and message, by the node's key.
Tree = dict[str, tuple[str | None, Message | None]]
_UNTITLED = ("New chat", "New conversation", "Untitled")


class ChatGpt(Origin):
    name, title = "chatgpt", "ChatGPT"
    kin = ("chatgpt", "claude-ai")
    is_export = is_regenerated = True

    def roots(self, home: Home) -> list[Root]:
        return [Root(self.name, f"{home.folder}/incoming/chatgpt-share-archive")]

    def may_be_transcript(self, path: str) -> bool:
        name = path.rpartition("/")[2].lower()
        return bool(re.fullmatch(r"conversations?(?:[-_ ]?\(?[0-9]+\)?)?\.json|.*\.zip", name, re.DOTALL))

    def recognise(self, path: str, head: bytes) -> str | None:
        # Without its NULs, UTF-16 shows its shape too, and the reader can name the cause.
        text = head.replace(b"\0", b"").lstrip(b" \t\r\n\xef\xbb\xbf\xff\xfe")
        if not text.startswith((b"[", b"{")):
            return None
        if shape := re.search(json_key(b"(chat_messages|mapping|conversation_id|current_node)"), text):
            return "claude-ai" if shape[1] == b"chat_messages" else "chatgpt"
        is_empty = re.fullmatch(rb"\[\s*\]\s*", text)
        return self.name if is_empty or not text.rstrip().endswith((b"]", b"}")) else None

    def folders_named(self, data: bytes) -> list[str]:
        return []

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return ExportReader(path)


class ClaudeAi(ChatGpt):
    name, title = "claude-ai", "Claude.ai"

    def roots(self, home: Home) -> list[Root]:
        return []


class ExportReader(DocumentReader):
    links_in_record = False

    def recognises(self, outline: Object) -> bool:
        return not outline.keys().isdisjoint(("mapping", "chat_messages", "conversation_id", "create_time"))

    def reread(self, raw: bytes) -> Entry | None:
        value = decode(OBJECT, raw)
        return reread_title(raw) if value is None else _entry(Message(0, raw, value), Session(""), [], "")[0]

    def read(self, document: Document) -> Iterator[Found]:
        outline = document.outline
        if "chat_messages" in outline:
            tree = _claude_tree(document)
            title, fallback = string(outline.get("name")), "Claude"
            leaf = identifier(outline.get("current_leaf_message_uuid")) or next(reversed(tree), None)
        else:
            tree = _chatgpt_tree(document)
            title, fallback = string(outline.get("title")), "ChatGPT"
            leaf = identifier(outline.get("current_node"))
        if not document.messages:
            return
        names = (identifier(outline.get(key)) for key in ("conversation_id", "id", "uuid"))
        session = Session(next(filter(None, names), None) or digest(document.messages[0].raw))
        for entry in self._about(document, session):
            entry.folder = title or fallback
            yield entry
        current = _ancestry(tree, leaf)
        # The id of the nearest message at or above each node.
        nearest: dict[str | None, str | None] = {}
        memkit_calls: list[str] = []
        for key in _reading_order(tree, current):
            parent, message = tree[key]
            nearest[key] = nearest.get(parent)
            if message and message.value is not None:
                entry, strange = _entry(message, session, memkit_calls, nearest[key] or "")
                entry.line, entry.parent, entry.folder = self.next_line(), nearest[key], title or fallback
                entry.branch = "current" if not current or key in current else "off_branch"
                nearest[key] = entry.id
                yield from strange
                yield entry

    def _about(self, document: Document, session: Session) -> Iterator[Entry]:
        """Its title, and the summary that Claude.ai keeps of it. An export does not say who chose a title."""
        key = "name" if "chat_messages" in document.outline else "title"
        if document.outline.get(key) not in _UNTITLED:
            yield from self.title_entry(document, key, session)
        for entry in self.title_entry(document, "summary", session) if key == "name" else ():
            entry.texts[0].channel, entry.texts[0].use = "message", "recap"
            yield entry


def _entry(
    message: Message, session: Session, memkit_calls: list[str], parent: str
) -> tuple[Entry, tuple[Unknown, ...]]:
    value = message.value or {}
    if "sender" in value:
        kind, (texts, strange) = "message", claude_ai.texts_of(value, memkit_calls)
    else:
        kind = string(mapping(value.get("content")).get("content_type"))
        texts, strange = chatgpt.texts_of(value, parent)
    entry_id = identifier(value.get("id")) or identifier(value.get("uuid")) or digest(message.raw)
    entry = Entry(message.offset, 0, message.raw, session, kind, texts, entry_id, time_ms=_time_ms(message))
    entry.model = identifier(mapping(value.get("metadata")).get("model_slug"))
    return entry, strange


def _time_ms(message: Message | None) -> int | None:
    value = message.value or {} if message else {}
    return time_ms(value.get("create_time") or value.get("created_at"), unit_ms=1000)


def _chatgpt_tree(document: Document) -> Tree:
    nodes: dict[str, Any] = mapping(document.outline.get("mapping"))
    listed_by = {
        child: key
        for key, node in nodes.items()
        for child in sequence(mapping(node).get("children"))
        if type(child) is str
    }
    return {
        key: (
            identifier(mapping(node).get("parent")) or listed_by.get(key),
            document.message_at(mapping(node).get("message")),
        )
        for key, node in nodes.items()
    }


def _claude_tree(document: Document) -> Tree:
    tree: Tree = {}
    previous = None
    for n, message in enumerate(document.messages):
        value = message.value or {}
        uuid = identifier(value.get("uuid"))
        key = uuid if uuid and uuid not in tree else f"#{n}"
        parent = identifier(value.get("parent_message_uuid"))
        # Without a known parent, a message follows the one before it, unless it says that it is a root.
        is_root = parent is not None and parent.startswith("00000000-")
        tree[key] = (parent if parent in tree else None if is_root else previous, message)
        previous = key
    return tree


def _ancestry(tree: Tree, leaf: str | None) -> set[str]:
    keys = set()
    while leaf in tree and leaf is not None and leaf not in keys:
        keys.add(leaf)
        leaf = tree[leaf][0]
    return keys


def _reading_order(tree: Tree, current: set[str]) -> Iterator[str]:
    """Depth first. The current branch is read whole before the others, so its neighbours are true."""
    ordered = sorted(tree, key=lambda key: (key not in current, _time_ms(tree[key][1]) or 0, key))
    children: dict[str | None, list[str]] = {}
    for key in ordered:
        parent = tree[key][0]
        children.setdefault(parent if parent in tree else None, []).append(key)
    seen = set()
    # Nodes in a cycle hang from no root, so every node is a start of last resort.
    stack = [*reversed(ordered), *reversed(children.get(None, []))]
    while stack:
        if (key := stack.pop()) not in seen:
            seen.add(key)
            yield key
            stack.extend(reversed(children.get(key, [])))
