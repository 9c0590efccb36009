"""Team memory over stateless Streamable HTTP, behind bearer tokens. History is not wired in here at all."""

import asyncio
import ipaddress
import logging
import os
import socket
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

import anyio
import anyio.to_thread
import msgspec
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.common.leaving import leave_on_signals
from memkit.tools.common.listening import host_name
from memkit.tools.faces.mcp import limits, profiles
from memkit.tools.faces.mcp.answers import Delivery, report
from memkit.tools.faces.mcp.server import Context, make_server
from memkit.tools.faces.mcp.spec import Tool
from memkit.tools.team.access.grants import authenticate
from memkit.tools.team.documents import health
from memkit.tools.team.principal import READ

_OFFERS = "memkit.offers"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def allowed_names(host: str, given: Collection[str]) -> set[str]:
    """What a request's Host and Origin may name. Any other name may be a hostile page's, rebound here."""
    names = {"localhost", "127.0.0.1", "::1", host.lower()} - {"", "0.0.0.0", "::"}
    for text in given:
        name = host_name(text if "//" in text else f"//{text}")
        if not name or "*" in name:
            raise UsageError(f"give --allow-host one whole name, such as memory.example.com, not {text!r}.")
        names.add(name)
    return names


def serve_http(
    store: Store, listener: socket.socket, names: Collection[str], per_second: int, delivery: Delivery
) -> None:
    """Runs until a signal."""

    def offers(context: Context) -> Mapping[str, Tool]:
        found: Mapping[str, Tool] = context.request.scope[_OFFERS] if context.request else {}
        return found

    if not os.environ.get("MEMKIT_DEBUG"):
        # The libraries' logs would quote addresses and payloads.
        logging.disable()
    manager = StreamableHTTPSessionManager(
        make_server("memkit", profiles.instructions("team"), offers, delivery),
        json_response=True,
        stateless=True,
        max_request_body_size=limits.BODY_BYTES_MAX,
    )
    config = uvicorn.Config(
        _Gate(store, manager.handle_request, names, limits.Pace(per_second)),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # uvicorn refuses the connection that reaches this number.
        limit_concurrency=limits.CONNECTIONS_MAX + 1,
        # Longer than clients and proxies keep an idle connection, so that they are the ones to close it.
        timeout_keep_alive=125,
        timeout_graceful_shutdown=5,
    )

    async def run() -> None:
        async with manager.run():
            await uvicorn.Server(config).serve([listener])

    # uvicorn finishes the requests under way, and then raises the signal again.
    leave_on_signals()
    asyncio.run(run())


class _Gate:
    """Checks a request's host, origin, token and pace before any of its body is read."""

    def __init__(
        self, store: Store, mcp: Callable[..., Any], names: Collection[str], pace: limits.Pace
    ) -> None:
        self._store, self._mcp, self._pace = store, mcp, pace
        self._names = names
        self._offers = lru_cache(1024)(lambda token: profiles.team_offers(store, token.principal))
        # Anyone may ask for health, so it must not take the threads that tools need.
        self._health_thread = anyio.CapacityLimiter(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._screen(scope)
        except Exception as error:
            report("the store cannot be read", error, discreet=True)
            response = _refuse(503, "STORE_UNAVAILABLE", "Ask the server's owner to run `memkit fsck`.")
        await (response or self._mcp)(scope, receive, send)

    async def _screen(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if host_name(f"//{headers.get('host', '')}") not in self._names:
            return _refuse(
                421, "HOST_NOT_ALLOWED", "The server must be started with --allow-host for this name."
            )
        if any(host_name(origin) not in self._names for origin in headers.getlist("origin")):
            return _refuse(403, "ORIGIN_NOT_ALLOWED", "Pages of other sites may not call this server.")
        if scope["path"] == "/health" and scope["method"] in ("GET", "HEAD"):
            return JSONResponse(await anyio.to_thread.run_sync(self._health, limiter=self._health_thread))
        if scope["path"] != "/mcp":
            return _refuse(404, "NOT_FOUND", "This server has POST /mcp and GET /health.")
        return await self._admit(scope, headers.get("authorization", ""))

    async def _admit(self, scope: Scope, authorization: str) -> Response | None:
        scheme, _, secret = authorization.encode("latin-1").partition(b" ")
        secret = secret.strip() if scheme.lower() == b"bearer" else b""
        token = authenticate(self._store, secret) if secret else None
        if token:
            wait_s = self._pace.wait_s(token.terms.token_sha256)
            if wait_s is None:
                return _refuse(
                    429, "RATE_LIMITED", "Send fewer requests.", {"Retry-After": str(limits.WAIT_MAX_S)}
                )
            if wait_s:
                await anyio.sleep(wait_s)
                token = authenticate(self._store, secret)
        if token is None:
            advice = "Send `Authorization: Bearer` with a token that is neither expired nor revoked."
            return _refuse(401, "INVALID_TOKEN", advice, {"WWW-Authenticate": 'Bearer error="invalid_token"'})
        if READ not in token.terms.scopes:
            return _refuse(403, "MEMORY_READ_FORBIDDEN", f"Every token needs the scope {READ}.")
        scope[_OFFERS] = self._offers(token)
        return None

    def _health(self) -> dict[str, Any]:
        return {
            "status": "ok",
            "version": VERSION,
            **msgspec.structs.asdict(health(self._store)),
            "project_memory_enabled": True,
            "semantic_provider": "not-configured",
        }


def _refuse(status: int, code: str, advice: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": code, "message": advice}, status, headers)
