"""The pages of history: the list of conversations, the reader, and one long message."""

from functools import partial

from starlette.responses import Response

from memkit.projections.evidence.locator import Locator, parse_locator
from memkit.projections.evidence.scope import InvalidScope
from memkit.store.errors import UsageError
from memkit.tools.faces.web.diffs import rows_of
from memkit.tools.faces.web.history_filter import HistoryFilter, history_filter
from memkit.tools.faces.web.landing import Cited, body_of
from memkit.tools.faces.web.visit import Pager, Visit, not_found
from memkit.tools.history.arguments import InspectRequest, SessionsRequest
from memkit.tools.history.cited_by import citing_events
from memkit.tools.history.inspect import Inspection, Paging, inspect, inspect_in
from memkit.tools.history.listing import Listing, list_sessions
from memkit.tools.history.reader import read_page
from memkit.tools.history.results import with_fresh_view

_PAGE_CONVERSATIONS = 40
_PAGE_MESSAGES = 60
_MESSAGE_PAGE_BYTES = 200_000


def listing(visit: Visit) -> Response:
    page, chosen = visit.number("page", 1), history_filter(visit)
    if not chosen.within:
        own = HistoryFilter("project", None, None, None, [], [])
        chosen = chosen._replace(within="project" if _page_of(visit, own, 1, 1).total else "all")
    found = _page_of(visit, chosen, page, _PAGE_CONVERSATIONS)
    pager = Pager(page, _PAGE_CONVERSATIONS, found.total)
    return visit.render("conversations.html", listing=found, chosen=chosen, pager=pager)


def _page_of(visit: Visit, chosen: HistoryFilter, page: int, size: int) -> Listing:
    request = SessionsRequest(
        project=chosen.project(visit),
        source_origin=chosen.client,
        after=chosen.after,
        before=chosen.before,
        limit=size,
        offset=(page - 1) * size,
    )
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
        name = visit.text("id") or target or ""
        page = read_page(visit.store, name, first, _PAGE_MESSAGES, target, visit.worktree)
    except UsageError as error:
        raise not_found(str(error)) from None
    found = page.conversation
    return visit.render(
        "conversation.html",
        **page._asdict(),
        checked=checked,
        target=target,
        citing=citing_events(visit.store, [message.evidence_id for message in found.messages]),
        body_of=partial(body_of, query=visit.query, cited=_cited(checked)),
        rows_of=rows_of,
        pager=Pager(found.first // _PAGE_MESSAGES + 1, _PAGE_MESSAGES, found.message_count),
    )


def _cited(checked: Inspection | None) -> Cited | None:
    locator = parse_locator(checked.evidence_id) if checked else None
    if checked and checked.target and isinstance(locator, Locator) and locator.range:
        return Cited(checked.target.text, locator.range[0])
    return None


def message(visit: Visit) -> Response:
    page = visit.number("page", 1)
    paging = Paging((page - 1) * _MESSAGE_PAGE_BYTES, _MESSAGE_PAGE_BYTES)
    checked = _readable(
        with_fresh_view(visit.store, lambda view, seen: inspect_in(view, seen, visit.text("at"), 0, paging))
    )
    total = len(checked.target.text.encode()) + checked.target.omitted_bytes if checked.target else 0
    return visit.render("message.html", checked=checked, pager=Pager(page, _MESSAGE_PAGE_BYTES, total))


def _readable(checked: Inspection) -> Inspection:
    if checked.target is None:
        raise not_found(checked.message or checked.meaning)
    return checked
