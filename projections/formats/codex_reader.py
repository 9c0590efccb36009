"""A Codex rollout: a line of records, in which most things are logged both as an item and as an event."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import field
from msgspec.structs import replace

from memkit.projections.formats.codex_layers import LastMessage, Layers
from memkit.projections.formats.codex_records import Payload, Record
from memkit.projections.formats.codex_texts import Content
from memkit.projections.formats.documents import Document, DocumentReader
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Retraction, Revert, Session
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import between, mark_repeats, note_call, unknown
from memkit.projections.formats.values import (
    Object,
    decode,
    digest,
    identifier,
    mapping,
    string,
    strings_of,
    time_ms,
)

_TURNS_MAX = 256
_UUID_CHARACTERS = 36
_PAYLOAD = msgspec.json.Decoder(Payload)
_LAYERS = ("response_item", "event_msg", "compacted", "session_meta")
_MARKS = frozenset(
    """task_started turn_started task_complete turn_complete turn_aborted entered_review_mode
    exited_review_mode EnteredReviewMode ExitedReviewMode""".split()
)
# Kinds that hold only the client's bookkeeping, its own prompting, or copies of what other records hold.
_NOISE = frozenset(
    """world_state token_usage_record security_risk_score dynamic_tools_updated
    inter_agent_communication_metadata additional_tools tool_search_output ghost_snapshot
    configuration_update compaction compaction_summary compaction_trigger context_compaction token_count
    thread_settings_applied thread_goal_updated thread_queue_changed context_compacted undo_completed
    session_configured error warning stream_error guardian_assessment injected_message item_started
    turn_diff plan_update web_search_end image_generation_end view_image_tool_call dynamic_tool_call_request
    dynamic_tool_call_response collab_agent_interaction_end collab_waiting_end collab_close_end
    collab_resume_end HookPrompt DynamicToolCall FunctionCallOutput WebSearch ImageView ImageGeneration
    Extension ContextCompaction""".split()
)


def session_in(path: str) -> str:
    stem = stem_of(path)
    return stem.partition("_")[0][-_UUID_CHARACTERS:] if stem.startswith("rollout-") else stem


class State(LineState):
    session: Session | None = None
    folder: str | None = None
    model: str | None = None
    git_branch: str | None = None
    # A subagent's file starts with a copy of its parent's history.
    own_from_ordinal: int = 0
    memkit_calls: list[str] = field(default_factory=list)
    open_script: str | None = None
    layers: Layers = field(default_factory=Layers)
    last_message: LastMessage | None = None
    # Files that do not mark their turns are always `between` them.
    turn: Literal["between", "started", "prompted"] = "between"
    # The entry before each recent prompt, to which a rollback returns.
    turns: list[str | None] = field(default_factory=list)
    # During a review, events are written twice. Then this names the texts of the last one.
    review_event: str | None = None


class CodexReader(LineReader[Record, State]):
    links_in_record = False
    decoder = msgspec.json.Decoder(Record)
    state_type = State

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, layer, payload = self.state, string(record.type), record.payload
        if type(payload) is not Payload:
            if layer in _LAYERS or (payload := decode(_PAYLOAD, raw)) is None:
                return ()
            if record.type is None:
                return self.begin(payload) if payload.id is not None else ()
            layer = "bare"
        elif layer == "session_meta":
            return self.begin(payload)
        elif layer == "turn_context":
            state.folder, state.model = string(payload.cwd) or state.folder, identifier(payload.model)
            return ()
        inner = (
            payload.item if payload.type == "item_completed" and type(payload.item) is Payload else payload
        )
        kind = string(inner.type) if layer in ("response_item", "event_msg", "bare") else layer
        if kind in _NOISE:
            return ()
        if kind in _MARKS:
            self._mark(kind)
            return ()
        content = Content(state.memkit_calls, record.ordinal is not None)
        if layer in ("response_item", "bare"):
            self._note_item(payload)
            is_known = content.add_item(payload, "" if layer == "bare" else "payload.")
        elif layer == "event_msg":
            is_known = content.add_event(payload) if inner is payload else content.add_completed(inner)
        elif layer == "compacted":
            is_known = content.add_summary(payload)
        else:
            is_known = layer == "inter_agent_communication" and content.add_mail(payload, "payload.")
        if content.calls_memkit:
            # The script that made the call prints the result again, under its own id.
            note_call(state.memkit_calls, state.open_script)
        if not (content.texts or content.actions or kind in ("compacted", "thread_rolled_back")):
            return () if is_known else unknown(kind if layer in (kind, "bare") else f"{layer}/{kind}", raw)
        kind = string(payload.type) if layer == "event_msg" else kind
        entry = Entry(offset, line, raw, self._session(), kind, content.texts, f"line-{line}-{digest(raw)}")
        entry.time_ms, entry.folder, entry.actions = time_ms(record.timestamp), state.folder, content.actions
        entry.compacts, entry.model, entry.git_branch = layer == "compacted", state.model, state.git_branch
        if kind == "thread_name_updated":
            entry.branch = "current"
            return (entry,)
        entry.parent, state.previous = state.previous, entry.id
        if kind == "thread_rolled_back" and type(payload.num_turns) is int:
            for _ in range(min(payload.num_turns, len(state.turns))):
                entry.parent = state.turns.pop()
        if type(record.ordinal) is int and record.ordinal < state.own_from_ordinal:
            mark_repeats(entry.texts)
            entry.actions = []
            return (entry,)
        return self._settle_copies(entry, layer) if entry.texts else (entry,)

    def begin(self, meta: Payload) -> Iterable[Revert]:
        state = self.state
        thread = identifier(meta.id) or identifier(meta.session_id)
        if state.session:
            # A legacy fork goes on with a copy of its parent's file.
            if thread != state.session.id and not state.session.forked_from:
                state.session = replace(state.session, forked_from=thread)
            return ()
        state.session = Session(thread or self._session().id, forked_from=identifier(meta.forked_from_id))
        if meta.thread_source == "subagent" or "subagent" in mapping(meta.source):
            spawn = mapping(mapping(mapping(meta.source).get("subagent")).get("thread_spawn"))
            parents = map(identifier, (meta.parent_thread_id, spawn.get("parent_thread_id"), meta.session_id))
            state.session = replace(
                state.session,
                agent=identifier(meta.agent_nickname) or "subagent",
                started_by=next((parent for parent in parents if parent and parent != thread), None),
            )
        state.folder, state.git_branch = string(meta.cwd) or None, identifier(mapping(meta.git).get("branch"))
        if type(start := meta.subagent_history_start_ordinal) is int and 0 < start < 1 << 62:
            state.own_from_ordinal = start
        base = mapping(meta.history_base)
        segment, end = identifier(base.get("thread_id")), base.get("end_byte_offset")
        continues = segment == thread or f"{thread}_" in stem_of(self.path)
        if segment and continues and type(end) is int and 0 <= end < 1 << 62:
            return (Revert(state.session, segment, end),)
        return ()

    def _session(self) -> Session:
        return self.state.session or Session(session_in(self.path))

    def _mark(self, kind: str) -> None:
        state = self.state
        if "review" in kind.lower():
            state.review_event = "" if kind.lower().startswith("entered") else None
        elif kind.endswith("_started"):
            state.turn = "started"
        else:
            state.turn, state.last_message, state.review_event = "between", None, None
            state.layers.calls.clear()

    def _note_item(self, item: Payload) -> None:
        state = self.state
        if item.type == "custom_tool_call":
            state.open_script = identifier(item.call_id)
        elif item.type == "custom_tool_call_output":
            state.open_script = None
        elif state.folder is None and item.role == "user":
            for _, text in strings_of(item.content, ""):
                if text.startswith("<environment_context>"):
                    older = text.partition("Current working directory: ")[2].partition("\n")[0]
                    state.folder = between(text, "<cwd>", "</cwd>") or older or None

    def _settle_copies(self, entry: Entry, layer: str) -> Iterable[Found]:
        """Decide which copy of each text counts, and whether the person's words begin a turn."""
        state, texts, is_event = self.state, entry.texts, layer == "event_msg"
        if is_event and state.review_event is not None:
            before, state.review_event = state.review_event, digest(texts[0].text.encode())
            if before == state.review_event and texts[0].channel in ("message", "reasoning"):
                mark_repeats(texts)
                return (entry,)
        last = state.last_message
        replaced = last if last and last.is_replaced_by(entry, is_event) else None
        if replaced:
            state.layers.forget(replaced.offset)
        elif layer != "bare":
            for text in texts:
                text.repeat = state.layers.is_repeat(text, is_event, entry.offset)
        if all(text.repeat for text in texts):
            return (entry,)
        state.last_message = None
        if texts[0].channel == "message":
            is_typed = any(text.use == "prompt" for text in texts)
            is_mid_turn = is_typed and self._take_prompt(entry, replaced)
            if (texts[0].role == "assistant" or not is_event) and not texts[0].call:
                state.last_message = LastMessage.of(
                    entry, is_event=is_event, is_typed=is_typed, is_mid_turn=is_mid_turn
                )
        return (Retraction(replaced.offset), entry) if replaced else (entry,)

    def _take_prompt(self, entry: Entry, replaced: LastMessage | None) -> bool:
        """True if it came in mid-turn. A rollback counts it even then."""
        state = self.state
        if replaced and replaced.is_typed:
            is_mid_turn = replaced.is_mid_turn
        else:
            is_mid_turn = state.turn == "prompted"
            state.turn = "between" if state.turn == "between" else "prompted"
            state.turns.append(entry.parent)
            del state.turns[:-_TURNS_MAX]
        for text in entry.texts if is_mid_turn else ():
            text.use = ""
        return is_mid_turn


class CodexDocumentReader(DocumentReader):
    """`rollout-*.json`: `{session, items}`."""

    links_in_record = False

    def read(self, document: Document) -> Iterator[Found]:
        items = CodexReader(self.path)
        header = mapping(document.outline.get("session"))
        items.begin(Payload(id=header.get("id"), cwd=header.get("cwd")))
        for message in document.messages:
            if message.value and (record := items.parse(message.raw)):
                yield from items.read(record, message.raw, message.offset, self.next_line())

    def recognises(self, outline: Object) -> bool:
        return "items" in outline

    def reread(self, raw: bytes) -> Entry | None:
        return CodexReader(self.path).reread(raw)
