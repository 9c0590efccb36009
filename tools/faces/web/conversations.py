"""The pages of history: the list of conversations, the reader, and one long message."""

from starlette.responses import Response

from memkit.projections.evidence.scope import InvalidScope
from memkit.store.errors import UsageError
from memkit.tools.faces.web.visit import Pager, Visit, not_found
from memkit.tools.history.arguments import InspectRequest, SessionsRequest
from memkit.tools.history.cited_by import citing_events
from memkit.tools.history.conversation import Conversation, conversation
from memkit.tools.history.inspect import Inspection, Paging, inspect, inspect_in
from memkit.tools.history.listing import Listing, list_sessions
from memkit.tools.history.results import with_fresh_view

_PAGE_CONVERSATIONS = 40
_PAGE_MESSAGES = 60
# In the reader. The rest is a link away, on pages of its own.
_MESSAGE_CHARACTERS_MAX = 16_000
_MESSAGE_PAGE_BYTES = 200_000


def listing(visit: Visit) -> Response:
    page, within = visit.number("page", 1), visit.choice("within", ("project", "all"))
    skip = (page - 1) * _PAGE_CONVERSATIONS
    project = None if within == "all" else visit.history_project
    found = _page_of(visit, project, skip)
    if within is None and not found.total:
        project, found = None, _page_of(visit, None, skip)
    pager = Pager(page, _PAGE_CONVERSATIONS, found.total)
    return visit.render("conversations.html", listing=found, everywhere=project is None, pager=pager)


def _page_of(visit: Visit, project: str | None, skip: int) -> Listing:
    request = SessionsRequest(project=project, limit=_PAGE_CONVERSATIONS, offset=skip)
    try:
        return list_sessions(visit.store, request, files_max=0)
    except InvalidScope:
        # The team knows projects that history does not.
        return Listing([], 0, None, [])


def reader(visit: Visit) -> Response:
    """`id` names the conversation, and `at` a message in it; either is enough."""
    at = visit.text("at")
    checked = _readable(inspect(visit.store, InspectRequest(at, window=0))) if at else None
    target = checked.evidence_id.partition("#")[0] if checked else None
    first = (visit.number("page", 1) - 1) * _PAGE_MESSAGES
    try:
        found = conversation(visit.store, visit.text("id") or target or "", first, _PAGE_MESSAGES, target)
    except UsageError as error:
        raise not_found(str(error)) from None
    return visit.render(
        "conversation.html",
        conversation=found,
        title=found.title or _first_prompt(visit, found),
        checked=checked,
        target=target,
        citing=citing_events(visit.store, [message.evidence_id for message in found.messages]),
        query=visit.query,
        characters_max=_MESSAGE_CHARACTERS_MAX,
        pager=Pager(found.first // _PAGE_MESSAGES + 1, _PAGE_MESSAGES, found.message_count),
    )


def message(visit: Visit) -> Response:
    page = visit.number("page", 1)
    paging = Paging((page - 1) * _MESSAGE_PAGE_BYTES, _MESSAGE_PAGE_BYTES)
    checked = _readable(
        with_fresh_view(visit.store, lambda view, seen: inspect_in(view, seen, visit.text("at"), 0, paging))
    )
    total = len(checked.target.text.encode()) + checked.target.omitted_bytes if checked.target else 0
    return visit.render("message.html", checked=checked, pager=Pager(page, _MESSAGE_PAGE_BYTES, total))


def _first_prompt(visit: Visit, found: Conversation) -> str:
    start = conversation(visit.store, found.session_id, 0, _PAGE_MESSAGES) if found.first else found
    return next((message.text for message in start.messages if message.role == "user"), "Untitled")


def _readable(checked: Inspection) -> Inspection:
    if checked.target is None:
        raise not_found(checked.message or checked.meaning)
    return checked
