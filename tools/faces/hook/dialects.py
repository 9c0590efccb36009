"""Where a client's hooks differ from Claude Code's. `install` names such a client in the hook's command."""

import os
from typing import Any


def common_form(event: dict[str, Any]) -> dict[str, Any]:
    """The event as Claude Code would have sent it; empty if it would have sent none."""
    client = os.environ.get("MEMKIT_HOOK_CLIENT")
    if client in ("copilot-cli", "qwen") and event.get("source") == "resume":
        # They keep what a start hook gave them out of the transcript, so the brief is gone.
        return event | {"source": "startup"}
    # Qwen Code also submits each round of tool results, as an empty prompt.
    return {} if client == "qwen" and event.get("prompt") == "" else event


def injection(event_name: str, text: str) -> dict[str, Any]:
    """What a hook prints to put this text before the model."""
    output = {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}
    # Copilot CLI reads only the top level. VS Code runs the same hooks, and reads only the other.
    is_copilot = os.environ.get("MEMKIT_HOOK_CLIENT") == "copilot-cli"
    return {**output, "additionalContext": text} if is_copilot else output
