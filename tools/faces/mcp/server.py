"""memkit's tools behind the SDK's low-level server, for either transport."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from memkit.tools import VERSION
from memkit.tools.common.caller import ClaudeCodeCaller
from memkit.tools.common.text import one_line
from memkit.tools.faces.mcp.answers import Delivery, answer, refusal
from memkit.tools.faces.mcp.large_results import LargeResults
from memkit.tools.faces.mcp.spec import Call, Tool

Context = ServerRequestContext[Any, Any]
# The tools of whoever made this request, by name.
Offers = Callable[[Context], Mapping[str, Tool]]

# Enough that slow calls leave room for quick ones. More would only share one interpreter, and add memory.
_THREADS_MAX = 8
_RESOURCE_NOT_FOUND = -32002
_OTHER_CLIENTS = ("codex", "gemini", "opencode", "omp", "pi", "copilot", "qwen", "@cline")


def make_server(
    name: str, instructions: str, offers: Offers, delivery: Delivery, caller: ClaudeCodeCaller | None = None
) -> Server[Any]:
    threads, claude_code = anyio.CapacityLimiter(_THREADS_MAX), caller or ClaudeCodeCaller(None)

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": [t.listed() for t in offers(context).values()]})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        offered = offers(context)
        if params.name in offered:
            call = _call(context, params.arguments or {}, claude_code)
            result = await anyio.to_thread.run_sync(
                answer, offered[params.name], call, delivery, abandon_on_cancel=True, limiter=threads
            )
        else:
            result = refusal(_not_offered(params.name, offered))
        return types.CallToolResult.model_validate(result)

    server: Server[Any] = Server(
        name,
        version=VERSION,
        instructions=instructions,
        # No argument is mirrored in an HTTP header, so the SDK need not list tools to check a call.
        get_tool_input_schema=lambda _: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # The SDK's only default middleware is tracing.
    server.middleware.clear()
    if delivery.large_results:
        _add_resources(server, delivery.large_results)
    return server


def _not_offered(name: str, offered: Mapping[str, Tool]) -> str:
    if not offered:
        return "MEMORY_PRINCIPAL_REQUIRED: This server acts for a token that has expired or was revoked."
    code = "MEMORY_WRITE_FORBIDDEN" if name == "record_project_memory" else "TOOL_NOT_AVAILABLE"
    return f"{code}: {one_line(name, 80)} is not one of your tools, which are: {', '.join(offered)}."


def _call(context: Context, arguments: dict[str, Any], claude_code: ClaudeCodeCaller) -> Call:
    handshake = context.session.client_params
    client = one_line(handshake.client_info.name, 120) if handshake else None
    meta = (context.params or {}).get("_meta") or {}
    # Codex's key, then OpenCode 2's.
    thread = meta.get("threadId", meta.get("ai.opencode/sessionID"))
    if not isinstance(thread, str):
        thread = claude_code.conversation() if context.request is None and _is_claude_code(client) else None
    return Call(arguments, client or None, one_line(thread or "", 256) or None)


def _is_claude_code(client: str | None) -> bool:
    """Another client started from Claude Code's shell inherits its variables, but not its conversation."""
    # Claude Code gives CLAUDE_PID to its shells, and not to its servers.
    is_inherited = "CLAUDE_PID" in os.environ or (client or "").startswith(_OTHER_CLIENTS)
    return client == "claude-code" or not is_inherited


def _add_resources(server: Server[Any], large_results: LargeResults) -> None:
    async def list_resources(_: Context, __: object) -> types.ListResourcesResult:
        resources = [
            types.Resource(uri=artifact.uri, name=artifact.name, mime_type="application/json")
            for artifact in large_results.artifacts()
        ]
        return types.ListResourcesResult(resources=resources)

    async def read_resource(_: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        for uri, _name, text, _expires in large_results.artifacts():
            if uri == params.uri:
                contents = types.TextResourceContents(uri=uri, mime_type="application/json", text=text)
                return types.ReadResourceResult(contents=[contents])
        raise MCPError(code=_RESOURCE_NOT_FOUND, message="That result has expired. Call the tool again.")

    server.add_request_handler("resources/list", types.PaginatedRequestParams, list_resources)
    server.add_request_handler("resources/read", types.ReadResourceRequestParams, read_resource)
