"""Gemini CLI: a log in which a message is written again as it changes, or one older document."""

from collections.abc import Iterable, Iterator

from memkit.projections.formats.documents import Document, DocumentReader, reread_title
from memkit.projections.formats.gemini_texts import Calls, Content, is_summary
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Session, Text, Unknown
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import add_message, add_title, mark_repeats, unknown
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    identifier,
    mapping,
    sequence,
    string,
    strings_of,
    time_ms,
)

# Entries wait this long for a later write of their id, or a rewind.
_WAITING_BYTES_MAX = 32 * 1024 * 1024
_NOTICES = ("info", "warning", "error")


class GeminiReader(LineReader[Object, LineState]):
    resumable = False
    links_in_record = False
    decoder = OBJECT
    state_type = LineState

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        # A subagent's file lies in a folder that is named after the session which started it.
        *_, above, folder, _ = f"//{path}".split("/")
        self._started_by = identifier(folder) if above == "chats" else None
        self.session = self._session_named(stem_of(path), is_subagent=False)
        self._calls = Calls()
        self._summaries: set[str] = set()
        self._waiting: list[Entry] = []
        self._waiting_bytes = 0
        # The latest write of each waiting message that has not been rewound.
        self._latest: dict[str, Entry] = {}

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        yield from super().scan(chunks)
        yield from self.flush()

    def flush(self) -> list[Entry]:
        entries, self._waiting, self._waiting_bytes, self._latest = self._waiting, [], 0, {}
        self._calls.results.clear()
        return entries

    def reread(self, raw: bytes) -> Entry | None:
        record = self.parse(raw)
        if record is None:
            return None
        reader = GeminiReader(self.path)
        return reader._entry(record, raw, 0, 1)[0] if "type" in record else reader._change(record, raw, 0, 1)

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        if "type" not in record:
            self._apply(record)
            return (change,) if (change := self._change(record, raw, offset, line)) else ()
        entry, strange = self._entry(record, raw, offset, line)
        if earlier := self._latest.get(entry.id):
            mark_repeats(earlier.texts)
            entry.parent, earlier.actions = earlier.parent, []
        else:
            entry.parent, self.state.previous = self.state.previous, entry.id
        self._latest[entry.id] = entry
        self._waiting.append(entry)
        self._waiting_bytes += len(raw) + 1024
        return [*strange, *(self.flush() if self._waiting_bytes > _WAITING_BYTES_MAX else ())]

    def _apply(self, change: Object) -> None:
        if session_id := identifier(change.get("sessionId")):
            self.session = self._session_named(session_id, is_subagent=change.get("kind") == "subagent")
        # `$patch.removeIds` is not followed: a mere resume lists real prompts there.
        target = identifier(change.get("$rewindTo"))
        while target in self._latest:
            _, undone = self._latest.popitem()
            undone.branch, self.state.previous = "off_branch", undone.parent

    def _session_named(self, session_id: str, *, is_subagent: bool) -> Session:
        return Session(
            session_id, "subagent" if is_subagent or self._started_by else "", None, self._started_by
        )

    def _change(self, change: Object, raw: bytes, offset: int, line: int) -> Entry | None:
        """A title; or a compression's summary, which may be only in a line that restates all messages."""
        texts: list[Text] = []
        changed = mapping(change.get("$set"))
        add_title(texts, "set.summary", changed.get("summary"))
        add_title(texts, "summary", change.get("summary"))
        for n, message in enumerate(sequence(changed.get("messages"))):
            for part, text in strings_of(mapping(message).get("content"), f"set.messages.{n}.content"):
                if is_summary(text):
                    add_message(texts, part, text, "summary")
        kind = "title" if texts and texts[0].channel == "title" else "compression"
        entry = Entry(offset, line, raw, self.session, kind, texts, digest(raw), branch="current")
        self._note_summaries(entry)
        return entry if texts and raw else None

    def _entry(self, record: Object, raw: bytes, offset: int, line: int) -> tuple[Entry, Iterable[Unknown]]:
        kind = string(record.get("type"))
        entry = Entry(offset, line, raw, self.session, kind, [], identifier(record.get("id")) or digest(raw))
        entry.time_ms, entry.branch = time_ms(record.get("timestamp")), "current"
        if kind not in ("user", "gemini"):
            return entry, () if kind in _NOTICES else unknown(kind, raw)
        content = Content(record, self._calls)
        entry.texts, entry.actions, entry.model = (
            content.texts,
            content.actions,
            identifier(record.get("model")),
        )
        if entry.id not in self._latest:
            self._note_summaries(entry)
        return entry, content.unknown

    def _note_summaries(self, entry: Entry) -> None:
        for text in entry.texts:
            if text.role == "summary" and text.channel == "message":
                name = digest(text.text.encode())
                text.repeat = name in self._summaries
                self._summaries.add(name)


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
