"""One hook event. Whatever happens, it ends soon and with exit code 0."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from memkit.store.errors import Busy
from memkit.store.store import Store
from memkit.tools.api.opening import store_at
from memkit.tools.common.caller import note_event
from memkit.tools.common.settings import store_path
from memkit.tools.faces.hook.deadline import OutOfTime, seconds_left, within
from memkit.tools.faces.hook.dialects import common_form, injection

# Clients allow a hook three seconds.
_DEADLINE_S = 2
_INPUT_BYTES_MAX = 64 * 1024 * 1024
# Each event under the name that Claude Code and Codex give it, then Gemini CLI's.
_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_PAUSES = ("Stop", "SubagentStop", "PreCompact", "SessionEnd", "AfterAgent", "PreCompress")


def run(store_option: str | None) -> None:
    try:
        with within(_DEADLINE_S):
            # Read first, or a client that is still writing would get a broken pipe.
            event = common_form(_read_event())
            _answer(store_at(store_path(store_option)), event)
    except Busy:
        # Nothing is lost: the next hook or search takes what this one could not.
        pass
    except (Exception, OutOfTime, KeyboardInterrupt) as error:
        with suppress(OSError):
            os.write(2, f"memkit hook: skipped: {error!s:.500}\n".encode(errors="replace"))


def _read_event() -> dict[str, Any]:
    """Returns once the object is whole, since a client may leave the pipe open."""
    data = bytearray()
    while block := os.read(0, 1 << 20):
        data += block
        if len(data) > _INPUT_BYTES_MAX:
            # The rest is read too, or the client would get a broken pipe.
            with suppress(OutOfTime):
                while os.read(0, 1 << 20):
                    pass
            raise ValueError(f"standard input is over {_INPUT_BYTES_MAX >> 20} MiB")
        if block.rstrip().endswith(b"}"):
            with suppress(ValueError):
                event: dict[str, Any] = json.loads(data.decode("utf-8-sig", "surrogateescape"))
                return event
    raise ValueError("standard input is not a JSON object")


def _answer(store: Store, event: dict[str, Any]) -> None:
    def field(name: str) -> str:
        return value if isinstance(value := event.get(name), str) else ""

    name = field("hook_event_name")
    note_event(store, name, field("session_id"), field("source"))
    if name in _PAUSES and field("transcript_path"):
        from memkit.tools.capture.run import capture_transcript

        capture_transcript(store, Path(field("transcript_path")).expanduser(), wait_s=0)
        if name == "PreCompact" and store.history.exists():
            from memkit.tools.history.reminders import read_ahead

            with suppress(OutOfTime), within(seconds_left() - 0.2):
                read_ahead(store, seconds_left())
    elif name in ("SessionStart", "PostCompact", *_PROMPTS) and store.exists():
        from memkit.tools.faces.hook.inject import Conversation, inject, note_compaction

        def send(text: str) -> None:
            # Unbuffered, so that a closed pipe fails here and not at exit.
            with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as out:
                print(json.dumps(injection(name, text), ensure_ascii=False), file=out)

        conversation = Conversation(field("session_id"), Path(os.path.abspath(field("cwd"))))
        if name == "PostCompact":
            note_compaction(store, conversation)
        else:
            inject(store, conversation, send, start=field("source") if name == "SessionStart" else None)
