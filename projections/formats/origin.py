"""All that memkit knows about one source of conversations. Each origin's module has a subclass.

A `path` is relative to its root, with `/`, and without `.zst` or `.gz`. For a zip or a database it ends
with the name of the member. A `head` is the first megabyte of a file.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Entry, Reader
from memkit.projections.formats.values import Object

_FOLDER = rb'"cwd"\s*:\s*("[^"\\\n]{1,4096}+"|"(?:[^"\\\n]|\\.){1,4096}+")'
_PROMPT_LOGS = ("history.jsonl", "session_index.jsonl")


def json_key(name: bytes, value: bytes = b"") -> bytes:
    """A pattern for a JSON key and the start of its value."""
    return rb'"(?:%b)"\s*:\s*%b' % (name, value)


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def folders_in_literals(literals: Iterable[bytes]) -> list[str]:
    """The distinct absolute paths among these JSON strings, in order."""
    folders: dict[str, None] = {}
    for literal in dict.fromkeys(literals):
        try:
            folder = json.loads(literal.decode(errors="replace")).encode(errors="replace").decode()
        except ValueError:
            continue
        if re.match(r"/|[A-Za-z]:[\\/]|\\\\", folder):
            folders[folder] = None
    return list(folders)


class Member(NamedTuple):
    """One conversation in a database. It is valid until the next is taken."""

    name: str
    # Changes whenever its lines do, and costs far less.
    stamp: Callable[[], str]
    # Empty if there is nothing to archive. It may be called once.
    lines: Callable[[], bytes]
    # The file that has the conversation, where this is only its title. It tells the project.
    transcript: Path | None = None


class Origin:
    """As it stands, this is an origin that only a newer memkit knows."""

    name = ""
    title = ""
    # Origins whose files are named alike, so that a root of one can hold them all. It includes its own name.
    kin: tuple[str, ...] = ()
    # An account's export holds copies of many conversations, and names no folder.
    is_export = False
    # Its files are written afresh each time, with whatever fields the client has by then.
    is_regenerated = False
    # It writes a message again whenever the message changes, so one file holds several versions.
    restates_messages = False
    # A transcript that has a card does not itself tell which project it belongs to.
    needs_card = False
    # Its header gives `repository_named` an answer.
    names_repository = False
    # Mooncite's `sessionId` counts some origins' roots as configured even when they were found.
    has_automatic_ids = True
    # Patterns: for any of its records; for what only its first record has; and a key of every record.
    shape = header = link_key = b""

    # Where its files are.

    def roots(self, home: Home) -> Iterable[Root]:
        return ()

    def settings_faults(self, home: Home) -> dict[Path, str]:
        """Settings files that may name a root but cannot be used, each with words to follow its name."""
        return {}

    def unread_folders(self, home: Home) -> Iterable[tuple[str, str]]:
        """Folders in a form of this client's that memkit cannot read, each with a name for that form."""
        return ()

    # How its files are recognised, without parsing them.

    def may_be_transcript(self, path: str) -> bool:
        is_log = path.endswith(".jsonl") and path.rpartition("/")[2] not in _PROMPT_LOGS
        return is_log or self.is_side_file(path) or self.is_card(path)

    def is_side_file(self, path: str) -> bool:
        """Plain text that the client keeps beside a transcript."""
        return False

    def is_card(self, path: str) -> bool:
        """A file with a conversation's title and folders. See `cards`."""
        return False

    def card_of(self, path: str) -> str | None:
        """Where a transcript's card would be."""
        return None

    def card(self, path: str, data: bytes) -> bytes:
        """What is archived in place of a card, from `card_lines`. Raises `Unreadable`."""
        return b""

    def lists_titles(self, path: str) -> bool:
        """A file with the titles of many conversations. It is read as a database, with a card for each."""
        return False

    def is_database(self, path: str) -> bool:
        return self.lists_titles(path)

    def members(self, database: Path) -> Iterator[Member]:
        """A database also holds credentials, so it is never copied."""
        return iter(())

    def declares(self, own_keys: bytes, head: bytes) -> bool:
        """Whether a file is this client's beyond doubt. `own_keys` is the top level of its first record."""
        return bool(self.header and re.search(self.header, own_keys))

    def recognise(self, path: str, head: bytes) -> str | None:
        """The true origin of a file in one of this origin's roots, or None if it is foreign."""
        if self.is_side_file(path) or self.is_card(path) or re.search(self.shape, head):
            return self.name
        # The first record may be too long, too damaged or too new to show its shape. A client's own way
        # of naming files then speaks for it.
        named = re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-|^(?:agent|rollout|session)-", stem_of(path))
        opening = head.lstrip(b"\0 \t\r\n\xef\xbb\xbf")
        unfinished = opening.startswith(b"{") and b"\n" not in opening and not opening.rstrip().endswith(b"}")
        is_named = named and (not opening or opening.startswith((b"{", b"\xff\xfe", b"\xfe\xff")))
        return self.name if unfinished or is_named else None

    def owner_of(self, path: str) -> str | None:
        """The main transcript that a side file, a card or a subagent's file belongs to, if its path tells."""
        return None

    def side_folder(self, path: str) -> str:
        """Where a main transcript's side files and subagents lie."""
        return posixpath.splitext(path)[0]

    def session_in(self, path: str) -> str:
        """The id of the session that a main transcript is named after."""
        return stem_of(path)

    def folder_file(self, path: str) -> str | None:
        """Another file that names this one's working directories."""
        return self.card_of(path) or self.owner_of(path)

    def folders_named(self, data: bytes) -> list[str]:
        """The working directories that these records declare."""
        return folders_in_literals(re.findall(_FOLDER, data))

    def repository_named(self, head: bytes) -> str | None:
        """The URL of the repository that the conversation began in."""
        return None

    # How they are read.

    def reader(self, path: str, state: bytes | None = None) -> Reader | None:
        """`state` is from an earlier reader's `save`."""
        return None

    def generation(self, first_record: Object) -> int:
        """Grows with each change of format, to which the client migrates old files."""
        return 0

    def is_pruned(self, record: Object) -> bool:
        """Whether the client replaced this record's text with a notice."""
        return False

    def is_same_record(self, one: Entry, other: Entry) -> bool:
        """Asked of two versions of a file."""
        return one.id == other.id

    # How they are restored.

    def resume_command(self, session: str, file: Path) -> list[str] | None:
        """None if the client cannot resume a file that is put back."""
        return None

    def restored_card(self, fields: Object, file: Path) -> bytes:
        """A card that the client will accept at this place, from what was archived of one."""
        return b""

    def own_root(self, home: Home) -> str:
        """Where the client looks for transcripts."""
        return next(iter(self.roots(home))).folder

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        """The folders that lead to a transcript from another root, given those that lay above it there."""
        return above[-1:]

    def continued_session(self, head: bytes) -> str | None:
        """The session whose file this one points into, and so cannot be resumed without."""
        return None

    def why_still_held(self, root: Path, file: Path) -> str | None:
        """Advice, if the client has this transcript in another place or form and can bring it back itself."""
        return None
