"""Taking erased text out of the caches."""

from memkit.projections.cache import discard_caches
from memkit.store.space import Space
from memkit.store.store import Store


def clear_caches(store: Store, space: Space) -> None:
    """The evidence is the only one that is slow to rebuild, so it alone keeps what was not touched."""
    from memkit.projections.evidence.cache import Evidence

    discard_caches(store, space, but=Evidence(store) if space.name == store.history.name else None)
