"""Which address leads to which page, and what a failure looks like."""

import os
import traceback
from collections.abc import Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from memkit.store.errors import MemkitError, UsageError, explain
from memkit.tools.faces.web import conversations, documents, events, health, search
from memkit.tools.faces.web.visit import NotFound, Site, Visit, reason
from memkit.tools.team.errors import Refusal

_ASSETS = {"style.css": "text/css", "keys.js": "text/javascript", "icon.svg": "image/svg+xml"}


def _asset(visit: Visit) -> Response:
    name = visit.path("name")
    if name not in _ASSETS:
        return _nothing(visit)
    return Response((files(__package__) / "data" / name).read_bytes(), media_type=_ASSETS[name])


def _nothing(visit: Visit) -> Response:
    raise NotFound("The viewer has no such page.")


_PAGES: dict[str, Callable[[Visit], Response]] = {
    "/": events.brief,
    "/timeline": events.timeline,
    "/events/{id}": events.event,
    "/search": search.search,
    "/conversations": conversations.listing,
    "/conversation": conversations.reader,
    "/message": conversations.message,
    "/documents": documents.listing,
    "/document": documents.document,
    "/changes": documents.changes,
    "/health": health.health,
    "/assets/{name}": _asset,
    "/{rest:path}": _nothing,
}


def make_app(site: Site) -> Router:
    def route(path: str, page: Callable[[Visit], Response]) -> Route:
        def endpoint(request: Request) -> Response:
            visit = Visit(site, request)
            try:
                return page(visit)
            except Exception as error:
                status, heading, message = _explained(error)
                return visit.render_alone("error.html", status, heading=heading, message=message)

        return Route(path, endpoint)

    return Router([route(path, page) for path, page in _PAGES.items()], redirect_slashes=False)


def _explained(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, NotFound) or (isinstance(error, Refusal) and error.code.endswith("NOT_AVAILABLE")):
        return 404, "Not found", reason(error)
    if isinstance(error, UsageError) or (isinstance(error, Refusal) and error.code.startswith("INVALID")):
        return 400, "That address is not right", reason(error)
    if isinstance(error, MemkitError | OSError):
        return 500, "This cannot be read", explain(error) if isinstance(error, OSError) else reason(error)
    if os.environ.get("MEMKIT_DEBUG"):
        traceback.print_exception(error)
    return 500, "Internal error", f"{type(error).__name__}. Run `MEMKIT_DEBUG=1 memkit web` to see where."
