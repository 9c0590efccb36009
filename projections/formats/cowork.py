"""Claude Cowork runs Claude Code in a sandbox, and keeps a card beside each session's own folder."""

from collections.abc import Iterable

from memkit.projections.formats.cards import card_lines, json_object
from memkit.projections.formats.claude_reader import ClaudeCodeReader
from memkit.projections.formats.claude_records import Record
from memkit.projections.formats.home import Root
from memkit.projections.formats.model import Found
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.values import identifier, sequence
from memkit.store.patterns import lazy

_SESSIONS = ("*/*/local_*", "*/*/agent/local_*")
_CARD = lazy(r"(?:\A|/)local_[^/]+\.json\Z")
_SESSION_FOLDER = lazy(r"(?s)((?:.*/)?local_[^/]+)/\.claude/projects/")


def root_in(origin: str, applications: str) -> Root:
    """The user's own files lie beside the transcripts."""
    return Root(
        origin,
        f"{applications}/Claude/local-agent-mode-sessions",
        within="|".join(f"{session}/.claude/projects" for session in _SESSIONS),
        files=tuple(f"{session}.json" for session in _SESSIONS),
    )


def is_card(path: str) -> bool:
    return bool(_CARD.search(path)) and "/tool-results/" not in path


def card_of(path: str) -> str | None:
    return f"{found[1]}.json" if (found := _SESSION_FOLDER.match(path)) else None


def card(path: str, data: bytes) -> bytes:
    """The file also holds the account's address, and its connectors' settings."""
    fields = json_object(data)
    session = identifier(fields.get("cliSessionId")) or stem_of(path)
    return card_lines(session, sequence(fields.get("userSelectedFolders")), fields.get("title"))


class CoworkReader(ClaudeCodeReader):
    """Its records name a folder of the sandbox. Without it, they take the one that the card names."""

    def read(self, record: Record, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        record.cwd = None
        return super().read(record, raw, offset, line)
