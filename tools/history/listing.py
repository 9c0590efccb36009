"""The archived conversations, most recently active first."""

from typing import NamedTuple

from memkit.projections.evidence.scope import InvalidScope
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.store.store import Store
from memkit.tools.history.places import places_for
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import timestamp, with_fresh_view
from memkit.tools.history.sessions import title_of

_OPENING_SPANS_MAX = 12


class Heading(NamedTuple):
    session_id: str
    origin: str
    # The client's own title, else the first prompt.
    title: str
    project: str | None
    last_at: str | None
    messages: int


class Listing(NamedTuple):
    conversations: list[Heading]
    total: int
    is_capturing: bool


def list_conversations(store: Store, project: str | None, skip: int, limit: int) -> Listing:
    """`project` is as in recall. One that history does not know has no conversations."""

    def answer(view: View, coverage: Coverage) -> Listing:
        sessions: dict[tuple[str, str, str], Thread] = {}
        for thread in sorted(view.threads("said"), key=lambda t: bool(t.agent)):
            sessions.setdefault((thread.origin, thread.root, thread.session), thread)
        places = _places(view, project)
        dated = [(t.last_ms, t) for t in sessions.values() if places is None or t.place in places]
        dated.sort(key=lambda pair: (-(pair[0] or 0), pair[1].session))
        headings = [_heading(view, thread, last_ms) for last_ms, thread in dated[skip : skip + limit]]
        return Listing(headings, len(dated), coverage.is_capturing)

    return with_fresh_view(store, answer)


def _places(view: View, project: str | None) -> set[int] | None:
    try:
        return None if project is None else {place.id for place in places_for(view, project)}
    except InvalidScope:
        return set()


def _heading(view: View, thread: Thread, last_ms: int | None) -> Heading:
    return Heading(
        thread.qualified(),
        thread.origin,
        title_of(view, thread),
        view.place(thread.place).name.token if thread.place else None,
        timestamp(last_ms),
        thread.messages,
    )
