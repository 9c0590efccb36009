"""The state of learned memory, for `memkit_status` and `memkit memory`."""

import os
from typing import Any

from memkit.projections.learned.health import require_usable
from memkit.store.chains import has_lost_records
from memkit.store.errors import Busy, MemkitError, Refusal
from memkit.store.store import Store
from memkit.tools.learned import switch

_COUNTS = ("memories", "revisions", "active", "archived", "skillCandidates", "pendingSkillCandidates")
_SCHEMA_VERSION = 2
_UNREADABLE = "Learned memory cannot be read, and was left untouched. Run `memkit fsck`."
LOST_RECORDS = "Some records of learned memory are lost to damage. Run `memkit fsck`."


def learned_status(store: Store) -> dict[str, Any] | None:
    """None while learned memory is off. It never raises, and holds no text or path."""
    if not switch.is_enabled():
        return None
    status: dict[str, Any] = {"kind": "derived_memory_status", "enabled": True, "database": "learned"}
    try:
        require_usable(store)
        if has_lost_records(store.space("learned")):
            status["message"] = LOST_RECORDS
        counts = dict(zip(_COUNTS, _count(store), strict=True))
        folder = store.space("learned").folder
        size = sum(
            os.lstat(f"{place}/{name}").st_size for place, _, names in os.walk(folder) for name in names
        )
    except (MemkitError, OSError) as error:
        return status | {
            "outcome": "unavailable",
            "schemaVersion": None,
            **dict.fromkeys([*_COUNTS, "stateBytes"], 0),
            "message": error.advice if isinstance(error, Refusal) else _UNREADABLE,
            "errorCode": error.code
            if isinstance(error, Refusal)
            else "busy"
            if isinstance(error, Busy)
            else "unavailable",
        }
    return status | {"outcome": "ready", "schemaVersion": _SCHEMA_VERSION, **counts, "stateBytes": size}


def _count(store: Store) -> tuple[int, ...]:
    from memkit.projections.learned import records
    from memkit.projections.learned.cache import Learned
    from memkit.projections.learned.view import View

    def count(view: View) -> tuple[int, ...]:
        memories = list(filter(None, map(view.memory, view.ids(records.REVISION))))
        candidates = list(filter(None, map(view.candidate, view.ids(records.PROPOSAL))))
        active = sum(memory.lifecycle.state == "active" for memory in memories)
        revisions = sum(len(memory.revisions) for memory in memories)
        pending = sum(candidate.review is None for candidate in candidates)
        return len(memories), revisions, active, len(memories) - active, len(candidates), pending

    return store.shared(Learned).view(count) if store.space("learned").exists() else (0,) * len(_COUNTS)


def configuration(store: Store, *, changed: bool) -> dict[str, Any]:
    """What `memkit memory` prints. A running server keeps its tools until it is restarted."""
    enabled, problem = switch.read_setting()
    common = {"version": 1, "configured": switch.is_configured(), "reloadRequired": changed}
    if not changed and (status := learned_status(store)):
        return status | common
    retained = store.space("learned").folder.exists()
    warning = {"message": problem} if problem else {}
    return (
        {"kind": "derived_memory_config", "enabled": enabled, "databaseRetained": retained} | common | warning
    )
