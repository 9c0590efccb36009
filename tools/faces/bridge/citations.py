"""Pinning a citation on the caller's machine, which alone holds the conversation."""

from collections.abc import Callable
from pathlib import Path

from memkit.store.store import Store
from memkit.tools.faces.bridge.relay import Message


def with_citations(store: Callable[[], Store], message: Message) -> Message:
    """The message to send: the same object, unless it records an event and this folder has more to tell."""
    match message:
        case {"method": "tools/call", "params": {"name": "record_project_memory", "arguments": dict(given)}}:
            # Imported late, so that the bridge starts at once.
            from memkit.tools.team.pins import with_pins

            arguments = with_pins(store(), Path.cwd(), given)
            if arguments != given:
                return message | {"params": message["params"] | {"arguments": arguments}}
    return message
