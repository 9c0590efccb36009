"""A whole conversation: its messages, for reading."""

from contextlib import suppress

from memkit.projections.evidence.conversations import as_held
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged
from memkit.tools.common.text import one_line, printable
from memkit.tools.history.results import Result, SpanFacts, span_facts
from memkit.tools.history.sessions import title_of


class Message(SpanFacts):
    text: str
    # Empty in the main thread.
    agent: str


class Conversation(Result):
    session_id: str
    source_origin: str
    title: str | None
    project: str | None
    # Of all its messages; `messages` may be one page, starting at `first`.
    message_count: int
    first: int
    messages: list[Message]


def read_conversation(
    view: View,
    threads: list[Thread],
    first: int = 0,
    limit: int | None = None,
    around: str | None = None,
    *,
    raw: bool = False,
) -> Conversation:
    spans = as_held(view, threads)
    if around and limit:
        wanted = around.partition("#")[0]
        first = (
            next((n for n, span in enumerate(spans) if str(view.locator(span)) == wanted), 0) // limit * limit
        )
    messages = []
    for span in spans[first : first + limit if limit else None]:
        with suppress(Damaged):
            entry, text = view.read(span)
            agent = one_line(view.thread(span.thread).agent, 80)
            messages.append(
                Message(
                    **span_facts(view, span, entry),
                    text=printable(text.text if raw else mask(text.seen)),
                    agent=agent,
                )
            )
    main = threads[0]
    return Conversation(
        session_id=printable(main.qualified()),
        source_origin=main.origin,
        title=title_of(view, main) or None,
        project=view.place(main.place).name.token if main.place else None,
        message_count=len(spans),
        first=first,
        messages=messages,
    )
