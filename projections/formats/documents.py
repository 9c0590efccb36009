"""What the formats that are one JSON document have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from memkit.projections.formats.lines import OVERSIZED_REASON, UTF16_MARKS, UTF16_REASON
from memkit.projections.formats.model import RECORD_BYTES_MAX, Entry, Flaw, Found, Reader, Session, Text
from memkit.projections.formats.splitter import CONVERSATION_BYTES_MAX, Slab, Splitter
from memkit.projections.formats.texts import add_title
from memkit.projections.formats.values import ANYTHING, OBJECT, Object, decode, digest
from memkit.store.patterns import lazy

_TITLE = lazy(rb'"(title|name|summary)"\s*:\s*("(?:[^"\\]|\\.)*+")')
_TOO_LONG = (
    f"A conversation is longer than {CONVERSATION_BYTES_MAX >> 20} MiB. It is archived, but not searchable."
)


class Message(Struct):
    offset: int
    raw: bytes
    # None if it could not be read.
    value: Object | None


class Document(Struct):
    """One conversation. In `outline`, each message object is replaced by `{"#": its index}`."""

    outline: Object
    messages: list[Message]
    # Where each string that may be its title lies, as a JSON literal, by key.
    titles: dict[str, Message] = {}

    def message_at(self, stand_in: object) -> Message | None:
        index = stand_in.get("#") if isinstance(stand_in, dict) else None
        return self.messages[index] if type(index) is int and 0 <= index < len(self.messages) else None


class DocumentReader(Reader):
    resumable = False

    def __init__(self, path: str, state: bytes | None = None) -> None:
        super().__init__(path)
        self._line = 0

    @abstractmethod
    def recognises(self, outline: Object) -> bool:
        """Whether this object is a conversation of the format, even an empty one."""

    @abstractmethod
    def read(self, document: Document) -> Iterator[Found]:
        """The conversation's entries, in reading order."""

    def save(self) -> bytes:
        return b""

    def next_line(self) -> int:
        self._line += 1
        return self._line

    def title_entry(self, document: Document, key: str, session: Session) -> Iterator[Entry]:
        """A title lies in no message, so its string alone is its record."""
        if (title := document.titles.get(key)) and (entry := reread_title(title.raw)):
            entry.offset, entry.session = title.offset, session
            yield entry

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        rest, head = iter(chunks), b""
        while len(head) < 4 and (chunk := next(rest, None)) is not None:
            head += chunk
        if head.startswith((*UTF16_MARKS, b"[\0", b"{\0", b"\0[\0", b"\0{\0")):
            yield Flaw("unreadable", 1, UTF16_REASON)
            return
        splitter = Splitter()
        objects = strangers = 0
        for slab in splitter.split(chain([head], rest)):
            objects += 1
            if slab.data is None:
                yield Flaw("oversized", self._line + 1, _TOO_LONG)
                continue
            outline = _outline(slab, slab.data)
            if outline is not None and not self.recognises(outline):
                strangers += 1
                continue
            if outline is not None:
                document = Document(outline, [], _titles(outline, slab, slab.data))
                yield from self._load_messages(document, slab, slab.data)
                yield from self.read(document)
            if slab.closing is not None:
                yield Flaw("unreadable", self._line + 1, "The file ends in the middle of a conversation.")
            elif outline is None:
                yield Flaw("unreadable", self._line + 1, "A conversation is not valid JSON.")
        self.position = splitter.size
        if objects and objects == strangers:
            yield Flaw("foreign", 1, "The file holds no conversation.")

    def _load_messages(self, document: Document, slab: Slab, data: bytearray) -> Iterator[Flaw]:
        for start, end in slab.spans:
            message = Message(slab.offset + start, b"", None)
            if end - start > RECORD_BYTES_MAX:
                yield Flaw("oversized", self._line + 1, OVERSIZED_REASON)
            else:
                message.raw = bytes(data[start:end])
                message.value = decode(OBJECT, message.raw)
                if message.value is None:
                    yield Flaw("unreadable", self._line + 1, "A message is not valid JSON.")
            document.messages.append(message)
        data.clear()


def _outline(slab: Slab, data: bytearray) -> Object | None:
    outline = bytearray()
    position = 0
    for n, (start, end) in enumerate(slab.spans):
        outline += data[position:start] + b'{"#":%d}' % n
        position = end
    outline += data[position:] if slab.closing is None else slab.closing
    return decode(OBJECT, bytes(outline))


def _titles(outline: Object, slab: Slab, data: bytearray) -> dict[str, Message]:
    edges = [0, *(edge for span in slab.spans for edge in span), len(data)]
    outside = list(zip(edges[::2], edges[1::2], strict=True))
    # Writers put a conversation's own fields before or after all of its messages.
    literals = (
        found for start, end in (outside[-1], outside[0]) for found in _TITLE.finditer(data, start, end)
    )
    return {
        found[1].decode(): Message(slab.offset + found.start(2), bytes(found[2]), None)
        for found in literals
        if decode(ANYTHING, bytes(found[2])) == outline.get(found[1].decode())
    }


def reread_title(raw: bytes) -> Entry | None:
    texts: list[Text] = []
    add_title(texts, "title", decode(ANYTHING, raw) if raw.startswith(b'"') else None)
    return Entry(0, 0, raw, Session(""), "title", texts, digest(raw), branch="current") if texts else None
