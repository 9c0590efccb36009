"""A refused call: a stable code for programs, and a sentence that tells the caller how to correct it."""

from collections.abc import Iterable

from memkit.store.errors import MemkitError, explain
from memkit.tools.common.text import one_line
from memkit.tools.team.principal import Principal


class Refusal(MemkitError):
    def __init__(self, code: str, advice: str) -> None:
        super().__init__(f"{code}: {advice}")
        self.code, self.advice = code, advice


def choices(names: Iterable[object]) -> str:
    """Names to offer in advice, bounded however many there are."""
    return one_line(", ".join(map(str, names)) or "none", 400)


def cause_of(error: Exception, principal: Principal) -> str:
    """Why the store failed. That names paths of this machine, which are only its owner's business."""
    if not principal.is_owner:
        return "The server cannot use its store. Try again later, and tell its owner if that lasts."
    return explain(error) if isinstance(error, OSError) else str(error)
