"""OpenCode: the lines that `opencode_dump` makes of one session."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Flaw, Found, Reader, Role, Session, Text
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.texts import add_call, add_message, add_output, add_reasoning, add_title
from memkit.projections.formats.values import OBJECT, Object, digest, identifier, mapping, string, time_ms


class OpenCode(Origin):
    name, title = "opencode", "OpenCode"
    is_regenerated = True
    shape = json_key(b"table", b'"session"')

    def roots(self, home: Home) -> Iterator[Root]:
        # Beside its database, OpenCode keeps whole copies of projects.
        yield Root(self.name, f"{home.data}/opencode", within=".")
        if (database := os.environ.get("OPENCODE_DB", "")) not in ("", ":memory:"):
            folder, name = os.path.split(os.path.join(home.data, "opencode", os.path.expanduser(database)))
            yield Root(self.name, os.path.normpath(folder), within=".", also=name)

    def unread_folders(self, home: Home) -> Iterator[tuple[str, str]]:
        """Before 1.2 it kept JSON files. It copies them into its database, and leaves them in place."""
        for name, pattern in (("storage", "session/*/*.json"), ("project", "*/storage/session/info/*.json")):
            if os.path.isdir(folder := f"{home.data}/opencode/{name}"):
                from memkit.projections.formats.opencode_dump import session_ids

                sessions = {file.stem for file in Path(folder).glob(pattern)}
                if sessions - session_ids(Path(folder).with_name("opencode.db")):
                    yield folder, "OpenCode before version 1.2"

    def may_be_transcript(self, path: str) -> bool:
        return ".db/" in path or (stem_of(path).startswith("opencode") and path.endswith(".db"))

    def is_database(self, path: str) -> bool:
        return not path.endswith((".zst", ".gz"))

    def members(self, database: Path) -> Iterator[tuple[str, bytes]]:
        from memkit.projections.formats.opencode_dump import sessions

        return sessions(database)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return OpenCodeReader(path, state)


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
        elif table == "title":
            texts: list[Text] = []
            add_title(texts, "title", record.get("title"))
            entry = Entry(offset, line, raw, session, "title", texts, digest(raw), branch="current")
            entry.folder = state.folder
            return (entry,) if texts else ()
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
