"""A tool as a feature declares it, with no import of the slow-loading MCP SDK."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from memkit.store.errors import MemkitError


@dataclass(frozen=True)
class Call:
    """One call's arguments, unvalidated, and what the transport knows of the caller."""

    arguments: dict[str, Any]
    client: str | None = None
    # The client's own id of the conversation that is calling now, if that is known.
    conversation: str | None = None


@dataclass(frozen=True)
class Reply:
    """`result` becomes `structuredContent`; `text` is the compact rendering, under 20 kB."""

    result: object
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]
    # Blocking, and called from worker threads.
    operate: Callable[[Call], Reply]
    # One of `failures.py`. It is given None for a bug, whose details may hold paths or stored text.
    failure: Callable[[Exception | None], Reply]
    read_only: bool = True
    idempotent: bool = True
    destructive: bool = False
    # Send the result as JSON text beside `structuredContent`, rather than the rendering.
    json_text: bool = False

    def listed(self) -> dict[str, Any]:
        """Its entry in `tools/list`."""
        hints = {"readOnlyHint": self.read_only, "destructiveHint": self.destructive}
        hints |= {"idempotentHint": self.idempotent, "openWorldHint": False}
        about = {"name": self.name, "description": self.description}
        return about | {"inputSchema": self.input_schema, "annotations": hints}

    def run(self, call: Call) -> Reply:
        try:
            return self.operate(call)
        except (MemkitError, OSError) as error:
            return self.failure(error)
