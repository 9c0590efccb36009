"""What a conversation has not been told yet. Its cursor is disposable: without one, it is briefed."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from memkit.store import cache_files
from memkit.store.blobs import hash_of
from memkit.store.log import Cursor
from memkit.store.space import log_stamp
from memkit.store.store import Store
from memkit.tools.common.caller import hook_file

CHARACTERS_MAX = 6000
_OTHER_HOOK_S = 1.5
_CURSOR_KEPT_S = 90 * 86400


class Conversation(NamedTuple):
    id: str
    folder: Path


class _Seen(msgspec.Struct):
    cursor: Cursor
    # `_stamp` when the cursor was last level with the log. A brief may come from a cache that lags.
    stamp: str = ""
    # It was compacted, and has had no brief since.
    is_compacted: bool = False


def inject(store: Store, conversation: Conversation, send: Callable[[str], None], start: str | None) -> None:
    """`start` is how the session started, or None at a prompt."""
    file = _cursor_file(store, conversation)
    if file is None:
        # With nowhere to keep a cursor, every prompt would repeat the brief.
        if start is not None and (text := _look(store, conversation, None, "", start)[0]):
            send(text)
        return
    # Copilot CLI runs the hooks of a start and of the first prompt side by side.
    with store.disk.lock(file.with_suffix(".lock"), _OTHER_HOOK_S):
        _inject(store, conversation, send, start, file)


def _inject(
    store: Store, conversation: Conversation, send: Callable[[str], None], start: str | None, file: Path
) -> None:
    seen = cache_files.load(file, _Seen) if start in (None, "resume", "new") else None
    if seen and seen.is_compacted:
        seen, start = None, "compact"
    stamp = _stamp(store, conversation)
    # A resumed conversation still holds its brief, and its next prompt brings what is new.
    if seen and (start == "resume" or seen.stamp == stamp):
        return
    text, now_seen = _look(store, conversation, seen, stamp, start)
    # Written before sending and put in place after: a full disk repeats nothing, a crash loses nothing.
    with cache_files.saving(file, now_seen):
        if text:
            send(text)
    if seen is None and file.name.startswith("0"):
        _forget_old(file.parent)


def note_compaction(store: Store, conversation: Conversation) -> None:
    """Its next prompt brings the brief again."""
    if file := _cursor_file(store, conversation):
        with cache_files.saving(file, _Seen({}, is_compacted=True)):
            pass


def _stamp(store: Store, conversation: Conversation) -> str:
    """Changes with any write to team memory. At most prompts it has not, which spares loading the rest."""
    logs = log_stamp(space for space in store.spaces() if space.name != "history")
    return hash_of(ascii([conversation.folder, logs]).encode())


def _look(
    store: Store, conversation: Conversation, seen: _Seen | None, stamp: str, start: str | None
) -> tuple[str, _Seen]:
    from memkit.tools.faces.hook.brief import brief_text, news_text
    from memkit.tools.faces.hook.history import with_history
    from memkit.tools.team.briefing import briefing, news_since

    news = news_since(store, conversation.folder, seen.cursor) if seen else None
    if news is not None:
        others = [arrival for arrival in news.arrivals if arrival.actor.conversation != conversation.id]
        return news_text(news._replace(arrivals=others), CHARACTERS_MAX), _Seen(news.cursor, stamp)
    found = briefing(store, conversation.folder, CHARACTERS_MAX)
    if seen is None:
        text = with_history(store, *conversation, start, partial(brief_text, found), CHARACTERS_MAX)
    else:
        text = brief_text(found, CHARACTERS_MAX)
    # A folder with no memory gives an empty cursor. Keep the old one for when the conversation returns.
    return text, _Seen(found.reach.cursor or (seen.cursor if seen else {}))


def _cursor_file(store: Store, conversation: Conversation) -> Path | None:
    return hook_file(store, conversation.id) if conversation.id else None


def _forget_old(folder: Path) -> None:
    """Delete cursors long unused. To save time, only one new conversation in sixteen calls this."""
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - _CURSOR_KEPT_S:
                os.unlink(entry.path)
