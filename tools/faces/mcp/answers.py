"""Running a tool and shaping its reply for the wire, whatever goes wrong inside it."""

import os
import sys
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from memkit.store.errors import MemkitError, explain
from memkit.tools.common.text import cut_to_bytes, printable, visible, visible_json
from memkit.tools.faces.mcp.large_results import LargeResults
from memkit.tools.faces.mcp.spec import Call, Reply, Tool

TEXT_BYTES_MAX = 20_000


@dataclass(frozen=True)
class Delivery:
    """How one server sends results."""

    text_only: bool = False
    large_results: LargeResults | None = None
    # Log only the type of a fault. Its message could quote what one of many callers sent.
    discreet_log: bool = False


def answer(tool: Tool, call: Call, delivery: Delivery) -> dict[str, Any]:
    """A `tools/call` result. Blocks."""
    try:
        return _shape(tool, tool.run(call), call, delivery)
    # The search engine reports damage as a panic, which is not an `Exception`.
    except BaseException as error:
        report(f"{tool.name} failed", error, discreet=delivery.discreet_log)
        return _shape(tool, tool.failure(None), call, delivery)


def refusal(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": visible(text)}], "isError": True}


def report(what: str, error: BaseException, *, discreet: bool = False) -> None:
    """Tell whoever runs the server, on standard error."""
    cause = (
        explain(error) if isinstance(error, MemkitError | OSError) and not discreet else type(error).__name__
    )
    try:
        print(f"memkit: {what}: {printable(cause)}", file=sys.stderr, flush=True)
        if os.environ.get("MEMKIT_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
    except OSError:
        # A client may close the log and still want its answer.
        return


def _shape(tool: Tool, reply: Reply, call: Call, delivery: Delivery) -> dict[str, Any]:
    reply = replace(reply, text=_within_limit(visible(reply.text)))
    if delivery.text_only or reply.result is None:
        return {"content": [{"type": "text", "text": reply.text}], "isError": reply.is_error}
    # Encoding here also catches what the transport could not send, such as a lone surrogate.
    encoded = visible_json(msgspec.json.encode(reply.result).decode())
    result = msgspec.json.decode(encoded)
    links: list[dict[str, Any]] = []
    if delivery.large_results and call.client != "mooncite-pi":
        result, links = delivery.large_results.shorten(tool.name, reply.text, result)
    text = encoded if tool.json_text and not reply.is_error else reply.text
    content = [{"type": "text", "text": text}, *links]
    return {"content": content, "structuredContent": result, "isError": reply.is_error}


def _within_limit(text: str) -> str:
    """Each tool fits its own rendering, since it knows how to page; this is the backstop."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= TEXT_BYTES_MAX:
        return encoded.decode()
    kept = cut_to_bytes(text, TEXT_BYTES_MAX - 200)
    return (
        f"{kept}\n[{len(text) - len(kept):,} more characters were left out. "
        "Call again with a smaller limit or window, or a later cursor or offset, to read them.]"
    )
