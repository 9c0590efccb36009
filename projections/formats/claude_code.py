"""Claude Code: a tree of `user` and `assistant` records, with other records as links."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from memkit.projections.formats.echoes import command_runs_memkit
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Reader, Session, Text, Title
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.side_files import SideFileReader
from memkit.projections.formats.texts import (
    add_call,
    add_command,
    add_message,
    add_output,
    add_reasoning,
    between,
    mark_repeats,
    note_call,
    without_blocks,
)
from memkit.projections.formats.values import (
    ANYTHING,
    decode,
    digest,
    identifier,
    mapping,
    sequence,
    string,
    strings_of,
    time_ms,
)

_NOISE = ("<local-command-", "<ide_opened_file>", "[Request interrupted by user")
_SUMMARY_OPENING = "This session is being continued from a previous conversation"
_SUMMARY_CLOSINGS = (
    "\n\nIf you need specific details from before compaction",
    "\nPlease continue the conversation from where we left",
)
_REPLY_ENTRIES_MAX = 512
# Each session of Claude Cowork has a folder of its own, with the user's files beside the transcripts.
_COWORK = "*/*/local_*/.claude/projects"


class ClaudeCode(Origin):
    name, title = "claude-code", "Claude Code"
    link_key = b'"parentUuid"'
    shape = (
        json_key(b"parentUuid|leafUuid|isSidechain")
        + b"|"
        + json_key(
            b"type",
            b'"(?:user|assistant|file-history-snapshot|queue-operation|custom-title|ai-title|last-prompt'
            b'|permission-mode|api-request[a-z-]*)"',
        )
    )

    def roots(self, home: Home) -> Iterator[Root]:
        usual = home.chosen("CLAUDE_CONFIG_DIR") or f"{home.folder}/.claude"
        for folder in (usual, f"{home.folder}/.config/claude-sol"):
            yield Root(self.name, f"{folder}/projects")
        for folder in home.applications:
            yield Root(self.name, f"{folder}/Claude/local-agent-mode-sessions", within=_COWORK)

    def is_side_file(self, path: str) -> bool:
        return path.endswith((".txt", ".json")) and path.split("/")[-2:-1] == ["tool-results"]

    def declares(self, own_keys: bytes, head: bytes) -> bool:
        return self.link_key in own_keys or b"\n{" + self.link_key in head

    def owner_of(self, path: str) -> str | None:
        return _owner_of(path)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        if self.is_side_file(path):
            return SideFileReader(path, stem_of(_owner_of(path) or path))
        return ClaudeCodeReader(path, state)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["claude", "--resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return [re.sub("[^A-Za-z0-9]", "-", workdir)] if workdir else above[-1:]


def _owner_of(path: str) -> str | None:
    found = re.match(r"(.+?)/(?:subagents|tool-results)/", path, re.DOTALL)
    return f"{found[1]}.jsonl" if found else None


class Record(Struct, rename="camel", gc=False):
    type: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    logical_parent_uuid: Any = None
    session_id: Any = None
    agent_id: Any = None
    timestamp: Any = None
    cwd: Any = None
    version: Any = None
    message: Any = None
    attachment: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    compact_metadata: Any = None
    custom_title: Any = None
    ai_title: Any = None
    summary: Any = None
    tool_use_result: Raw = Raw()


class State(LineState):
    folder: str | None = None
    family: str | None = None
    named_by_user: bool = False
    first_kept: str | None = None
    memkit_calls: list[str] = field(default_factory=list)
    # The user's last `!` command ran memkit.
    memkit_command: bool = False
    # The latest reply's message id; and the ids of its lines and of all that hangs from them.
    reply: str | None = None
    reply_entries: list[str] = field(default_factory=list)


class ClaudeCodeReader(LineReader[Record, State]):
    links_in_record = True
    decoder = msgspec.json.Decoder(Record)
    state_type = State

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path, state)
        self._stem = stem_of(path)
        self._is_subagent = self._stem.startswith("agent-")
        self._session = Session(self._stem, forked_from=self.state.family)

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, kind = self.state, record.type
        texts: list[Text] = []
        if kind == "assistant":
            if not record.is_api_error_message:
                self._add_reply(texts, mapping(record.message).get("content"))
        elif kind == "user":
            self._add_user(texts, record)
        elif kind == "attachment":
            attachment = mapping(record.attachment)
            if attachment.get("type") == "queued_command":
                for part, text in strings_of(attachment.get("prompt"), "attachment.prompt"):
                    self._add_prompt(texts, part, text)
        elif kind in ("custom-title", "ai-title", "summary"):
            return self._title(record)
        elif kind == "progress":
            # These hang off old entries, and later ones off them: as links they would fake a rewind.
            return ()
        elif record.compact_metadata:
            kept = mapping(mapping(record.compact_metadata).get("preservedSegment"))
            state.first_kept = identifier(kept.get("headUuid"))
        uuid = identifier(record.uuid)
        if not texts and not (uuid and (b'"parentUuid"' in raw or kind in ("user", "assistant"))):
            return ()
        state.folder = string(record.cwd) or state.folder
        entry = Entry(
            offset, line, raw, self._session_of(record, texts), string(kind), texts, uuid or digest(raw)
        )
        entry.time_ms, entry.folder = time_ms(record.timestamp), state.folder
        entry.parent = identifier(record.parent_uuid) or identifier(record.logical_parent_uuid)
        if not uuid or (record.is_sidechain and not self._is_subagent):
            entry.branch = "current"
        else:
            entry.parent, state.previous = self._parent_in_reply(record, entry), uuid
        if record.is_compact_summary:
            entry.compacts, entry.first_kept, state.first_kept = True, state.first_kept, None
        return (entry,)

    def _parent_in_reply(self, record: Record, entry: Entry) -> str | None:
        """Parallel calls fan out and only one result is continued, so they are chained in file order."""
        state, parent = self.state, entry.parent
        last = entry.texts[-1] if entry.texts else None
        is_prompt = last and record.type == "user" and entry.texts[0].role == "user"
        if is_prompt:
            state.reply_entries.clear()
        elif parent in state.reply_entries:
            parent = state.previous
        is_call = False
        if record.type == "assistant":
            reply = identifier(mapping(record.message).get("id"))
            if reply != state.reply or reply is None:
                state.reply_entries.clear()
            state.reply, is_call = reply, last is not None and last.channel == "tool_call"
        if is_call or state.reply_entries:
            state.reply_entries.append(entry.id)
            del state.reply_entries[:-_REPLY_ENTRIES_MAX]
        return parent

    def _session_of(self, record: Record, texts: list[Text]) -> Session:
        if self._is_subagent:
            owner = identifier(record.session_id) or stem_of(_owner_of(self.path) or self.path)
            return Session(owner, self._stem.removeprefix("agent-"))
        if record.is_sidechain:
            return Session(self._stem, identifier(record.agent_id) or "sidechain", self.state.family)
        if self.state.family is None and string(record.version).startswith(("0.", "1.")) and texts:
            # These versions continue a session by copying it under new ids and times, and do not say
            # from where. All that the copies share is how they open.
            self.state.family = "opening-" + digest(f"{self.state.folder}\0{texts[0].text}".encode())
            self._session = Session(self._stem, forked_from=self.state.family)
        return self._session

    def _title(self, record: Record) -> Iterable[Title]:
        title = string(record.custom_title or record.ai_title or record.summary)
        if not title or self._is_subagent or (self.state.named_by_user and not record.custom_title):
            return ()
        self.state.named_by_user = bool(record.custom_title)
        return (Title(self._session, title),)

    def _add_reply(self, texts: list[Text], content: Any) -> None:
        add_message(texts, "message.content", content, "assistant")
        for n, block in enumerate(map(mapping, sequence(content))):
            kind, part = block.get("type"), f"message.content.{n}"
            if kind == "text":
                add_message(texts, f"{part}.text", block.get("text"), "assistant")
            elif kind == "thinking":
                add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
            elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                if add_call(texts, f"{part}.input", string(block.get("name")), block.get("input")):
                    note_call(self.state.memkit_calls, block.get("id"))
            elif kind == "mcp_tool_result":
                echo = block.get("tool_use_id") in self.state.memkit_calls
                add_output(texts, f"{part}.content", block.get("content"), echo)

    def _add_user(self, texts: list[Text], record: Record) -> None:
        content = mapping(record.message).get("content")
        for n, block in enumerate(map(mapping, sequence(content))):
            if block.get("type") == "tool_result":
                self._add_result(texts, f"message.content.{n}.content", block, record)
        for part, text in strings_of(content, "message.content"):
            if record.is_compact_summary:
                add_message(texts, part, _summary(text), "summary")
            elif not record.is_meta and not (text == "Warmup" and record.is_sidechain):
                self._add_prompt(texts, part, text)

    def _add_result(self, texts: list[Text], part: str, block: dict[str, Any], record: Record) -> None:
        echo = block.get("tool_use_id") in self.state.memkit_calls
        shown: list[Text] = []
        add_output(shown, part, block.get("content"), echo)
        # Only then does `toolUseResult` hold more than the model was shown.
        if not texts and (not shown or shown[0].text.startswith("<persisted-output>")):
            result = mapping(decode(ANYTHING, record.tool_use_result))
            add_output(texts, "toolUseResult.stdout", string(result.get("stdout")), echo)
            if texts and shown and texts[0].text[:200].strip() in shown[0].text:
                mark_repeats(shown)
            add_output(texts, "toolUseResult.stderr", string(result.get("stderr")), echo)
        texts += shown

    def _add_prompt(self, texts: list[Text], part: str, text: str) -> None:
        opening = text[:64].lstrip()
        if opening.startswith("<bash-input>"):
            command = between(text, "<bash-input>", "</bash-input>")
            self.state.memkit_command = command_runs_memkit(command)
            add_command(texts, part, command, self.state.memkit_command)
        elif opening.startswith(("<bash-stdout>", "<bash-stderr>")):
            streams = (between(text, f"<bash-{name}>", f"</bash-{name}>") for name in ("stdout", "stderr"))
            add_output(texts, part, "\n".join(filter(None, streams)), self.state.memkit_command)
        elif opening.startswith("<task-notification>"):
            add_output(texts, part, between(text, "<result>", "</result>") or text, False)
        elif opening.startswith(("<command-name>", "<command-message>")):
            # What follows a slash command is the user's own words, and is written nowhere else.
            add_message(texts, part, between(text, "<command-args>", "</command-args>"), "user")
        elif not opening.startswith(_NOISE):
            add_message(texts, part, without_blocks(text, "system-reminder"), "user")


def _summary(text: str) -> str:
    if text.startswith(_SUMMARY_OPENING):
        text = without_blocks(text.partition("\n")[2] or text, "system-reminder").strip()
        for closing in _SUMMARY_CLOSINGS:
            text = text.rpartition(closing)[0] or text
    return text.removeprefix("Summary:\n")
