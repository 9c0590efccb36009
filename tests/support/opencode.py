"""An OpenCode database with the tables and indexes of version 2.2, and those that 1.19 left in it."""

import json
import sqlite3
from contextlib import closing

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, time_created);
    CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, data);
    CREATE INDEX message_session ON message (session_id, time_created, id);
    CREATE INDEX part_session ON part (session_id);
"""
_UPGRADE = """
    CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, directory, title, time_created, fork_session_id);
    CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_created, data);
    CREATE TABLE session_part (message_id, session_id, ordinal, data);
    CREATE TABLE event_sequence (aggregate_id PRIMARY KEY, seq);
    CREATE UNIQUE INDEX session_message_seq ON session_message (session_id, seq);
    CREATE INDEX session_part_session ON session_part (session_id, message_id, ordinal);
    INSERT INTO session_v2 SELECT *, NULL FROM session;
"""


class OpenCode:
    def __init__(self, home):
        self.path, self.now = home / ".local/share/opencode/opencode.db", 1_790_000_000_000
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.sessions = "session"
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(_SCHEMA)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(statement, [json.dumps(v) if isinstance(v, dict) else v for v in values])

    def upgrade(self):
        """Sessions are copied. A test copies the messages that it cares about, with `message`."""
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(_UPGRADE)
        self.sessions = "session_v2"
        return self

    def session(self, name, title=None, folder="/home/dev/shop", parent=None):
        columns = "id, parent_id, directory, title, time_created"
        self.sql(
            f"INSERT INTO {self.sessions} ({columns}) VALUES (?, ?, ?, ?, 1)", name, parent, folder, title
        )
        return name

    def old_message(self, session, role, *parts, **about):
        self.now += 1000
        name = f"msg_{self.now}"
        self.sql("INSERT INTO message VALUES (?, ?, ?, ?)", name, session, self.now, {"role": role} | about)
        for n, part in enumerate(parts):
            values = (f"prt_{self.now}{n}", name, session, self.now + n, part)
            self.sql("INSERT INTO part VALUES (?, ?, ?, ?, ?)", *values)
        return name, self.now

    def message(self, session, kind, copy_of=None, **data):
        self.now += 1000
        name, time = copy_of or (f"msg_{self.now}", self.now)
        self.sql(
            "INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", name, session, kind, self.now, time, data
        )
        return name

    def reply(self, session, *blocks, model="mock-2"):
        return self.message(session, "assistant", model={"id": model}, content=list(blocks))


def text(words, **more):
    return {"type": "text", "text": words} | more


def tool(name, arguments, output="", call=None, **state):
    """A finished call, as version 2 writes it."""
    state = {"status": "completed", "input": arguments, "content": [text(output)]} | state
    return {"type": "tool", "id": call or name, "name": name, "state": state}
