"""Running the transcript readers over bytes and over the samples."""

import gzip
import json
import zipfile
from functools import cache
from pathlib import Path

import zstandard

from memkit.projections.formats import opencode_dump
from memkit.projections.formats.model import Entry, Flaw, settle
from memkit.projections.formats.registry import is_candidate, origin_named, reader_for, recognise
from support.released import released_texts

SAMPLES = Path(__file__).parent.parent / "samples"
# The same small job, done by each coding client.
EDIT_SAMPLES = SAMPLES.with_name("samples-edits")
ROOTS = {
    ".claude/projects": "claude-code",
    ".codex": "codex",
    ".pi/agent/sessions": "pi",
    ".omp/agent": "omp",
    ".gemini/tmp": "gemini",
    ".local/share/opencode": "opencode",
    "Downloads": "chatgpt",
}


def jsonl(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def scan(origin, data, path="project/session.jsonl"):
    return settle(list(reader_for(origin, path).scan([data])))


def changed_since_release(origin, data, path):
    """The parts whose locators would no longer resolve, or would resolve to other characters."""
    reader = reader_for(origin, path)
    found = entries(reader.scan([data]))
    scanned = {(entry.raw, text.part): text.text for entry in found for text in entry.texts}
    alone = {(e.raw, text.part): text.text for e in found if e.texts for text in reader.reread(e.raw).texts}
    released = released_texts(origin, path, data)
    return [key[1] for key, text in released.items() if not text == scanned.get(key) == alone.get(key)]


def checked_scan(origin, data, path="project/session.jsonl"):
    """A `scan` that also checks what every reader promises, for any input."""
    assert changed_since_release(origin, data, path) == []
    found, reader = scan(origin, data, path), reader_for(origin, path)
    for entry in entries(found):
        again = reader.reread(entry.raw)
        assert {(t.part, t.text, t.seen) for t in entry.texts} <= {
            (t.part, t.text, t.seen) for t in again.texts
        }
        assert list(entry.actions) in ([], list(again.actions))
    if reader.resumable:
        grown = []
        for line in data.splitlines(keepends=True):
            grown += reader.scan([line])
            reader = reader_for(origin, path, reader.save())
        assert settle(grown) == found
    return found


def entries(found):
    return [item for item in found if isinstance(item, Entry)]


def flaws(found):
    return [item.kind for item in found if isinstance(item, Flaw)]


def evidence(found):
    """The role and text of all that a search may return, titles aside."""
    texts = [text for entry in entries(found) for text in entry.texts if text.channel != "title"]
    return [(text.role, text.seen) for text in texts if not text.echo and not text.repeat]


def titles(found):
    return [text.text for entry in entries(found) for text in entry.texts if text.channel == "title"]


def actions(found, kind=object):
    return [action for entry in entries(found) for action in entry.actions if isinstance(action, kind)]


def abandoned(found):
    """The entries off the active branch, by the rule in `Entry.branch`."""
    listed = entries(found)
    parents, previous = {}, None
    for entry in (entry for entry in listed if entry.branch is None):
        parents[entry.id] = entry.parent if entry.parent is None or entry.parent in parents else previous
        previous = entry.id
    at, chain = previous, set()
    while at in parents and at not in chain:
        chain.add(at)
        at = parents[at]
    return [e for e in listed if e.branch == "off_branch" or (e.branch is None and e.id not in chain)]


def _contents(file, path):
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            return [(f"{path}/{name}", archive.read(name)) for name in archive.namelist()]
    if file.suffix == ".db":
        return [(f"{path}/{name}", lines) for name, lines in opencode_dump.sessions(file)]
    if file.suffix == ".gz":
        return [(path.removesuffix(".gz"), gzip.decompress(file.read_bytes()))]
    if file.suffix == ".zst":
        data = zstandard.ZstdDecompressor().decompressobj().decompress(file.read_bytes())
        return [(path.removesuffix(".zst"), data)]
    return [(path, file.read_bytes())]


@cache
def sample_files(samples=SAMPLES):
    """Each sample transcript: its file under the home, true origin, path under its root, and bytes."""
    home = samples / "home"
    return [
        (file.relative_to(home).as_posix(), recognise(origin, path, data[: 1 << 20]), path, data)
        for root, origin in ROOTS.items()
        for file in sorted((home / root).rglob("*"))
        if file.is_file()
        for path, data in _contents(file, file.relative_to(home / root).as_posix())
        if is_candidate(origin, path) and not origin_named(origin).lists_titles(path)
    ]
