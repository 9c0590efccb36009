"""Which address leads to which page."""

from collections.abc import Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route, Router

from memkit.tools.faces.web import code, conversations, documents, events, health, search
from memkit.tools.faces.web.history_filter import history_filter
from memkit.tools.faces.web.visit import Site, Visit, explained, not_found

_ASSETS = {"style.css": "text/css", "keys.js": "text/javascript", "icon.svg": "image/svg+xml"}


def _asset(visit: Visit) -> Response:
    name = visit.path("name")
    if name not in _ASSETS:
        return _nothing(visit)
    return Response((files(__package__) / "data" / name).read_bytes(), media_type=_ASSETS[name])


def _first_page(visit: Visit) -> Response:
    """Someone who has recorded nothing has come for their conversations."""
    if not visit.text("project") and not events.has_any(visit) and history_filter(visit).projects:
        return RedirectResponse(visit.url("/conversations").unescape())
    return events.brief(visit)


def _nothing(visit: Visit) -> Response:
    raise not_found("The viewer has no such page.")


_PAGES: dict[str, Callable[[Visit], Response]] = {
    "/": _first_page,
    "/brief": events.brief,
    "/timeline": events.timeline,
    "/events/{id}": events.event,
    "/search": search.search,
    "/conversations": conversations.listing,
    "/conversation": conversations.reader,
    "/message": conversations.message,
    "/file": code.file,
    "/commit": code.commit,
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
                status, heading, message = explained(error)
                return visit.render_alone("error.html", status, heading=heading, message=message)

        return Route(path, endpoint)

    return Router([route(path, page) for path, page in _PAGES.items()], redirect_slashes=False)
