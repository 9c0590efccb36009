import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.core import ParameterSource

from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.store.system import share_heaps
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import note
from memkit.tools.faces.mcp.limits import REQUESTS_PER_SECOND

_HTTP_ONLY = {"host": "--host", "port": "--port", "names": "--allow-host", "rate": "--rate"}


@click.command()
@click.option(
    "--profile",
    type=click.Choice(["all", "history", "team", "mooncite"]),
    help="Which tools to offer. Default: all; with --http or --as, only team.",
)
@click.option(
    "--results",
    type=click.Choice(["structured", "text"]),
    default="structured",
    help="text sends only a compact rendering, which costs a model far fewer tokens.",
)
@click.option("--as", "client_id", metavar="NAME", help="Act as this token's holder, with only its grants.")
@click.option("--http", is_flag=True, help="Serve team memory over HTTP to holders of tokens.")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", show_default=True, help="Where --http listens."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8775, metavar="N", help="Default: 8775; 0 picks one."
)
@click.option(
    "--allow-host", "names", metavar="NAME", multiple=True, help="A name that callers use, such as a proxy's."
)
@click.option(
    "--rate",
    type=click.IntRange(min=1),
    default=REQUESTS_PER_SECOND,
    metavar="N",
    help=f"Requests a second for each token. Default: {REQUESTS_PER_SECOND}.",
)
@click.pass_obj
def command(
    invocation: Invocation,
    /,
    profile: str | None,
    results: str,
    client_id: str | None,
    http: bool,
    **listener: Any,
) -> None:
    """Run the MCP server, on standard input and output or over HTTP.

    A client starts it; `memkit install` sets that up. History never crosses HTTP.

    \b
    Examples:
      claude mcp add --scope user memkit -- memkit serve --results text
      memkit serve --http --allow-host memory.example.com
    """
    context = click.get_current_context()
    for name, option in _HTTP_ONLY.items():
        if not http and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise UsageError(f"{option} needs --http.")
    if (http or client_id is not None) and profile not in (None, "team"):
        raise UsageError("history is only for the store's owner, so --http and --as need --profile team.")
    if http and client_id is not None:
        raise UsageError("with --http each caller's token says who it is. Leave out --as.")
    if http:
        _on_http(invocation.store, results == "text", **listener)
    else:
        profile = profile or ("all" if client_id is None else "team")
        _on_stdio(invocation.store, results == "text", profile, client_id)


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Importing makes no garbage to collect, and a server uses few of the SDK's several hundred models."""
    gc.disable()
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        gc.freeze()
        # About what a search makes, so that it seldom stops to collect.
        gc.set_threshold(20_000)
        gc.enable()


def _on_stdio(store: Store, text_only: bool, profile: str, client_id: str | None) -> None:
    gc.disable()
    from memkit.tools.common.caller import ClaudeCodeCaller
    from memkit.tools.faces.mcp import profiles
    from memkit.tools.faces.mcp.greeting import Greeting, Identity
    from memkit.tools.faces.mcp.pipes import Pipes

    caller = ClaudeCodeCaller(store)
    held = None if client_id is None else profiles.client_offers(store, client_id)
    owned = {} if held else profiles.owner_offers(store, profile, text_only)
    offers = held or (lambda: owned)
    identity = Identity(profiles.server_name(profile), profiles.instructions(profile), profile == "mooncite")
    pipes = Pipes(Greeting(identity, offers))
    pipes.wait_for_greeting()
    with _quick_imports():
        from memkit.tools.faces.mcp.answers import Delivery
        from memkit.tools.faces.mcp.large_results import LargeResults
        from memkit.tools.faces.mcp.server import make_server
        from memkit.tools.faces.mcp.stdio import serve_stdio

    delivery = Delivery(text_only, LargeResults() if identity.has_resources else None)
    server = make_server(identity.name, identity.instructions, lambda _: offers(), delivery, caller)
    serve_stdio(pipes, server, lambda: profiles.start_background(store, profile))


def _on_http(store: Store, text_only: bool, host: str, port: int, names: tuple[str, ...], rate: int) -> None:
    with _quick_imports():
        from memkit.tools.common.listening import listen
        from memkit.tools.faces.mcp import http, profiles
        from memkit.tools.faces.mcp.answers import Delivery

    share_heaps()
    allowed = http.allowed_names(host, names)
    listener = listen(host, port)
    address = f"[{host}]" if ":" in host else host
    note(f"Serving team memory at http://{address}:{listener.getsockname()[1]}/mcp")
    if not http.is_loopback(listener):
        note("Tokens cross the network unencrypted. Put a TLS proxy in front, and name it with --allow-host.")
    profiles.start_background(store, "team")
    http.serve_http(store, listener, allowed, rate, Delivery(text_only, discreet_log=True))
