"""Codex rollouts: paginated, legacy and bare lines, and the single document that came before them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import field

from memkit.projections.formats.codex_layers import Layers
from memkit.projections.formats.codex_texts import event_texts, item_texts, summary_texts
from memkit.projections.formats.documents import Document, DocumentReader
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Reader, Revert, Session, Text
from memkit.projections.formats.origin import Origin, folders_in_literals, json_key, stem_of
from memkit.projections.formats.texts import between, mark_repeats, note_call
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    identifier,
    mapping,
    string,
    strings_of,
    time_ms,
)

_TURNS_MAX = 256
_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")
_UUID_CHARACTERS = 36
_REPOSITORY = json_key(b"repository_url", rb'"((?:[^"\\\n]|\\/){1,2048}+)"')
_OLD_FOLDER = (
    rb'<environment_context>(?:\\n|\s)*+(?:<cwd>|Current working directory: )((?:[^"\\<]|\\[^n]){1,4096}+)'
)


class Codex(Origin):
    name, title = "codex", "Codex"
    names_repository = True
    link_key = b'"payload"'
    header = json_key(b"type", b'"session_meta"') + b"|" + json_key(b"instructions")
    shape = (
        json_key(b"record_type|instructions")
        + b"|"
        + json_key(b"type", b'"(?:session_meta|response_item|event_msg|turn_context|(?:in|out)put_text)"')
    )

    def roots(self, home: Home) -> Iterator[Root]:
        folder = home.chosen("CODEX_HOME") or f"{home.folder}/.codex"
        yield Root(self.name, f"{folder}/sessions")
        yield Root(self.name, f"{folder}/archived_sessions", main_folder=f"{folder}/sessions")

    def may_be_transcript(self, path: str) -> bool:
        is_document = stem_of(path).startswith("rollout-") and path.endswith(".json")
        return is_document or super().may_be_transcript(path)

    def session_in(self, path: str) -> str:
        return _session_in(path)

    def folders_named(self, data: bytes) -> list[str]:
        older = (b'"%b"' % folder[1] for folder in re.finditer(_OLD_FOLDER, data))
        return super().folders_named(data) or folders_in_literals(older)

    def repository_named(self, head: bytes) -> str | None:
        found = re.search(_REPOSITORY, head.partition(b"\n")[0])
        return found[1].replace(b"\\/", b"/").decode(errors="replace") if found else None

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return CodexDocumentReader(path) if path.endswith(".json") else CodexReader(path, state)

    def generation(self, first_record: Object) -> int:
        return 2 if "ordinal" in first_record else 1 if "payload" in first_record else 0

    def is_same_record(self, one: Entry, other: Entry) -> bool:
        # An id changes with its line, so the time and kind tell which record it is.
        return (one.time_ms, one.kind) == (other.time_ms, other.kind)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["codex", "resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        dated = re.match(r"rollout-([0-9]{4})-([0-9]{2})-([0-9]{2})", name)
        return list(dated.groups()) if dated else []

    def continued_session(self, head: bytes) -> str | None:
        base = re.search(
            rb'"history_base"\s*:\s*\{[^{}]*"thread_id"\s*:\s*"([\w-]{8,})"', head.partition(b"\n")[0]
        )
        return base[1].decode() if base else None

    def why_still_held(self, root: Path, file: Path) -> str | None:
        aside = {
            "resume": file.with_name(f"{file.name}.zst"),
            "unarchive": root.parent / "archived_sessions" / file.name,
        }
        for verb, held in aside.items():
            if held.exists():
                return f"Codex still has this conversation, as {held}. Use `codex {verb}` with its id."
        return None


def _session_in(path: str) -> str:
    stem = stem_of(path)
    return stem.partition("_")[0][-_UUID_CHARACTERS:] if stem.startswith("rollout-") else stem


class State(LineState):
    session: Session | None = None
    folder: str | None = None
    # Whether records are wrapped in `{type, payload}`, and whether any event has held a message.
    wrapped: bool = False
    has_events: bool = False
    # Until a reply has come, a file without events may only be young.
    has_replies: bool = False
    # A subagent's file starts with a copy of its parent's history.
    own_from_ordinal: int = 0
    memkit_calls: list[str] = field(default_factory=list)
    open_script: str | None = None
    layers: Layers = field(default_factory=Layers)
    # A message item, kept back until the next record shows whether it has a better copy.
    held: Entry | None = None
    # The entry before each recent prompt, to which a rollback returns.
    turns: list[str | None] = field(default_factory=list)


class CodexReader(LineReader[Object, State]):
    links_in_record = False
    decoder = OBJECT
    state_type = State

    def reread(self, raw: bytes) -> Entry | None:
        if (record := self.parse(raw)) is None:
            return None
        reader = CodexReader(self.path)
        found = [*reader.read(record, raw, 0, 1), reader.state.held]
        return next((entry for entry in found if isinstance(entry, Entry)), None)

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, layer = self.state, record.get("type")
        payload = mapping(record.get("payload"))
        kind = payload.get("type")
        if payload:
            state.wrapped = True
        if layer == "response_item":
            texts = self._item_texts(payload, "payload.")
        elif layer == "event_msg":
            texts = event_texts(payload)
        elif layer == "compacted":
            kind, texts = layer, summary_texts(payload)
        elif layer == "session_meta":
            return self.begin(payload)
        elif state.wrapped:
            if layer == "turn_context" or not state.folder:
                state.folder = string(payload.get("cwd")) or state.folder
            return ()
        elif layer is None:
            return self.begin(record) if "id" in record else ()
        else:
            kind, texts = layer, self._item_texts(record, "")
        if kind in _TURN_ENDS:
            state.layers.calls.clear()
            return self._release(None)
        if not texts and kind not in ("compacted", "thread_rolled_back"):
            return ()
        entry = Entry(offset, line, raw, self._session(), string(kind), texts, f"line-{line}-{digest(raw)}")
        entry.time_ms, entry.folder = time_ms(record.get("timestamp")), state.folder
        entry.compacts = kind == "compacted"
        return self._place(entry, record, payload)

    def begin(self, meta: Object) -> Iterable[Revert]:
        state = self.state
        thread = identifier(meta.get("id")) or identifier(meta.get("session_id"))
        if state.session:
            # A legacy fork goes on with a copy of its parent's file.
            if thread != state.session.id and not state.session.forked_from:
                state.session = Session(state.session.id, state.session.agent, thread)
            return ()
        agent = ""
        if meta.get("thread_source") == "subagent" or "subagent" in mapping(meta.get("source")):
            agent = identifier(meta.get("agent_nickname")) or "subagent"
        state.session = Session(thread or self._session().id, agent, identifier(meta.get("forked_from_id")))
        state.folder = string(meta.get("cwd")) or None
        if type(start := meta.get("subagent_history_start_ordinal")) is int and 0 < start < 1 << 62:
            state.own_from_ordinal = start
        base = mapping(meta.get("history_base"))
        segment, end = identifier(base.get("thread_id")), base.get("end_byte_offset")
        continues = segment == thread or f"{thread}_" in stem_of(self.path)
        if segment and continues and type(end) is int and 0 <= end < 1 << 62:
            return (Revert(state.session, segment, end),)
        return ()

    def _session(self) -> Session:
        return self.state.session or Session(_session_in(self.path))

    def _item_texts(self, item: Object, at: str) -> list[Text]:
        state = self.state
        if item.get("type") == "custom_tool_call":
            state.open_script = identifier(item.get("call_id"))
        elif item.get("type") == "custom_tool_call_output":
            state.open_script = None
        elif state.folder is None and item.get("role") == "user":
            for _, text in strings_of(item.get("content"), ""):
                if text.startswith("<environment_context>"):
                    older = text.partition("Current working directory: ")[2].partition("\n")[0]
                    state.folder = between(text, "<cwd>", "</cwd>") or older or None
        return item_texts(item, at, state.memkit_calls)

    def _place(self, entry: Entry, record: Object, payload: Object) -> list[Found]:
        """Link the entry, and settle which copy of each text counts."""
        state, layer = self.state, record.get("type")
        is_event = layer == "event_msg"
        role = entry.texts[0].role if entry.texts and entry.texts[0].channel == "message" else None
        held = state.held
        found = self._release(entry if is_event or entry.compacts else None) if held else []
        announces = held is not None and held.texts[0].role == role == "user" and is_event
        entry.parent, state.previous = state.previous, entry.id
        ordinal = record.get("ordinal")
        if type(ordinal) is int and ordinal < state.own_from_ordinal:
            mark_repeats(entry.texts)
        elif state.wrapped and not announces:
            for text in entry.texts:
                text.repeat = state.layers.is_repeat(text, is_event)
        is_new = role is not None and not any(text.repeat for text in entry.texts)
        if role == "user" and is_new and not announces:
            state.turns.append(entry.parent)
            del state.turns[:-_TURNS_MAX]
        if entry.kind == "thread_rolled_back" and type(count := payload.get("num_turns")) is int:
            for _ in range(min(count, len(state.turns))):
                entry.parent = state.turns.pop()
        if is_event:
            state.has_events |= role is not None
            if state.open_script and any(map(_is_memkit_call, entry.texts)):
                # The script that made the call prints the result again, under its own id.
                note_call(state.memkit_calls, state.open_script)
        elif layer == "response_item" and is_new:
            state.has_replies |= role == "assistant"
            if state.has_events or not state.has_replies:
                state.held = entry
                return found
        found.append(entry)
        return found

    def _release(self, successor: Entry | None) -> list[Found]:
        """A prompt is better cited from its event, and a summary from its `compacted` record."""
        state = self.state
        if (held := state.held) is None:
            return []
        state.held = None
        better = "\n".join(text.text for text in successor.texts) if successor else ""
        roles = ("summary", held.texts[0].role)
        if successor and successor.texts and successor.texts[0].role in roles:
            position = 0
            for text in held.texts:
                if (start := better.find(text.text.strip(), position)) < 0:
                    break
                text.repeat, position = True, start + len(text.text.strip())
                state.layers.forget_item(text)
        return [held]


def _is_memkit_call(text: Text) -> bool:
    return text.echo and (text.channel == "tool_call" or text.part.startswith("payload.item.result"))


class CodexDocumentReader(DocumentReader):
    """`rollout-*.json`: `{session, items}`."""

    links_in_record = False

    def read(self, document: Document) -> Iterator[Found]:
        items = CodexReader(self.path)
        items.begin(mapping(document.outline.get("session")))
        for message in document.messages:
            if record := message.value:
                yield from items.read(record, message.raw, message.offset, self.next_line())

    def recognises(self, outline: Object) -> bool:
        return "items" in outline

    def reread(self, raw: bytes) -> Entry | None:
        return CodexReader(self.path).reread(raw)
