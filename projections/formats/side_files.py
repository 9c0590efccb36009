"""Plain-text files in which a client keeps a tool output that was too long for the transcript."""

from collections.abc import Iterable, Iterator
from itertools import islice

from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.model import Entry, Found, Reader, Session, Text
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import add_output
from memkit.projections.formats.values import digest

BLOCK_BYTES_MAX = 256 * 1024
# memkit's heading may come after its findings, so this many blocks are judged together.
_BLOCKS_AHEAD = 16


class SideFileReader(Reader):
    resumable = False
    links_in_record = True

    def __init__(self, path: str, session: str) -> None:
        super().__init__(path)
        # OMP calls a long output `<number>.<tool>.log`. A subagent's name may have dots of its own.
        name = stem_of(path)
        self._session = Session(session, side_file=name if path.endswith(".md") else name.partition(".")[0])

    def save(self) -> bytes:
        return b""

    def reread(self, raw: bytes) -> Entry:
        texts: list[Text] = []
        add_output(texts, "text", raw.decode(errors="replace"), False)
        return Entry(0, 1, raw, self._session, "side_file", texts, f"block-{digest(raw)}", branch="current")

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        # Claude Code names the file of an MCP result `mcp-<server>-<tool>-<time>`.
        echo = is_memkit_tool(stem_of(self.path).rpartition("-")[0])
        entries = self._entries(chunks)
        while batch := list(islice(entries, _BLOCKS_AHEAD)):
            echo = echo or any(entry.texts[0].echo for entry in batch)
            for entry in batch:
                entry.texts[0].echo = echo
                yield entry

    def _entries(self, chunks: Iterable[bytes]) -> Iterator[Entry]:
        line = 1
        for block in _blocks(chunks):
            entry = self.reread(block.removesuffix(b"\n"))
            entry.offset, entry.line = self.position, line
            self.position += len(block)
            line += block.count(b"\n")
            if entry.texts:
                yield entry


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        while len(pending) > BLOCK_BYTES_MAX:
            cut = pending.rfind(b"\n", 0, BLOCK_BYTES_MAX) + 1 or pending.rfind(b" ", 0, BLOCK_BYTES_MAX) + 1
            if not cut:
                starts = (BLOCK_BYTES_MAX - back for back in range(4))
                cut = next((at for at in starts if pending[at] & 0xC0 != 0x80), BLOCK_BYTES_MAX)
            yield bytes(pending[:cut])
            del pending[:cut]
    yield bytes(pending)
