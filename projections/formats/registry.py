"""Every origin that memkit reads. A new one is a module, and a line here."""

from memkit.projections.formats.claude_code import ClaudeCode
from memkit.projections.formats.cline import Cline
from memkit.projections.formats.codex import Codex
from memkit.projections.formats.copilot import CopilotCli
from memkit.projections.formats.exports import ChatGpt, ClaudeAi
from memkit.projections.formats.gemini import Gemini
from memkit.projections.formats.model import Reader
from memkit.projections.formats.opencode import OpenCode
from memkit.projections.formats.origin import Origin
from memkit.projections.formats.pi import Omp, Pi
from memkit.projections.formats.qwen import Qwen
from memkit.store.errors import Damaged

_ALL = (
    Pi(),
    Omp(),
    ClaudeCode(),
    Codex(),
    ChatGpt(),
    ClaudeAi(),
    Gemini(),
    OpenCode(),
    CopilotCli(),
    Qwen(),
    Cline(),
)
ORIGINS = {origin.name: origin for origin in _ALL}
_UNKNOWN = Origin()


def origin_named(name: str) -> Origin:
    return ORIGINS.get(name, _UNKNOWN)


def kindred(name: str) -> tuple[str, ...]:
    """The origins that a root of this origin can hold."""
    return origin_named(name).kin or (name,)


def is_candidate(name: str, path: str) -> bool:
    """Whether a file or zip member of this name may hold conversation."""
    return not path.rpartition("/")[2].startswith("._") and origin_named(name).may_be_transcript(path)


def declared_origin(head: bytes) -> str | None:
    """The client that a file's opening shows beyond doubt."""
    own_keys = head[:1024].partition(b"{")[2].partition(b"{")[0]
    # A header tells more than a key that any line has.
    by_certainty = sorted(_ALL, key=lambda origin: not origin.header)
    return next((origin.name for origin in by_certainty if origin.declares(own_keys, head)), None)


def recognise(name: str, path: str, head: bytes) -> str | None:
    """The true origin of a file in a root of this origin, or None if it is empty or foreign."""
    origin = origin_named(name)
    is_own = origin.is_export or origin.is_side_file(path) or (origin.link_key and origin.link_key in head)
    if not head.strip() or not (is_own or declared_origin(head) in (None, *kindred(name))):
        return None
    return origin.recognise(path, head)


def reader_for(name: str, path: str, state: bytes | None = None) -> Reader:
    if reader := origin_named(name).reader(path, state):
        return reader
    raise Damaged(f"{name!r} is not an origin that this version of memkit reads.")
