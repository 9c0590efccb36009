"""How an error becomes a tool's reply, in the form that each contract prescribes."""

from memkit.store.errors import Refusal, UsageError, explain
from memkit.store.store import Store
from memkit.tools.common.text import printable
from memkit.tools.faces.mcp.spec import Reply
from memkit.tools.team.principal import Principal

_BUG = "The call failed inside memkit, so nothing can be concluded. Run `memkit status`."
_TEAM_READ_BUG = "INTERNAL_ERROR: The call failed inside memkit. Try again; if it lasts, tell its owner."
_TEAM_WRITE_BUG = (
    "MEMORY_WRITE_OUTCOME_UNKNOWN: The event may have been stored. Read its request_id, then resend the "
    "identical call."
)
_LEARNED_UNUSABLE = (
    "Learned memory cannot be used at the moment. `memkit fsck` and `memkit memory status` say why."
)


def of_history(store: Store, error: Exception | None) -> Reply:
    if isinstance(error, UsageError):
        return Reply(None, printable(f"Invalid arguments: {error}"), is_error=True)
    meaning, reason = _BUG, "It shows what is wrong."
    if error:
        # A model is told no path.
        cause = explain(OSError(error.errno, error.strerror) if isinstance(error, OSError) else error)
        meaning = printable(f"History cannot be read: {cause}".replace(str(store.path), "the store"))
        reason = "It says more."
    step = {"action": "run", "target": "memkit status", "reason": reason}
    result = {"outcome": "unavailable", "conclusive": False, "meaning": meaning, "next": step}
    return Reply(result, meaning, is_error=True)


def of_learned(verb: str, error: Exception | None) -> Reply:
    from memkit.tools.learned.render import heading

    # Only the message of a usage error is sure to hold no path.
    outcome, message = "unavailable", _LEARNED_UNUSABLE if error else _BUG
    if isinstance(error, UsageError):
        outcome, message = "failed", str(error)
    operation = "inspection" if verb == "inspect" else verb
    result = {"kind": "derived_memory_error", "operation": operation, "outcome": outcome, "message": message}
    return Reply(result, f"{heading(outcome, conclusive=False)}\n{message}" if error else _BUG, is_error=True)


def of_team(principal: Principal, is_write: bool, error: Exception | None) -> Reply:
    if error is None:
        return Reply(None, _TEAM_WRITE_BUG if is_write else _TEAM_READ_BUG, is_error=True)
    text = (
        str(error) if isinstance(error, Refusal) else f"MEMORY_STORE_UNAVAILABLE: {principal.explain(error)}"
    )
    return Reply(None, text, is_error=True)
