"""Calling the learned-memory tools in this process, over transcripts in a scratch home."""

from memkit.store.store import Store
from memkit.tools.faces.mcp.learned import learned_tools
from memkit.tools.faces.mcp.spec import Call
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.learned.switch import set_enabled
from support.transcripts import jsonl

GLOBAL = {"kind": "global"}
UNANCHORED = {"kind": "unanchored", "basis_note": "a hunch"}


def pi_message(name, parent, text, role="user", **more):
    message = {"role": role, "content": [{"type": "text", "text": text}], **more}
    return {"type": "message", "id": name, "parentId": parent, "message": message}


def pi_header(project="shop"):
    return {"type": "session", "version": 3, "id": f"s-{project}", "cwd": f"/src/{project}"}


def parent(memory, relation="supports"):
    return {
        "memory_id": memory["memoryId"],
        "revision": memory["revision"],
        "relation": relation,
        "reason": "why",
    }


def guards(memory, version=1):
    names = ("memory_id", "expected_revision", "expected_metadata_version")
    return dict(zip(names, (memory["memoryId"], memory["revision"], version), strict=True))


class Learner:
    def __init__(self, machine):
        set_enabled(True)
        self.home, self.store = machine.home, Store(machine.store)
        self.tools = {
            tool.name.removeprefix("memkit_memory_"): tool for tool in learned_tools(self.store, "memkit")
        }

    def transcript(self, path, *records):
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(jsonl(*records))
        return file

    def locator(self, words):
        return recall(self.store, RecallRequest(f'"{words}"')).candidates[0].evidence_id

    def reply(self, verb, **arguments):
        return self.tools[verb].run(Call(arguments))

    def call(self, verb, **arguments):
        reply = self.reply(verb, **arguments)
        assert not reply.is_error, reply.text
        return reply.result

    def refusal(self, verb, **arguments):
        reply = self.reply(verb, **arguments)
        assert reply.is_error
        assert (reply.result["kind"], reply.result["outcome"]) == ("derived_memory_error", "failed")
        return reply.result["message"]

    def create(self, text, provenance=UNANCHORED, scope=GLOBAL):
        scoped = {"scope": scope} if scope else {}
        return self.call("write", operation="create", interpretation=text, provenance=provenance, **scoped)

    def cite(self, text, words):
        return self.create(text, {"kind": "verified", "evidence_ids": [self.locator(words)]}, None)

    def revise(self, memory, text, provenance=UNANCHORED):
        expected = {"memory_id": memory["memoryId"], "expected_revision": memory["revision"]}
        return self.call("write", operation="revise", interpretation=text, provenance=provenance, **expected)

    def inspect(self, memory, **options):
        return self.call("inspect", kind="revision", memory_id=memory["memoryId"], **options)

    def found(self, query, **options):
        return [
            memory["interpretation"] for memory in self.call("recall", query=query, **options)["candidates"]
        ]
