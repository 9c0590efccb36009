"""Reading the lines that `opencode_rows` makes of one session."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

from msgspec import field

from memkit.projections.formats import opencode_tools
from memkit.projections.formats.actions import Command
from memkit.projections.formats.answers import credit_to_user
from memkit.projections.formats.echoes import command_runs_memkit, is_memkit_tool
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Flaw, Found, Role, Session, Text
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import (
    IMAGE,
    add_call,
    add_command,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    mark_repeats,
    note_call,
    unknown,
)
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    identifier,
    mapping,
    sequence,
    string,
    time_ms,
)
from memkit.store.patterns import lazy

_PLACEHOLDER_TITLE = lazy(
    r"(?:New|Child) session - [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z(?: \(fork #[0-9]+\))?"
)
_WORDLESS_PARTS = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")
_USERS_COMMAND = "The following tool was executed by the user"
_SUBAGENT_OPENING = "You are a subagent spawned by another session.\n"
_ATTACHMENT = '\n\n<file name="'
# Entries wait this long for the last line, which names their models.
_WAITING_BYTES_MAX = 64 * 1024 * 1024


class State(LineState):
    session: Session | None = None
    folder: str | None = None
    memkit_calls: list[str] = field(default_factory=list)


class _SessionReader(LineReader[Object, State]):
    links_in_record = False
    decoder = OBJECT
    state_type = State

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, table = self.state, record.get("table")
        state.folder = string(record.get("cwd")) or state.folder
        session = state.session or Session(stem_of(self.path))
        if table == "session":
            starter, original = identifier(record.get("parent_id")), identifier(record.get("fork_of"))
            name = identifier(record.get("id")) or session.id
            state.session = Session(name, "subagent" if starter else "", original, starter)
            return ()
        entry = Entry(offset, line, raw, session, "title", [], digest(raw), branch="current")
        entry.folder = state.folder
        if table == "title":
            add_title(entry.texts, "title", record.get("title"))
            if entry.texts and _PLACEHOLDER_TITLE.fullmatch(entry.texts[0].text):
                entry.texts[0].use, entry.texts[0].repeat = "", True
            return (entry,) if entry.texts else ()
        if table not in ("part", "session_message", "session_part"):
            return ()
        if type(record.get("data")) is not dict:
            return (Flaw("malformed", line, "A row of the database does not hold a JSON object."),)
        entry.id, entry.time_ms = identifier(record.get("id")) or entry.id, time_ms(record.get("time"))
        if not self.fill(entry, record, record["data"]):
            return unknown(entry.kind, raw)
        if not entry.texts and not entry.actions:
            return ()
        entry.compacts = any(text.role == "summary" for text in entry.texts)
        entry.parent, state.previous = state.previous, entry.id
        return (entry,)

    @abstractmethod
    def fill(self, entry: Entry, row: Object, data: Object) -> bool:
        """Give the entry its kind, texts and actions. False if the kind is not known."""


class Version1Reader(_SessionReader):
    # Its title comes last, so a session is never only appended to.
    resumable = False

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        self._message: object = None
        self._has_prompt = self._awaits_command = False
        # For each waiting reply, the place of its message among the session's.
        self._replies: list[tuple[Entry, int]] = []
        self._places: dict[str, int] = {}

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        waiting: list[Found] = []
        held_bytes = 0
        for item in super().scan(chunks):
            waiting.append(item)
            held_bytes += len(item.raw) if type(item) is Entry else 256
            if held_bytes > _WAITING_BYTES_MAX:
                yield from waiting
                waiting, held_bytes, self._replies = [], 0, []
        yield from waiting

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        if record.get("table") == "models":
            pairs = (pair for pair in map(sequence, sequence(record.get("changes"))) if len(pair) == 2)
            changes = [(self._places.get(string(message), 0), identifier(model)) for message, model in pairs]
            for entry, place in reversed(self._replies):
                while changes and changes[-1][0] > place:
                    changes.pop()
                entry.model = changes[-1][1] if changes else None
        return super().read(record, raw, offset, line)

    def fill(self, entry: Entry, row: Object, data: Object) -> bool:
        texts, speaker, message = entry.texts, row.get("role"), string(row.get("message_id"))
        kind = entry.kind = string(data.get("type"))
        if message != self._message:
            self._message, self._has_prompt = message, False
        place = self._places.setdefault(message, len(self._places))
        if speaker == "assistant":
            self._replies.append((entry, place))
        role: Role = (
            "summary" if row.get("summary") else speaker if speaker in ("user", "assistant") else "unknown"
        )
        if kind == "text" and data.get("synthetic"):
            # The client's own additions to a prompt, such as an attached file's content.
            add_output(texts, "data.text", data.get("text"), False)
            self._awaits_command = data.get("text") == _USERS_COMMAND
        elif kind == "text":
            # Plugins show their notices as prompts that the model is not sent.
            add_message(texts, "data.text", data.get("text"), "system" if data.get("ignored") else role)
        elif kind == "reasoning":
            add_reasoning(texts, "data.text", data.get("text"))
        elif kind == "subtask":
            # The template of a slash command, which a subagent is to run.
            add_message(texts, "data.prompt", data.get("prompt"), "system", use="prompt")
        elif kind == "file":
            if string(data.get("mime")).startswith("image/"):
                add_message(texts, "data.url", IMAGE, role)
        elif kind == "tool":
            self._add_tool(entry, data)
        else:
            return kind in _WORDLESS_PARTS
        for text in (text for text in texts if text.use == "prompt"):
            text.use, self._has_prompt = "" if self._has_prompt else "prompt", True
        return True

    def _add_tool(self, entry: Entry, part: Object) -> None:
        call, name, state = string(part.get("callID")), string(part.get("tool")), mapping(part.get("state"))
        role: Role = "user" if self._awaits_command else "assistant"
        self._awaits_command = False
        echo = add_call(entry.texts, "data.state.input", name, state.get("input"), role, call=call)
        entry.actions = [*opencode_tools.of_call(call, name, mapping(state.get("input")))]
        _add_result(entry, call, name, state, echo)


class Version2Reader(_SessionReader):
    def fill(self, entry: Entry, row: Object, data: Object) -> bool:
        if row["table"] == "session_part":
            entry.kind, entry.model = string(data.get("type")), identifier(row.get("model"))
            return self._fill_block(entry, data)
        texts, kind, text = entry.texts, string(row.get("type")), string(data.get("text"))
        # These are the kinds that the same words have in OpenCode 1, from which a fork may have them.
        entry.kind = "text" if kind in ("user", "synthetic") else kind
        if kind == "user":
            _add_prompt(texts, text, data)
        elif kind == "synthetic":
            add_output(texts, "data.text", text, False)
            if mapping(data.get("metadata")).get("source") == "shell" and text.startswith("The following"):
                # The person's own command, told again for the model.
                mark_repeats(texts)
        elif kind == "shell":
            call, command = entry.id, string(data.get("command"))
            echo = command_runs_memkit(command)
            add_command(texts, "data.command", command, echo, call=call)
            add_output(
                texts, "data.output.output", mapping(data.get("output")).get("output"), echo, call=call
            )
            has_failed = data.get("status") != "exited"
            entry.actions = [
                Command(call, command),
                opencode_tools.outcome(call, has_failed, data.get("exit")),
            ]
        elif kind == "compaction":
            add_message(texts, "data.summary", data.get("summary"), "summary")
        elif kind == "skill":
            add_output(texts, "data.text", text, False)
        else:
            return kind in ("system", "location-switched")
        return True

    def _fill_block(self, entry: Entry, block: Object) -> bool:
        call, name, state = string(block.get("id")), string(block.get("name")), mapping(block.get("state"))
        if entry.kind == "text":
            add_message(entry.texts, "data.text", block.get("text"), "assistant")
        elif entry.kind == "reasoning":
            add_reasoning(entry.texts, "data.text", block.get("text"))
        elif entry.kind == "tool":
            if add_call(entry.texts, "data.input", name, block.get("input"), call=call):
                note_call(self.state.memkit_calls, call)
            entry.actions = [*opencode_tools.of_call(call, name, mapping(block.get("input")))]
        elif entry.kind == "result":
            # A script's result lists the tools that it really called.
            called = map(mapping, sequence(mapping(state.get("metadata")).get("toolCalls")))
            echo = call in self.state.memkit_calls or any(
                is_memkit_tool(string(c.get("tool"))) for c in called
            )
            _add_result(entry, call, name, state, echo)
        else:
            return False
        return True


def _add_prompt(texts: list[Text], text: str, message: Object) -> None:
    # `opencode run --file` writes the file's content after the prompt.
    typed, mark, attached = text.partition(_ATTACHMENT) if text.endswith("</file>") else (text, "", "")
    images = [
        IMAGE for f in sequence(message.get("files")) if string(mapping(f).get("mime")).startswith("image/")
    ]
    seen = "\n".join(filter(None, (typed.removeprefix(_SUBAGENT_OPENING), *images)))
    add_message(
        texts, "data.text", text if text.strip() else seen, "user", unwrapped=None if seen == text else seen
    )
    add_output(texts, "data.text.attached", (mark + attached).strip(), False)


def _add_result(entry: Entry, call: str, name: str, state: Object, echo: bool) -> None:
    shown: list[Text] = []
    for key in ("output", "content", "error"):
        add_output(shown, f"data.state.{key}", state.get(key), echo, call=call)
    add_output(shown, "data.state.error.message", mapping(state.get("error")).get("message"), echo, call=call)
    if shown:
        credit_to_user(shown[-1], opencode_tools.typed_in(name, state))
    entry.texts += shown
    entry.actions = [*entry.actions, *opencode_tools.of_result(call, name, state)]
