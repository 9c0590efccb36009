"""Cline's lists of messages, which have the blocks of Anthropic's API."""

import posixpath
from collections.abc import Iterator
from typing import Any

import msgspec

from memkit.projections.formats import cline_tools
from memkit.projections.formats.documents import Document, DocumentReader
from memkit.projections.formats.model import Entry, Found, Session, Text, Unknown, Use
from memkit.projections.formats.texts import (
    add_images,
    add_message,
    add_output,
    add_reasoning,
    mark_repeats,
    unknown,
    without_blocks,
)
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
from memkit.store.patterns import lazy

MESSAGES, COMPACTION = ".messages.json", ".compaction.json"

_OWN_NAME = lazy(r"[0-9]{13}_[a-z0-9]+(?=\.)")
_TAG = lazy(r'<user_(?:input|command)\b(?: slash="([^"<>]*+)")?[^<>]*+>|</user_(?:input|command)>')
_FROM_CLIENT = ("[TASK RESUMPTION]", "[SYSTEM]", "The user approved switching to act mode.")
_TEAM_OPENING = "spawn a team of agents for the following task:"
_WORDLESS_BLOCKS = ("text", "image", "redacted_thinking")


def session_of(path: str) -> str:
    """A session's folder is named after it, and so are its own files, should the folder be the root."""
    folder, name = posixpath.split(path)
    own = _OWN_NAME.match(name)
    return (
        own[0] if own else posixpath.basename(folder) or name.removesuffix(MESSAGES).removesuffix(COMPACTION)
    )


class ClineReader(DocumentReader):
    links_in_record = False

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        session, stem = (
            session_of(path),
            posixpath.basename(path).removesuffix(MESSAGES).removesuffix(COMPACTION),
        )
        self._session = Session(session, "" if stem == session else stem)
        self._memkit_calls: list[str] = []

    def recognises(self, outline: Object) -> bool:
        return "messages" in outline

    def read(self, document: Document) -> Iterator[Found]:
        # A subagent's file tells its session even if it was moved away from it.
        if starter := identifier(mapping(document.outline.get("origin")).get("parentThreadId")):
            self._session = Session(starter, self._session.agent or self._session.id)
        previous, updated_ms = None, time_ms(document.outline.get("updated_at"))
        for message in document.messages:
            if not message.value:
                continue
            entry, unknowns = self._entry(message.value, message.raw)
            entry.offset, entry.line, entry.parent, previous = (
                message.offset,
                self.next_line(),
                previous,
                entry.id,
            )
            if self.path.endswith(COMPACTION):
                # This is what the model is sent from now on: a summary, and copies of the last messages.
                if not entry.compacts:
                    mark_repeats(entry.texts)
                entry.time_ms = entry.time_ms or updated_ms
            yield from unknowns
            yield entry

    def reread(self, raw: bytes) -> Entry | None:
        message = decode(OBJECT, raw)
        return ClineReader(self.path)._entry(message, raw)[0] if message else None

    def _entry(self, message: Object, raw: bytes) -> tuple[Entry, list[Unknown]]:
        role, content, metadata = (
            string(message.get("role")),
            message.get("content"),
            mapping(message.get("metadata")),
        )
        entry = Entry(0, 0, raw, self._session, role, [], identifier(message.get("id")) or digest(raw))
        entry.branch, entry.model = "current", identifier(mapping(message.get("modelInfo")).get("id"))
        entry.time_ms = time_ms(message.get("ts") or metadata.get("generatedAt"))
        if role not in ("user", "assistant", "tool"):
            return entry, [*unknown(role, raw)]
        entry.compacts = metadata.get("kind") in ("compaction_summary", "compaction")
        # Reminders, errors and the context from hooks are filed as messages too.
        is_clients = bool(
            metadata.get("kind") or metadata.get("displayRole") in ("system", "status", "error")
        )
        unknowns: list[Unknown] = []
        for part, block in _blocks(content):
            text = string(block.get("text"))
            if entry.compacts:
                add_message(
                    entry.texts,
                    part,
                    text,
                    "summary",
                    unwrapped=text.removeprefix("Context summary:").strip() or None,
                )
            elif role == "assistant":
                add_message(entry.texts, part, text, "system" if is_clients else "assistant")
            else:
                _add_prompt(entry.texts, part, text, is_clients)
            if not self._add_block(entry, part.removesuffix(".text"), block):
                unknowns += unknown(f"{role}/{string(block.get('type'))}", msgspec.json.encode(block))
        if role == "user":
            add_images(entry.texts, "content", content, "system" if is_clients else "user")
        return entry, unknowns

    def _add_block(self, entry: Entry, part: str, block: Object) -> bool:
        """False if the kind is not known."""
        kind = block.get("type")
        if kind == "thinking":
            add_reasoning(entry.texts, f"{part}.thinking", block.get("thinking"))
        elif kind == "file":
            add_output(entry.texts, f"{part}.content", block.get("content"), False)
        elif kind == "tool_use":
            cline_tools.add_use(entry, f"{part}.input", block, self._memkit_calls)
        elif kind == "tool_result":
            cline_tools.add_result(entry, f"{part}.content", block, self._memkit_calls)
        else:
            return kind in _WORDLESS_BLOCKS
        return True


def _blocks(content: Any) -> list[tuple[str, Object]]:
    """Each block, with the part that its text would have."""
    if type(content) is str:
        return [("content", {"type": "text", "text": content})]
    return [(f"content.{n}.text", mapping(block)) for n, block in enumerate(sequence(content))]


def _add_prompt(texts: list[Text], part: str, text: str, is_clients: bool) -> None:
    typed = without_blocks(_TAG.sub("", text), "mode_notice").strip()
    if command := next((tag[1] for tag in _TAG.finditer(text) if tag[1]), None):
        typed = f"/{command} {typed.removeprefix(_TEAM_OPENING).strip()}".strip()
    if typed:
        is_typed = not is_clients and not typed.startswith(_FROM_CLIENT)
        use: Use = "prompt" if is_typed and not texts else ""
        add_message(
            texts,
            part,
            text,
            "user" if is_typed else "system",
            use=use,
            unwrapped=None if typed == text else typed,
        )
