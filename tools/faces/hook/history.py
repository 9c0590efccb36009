"""What history adds to a brief, within the same budget. It never costs the brief itself."""

import os
from collections.abc import Callable
from pathlib import Path

from memkit.store.store import Store
from memkit.tools.clients.preferences import hook_preferences
from memkit.tools.common.frame import room_taken
from memkit.tools.faces.hook.deadline import OutOfTime, seconds_left, within

# Kept back for wording and sending the brief.
_SPARE_S = 0.3
# The user's own words get this share of the budget, and whatever the brief leaves.
_OWN_WORDS_SHARE = 0.5


def with_history(
    store: Store, session: str, folder: Path, start: str | None, brief: Callable[[int], str], room: int
) -> str:
    """`brief` words the brief in a number of characters."""
    try:
        with within(seconds_left() - _SPARE_S):
            history = _history(store, session, folder, start)
    except (Exception, OutOfTime) as error:
        os.write(2, f"memkit hook: history was skipped: {error!s:.500}\n".encode(errors="replace"))
        return brief(room)
    first = brief(room - room_taken(history(int(room * _OWN_WORDS_SHARE))))
    return "\n".join(filter(None, [first, history(room - room_taken(first))]))


def _history(store: Store, session: str, folder: Path, start: str | None) -> Callable[[int], str]:
    is_compacted = start == "compact" and session
    if not (store.history.exists() and (is_compacted or hook_preferences().last_conversation)):
        return lambda _: ""
    from memkit.tools.history import reminders

    # Half of the time is for reading what is new, and half for answering.
    if is_compacted:
        words = reminders.own_words(store, session, seconds_left() / 2)
        return lambda room: reminders.own_words_text(words, room) if words else ""
    line = reminders.last_conversation_text(store, folder, session, seconds_left() / 2)
    return lambda _: line
