"""Small Claude Code transcripts, and a look at every byte of a store."""

import json
import uuid

import msgspec
import zstandard

from memkit.store.store import Store
from memkit.tools.admin.erase import run
from memkit.tools.admin.fsck import FsckRequest, check_store
from memkit.tools.history.arguments import InspectRequest, RecallRequest
from memkit.tools.history.inspect import inspect
from memkit.tools.history.recall import recall

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def contents(store_path):
    for path in sorted(store_path.rglob("*")):
        if path.is_file():
            data = path.read_bytes()
            yield path, zstandard.decompress(data) if data.startswith(ZSTD_MAGIC) else data


def holding(store_path, *texts):
    """The files that hold any of the texts: plain, lower-cased as an index has it, or escaped up to twice."""
    forms = {form for text in texts for form in (text, text.lower())}
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=ascii)[1:-1] for form in forms for ascii in (True, False)}
    needles = [form.encode() for form in forms]
    return [
        path.relative_to(store_path).as_posix()
        for path, data in contents(store_path)
        if any(needle in data for needle in needles)
    ]


class Transcript:
    def __init__(self, machine, cwd, session=None):
        self.machine, self.cwd, self.session = machine, cwd, session or str(uuid.uuid4())
        self.path = machine.home / ".claude/projects/work" / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.records = []

    def add(self, record):
        self.records.append(record)
        with self.path.open("ab") as file:
            file.write(self.line(record))
        return self

    def line(self, record):
        return json.dumps(record | {"sessionId": self.session}).encode() + b"\n"

    def message(self, content, role="user", time="2026-03-01T10:00:00.000Z", **fields):
        parent = next((record["uuid"] for record in reversed(self.records) if "uuid" in record), None)
        envelope = {"parentUuid": parent, "cwd": str(self.cwd), "version": "2.1.0", "type": role}
        message = {"role": role, "content": content}
        return envelope | {"message": message, "uuid": str(uuid.uuid4()), "timestamp": time} | fields

    def say(self, content, role="user", **fields):
        return self.add(self.message(content, role, **fields))

    def fork(self):
        fork = Transcript(self.machine, self.cwd)
        for record in self.records:
            fork.add(record)
        return fork

    def rewrite(self, records):
        self.records = list(records)
        self.path.write_bytes(b"".join(map(self.line, self.records)))


def erase_from(store, target):
    preview = run.preview_target(store, target)
    return preview if preview.is_empty else run.erase(store, preview)


def erase(store_path, target):
    return erase_from(Store(store_path), target)


def hits(store_path, query):
    """Each result's locator and excerpt."""
    result = recall(Store(store_path), msgspec.convert({"query": query, "limit": 20}, RecallRequest))
    return [(candidate.evidence_id, candidate.excerpt) for candidate in result.candidates]


def locator(store_path, words):
    return next(found for found, excerpt in hits(store_path, words) if words in excerpt)


def is_found(store_path, words):
    return any(words in excerpt for _, excerpt in hits(store_path, words))


def outcome(store_path, evidence_id):
    return inspect(Store(store_path), InspectRequest(evidence_id)).outcome


def assert_sound(store_path):
    checkup = check_store(Store(store_path), FsckRequest())
    assert (checkup.damage, checkup.notes) == ([], []), checkup
