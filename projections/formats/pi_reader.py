"""Pi and OMP: a header, then a tree of entries."""

from collections.abc import Iterable

import msgspec
from msgspec import UNSET, field

from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Session
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.pi_records import Message, Record
from memkit.projections.formats.pi_texts import Content
from memkit.projections.formats.texts import add_message, add_title, unknown
from memkit.projections.formats.values import digest, identifier, string, time_ms
from memkit.store.patterns import lazy

# OMP keeps side files and subagents in a folder that it names after their session: `<time>_<id>`.
_SESSION_FOLDER = lazy(r"(?:.*?/)??[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9-]+Z?_[^/]+(?=/)")
_TITLED = ("session", "title", "session_info", "title_change")
# Kinds that hold only settings, an extension's state, the client's own prompting, or copies.
_NOISE = frozenset(
    """model_change thinking_level_change service_tier_change mode_change custom usage model_usage label
    context_edit reset_boundary ttsr_injection credential_pin session_init mcp_tool_selection""".split()
)


def owner_of(path: str) -> str | None:
    if found := _SESSION_FOLDER.match(path):
        return f"{found[0]}.jsonl"
    folder = path.rpartition("/")[0]
    return f"{folder}.jsonl" if folder and path.endswith(".bash.log") else None


def session_in(path: str) -> str:
    return stem_of(path).partition("_")[2] or stem_of(path)


class State(LineState):
    session: Session | None = None
    folder: str | None = None
    # OMP's title comes before the header that names its session.
    early_title: Entry | None = None
    memkit_calls: list[str] = field(default_factory=list)
    # After the entry `previous`, the model was to go on from a tool's result.
    is_mid_turn: bool = False


class PiReader(LineReader[Record, State]):
    links_in_record = True
    decoder = msgspec.json.Decoder(Record)
    state_type = State

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, kind, message, entry_id = self.state, string(record.type), record.body, identifier(record.id)
        content = Content(state.memkit_calls)
        texts = content.texts
        if kind == "session":
            self._begin(record)
        if kind in ("message", "custom_message"):
            content.add(message, "message." if kind == "message" else "", entry_id or digest(raw))
        elif kind in _TITLED:
            by_user = kind == "session_info" or "user" in (record.source, record.title_source)
            add_title(texts, "name", record.name, by_user=by_user)
            add_title(texts, "title", record.title, by_user=by_user)
        elif kind in ("compaction", "branch_summary"):
            add_message(texts, "summary", record.summary, "summary")
        elif kind not in _NOISE:
            content.unknown += unknown(kind, raw)
        found: list[Found] = [*content.unknown]
        in_tree = entry_id and record.parent_id is not UNSET
        session = state.session or self._session_named(None)
        if texts or content.actions or in_tree:
            entry = Entry(offset, line, raw, session, kind, texts, entry_id or digest(raw))
            entry.time_ms = time_ms(record.timestamp) or time_ms(message.timestamp)
            entry.folder, entry.actions, entry.model = (
                state.folder,
                content.actions,
                identifier(message.model),
            )
            if in_tree:
                entry.parent = identifier(record.parent_id)
            else:
                entry.branch = "current"
            if kind == "compaction":
                entry.compacts, entry.first_kept = True, identifier(record.first_kept_entry_id)
            if kind == "title" and state.session is None:
                state.early_title = entry
                return ()
            self._follow_turn(entry, message)
            found.append(entry)
        if kind == "session" and (early := state.early_title):
            early.session, early.folder, state.early_title = session, state.folder, None
            found.append(early)
        return found

    def reread(self, raw: bytes) -> Entry | None:
        reader, record = PiReader(self.path), self.parse(raw)
        found = [*reader.read(record, raw, 0, 1), reader.state.early_title] if record else []
        return next((entry for entry in found if isinstance(entry, Entry)), None)

    def _follow_turn(self, entry: Entry, message: Message) -> None:
        """Pi does not mark a steering message. A turn ends with a reply, even when it is aborted."""
        state = self.state
        is_mid_turn = state.is_mid_turn and (bool(entry.branch) or entry.parent == state.previous)
        # OMP, which attributes its messages, does mark them.
        if is_mid_turn and message.role == "user" and not message.attribution:
            for text in entry.texts:
                text.use = ""
        state.is_mid_turn = message.role == "toolResult" or (is_mid_turn and message.role != "assistant")
        state.previous = entry.id

    def _begin(self, header: Record) -> None:
        self.state.session = self._session_named(identifier(header.id), string(header.parent_session))
        self.state.folder = string(header.cwd) or None

    def _session_named(self, session_id: str | None, parent: str = "") -> Session:
        stem = stem_of(self.path)
        session_id = session_id or stem.rpartition("_")[2] or stem
        if owner := owner_of(self.path):
            # A fork copies the folder, so only the header tells which session started the subagent.
            named = owner_of(parent.replace("\\", "/").removesuffix(".jsonl") + "/")
            return Session(session_id, stem, started_by=identifier(session_in(named or owner)))
        # The parent is named by its id or by its path.
        return Session(session_id, forked_from=identifier(stem_of(parent).rpartition("_")[2]))
