"""Gemini CLI: a log in which a message is written again as it changes, or one older document."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from memkit.projections.formats.documents import Document, DocumentReader, reread_title
from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Reader, Role, Session, Text
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.texts import (
    add_call,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    mark_repeats,
    note_call,
    without_blocks,
)
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    flatten,
    identifier,
    mapping,
    sequence,
    string,
    time_ms,
)

# Entries wait this long for a later write of their id, or a rewind.
_WAITING_BYTES_MAX = 32 * 1024 * 1024


class Gemini(Origin):
    name, title = "gemini", "Gemini CLI"
    restates_messages = True
    header = json_key(b"projectHash")
    shape = json_key(rb"projectHash|\$set") + b"|" + json_key(b"type", b'"(?:gemini|user)"')

    def roots(self, home: Home) -> Iterator[Root]:
        yield Root(self.name, f"{home.chosen('GEMINI_CLI_HOME') or home.folder}/.gemini/tmp")
        # Under its sandbox on macOS, it may write only there.
        yield Root(self.name, f"{home.folder}/.cache/.gemini/tmp")

    def may_be_transcript(self, path: str) -> bool:
        is_chat = stem_of(path).startswith("session-") or "chats" in path.split("/")[:-1]
        return is_chat and path.endswith((".jsonl", ".json"))

    def folder_file(self, path: str) -> str | None:
        project, chats, _ = f"/{path}".rpartition("/chats/")
        return f"{project}/.project_root".lstrip("/") if chats else None

    def folders_named(self, data: bytes) -> list[str]:
        # `.project_root` holds one path and nothing else.
        is_path = data.startswith(b"/") and b"\n" not in data.strip()
        return [data.decode(errors="replace").strip()] if is_path else super().folders_named(data)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return GeminiDocumentReader(path) if path.endswith(".json") else GeminiReader(path)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["gemini", "--resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return above[-2:]


class GeminiReader(LineReader[Object, LineState]):
    resumable = False
    links_in_record = False
    decoder = OBJECT
    state_type = LineState

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        self.session = Session(stem_of(path))
        self._memkit_calls: list[str] = []
        # The digest of each call's result, which the next user message repeats.
        self._results: dict[str, str] = {}
        self._waiting: list[Entry] = []
        self._waiting_bytes = 0
        # The latest write of each waiting message that has not been rewound.
        self._latest: dict[str, Entry] = {}

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        yield from super().scan(chunks)
        yield from self.flush()

    def flush(self) -> list[Entry]:
        entries, self._waiting, self._waiting_bytes, self._latest = self._waiting, [], 0, {}
        self._results.clear()
        return entries

    def reread(self, raw: bytes) -> Entry | None:
        record = self.parse(raw)
        if record is None:
            return None
        reader = GeminiReader(self.path)
        return reader._entry(record, raw, 0, 1) if "type" in record else reader._title(record, raw, 0, 1)

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        if "type" not in record:
            self._apply(record)
            return (title,) if (title := self._title(record, raw, offset, line)) else ()
        entry = self._entry(record, raw, offset, line)
        if earlier := self._latest.get(entry.id):
            mark_repeats(earlier.texts)
            entry.parent = earlier.parent
        else:
            entry.parent, self.state.previous = self.state.previous, entry.id
        self._latest[entry.id] = entry
        self._waiting.append(entry)
        self._waiting_bytes += len(raw) + 1024
        return self.flush() if self._waiting_bytes > _WAITING_BYTES_MAX else ()

    def _apply(self, change: Object) -> None:
        if session_id := identifier(change.get("sessionId")):
            self.session = Session(session_id, "subagent" if change.get("kind") == "subagent" else "")
        # `$patch.removeIds` is not followed: a mere resume lists real prompts there.
        target = identifier(change.get("$rewindTo"))
        while target in self._latest:
            _, undone = self._latest.popitem()
            undone.branch, self.state.previous = "off_branch", undone.parent

    def _title(self, change: Object, raw: bytes, offset: int, line: int) -> Entry | None:
        texts: list[Text] = []
        add_title(texts, "set.summary", mapping(change.get("$set")).get("summary"))
        add_title(texts, "summary", change.get("summary"))
        entry = Entry(offset, line, raw, self.session, "title", texts, digest(raw), branch="current")
        return entry if texts and raw else None

    def _entry(self, record: Object, raw: bytes, offset: int, line: int) -> Entry:
        kind = string(record.get("type"))
        texts: list[Text] = []
        if kind in ("user", "gemini"):
            for n, thought in enumerate(map(mapping, sequence(record.get("thoughts")))):
                add_reasoning(texts, f"thoughts.{n}.description", thought.get("description"))
            self._add_content(texts, record, "user" if kind == "user" else "assistant")
            for n, call in enumerate(map(mapping, sequence(record.get("toolCalls")))):
                self._add_call(texts, f"toolCalls.{n}", call)
        entry = Entry(
            offset, line, raw, self.session, kind, texts, identifier(record.get("id")) or digest(raw)
        )
        entry.time_ms, entry.branch = time_ms(record.get("timestamp")), "current"
        return entry

    def _add_content(self, texts: list[Text], record: Object, role: Role) -> None:
        content = record.get("content")
        add_message(texts, "content", _typed(content), role)
        for n, block in enumerate(sequence(content)):
            add_message(texts, f"content.{n}", _typed(block), role)
            block, part = mapping(block), f"content.{n}"
            if not block.get("thought"):
                add_message(texts, f"{part}.text", _typed(block.get("text")), role)
            elif not record.get("thoughts"):
                add_reasoning(texts, f"{part}.text", block.get("text"))
            if "functionCall" in block and not record.get("toolCalls"):
                self._add_call(texts, f"{part}.functionCall", mapping(block["functionCall"]))
            response = mapping(block.get("functionResponse"))
            call = string(response.get("id"))
            echo = call in self._memkit_calls or is_memkit_tool(string(response.get("name")))
            if (output := _output(response)).strip():
                add_output(texts, f"{part}.functionResponse.response", output, echo)
                texts[-1].repeat = self._results.get(call) == digest(output.encode())

    def _add_call(self, texts: list[Text], part: str, call: Object) -> None:
        if echo := add_call(texts, f"{part}.args", string(call.get("name")), call.get("args")):
            note_call(self._memkit_calls, call.get("id"))
        add_output(texts, f"{part}.result", call.get("result"), echo)
        for n, block in enumerate(map(mapping, sequence(call.get("result")))):
            response = mapping(block.get("functionResponse"))
            output = _output(response)
            add_output(texts, f"{part}.result.{n}.functionResponse.response", output, echo)
            self._results[string(response.get("id"))] = digest(output.encode())


def _typed(text: Any) -> str:
    return without_blocks(without_blocks(string(text), "hook_context"), "session_context")


def _output(function_response: Object) -> str:
    response = function_response.get("response")
    output = without_blocks(string(mapping(response).get("output")) or flatten(response), "hook_context")
    return output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


class GeminiDocumentReader(DocumentReader):
    """`session-*.json`: the header's fields, and `messages`."""

    links_in_record = False

    def recognises(self, outline: Object) -> bool:
        return "messages" in outline

    def read(self, document: Document) -> Iterator[Found]:
        log = GeminiReader(self.path)
        yield from log.read(
            {key: value for key, value in document.outline.items() if key != "type"}, b"", 0, 0
        )
        yield from self.title_entry(document, "summary", log.session)
        for message in document.messages:
            if message.value:
                yield from log.read(message.value, message.raw, message.offset, self.next_line())
        yield from log.flush()

    def reread(self, raw: bytes) -> Entry | None:
        return reread_title(raw) or GeminiReader(self.path).reread(raw)
