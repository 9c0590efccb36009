"""One request: what it asks for, the project that it is about, and the links and page that answer it."""

import os
import traceback
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from memkit.projections.evidence.query import Query
from memkit.projections.team.project import Project
from memkit.store.errors import MemkitError, Refusal, UsageError, explain
from memkit.store.store import Store
from memkit.tools.faces.web.landing import WORDS
from memkit.tools.faces.web.templates import TEMPLATES, anchor
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess, open_project, visible_projects

_PAGING = ("page", "cursor", "towards")


class Site(NamedTuple):
    store: Store
    folder: Path
    key: str


def not_found(advice: str) -> Refusal:
    return Refusal("PAGE_NOT_AVAILABLE", advice)


def explained(error: Exception) -> tuple[int, str, str]:
    """The HTTP status, heading and message with which the viewer shows an error."""
    code, message = (error.code, error.advice) if isinstance(error, Refusal) else ("", explain(error))
    if code.endswith("NOT_AVAILABLE"):
        return 404, "Not found", message
    if code.startswith("INVALID") or isinstance(error, UsageError):
        return 400, "That address is not right", message
    if isinstance(error, MemkitError | OSError):
        return 500, "This cannot be read", message
    if os.environ.get("MEMKIT_DEBUG"):
        traceback.print_exception(error)
    return 500, "Internal error", f"{type(error).__name__}. Run `MEMKIT_DEBUG=1 memkit web` to see where."


class Pager(NamedTuple):
    page: int
    size: int
    total: int

    @property
    def pages(self) -> int:
        return max(1, -(-self.total // self.size))


class Visit:
    def __init__(self, site: Site, request: Request) -> None:
        self.store, self.owner = site.store, Principal.owner(site.folder)
        self._site, self._request = site, request
        # What every link and form passes on.
        self.carried = {"key": site.key} | ({"project": chosen} if (chosen := self.text("project")) else {})

    @cached_property
    def access(self) -> ProjectAccess:
        return open_project(self.store, self.owner, self.text("project"))

    @property
    def project(self) -> Project:
        return self.access.project

    @property
    def history_project(self) -> str:
        """The project, as recall knows it."""
        return str(self._site.folder) if self.access.place else self.project.repository.removeprefix("local/")

    @property
    def worktree(self) -> Path | None:
        """The project's, if the viewer was started in it."""
        place = self.access.place
        return place.repository.worktree if place and place.repository else None

    @cached_property
    def query(self) -> Query | None:
        """The search that led here, whose words are to be marked."""
        return Query(self.text("q")) if self.text("q") else None

    def path(self, name: str) -> str:
        return str(self._request.path_params[name])

    def exact(self, name: str) -> str:
        return self._request.query_params.get(name, "")

    def text(self, name: str) -> str:
        return " ".join(self.exact(name).split())

    def choice(self, name: str, allowed: Collection[str]) -> str | None:
        if (value := self.text(name)) and value not in allowed:
            raise UsageError(f"`{name}` must be one of: {', '.join(allowed)}.")
        return value or None

    def number(self, name: str, least: int) -> int:
        value = self.text(name) or str(least)
        if not (value.isascii() and value.isdigit() and len(value) <= 9 and int(value) >= least):
            raise UsageError(f"`{name}` must be a whole number, from {least} up.")
        return int(value)

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(self.text(name)) if self.text(name) else None
        except ValueError:
            raise UsageError(f"`{name}` must be a day, such as 2026-03-14.") from None

    def url(self, path: str, fragment: str = "", /, **given: object) -> Markup:
        query = urlencode({name: value for name, value in (self.carried | given).items() if value}, safe=":")
        return escape(f"{quote(path)}?{query}{f'#{fragment}' if fragment else ''}")

    def again(self, **changes: object) -> Markup:
        """This page with some of its parameters changed, from its first page unless one is given."""
        return self.url(
            self._request.url.path, **{**self._request.query_params, **dict.fromkeys(_PAGING), **changes}
        )

    def message_url(self, locator: str, session: str | None = None, query: str | None = None) -> Markup:
        fragment = WORDS if query or "#" in locator else anchor(locator)
        return self.url("/conversation", fragment, id=session, at=locator, q=query)

    def render(self, template: str, **values: object) -> Response:
        projects = {p.id: p for p in (*visible_projects(self.store, self.owner), self.project)}
        by_name = sorted(projects.values(), key=lambda project: project.name.casefold())
        return self._page(template, 200, project=self.project, projects=by_name, **values)

    def render_alone(self, template: str, status: int, **values: object) -> Response:
        """For a failure, which may be that the project cannot be found or read."""
        with suppress(MemkitError, OSError):
            return self._page(template, status, project=self.project, projects=[], **values)
        self.carried.pop("project", None)
        return self._page(template, status, project=None, projects=[], **values)

    def _page(self, template: str, status: int, /, projects: list[Project], **values: object) -> Response:
        values |= {"projects": projects, "namesakes": _namesakes(projects)}
        return HTMLResponse(
            TEMPLATES.get_template(template).render(visit=self, url=self.url, **values), status
        )


def _namesakes(projects: list[Project]) -> dict[int, str]:
    """For each project that shares its name, the first of repository, address and id that is its own."""
    marks = {}
    for project in projects:
        others = [p for p in projects if p is not project and p.name.casefold() == project.name.casefold()]
        taken = {name.casefold() for other in others for name in (other.repository, *other.aliases)}
        own = [
            name for name in (project.repository, *project.aliases) if name and name.casefold() not in taken
        ]
        if others:
            marks[project.id] = own[0] if own else f"id {project.id}"
    return marks
