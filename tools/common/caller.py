"""Which conversation is calling a server that Claude Code started.

The server's environment names the conversation that was open when it started. After `/clear` or `/resume`
the same server works for another one, and a call does not say which. So the hooks, which are told, leave
notes in the cache.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from memkit.store import cache_files
from memkit.store.blobs import hash_of
from memkit.store.store import Store

_FOLDER = "hooks"


class _Note(msgspec.Struct, rename="camel"):
    """Claude Code's own file about a running process has these two keys too."""

    session_id: str
    # Milliseconds since 1970.
    updated_at: float


def hook_file(store: Store, name: str) -> Path | None:
    """Where hooks keep one disposable fact. None if the store can keep nothing."""
    if store.is_read_only() or not store.exists():
        return None
    (store.cache_folder() / _FOLDER).mkdir(0o700, exist_ok=True)
    return _path(store, name)


def note_event(store: Store, event_name: str, conversation: str, source: str) -> None:
    """Called by every hook. Failing to leave a note must not cost the hook its own work."""
    # Another client that was started from Claude Code's shell inherits both variables.
    is_own = os.environ.get("CLAUDE_CODE_SESSION_ID") == conversation
    process = os.environ.get("CLAUDE_PID") if is_own else None
    if event_name == "SessionEnd":
        name = _end_of(conversation)
    elif process and event_name in ("SessionStart", "UserPromptSubmit"):
        name = _open_in(store, process)
    elif event_name == "SessionStart" and source in ("clear", "resume", "fork"):
        # Older versions do not name their process. It is the parent, unless a shell stands between.
        name = _open_in(store, os.getppid())
    else:
        return
    with suppress(OSError):
        if conversation and (file := hook_file(store, name)):
            cache_files.save(file, _Note(conversation, time.time() * 1000))


class ClaudeCodeCaller:
    """Make it before the server answers anything."""

    def __init__(self, store: Store | None) -> None:
        self._store, self._process = store, os.getppid()
        self._first = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
        # Kept, since an erasure or a purge deletes the notes. An older note is about an earlier process.
        self._newest = _Note(self._first, time.time() * 1000)

    def conversation(self) -> str | None:
        """None if the conversation has ended and the next is not known."""
        if not self._first:
            return None
        folder = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))
        # This one is there even without hooks, but only in recent versions.
        self._take(cache_files.load(folder / "sessions" / f"{self._process}.json", _Note))
        if self._store:
            self._take(cache_files.load(_path(self._store, _open_in(self._store, self._process)), _Note))
            if end := cache_files.load(_path(self._store, _end_of(self._newest.session_id)), _Note):
                self._take(_Note("", end.updated_at))
        return self._newest.session_id or None

    def _take(self, note: _Note | None) -> None:
        if note and note.updated_at > self._newest.updated_at:
            self._newest = note


def _open_in(store: Store, process: int | str) -> str:
    # Machines that share a store may have processes of the same number.
    return f"open in {store.replica} {process}"


def _end_of(conversation: str) -> str:
    return f"end of {conversation}"


def _path(store: Store, name: str) -> Path:
    return store.cache_path / _FOLDER / hash_of(name.encode(errors="replace"))[:32]
