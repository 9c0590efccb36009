"""What every transcript format is read into."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from msgspec import Struct

from memkit.projections.formats.actions import Action
from memkit.projections.terminal import without_codes

RECORD_BYTES_MAX = 16 * 1024 * 1024

Role = Literal["user", "assistant", "system", "developer", "tool", "toolResult", "summary", "unknown"]
Channel = Literal["message", "reasoning", "tool_call", "tool_output", "title"]
# A `prompt` begins a turn: so does a subagent's brief, but not what the person says in the middle of one.
# An `own_title` is the person's, and outranks the client's `title`. A `recap` is a summary for the person.
Use = Literal["", "prompt", "own_title", "title", "recap"]


class Text(Struct, gc=False):
    """One non-blank piece of a record that a person or model wrote or saw."""

    # The text's JSON path in its record, dotted: `message.content.0.text`. It ends a locator, so it
    # never changes. Only keys that the format defines, never ones a user chose: [A-Za-z0-9_.]+
    part: str
    # Valid Unicode, without lone surrogates. It depends on the record's bytes alone, and once released it
    # never changes either: ranges in locators count its characters, and pins hold it.
    text: str
    # Only what the person typed has the role `user`.
    role: Role
    channel: Channel
    # A call to memkit, or memkit's own output.
    echo: bool = False
    # The same file holds this text in a better place. Its locator still resolves.
    repeat: bool = False
    # What is searched and shown, where `text` has a client's wrapping. It depends on the record alone too.
    unwrapped: str | None = None
    use: Use = ""
    # The id of the tool call that this is, or that it answers.
    call: str = ""

    @property
    def seen(self) -> str:
        """As the person saw it."""
        return without_codes(self.text if self.unwrapped is None else self.unwrapped)


class Session(Struct, frozen=True):
    """The conversation that an entry belongs to."""

    id: str
    # Tells a subagent's thread from the main one within a session.
    agent: str = ""
    # The session that this one was forked from, when its copies keep neither ids nor times.
    forked_from: str | None = None
    # For a subagent that has a session id of its own: the session that started it.
    started_by: str | None = None
    # For a long output that is kept in a file of its own: the name by which its call's result refers to it.
    side_file: str = ""


class Entry(Struct, gc=False):
    """A record that holds text, or that is only a link in the conversation's tree."""

    # Where `raw` starts in the file, and its 1-based line (in an export: its place in reading order).
    offset: int
    line: int
    # Exactly the record's bytes: no line ending, byte-order mark or neighbouring damage.
    raw: bytes
    session: Session
    # The contract's `sourceKind`.
    kind: str
    texts: list[Text]
    id: str
    parent: str | None = None
    time_ms: int | None = None
    # The working directory; for an export, the conversation's title.
    folder: str | None = None
    # None: decided by following `parent` from the file's last entry whose `branch` is None.
    # A parent that is not in the file stands for the entry before.
    branch: Literal["current", "off_branch"] | None = None
    # This entry compacts what came before it, except from the entry `first_kept` on.
    compacts: bool = False
    first_kept: str | None = None
    # They depend on the record alone, so that `reread` gives them too. `scan` gives none for a mere copy.
    actions: list[Action] = []
    model: str | None = None
    git_branch: str | None = None


class Retraction(Struct):
    """The texts of an earlier entry, perhaps from an earlier `scan`, have turned out to be repeats."""

    offset: int


class Unknown(Struct):
    """A record or block that seems to hold words, of a kind that the reader has never heard of."""

    kind: str


class Revert(Struct):
    """Whatever lies at or past `offset` in this session's file `segment` was undone."""

    session: Session
    # How that file's name ends, before its extensions.
    segment: str
    offset: int


class Flaw(Struct):
    """Bytes that could not be read.

    `malformed` is damage that holds no whole record. `oversized` and `unreadable` may hide text, so
    they make a miss inconclusive. `foreign` says that the file is not of this format at all.
    """

    kind: Literal["malformed", "oversized", "unreadable", "foreign"]
    line: int
    # A sentence for `status`, with no text from the file.
    reason: str


Found = Entry | Retraction | Revert | Unknown | Flaw


class Reader(ABC):
    """Reads one file. What it yields never depends on how the bytes were split into chunks or runs."""

    # True: `scan` can go on from `position` after the file grew. False: it needs the whole file.
    resumable: ClassVar[bool]
    # True: `reread` gives the right `id` and `parent`, so the catalogue need not keep them.
    links_in_record: ClassVar[bool]

    def __init__(self, path: str, state: bytes | None = None) -> None:
        """`path` is relative to the root, with `/`; for a zip it ends with the member's name."""
        self.path = path
        # The offset of the first byte that the next `scan` must be given.
        self.position = 0

    @abstractmethod
    def scan(self, chunks: Iterable[bytes]) -> Iterator[Found]:
        """Read from `position` to the end of `chunks`, in bounded memory. No content makes it raise."""

    @abstractmethod
    def save(self) -> bytes:
        """The small state, `position` included, with which a new reader goes on after a whole `scan`."""

    @abstractmethod
    def reread(self, raw: bytes) -> Entry | None:
        """Read one record out of context. It has every text and action that `scan` gave; roles may differ."""


def settle(found: list[Found]) -> list[Found]:
    """Apply what holds for every client. The retractions that remain are of entries before these."""
    entries = {item.offset: item for item in found if type(item) is Entry}
    for entry in entries.values():
        for text in entry.texts if entry.session.agent else ():
            # A subagent's prompts are its parent's words. The person only ever answers one of its calls.
            if text.role == "user" and not text.call:
                text.role = "system"
    for item in found:
        if type(item) is Retraction and item.offset in entries:
            for text in entries[item.offset].texts:
                text.repeat = True
    return [item for item in found if not (type(item) is Retraction and item.offset in entries)]
