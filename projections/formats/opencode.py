"""OpenCode: the lines that `opencode_dump` makes of one session."""

from collections.abc import Iterable

from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Flaw, Found, Role, Session, Text, Title
from memkit.projections.formats.recognise import stem_of
from memkit.projections.formats.texts import add_call, add_message, add_output, add_reasoning
from memkit.projections.formats.values import OBJECT, Object, digest, identifier, mapping, string, time_ms


class State(LineState):
    session: Session | None = None
    folder: str | None = None


class OpenCodeReader(LineReader[Object, State]):
    links_in_record = False
    decoder = OBJECT
    state_type = State

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, table = self.state, record.get("table")
        session = state.session or Session(stem_of(self.path))
        if table == "session":
            agent = "subagent" if record.get("parent_id") else ""
            state.session = Session(identifier(record.get("id")) or session.id, agent)
            state.folder = string(record.get("cwd")) or None
        elif table == "title" and (title := string(record.get("title"))):
            return (Title(session, title),)
        elif table == "part" and type(record.get("data")) is not dict:
            return (Flaw("malformed", line, "A row of the database does not hold a JSON object."),)
        elif table == "part" and (texts := _texts(record)):
            kind, entry_id = string(record["data"].get("type")), identifier(record.get("id")) or digest(raw)
            entry = Entry(offset, line, raw, session, kind, texts, entry_id, state.previous, branch="current")
            entry.time_ms, entry.folder = time_ms(record.get("time")), state.folder
            entry.compacts = texts[0].role == "summary"
            state.previous = entry_id
            return (entry,)
        return ()


def _texts(row: Object) -> list[Text]:
    texts: list[Text] = []
    part, speaker = row["data"], row.get("role")
    kind = part.get("type")
    role: Role = (
        "summary" if row.get("summary") else speaker if speaker in ("user", "assistant") else "unknown"
    )
    if kind == "text" and part.get("synthetic"):
        # The client's own additions to a prompt, such as an attached file's content.
        add_output(texts, "data.text", part.get("text"), False)
    elif kind == "text":
        add_message(texts, "data.text", part.get("text"), role)
    elif kind == "reasoning":
        add_reasoning(texts, "data.text", part.get("text"))
    elif kind == "subtask":
        add_message(texts, "data.prompt", part.get("prompt"), role)
    elif kind == "tool":
        state = mapping(part.get("state"))
        echo = add_call(texts, "data.state.input", string(part.get("tool")), state.get("input"))
        for key in ("output", "error"):
            add_output(texts, f"data.state.{key}", state.get(key), echo)
    return texts
