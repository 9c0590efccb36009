"""memkit as a Python library. Start with `open_store`; docs/python.md has examples.

This file is installed as `memkit/__init__.py`, so every hook runs it. It imports nothing until it is used.
"""

__all__ = [
    "Brief",
    "Dialogue",
    "Event",
    "Inspection",
    "Listing",
    "Matches",
    "MemkitError",
    "MemoryStore",
    "Recall",
    "Recorded",
    "Refusal",
    "StoreUnavailable",
    "TimelinePage",
    "UsageError",
    "Why",
    "open_store",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkit.projections.team.event import Event
    from memkit.store.errors import MemkitError, Refusal, StoreUnavailable, UsageError
    from memkit.tools.api.library import MemoryStore, open_store
    from memkit.tools.history.dialogue import Dialogue
    from memkit.tools.history.inspect import Inspection
    from memkit.tools.history.listing import Listing
    from memkit.tools.history.recall import Recall
    from memkit.tools.team.brief import Brief
    from memkit.tools.team.events import Matches, TimelinePage
    from memkit.tools.team.record import Recorded
    from memkit.tools.why.results import Why
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'memkit' has no attribute {name!r}")
        from memkit.tools.api import library

        return getattr(library, name)

    def __dir__():
        return __all__
