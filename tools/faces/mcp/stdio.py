"""Serving one client on standard input and output, and ending with it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn, cast

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from memkit.tools.common.json_rpc import Lines
from memkit.tools.common.leaving import leave
from memkit.tools.faces.mcp.pipes import Pipes

# How long answers still owed may take once input has ended, as when a script pipes requests in.
_DRAIN_S = 5
# Background work starts after the tool list, or after this long if no one asks for it.
_BACKGROUND_DELAY_S = 1


class _Wire:
    """Replaces the SDK's input and output, which change threads thrice a call and so lag in a capture."""

    def __init__(self, pipes: Pipes, on_ready: Callable[[], None]) -> None:
        self._pipes, self._on_ready = pipes, on_ready
        self._arrived: asyncio.Queue[bytes] = asyncio.Queue()
        self._lines = Lines(self._send)
        self._settled = asyncio.Event()
        loop = asyncio.get_running_loop()
        pipes.hand_over(lambda line: loop.call_soon_threadsafe(self._arrived.put_nowait, line))

    async def connection(self) -> AsyncIterator[str]:
        """Lines, up to the end of input. A `server/discover` probe is a connection of its own.

        The SDK would take the probe as the client's choice of protocol, and refuse an `initialize` after it.
        """
        is_first = True
        while line := (await self._arrived.get()).decode(errors="replace"):
            messages = self._lines.from_client(line)
            for message in messages:
                if message.method == "tools/call":
                    self._on_ready()
                yield message.line
            if is_first and [message.method for message in messages] == ["server/discover"]:
                await self._drain()
                return
            is_first = is_first and not messages
        await self._drain()
        leave()

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S):
                while self._lines.owed:
                    self._settled.clear()
                    await self._settled.wait()

    def _send(self, line: str) -> None:
        answered = self._pipes.greeting.answered
        if answered and isinstance(reply := json.loads(line), dict) and reply.get("id") in answered:
            answered.remove(reply["id"])
        else:
            self._pipes.send(line)

    async def write(self, line: str) -> None:
        if self._lines.from_server(line) == "tools/list":
            self._on_ready()
        self._settled.set()

    async def flush(self) -> None:
        """`write` has done it."""


def serve_stdio(pipes: Pipes, server: Server[Any], start_background: Callable[[], None]) -> NoReturn:
    """`start_background` runs once: after the tool list, so as not to delay it, but before any call."""

    async def run() -> NoReturn:
        start_once = cache(start_background)
        asyncio.get_running_loop().call_later(_BACKGROUND_DELAY_S, start_once)
        wire = _Wire(pipes, start_once)
        while True:
            async with stdio_server(cast(Any, wire.connection()), cast(Any, wire)) as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())

    asyncio.run(run())
