"""Writing small transcripts, and asking the history tools about them."""

import json
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, 9, tzinfo=UTC)


class Chat:
    """A Claude Code conversation, appended to as the client would."""

    def __init__(self, machine, folder="/home/dev/shop", session=None, start=START, root=".claude/projects"):
        self.folder, self.session, self.now = str(folder), session or str(uuid.uuid4()), start
        self.path = machine.home / root / self.folder.replace("/", "-") / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.last = None

    def line(self, role, content, **fields):
        self.now += timedelta(seconds=10)
        record = {
            "parentUuid": self.last,
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": str(uuid.uuid4()),
            "timestamp": self.now.isoformat().replace("+00:00", ".000Z"),
            "cwd": self.folder,
            "sessionId": self.session,
        } | fields
        self.last = record["uuid"]
        return json.dumps(record, ensure_ascii=False).encode() + b"\n"

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def user(self, text, **fields):
        return self.write(self.line("user", text, **fields))

    def assistant(self, text, **fields):
        return self.write(self.line("assistant", [{"type": "text", "text": text}], **fields))

    def tool(self, output, command="make"):
        call = {
            "type": "tool_use",
            "id": f"toolu_{uuid.uuid4().hex}",
            "name": "Bash",
            "input": {"command": command},
        }
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        return self.write(self.line("assistant", [call]) + self.line("user", [result]))


async def call(session, tool, **arguments):
    reply = await session.call_tool(f"memkit_{tool}", arguments)
    assert not reply.is_error, reply.content
    return reply.structured_content


async def excerpts(session, query, **arguments):
    return [hit["excerpt"] for hit in (await call(session, "recall", query=query, **arguments))["candidates"]]


def recalled(machine, query, *options, **run):
    return [hit["excerpt"] for hit in machine.json("recall", query, *options, **run)["candidates"]]


def archive_bytes(machine):
    return sum(path.stat().st_size for path in (machine.store / "history").rglob("*") if path.is_file())


def states(machine, **run):
    """What `status` says of each file, by name."""
    files = machine.json("status", **run)["files"]
    return {file["path"].rpartition("/")[2]: (file["state"], file.get("reason", "")) for file in files}


def add_gemini_subagent(machine):
    """A conversation that delegates. Gives its file and the subagent's."""
    parent, child = (f"9e000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
    chats = machine.home / ".gemini/tmp/zoo/chats"
    (chats / parent).mkdir(parents=True)
    call = {"id": "c", "name": "invoke_agent", "args": {"prompt": "Count the seals"}, "agentId": child}
    call |= {"status": "success", "result": "Nine"}
    files = {
        chats / "session-2026-03-01T09-00-9e000000.jsonl": [
            {"sessionId": parent, "projectHash": "0"},
            {"id": "1", "type": "user", "content": "How many seals are there?"},
            {"id": "2", "type": "gemini", "content": "", "toolCalls": [call]},
        ],
        chats / parent / f"{child}.jsonl": [
            {"sessionId": child, "projectHash": "0", "kind": "subagent"},
            {"id": "3", "type": "user", "content": "Count the seals"},
            {"id": "4", "type": "gemini", "content": "Nine seals lie on the rock"},
        ],
    }
    for path, records in files.items():
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return list(files)
