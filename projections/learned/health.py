"""Whether learned memory can be used, so that a broken space never passes for an empty one."""

from memkit.store.errors import Refusal, StoreUnavailable
from memkit.store.store import Store


def require_usable(store: Store) -> None:
    """Raises a `Refusal` whose advice names no path."""
    try:
        # A running server opened the store before a newer memkit upgraded it.
        store.exists()
    except StoreUnavailable:
        raise _unusable(
            "unsupported_schema", "the store is not of a format that this memkit reads."
        ) from None
    space = store.space("learned")
    if space.is_misplaced():
        raise _unusable(
            "unsafe_storage", "one of its folders is a link or a file. Put the folder itself there."
        )
    if space.log.is_unreadable():
        raise _unusable("unavailable", "its log cannot be read. Run `memkit fsck`.")


def _unusable(code: str, why: str) -> Refusal:
    return Refusal(code, f"Learned memory was left untouched: {why}")
