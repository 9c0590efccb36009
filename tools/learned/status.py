"""The state of learned memory, for `memkit_status` and `memkit memory`."""

from msgspec import UNSET, Struct, UnsetType

from memkit.projections.learned.health import require_usable
from memkit.store.chains import has_lost_records
from memkit.store.disk import folder_bytes
from memkit.store.errors import Busy, MemkitError, Refusal
from memkit.store.store import Store
from memkit.tools.learned import switch

_SCHEMA_VERSION = 2
_UNREADABLE = "Learned memory cannot be read, and was left untouched. Run `memkit fsck`."
LOST_RECORDS = "Some records of learned memory are lost to damage. Run `memkit fsck`."


class _Switch(Struct, rename="camel", tag_field="kind", kw_only=True):
    enabled: bool = True
    message: str | UnsetType = UNSET
    # Only `memkit memory` gives these three.
    version: int | UnsetType = UNSET
    configured: bool | UnsetType = UNSET
    reload_required: bool | UnsetType = UNSET


class Setting(_Switch, tag="derived_memory_config"):
    database_retained: bool


class LearnedStatus(_Switch, tag="derived_memory_status"):
    database: str = "learned"
    outcome: str = "unavailable"
    schema_version: int | None = None
    memories: int = 0
    revisions: int = 0
    active: int = 0
    archived: int = 0
    skill_candidates: int = 0
    pending_skill_candidates: int = 0
    state_bytes: int = 0
    error_code: str | UnsetType = UNSET


def learned_status(store: Store) -> LearnedStatus | None:
    """None while learned memory is off. It never raises, and holds no text or path."""
    if not switch.is_enabled():
        return None
    try:
        require_usable(store)
        return _counted(store)
    except Refusal as refusal:
        return LearnedStatus(message=refusal.advice, error_code=refusal.code)
    except (MemkitError, OSError) as error:
        return LearnedStatus(
            message=_UNREADABLE, error_code="busy" if isinstance(error, Busy) else "unavailable"
        )


def _counted(store: Store) -> LearnedStatus:
    from memkit.projections.learned import records
    from memkit.projections.learned.cache import Learned
    from memkit.projections.learned.view import View

    space, status = store.space("learned"), LearnedStatus(outcome="ready", schema_version=_SCHEMA_VERSION)

    def count(view: View) -> None:
        memories = list(filter(None, map(view.memory, view.ids(records.REVISION))))
        candidates = list(filter(None, map(view.candidate, view.ids(records.PROPOSAL))))
        status.memories, status.revisions = len(memories), sum(len(m.revisions) for m in memories)
        status.active = sum(memory.lifecycle.state == "active" for memory in memories)
        status.archived, status.skill_candidates = len(memories) - status.active, len(candidates)
        status.pending_skill_candidates = sum(candidate.review is None for candidate in candidates)

    status.message = LOST_RECORDS if has_lost_records(space) else UNSET
    if space.exists():
        store.shared(Learned).view(count)
    status.state_bytes = folder_bytes(space.folder)
    return status


def configuration(store: Store, *, changed: bool) -> LearnedStatus | Setting:
    """What `memkit memory` prints. A running server keeps its tools until it is restarted."""
    enabled, problem = switch.read_setting()
    setting = Setting(store.space("learned").folder.exists(), enabled=enabled, message=problem or UNSET)
    found = setting if changed else learned_status(store) or setting
    found.version, found.configured, found.reload_required = 1, switch.is_configured(), changed
    return found
