"""The public Python API. Its arguments and results are those of the MCP tools, and it promises no more."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from memkit.projections.team.event import Event as Event
from memkit.store.errors import MemkitError as MemkitError
from memkit.store.errors import Refusal as Refusal
from memkit.store.errors import StoreUnavailable, UsageError, explain
from memkit.store.store import Store
from memkit.tools.api import opening
from memkit.tools.common.arguments import request_of
from memkit.tools.common.settings import store_path
from memkit.tools.history.arguments import InspectRequest, Order, Origin, RecallRequest, Role, SessionsRequest
from memkit.tools.history.dialogue import Dialogue, read_session
from memkit.tools.history.inspect import Inspection, inspect
from memkit.tools.history.listing import Listing, list_sessions
from memkit.tools.history.recall import Recall, recall
from memkit.tools.team import ending, requests
from memkit.tools.team.brief import Brief, brief
from memkit.tools.team.checks import Source, flag
from memkit.tools.team.events import Matches, TimelinePage, full_id, search, timeline
from memkit.tools.team.principal import Principal
from memkit.tools.team.record import Recorded, record
from memkit.tools.why.request import WhyRequest
from memkit.tools.why.results import Why
from memkit.tools.why.run import why

R = TypeVar("R", bound=requests.TeamRequest)
T = TypeVar("T")


def open_store(
    path: str | os.PathLike[str] | None = None, *, folder: str | os.PathLike[str] = "."
) -> "MemoryStore":
    """Open the store at `path`, or else the one that the `memkit` command uses.

    The project of `folder` is the default of `record`, `brief`, `timeline` and `search`, and
    `why` looks for files and commits from there.
    """
    if sys.getfilesystemencoding() != "utf-8":
        raise UsageError("memkit needs file names to be UTF-8. Start Python with -X utf8.")
    if not os.path.isdir(directory := os.path.expanduser(folder)):
        raise UsageError(f"{directory} is not a folder. Give `folder` the project's working directory.")
    with _explained():
        store = opening.open_store(store_path(None if path is None else os.fspath(path)))
        return MemoryStore(store, replace(Principal.owner(Path(directory).resolve()), client="python"))


class MemoryStore:
    """A store, used as its owner. Get one from `open_store`."""

    def __init__(self, store: Store, owner: Principal) -> None:
        self._store, self._owner, self._is_closed = store, owner, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the caches' files. What was recorded is durable already."""
        self._is_closed = True
        self._store.close()

    def recall(
        self,
        query: str,
        *,
        limit: int = 5,
        project: str | None = None,
        session_id: str | None = None,
        after: datetime | None = None,
        before: datetime | None = None,
        role: Role | None = None,
        source_origin: Origin | None = None,
        order: Order = "relevance",
        file: str | None = None,
        branch: str | None = None,
    ) -> Recall:
        """Search past conversations, archiving new ones first."""
        with self._calling(locals()) as arguments:
            return recall(self._store, request_of(arguments, RecallRequest))

    def inspect(self, evidence_id: str, *, window: int = 2, offset: int = 0) -> Inspection:
        """Check a hit against its transcript, and read it with `window` messages on each side."""
        with self._calling(locals()) as arguments:
            return inspect(self._store, request_of(arguments, InspectRequest))

    def sessions(
        self,
        *,
        project: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        source_origin: Origin | None = None,
        after: datetime | None = None,
        before: datetime | None = None,
        limit: int = 10,
        offset: int = 0,
    ) -> Listing:
        """One page of conversations, the latest first. Pass its `next_offset` to get the next."""
        with self._calling(locals()) as arguments:
            return list_sessions(self._store, request_of(arguments, SessionsRequest))

    def session(self, session_id: str, *, turn: int | None = None, limit: int = 10) -> Dialogue:
        """A conversation's digest and its first `limit` turns, uncut. With `turn`, the turns from there."""
        with self._calling(locals()) as arguments:
            return read_session(self._store, request_of(arguments, SessionsRequest))

    def why(self, target: str) -> Why:
        """The conversations and team events behind `FILE:LINE`, `FILE:START-END`, `FILE` or a commit."""
        with self._calling(locals()) as arguments:
            return why(self._store, self._owner.folder or Path.cwd(), request_of(arguments, WhyRequest))

    def record(
        self,
        *,
        event_type: str,
        title: str,
        summary: str,
        shared_safe: bool,
        details: str | None = None,
        event_status: str = "observed",
        supersedes_id: str | None = None,
        standing: bool | None = None,
        source_refs: list[Source] | None = None,
        request_id: str | None = None,
        occurred_at: datetime | None = None,
        project_id: int | str | None = None,
        application_id: str | None = None,
    ) -> Recorded:
        """Add an event to the project's journal. `shared_safe=True` says that the whole team may read it."""
        return self._team(record, requests.RecordRequest, locals())

    def close_event(
        self, event_id: str, why: str | None = None, *, project_id: int | str | None = None
    ) -> Recorded:
        """Finish a handoff or withdraw a decision. The whole team may read `why`."""
        with self._calling({}):
            return ending.close(*self._naming(project_id, event_id), why)

    def set_standing(
        self, event_id: str, standing: bool = True, *, project_id: int | str | None = None
    ) -> ending.Marked:
        """Make a decision a standing rule, or an ordinary one again."""
        with self._calling({}):
            return ending.set_standing(*self._naming(project_id, event_id), flag(standing, "standing"))

    def settle(
        self, event_id: str, payload_hash: str | None = None, *, project_id: int | str | None = None
    ) -> ending.Settled:
        """Keep this side of a conflict, and close the others."""
        with self._calling({}):
            return ending.settle(*self._naming(project_id, event_id), payload_hash)

    def brief(self, *, project_id: int | str | None = None, application_id: str | None = None) -> Brief:
        """Standing rules, decisions, handoffs and recent events, and a count of all else in force."""
        return self._team(brief, requests.BriefRequest, locals())

    def timeline(
        self,
        *,
        cursor: int = 0,
        limit: int = 20,
        event_type: str | None = None,
        kind: str | None = None,
        project_id: int | str | None = None,
        application_id: str | None = None,
    ) -> TimelinePage:
        """One page of all events, newest first. Pass its `next_cursor` to get the next."""
        return self._team(timeline, requests.TimelineRequest, locals())

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        project_id: int | str | None = None,
        application_id: str | None = None,
    ) -> Matches:
        """Search the events in force, by keywords."""
        return self._team(search, requests.SearchRequest, locals())

    def _naming(
        self, project: int | str | None, event_id: str
    ) -> tuple[Store, Principal, int | str | None, str]:
        return self._store, self._owner, project, full_id(self._store, self._owner, project, str(event_id))

    def _team(
        self, operation: Callable[[Store, Principal, R], T], shape: type[R], parameters: dict[str, Any]
    ) -> T:
        with self._calling(parameters) as arguments:
            request = requests.team_request(self._store, self._owner, arguments, shape)
            return operation(self._store, self._owner, request)

    @contextmanager
    def _calling(self, parameters: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Gives a method's `locals()` as the JSON arguments of its tool."""
        if self._is_closed:
            raise UsageError("this store is closed. Call `open_store` again.")
        with _explained():
            yield {
                name: value.isoformat() if isinstance(value, datetime) else value
                for name, value in parameters.items()
                if name != "self"
            }


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreUnavailable(explain(error)) from error
