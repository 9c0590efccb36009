"""The viewer's server: loopback only, behind a key that lasts one run."""

import hmac
import secrets
from pathlib import Path

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from memkit.store.store import Store
from memkit.tools.common.leaving import leave_on_signals
from memkit.tools.common.listening import host_name, listen
from memkit.tools.faces.web.routes import make_app
from memkit.tools.faces.web.visit import Site
from memkit.tools.history import background

_ADDRESS = "127.0.0.1"
# Any other name may be a hostile page's, rebound here.
_NAMES = (_ADDRESS, "localhost")
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # The key is in every address. A cookie would be sent to every other port of this machine.
    "referrer-policy": "no-referrer",
    # Erased text must not live on in a browser's cache.
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "x-dns-prefetch-control": "off",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class Viewer:
    """Listens from the moment that it is made, so its link works before `run` is reached."""

    def __init__(self, store: Store, folder: Path, port: int) -> None:
        self._site = Site(store, folder, secrets.token_hex(16))
        self._app = make_app(self._site)
        self._listener = listen(_ADDRESS, port)
        self.link = f"http://{_ADDRESS}:{self._listener.getsockname()[1]}/?key={self._site.key}"
        leave_on_signals()

    def run(self) -> None:
        """Until a signal."""
        background.start(self._site.store)
        config = uvicorn.Config(
            self._gate,
            interface="asgi3",
            lifespan="off",
            ws="none",
            # Its log would quote addresses, and so the key.
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(config).run([self._listener])

    async def _gate(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] += [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        named = [f"//{request.headers.get('host', '')}", *request.headers.getlist("origin")]
        if any(host_name(url) not in _NAMES for url in named):
            return PlainTextResponse(f"The viewer answers only to {' and '.join(_NAMES)}.\n", 403)
        if not hmac.compare_digest(request.query_params.get("key", "").encode(), self._site.key.encode()):
            advice = (
                "This address lacks the viewer's key. Open the link that `memkit web` printed this time.\n"
            )
            return PlainTextResponse(advice, 403)
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("The viewer only reads.\n", 405, {"Allow": "GET, HEAD"})
        return None
