"""Claude Code: a tree of `user` and `assistant` records, with other records as links."""

import re
from collections.abc import Iterable

import msgspec
from msgspec import field

from memkit.projections.formats.claude_queue import Queue
from memkit.projections.formats.claude_records import Progress, Record
from memkit.projections.formats.claude_texts import Content, Echoes
from memkit.projections.formats.claude_tree import Linker, Links
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Session, Text
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import add_images, add_message, add_title, mark_repeats, unknown
from memkit.projections.formats.values import digest, identifier, mapping, string, strings_of, time_ms

_WAITING_MAX = 32
# Kinds that hold only the client's bookkeeping, its own prompting, or copies of what other records hold.
_NOISE = frozenset(
    """file-history-snapshot last-prompt call-started api-request api-request-blob api-request-route
    api-request-shape agent-name agent-color agent-setting atis-latch tools-used cost-state mode tag pr-link
    permission-mode attribution-snapshot worktree-state content-replacement
    system/api_error system/compact_boundary system/microcompact_boundary system/stop_hook_summary
    system/turn_duration system/informational system/bridge_status system/memory_saved
    attachment/environment attachment/model attachment/date attachment/date_change attachment/session_context
    attachment/skill_listing attachment/invoked_skills attachment/agent_listing_delta
    attachment/deferred_tools_delta attachment/deferred_tools_record attachment/mcp_instructions_delta
    attachment/prompt_snapshot attachment/remote_session_change attachment/edited_text_file
    attachment/compact_file_reference attachment/file attachment/directory attachment/nested_memory
    attachment/diagnostics attachment/opened_file_in_ide attachment/selected_lines_in_ide
    attachment/command_permissions attachment/plan_mode attachment/plan_mode_exit attachment/auto_mode
    attachment/plan_file_reference attachment/output_style""".split()
)


def owner_of(path: str) -> str | None:
    found = re.match(r"(.+?)/(?:subagents|tool-results)/", path, re.DOTALL)
    return f"{found[1]}.jsonl" if found else None


class State(LineState):
    folder: str | None = None
    family: str | None = None
    first_kept: str | None = None
    links: Links = field(default_factory=Links)
    echoes: Echoes = field(default_factory=Echoes)
    # The latest title of each kind. The client writes it again and again.
    titles: dict[str, str] = field(default_factory=dict)
    # Summaries by the entry that they sum up. Until it turns up, each may be another conversation's.
    summaries: dict[str, Entry] = field(default_factory=dict)
    queue: Queue = field(default_factory=Queue)


class ClaudeCodeReader(LineReader[Record, State]):
    links_in_record = True
    decoder = msgspec.json.Decoder(Record)
    state_type = State

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path, state)
        self._stem = stem_of(path)
        self._is_subagent = self._stem.startswith("agent-")
        self._session = Session(self._stem, forked_from=self.state.family)
        self._linker = Linker(self.state.links)

    def reread(self, raw: bytes) -> Entry | None:
        record = self.parse(raw)
        if record and record.type == "summary":
            return self._title(record, raw, 0, 1)
        found = ClaudeCodeReader(self.path).read(record, raw, 0, 1) if record else ()
        return next((entry for entry in found if isinstance(entry, Entry)), None)

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, kind = self.state, record.type
        if kind == "progress":
            # These hang off old entries, and later ones off them: as links they would fake a rewind.
            return self._nested(record, raw, offset, line)
        if kind in ("custom-title", "ai-title", "summary"):
            return self._titled(record, self._title(record, raw, offset, line))
        content = Content(record, state.echoes)
        found: list[Found] = [*content.unknown]
        if kind not in ("user", "assistant"):
            found += self._add_other(content, record, raw)
        uuid, texts = identifier(record.uuid), content.texts
        if not texts and not (uuid and (kind in ("user", "assistant") or b'"parentUuid"' in raw)):
            return found
        entry = self._entry(record, content, raw, offset, line)
        entry.parent = identifier(record.parent_uuid) or identifier(record.logical_parent_uuid)
        if uuid and self._linker.is_written_again(entry):
            mark_repeats(texts)
            entry.branch = "current"
            return [*found, entry]
        if texts and kind != "assistant" and not texts[-1].call and not entry.session.agent:
            found += state.queue.follow(entry)
        if not uuid or (record.is_sidechain and not self._is_subagent):
            entry.branch = "current"
        else:
            self._linker.link(entry, identifier(record.body.id))
        if record.is_compact_summary:
            entry.compacts, entry.first_kept, state.first_kept = True, state.first_kept, None
        found.append(entry)
        if state.summaries and (summary := state.summaries.pop(entry.id, None)):
            found += self._titled(record, summary)
        return found

    def _entry(self, record: Record, content: Content, raw: bytes, offset: int, line: int) -> Entry:
        state, texts = self.state, content.texts
        session = self._session_of(record, texts)
        entry = Entry(
            offset, line, raw, session, string(record.type), texts, identifier(record.uuid) or digest(raw)
        )
        entry.folder = state.folder = string(record.cwd) or state.folder
        entry.time_ms, entry.actions = time_ms(record.timestamp), content.actions
        entry.git_branch = identifier(record.git_branch)
        if (model := record.body.model) != "<synthetic>":
            entry.model = identifier(model)
        return entry

    def _add_other(self, content: Content, record: Record, raw: bytes) -> Iterable[Found]:
        state, texts, attachment = self.state, content.texts, mapping(record.attachment)
        kind = "/".join(filter(None, map(string, (record.type, record.subtype or attachment.get("type")))))
        if kind == "attachment/queued_command":
            for part, text in strings_of(attachment.get("prompt"), "attachment.prompt"):
                content.add_typed(part, text, attachment.get("origin") or record.origin)
            add_images(texts, "attachment.prompt", attachment.get("prompt"), "user")
        elif kind == "queue-operation":
            if record.operation != "enqueue":
                state.queue.take(record.operation)
                return ()
            for part, text in strings_of(record.content, "content"):
                content.add_typed(part, text, record.origin)
        elif kind == "system/local_command":
            if "<command-name>" in string(record.content)[:64]:
                content.add_typed("content", record.content)
        elif kind == "system/away_summary":
            add_message(texts, "content", record.content, "summary", use="recap")
        elif (
            kind not in _NOISE and not kind.startswith("attachment/hook_") and not kind.endswith("_reminder")
        ):
            return unknown(kind, raw)
        if record.compact_metadata:
            kept = mapping(mapping(record.compact_metadata).get("preservedSegment"))
            state.first_kept = identifier(kept.get("headUuid"))
        for said in texts:
            said.use = "" if said.use == "prompt" else said.use
        return ()

    def _nested(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        progress = record.data
        if type(progress) is not Progress or type(inner := progress.message) is not Record:
            return ()
        content = Content(inner, self.state.echoes, "data.message.")
        if not content.texts and not content.actions:
            return content.unknown
        for name in ("cwd", "git_branch", "session_id"):
            setattr(inner, name, getattr(record, name))
        inner.is_sidechain, inner.agent_id = True, progress.agent_id
        inner.timestamp = inner.timestamp or record.timestamp
        entry = self._entry(inner, content, raw, offset, line)
        entry.branch = "current"
        if self._is_subagent:
            entry.session = Session(entry.session.id, identifier(progress.agent_id) or "sidechain")
        if self._linker.is_written_again(entry):
            mark_repeats(entry.texts)
        return [*content.unknown, entry]

    def _session_of(self, record: Record, texts: list[Text]) -> Session:
        if self._is_subagent:
            owner = identifier(record.session_id) or stem_of(owner_of(self.path) or self.path)
            return Session(owner, self._stem.removeprefix("agent-"))
        if record.is_sidechain:
            return Session(self._stem, identifier(record.agent_id) or "sidechain", self.state.family)
        if self.state.family is None and string(record.version).startswith(("0.", "1.")) and texts:
            # These versions continue a session by copying it under new ids and times, and do not say
            # from where. All that the copies share is how they open.
            self.state.family = "opening-" + digest(f"{self.state.folder}\0{texts[0].text}".encode())
            self._session = Session(self._stem, forked_from=self.state.family)
        return self._session

    def _title(self, record: Record, raw: bytes, offset: int, line: int) -> Entry:
        texts: list[Text] = []
        add_title(texts, "customTitle", record.custom_title, by_user=True)
        add_title(texts, "aiTitle", record.ai_title)
        # Where the request for a summary failed, the client saves the error in its place.
        if not re.match(
            r"API Error|Invalid API key|Prompt is too long|Credit balance", string(record.summary)
        ):
            add_title(texts, "summary", record.summary)
        return Entry(offset, line, raw, self._session, record.type, texts, digest(raw), branch="current")

    def _titled(self, record: Record, entry: Entry) -> Iterable[Entry]:
        state, leaf = self.state, identifier(record.leaf_uuid)
        if not entry.texts or self._is_subagent:
            return ()
        if leaf and not self._linker.knows(leaf):
            state.summaries = dict([*state.summaries.items(), (leaf, entry)][-_WAITING_MAX:])
            return ()
        title = digest(entry.texts[0].text.encode())
        if state.titles.get(entry.kind) == title:
            return ()
        state.titles[entry.kind], entry.folder = title, state.folder
        return (entry,)
