"""Claude Code's `parentUuid` links, mended so that only a real rewind looks like one."""

from zlib import crc32

from msgspec import Struct, field

from memkit.projections.formats.model import Entry

_REPLY_ENTRIES_MAX = 512
_REMEMBERED_MAX = 100_000
_HASH_BYTES = 4


class Links(Struct):
    previous: str | None = None
    # The latest reply's message id; and the ids of its lines and of all that hangs from them.
    reply: str | None = None
    reply_entries: list[str] = field(default_factory=list)
    # For each entry so far, a hash of its id and one of its texts.
    hashes: bytearray = field(default_factory=bytearray)
    # A parent that was named before it was written, and whose ancestors may also be still to come.
    awaited: str | None = None


class Linker:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._load()

    def _load(self) -> None:
        packed = bytes(self._links.hashes)
        self._entries = {packed[at : at + 2 * _HASH_BYTES] for at in range(0, len(packed), 2 * _HASH_BYTES)}
        self._ids = {entry[:_HASH_BYTES] for entry in self._entries}

    def knows(self, entry_id: str) -> bool:
        return _hash(entry_id) in self._ids

    def is_written_again(self, entry: Entry) -> bool:
        """A compaction or a resume can write earlier records a second time. Otherwise it is remembered."""
        named = _hash(entry.id)
        both = named + _hash("".join([text.text[:4096] for text in entry.texts]))
        if both in self._entries:
            return True
        if len(self._links.hashes) >= _REMEMBERED_MAX * len(both):
            del self._links.hashes[: _REMEMBERED_MAX // 2 * len(both)]
            self._load()
        self._entries.add(both)
        self._ids.add(named)
        self._links.hashes += both
        return False

    def link(self, entry: Entry, reply: str | None) -> None:
        """Parallel calls fan out and only one result is continued, so they are chained in file order.

        So is a result that was written before its call. `reply` is the message id of an assistant's line.
        """
        links, parent = self._links, entry.parent
        if entry.texts and entry.texts[0].use == "prompt":
            links.reply_entries.clear()
            links.awaited = None
        elif parent in links.reply_entries or links.awaited:
            entry.parent = links.previous
        elif parent and parent != links.previous and links.previous and not self.knows(parent):
            entry.parent, links.awaited = links.previous, parent
        if entry.kind == "assistant":
            if (reply != links.reply or reply is None) and not links.awaited:
                links.reply_entries.clear()
            links.reply = reply
        is_call = entry.kind == "assistant" and entry.texts and entry.texts[-1].channel == "tool_call"
        if is_call or links.reply_entries or links.awaited:
            links.reply_entries.append(entry.id)
            del links.reply_entries[:-_REPLY_ENTRIES_MAX]
        if entry.id == links.awaited:
            links.awaited = None
        links.previous = entry.id


def _hash(text: str) -> bytes:
    return crc32(text.encode(errors="replace")).to_bytes(_HASH_BYTES)
