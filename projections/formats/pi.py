"""Pi and OMP: a header, then a tree of entries."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, field

from memkit.projections.formats.echoes import calls_memkit, command_runs_memkit, is_memkit_tool
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Reader, Role, Session, Text
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.pi_folders import omp_agents, pi_folders, pi_settings_faults
from memkit.projections.formats.side_files import SideFileReader
from memkit.projections.formats.texts import (
    add_call,
    add_command,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    note_call,
)
from memkit.projections.formats.values import (
    Object,
    digest,
    embedded,
    identifier,
    mapping,
    sequence,
    string,
    strings_of,
    time_ms,
)
from memkit.store.patterns import lazy

# OMP keeps side files and subagents in a folder that it names after their session: `<time>_<id>`.
_SESSION_FOLDER = lazy(r"(?:.*?/)??[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9-]+Z?_[^/]+(?=/)")


class Pi(Origin):
    name, title = "pi", "Pi"
    kin = ("pi", "omp")
    has_automatic_ids = False
    link_key = b'"parentId"'
    header = json_key(b"type", b'"session"')
    shape = json_key(b"type", b'"(?:session|message|title)"') + b"|" + json_key(b"parentId")

    def roots(self, home: Home) -> Iterator[Root]:
        return (Root(self.name, folder) for folder in pi_folders(home))

    def settings_faults(self, home: Home) -> dict[Path, str]:
        return pi_settings_faults(home)

    def is_side_file(self, path: str) -> bool:
        return (path.endswith((".log", ".md")) and _owner_of(path) is not None) or path.endswith(".bash.log")

    def recognise(self, path: str, head: bytes) -> str | None:
        if self.is_side_file(path):
            return "omp"
        if not re.search(self.shape, head):
            return super().recognise(path, head)
        if re.match(rb"\W*\{\s*" + Omp.header, head[:256]) or _owner_of(path):
            return "omp"
        # Older OMP files have no title line either, so only Pi's way of naming folders tells.
        is_pi_folder = re.search(r"(?:^|/)--[^/]*--/[^/]*\Z", path)
        return (
            "pi" if is_pi_folder and not re.search(json_key(b"attribution|titleSource"), head) else self.name
        )

    def owner_of(self, path: str) -> str | None:
        return _owner_of(path)

    def session_in(self, path: str) -> str:
        return stem_of(path).partition("_")[2] or stem_of(path)

    def folders_named(self, data: bytes) -> list[str]:
        # Only the header declares one; later `cwd` keys are tool arguments and prompt sections.
        headers = re.findall(Pi.header + rb"[^\n]*", data) if b'"session"' in data else []
        return super().folders_named(b"\n".join(headers))

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        if self.is_side_file(path):
            return SideFileReader(path, self.session_in(_owner_of(path) or path))
        return PiReader(path, state)

    def generation(self, first_record: Object) -> int:
        return 2 if "id" in first_record else 1

    def is_pruned(self, record: Object) -> bool:
        return "prunedAt" in record or "prunedAt" in mapping(record.get("message"))

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["pi", "--session", str(file)]


class Omp(Pi):
    name, title = "omp", "OMP"
    header = json_key(b"type", b'"title"')

    def roots(self, home: Home) -> Iterator[Root]:
        for agent in omp_agents(home):
            yield Root(self.name, f"{agent}/sessions")
            yield Root(self.name, f"{agent}/archive/sessions", main_folder=f"{agent}/sessions")

    def settings_faults(self, home: Home) -> dict[Path, str]:
        return {}

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["omp", "--resume", str(file)]


def _owner_of(path: str) -> str | None:
    if found := _SESSION_FOLDER.match(path):
        return f"{found[0]}.jsonl"
    folder = path.rpartition("/")[0]
    return f"{folder}.jsonl" if folder and path.endswith(".bash.log") else None


class Record(Struct, rename="camel", gc=False):
    type: Any = None
    id: Any = None
    parent_id: Any = UNSET
    timestamp: Any = None
    message: Any = None
    summary: Any = None
    first_kept_entry_id: Any = None
    content: Any = None
    custom_type: Any = None
    cwd: Any = None
    parent_session: Any = None
    name: Any = None
    title: Any = None
    source: Any = None
    title_source: Any = None


class State(LineState):
    session: Session | None = None
    folder: str | None = None
    # OMP's title comes before the header that names its session.
    early_title: Entry | None = None
    memkit_calls: list[str] = field(default_factory=list)


class PiReader(LineReader[Record, State]):
    links_in_record = True
    decoder = msgspec.json.Decoder(Record)
    state_type = State

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, kind = self.state, record.type
        if kind == "session":
            self._begin(record)
        texts: list[Text] = []
        if kind in ("session", "title", "session_info", "title_change"):
            by_user = kind == "session_info" or "user" in (record.source, record.title_source)
            add_title(texts, "name", record.name, by_user=by_user)
            add_title(texts, "title", record.title, by_user=by_user)
        elif kind == "message":
            self._add_message(texts, mapping(record.message))
        elif kind in ("compaction", "branch_summary"):
            add_message(texts, "summary", record.summary, "summary")
        elif kind == "custom_message":
            _add_injected(texts, "content", record.content, record.custom_type)
        entry_id = identifier(record.id)
        in_tree = entry_id and record.parent_id is not UNSET
        session = state.session or self._session_named(None)
        found: list[Found] = []
        if texts or in_tree:
            entry = Entry(offset, line, raw, session, string(kind), texts, entry_id or digest(raw))
            entry.time_ms = time_ms(record.timestamp) or time_ms(mapping(record.message).get("timestamp"))
            entry.folder = state.folder
            if in_tree:
                entry.parent = identifier(record.parent_id)
            else:
                entry.branch = "current"
            if kind == "compaction":
                entry.compacts, entry.first_kept = True, identifier(record.first_kept_entry_id)
            found.append(entry)
            if kind == "title" and state.session is None:
                state.early_title = entry
                return ()
        if kind == "session" and (early := state.early_title):
            early.session, early.folder, state.early_title = session, state.folder, None
            found.append(early)
        return found

    def reread(self, raw: bytes) -> Entry | None:
        reader, record = PiReader(self.path), self.parse(raw)
        found = [*reader.read(record, raw, 0, 1), reader.state.early_title] if record else []
        return next((entry for entry in found if isinstance(entry, Entry)), None)

    def _begin(self, header: Record) -> None:
        self.state.session = self._session_named(identifier(header.id), string(header.parent_session))
        self.state.folder = string(header.cwd) or None

    def _session_named(self, session_id: str | None, parent: str = "") -> Session:
        stem = stem_of(self.path)
        session_id = session_id or stem.rpartition("_")[2] or stem
        if _owner_of(self.path):
            return Session(session_id, stem)
        # The parent is named by its id or by its path.
        return Session(session_id, forked_from=identifier(stem_of(parent).rpartition("_")[2]))

    def _add_message(self, texts: list[Text], message: Object) -> None:
        role, content = message.get("role"), message.get("content")
        if role == "assistant":
            self._add_reply(texts, content)
        elif role == "toolResult":
            echo = message.get("toolCallId") in self.state.memkit_calls or _is_from_memkit(message)
            add_output(texts, "message.content", content, echo, "toolResult")
        elif role in ("bashExecution", "pythonExecution"):
            key = "command" if role == "bashExecution" else "code"
            echo = command_runs_memkit(message.get("command"))
            add_command(texts, f"message.{key}", string(message.get(key)), echo)
            add_output(texts, "message.output", message.get("output"), echo)
        elif role == "fileMention":
            for n, file in enumerate(sequence(message.get("files"))):
                add_output(texts, f"message.files.{n}.content", mapping(file).get("content"), False)
        elif role in ("custom", "hookMessage"):
            _add_injected(texts, "message.content", content, message.get("customType"))
        elif role in ("branchSummary", "compactionSummary"):
            add_message(texts, "message.summary", message.get("summary"), "summary")
        elif role != "system":
            speaker: Role = role if role in ("user", "developer") else "unknown"
            for part, text in strings_of(content, "message.content"):
                add_message(texts, part, text, speaker)

    def _add_reply(self, texts: list[Text], content: Any) -> None:
        add_message(texts, "message.content", content, "assistant")
        for n, block in enumerate(map(mapping, sequence(content))):
            kind, part = block.get("type"), f"message.content.{n}"
            if kind == "text":
                add_message(texts, f"{part}.text", block.get("text"), "assistant")
            elif kind == "thinking":
                add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
            elif kind == "toolCall" and add_call(
                texts, f"{part}.arguments", string(block.get("name")), block.get("arguments")
            ):
                note_call(self.state.memkit_calls, block.get("id"))


def _add_injected(texts: list[Text], part: str, content: Any, extension: Any) -> None:
    """Context that an extension gave the model."""
    ours = string(extension).startswith(("memkit", "mooncite"))
    add_output(texts, part, content, ours, "system")


def _is_from_memkit(result: Object) -> bool:
    if is_memkit_tool(string(result.get("toolName"))):
        return True
    if not (details := mapping(result.get("details"))):
        return False
    device = mapping(details.get("xdev"))
    inner = mapping(device.get("inner"))
    names = (
        details.get("server"),
        device.get("tool"),
        f"{inner.get('serverName')}.{inner.get('mcpToolName')}",
    )
    return any(is_memkit_tool(string(name)) for name in names) or any(
        calls_memkit(string(call.get("name")), embedded(call.get("args")))
        for call in map(mapping, sequence(details.get("calls")))
    )
