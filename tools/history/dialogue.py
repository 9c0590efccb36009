"""A conversation as its digest, and as what the person typed and each turn's closing answer."""

import msgspec

from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.turns import Turn, is_abandoned, talk_of, turns_in
from memkit.projections.evidence.view import View
from memkit.store.errors import UsageError
from memkit.store.patterns import lazy
from memkit.store.store import Store
from memkit.tools.common.text import count
from memkit.tools.history.arguments import SessionsRequest
from memkit.tools.history.digest import Digest, Room, digest_of
from memkit.tools.history.listing import Listing, list_sessions
from memkit.tools.history.quotes import Quote, quote
from memkit.tools.history.results import Result, shown_id, with_fresh_view
from memkit.tools.history.sessions import one_session

_HEADINGS_MAX, _HEADING_FILES_MAX = 30, 3
_ROOM, _CLOSE_ROOM = Room(text_bytes=1000, items=8), Room(text_bytes=4000, items=8)
_PAGE_BYTES = 8000
# Such as `/clear` or `/model opus`. One that the agent answers is a prompt, and is not looked at here.
_CLIENTS_COMMAND = lazy(r"/[\w:-]+(?:\s|\Z)")


class Exchange(Result, omit_defaults=True):
    """One turn. Turn 0 has no prompt: it is what a fork or a cut file opens with."""

    turn: int
    prompt: Quote | None = None
    # What else the person typed before the next prompt.
    typed: list[Quote] = msgspec.field(default_factory=list)
    # The client compacted the conversation here.
    summary: Quote | None = None
    answer: Quote | None = None
    # The person went back to an earlier point, and carried on from there.
    is_abandoned: bool = False

    def quotes(self) -> list[Quote]:
        return [said for said in (self.prompt, *self.typed, self.summary, self.answer) if said]


class Dialogue(Result):
    session_id: str
    # Only where no `turn` was asked for.
    digest: Digest | None
    turns: list[Exchange]
    turn_count: int
    next_turn: int | None


def read_session(
    store: Store, request: SessionsRequest, room: Room | None = None, page_bytes: int | None = None
) -> Dialogue:
    """With `page_bytes`, a page ends early rather than outgrow it, though never before its first turn."""
    return with_fresh_view(
        store,
        lambda view, _: dialogue_of(
            view, one_session(view, request.session_id or ""), request, room or Room(), page_bytes
        ),
    )


def sessions_for_model(store: Store, request: SessionsRequest) -> Listing | Dialogue:
    """The list or one conversation, in pages small enough for a model's context."""
    if request.session_id is None:
        short = msgspec.structs.replace(request, limit=min(request.limit, _HEADINGS_MAX))
        return list_sessions(store, short, _HEADING_FILES_MAX)
    is_close_look = request.turn is not None and request.limit == 1
    return read_session(store, request, _CLOSE_ROOM if is_close_look else _ROOM, _PAGE_BYTES)


def dialogue_of(
    view: View, threads: list[Thread], request: SessionsRequest, room: Room, page_bytes: int | None = None
) -> Dialogue:
    talk = talk_of(view, threads[0].id)
    turns = turns_in(view, talk)
    last, first = turns[-1].number if turns else 0, request.turn or 0
    if first > max(last, 1):
        raise UsageError(f"there is no turn {first}: this conversation has {count(last, 'turn')}.")
    first += last + 1 if first < 0 else 0
    digest = digest_of(view, threads, room, talk) if request.turn is None else None
    page, used = list[Exchange](), len(msgspec.json.encode(digest))
    for turn in turns if first <= 1 else (turn for turn in turns if turn.number >= first):
        if turn.number >= max(first, 1) + request.limit:
            break
        exchange = exchange_of(view, turn, room.text_bytes)
        used += len(msgspec.json.encode(exchange))
        if page_bytes and used > page_bytes and page and page[-1].turn:
            break
        page += [exchange] if exchange.quotes() else []
    next_turn = page[-1].turn + 1 if page and page[-1].turn < last else None
    return Dialogue(shown_id(threads[0].qualified()), digest, page, last, next_turn)


def exchange_of(view: View, turn: Turn, bytes_max: int) -> Exchange:
    typed = (quote(view, span, bytes_max) for span in turn.typed)
    return Exchange(
        turn.number,
        quote(view, turn.prompt, bytes_max) if turn.prompt else None,
        [said for said in typed if not is_clients_command(said.text)],
        quote(view, turn.summary, bytes_max) if turn.summary else None,
        quote(view, turn.answer, bytes_max) if turn.answer else None,
        turn.prompt is not None and is_abandoned(view, turn.prompt),
    )


def is_clients_command(typed: str) -> bool:
    return _CLIENTS_COMMAND.match(typed) is not None
