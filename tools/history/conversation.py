"""A whole conversation: its messages for reading, and its files for restoring."""

from contextlib import suppress
from typing import NamedTuple

from memkit.projections.evidence import reading, strands
from memkit.projections.evidence.scope import InvalidScope, threads_of_session
from memkit.projections.evidence.view import Thread, View
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged, UsageError
from memkit.store.snapshot import Chunk, Source
from memkit.store.store import Store
from memkit.tools.common.text import one_line, printable
from memkit.tools.history.inspect import Unresolved, find_spans
from memkit.tools.history.results import Result, SpanFacts, span_facts, with_fresh_view

_PREFIX_CHARACTERS_MIN = 4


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


class ArchivedCopy(NamedTuple):
    """The latest version of one file. `snapshot.read_chunks` gives its bytes."""

    source: Source
    chunks: list[Chunk]
    size: int
    # BLAKE3 of the live file's content; the archived bytes differ from it after an erasure.
    digest: str
    modified_ms: int
    is_whole: bool


def sessions_named(view: View, name: str) -> list[list[Thread]]:
    """The threads of each session that a `sessionId`, a client's id or its prefix, or a locator means."""
    with suppress(InvalidScope):
        if threads := threads_of_session(view, name):
            return [threads]
    with suppress(Unresolved):
        return [threads_of_session(view, view.thread(find_spans(view, name)[1][0].thread).qualified())]
    sessions: dict[tuple[str, str, str], list[Thread]] = {}
    if len(name) >= _PREFIX_CHARACTERS_MIN:
        for thread in view.threads("session >= ? AND session < ?", name, name + "\U0010ffff"):
            sessions.setdefault((thread.origin, thread.root, thread.session), []).append(thread)
    exact = [threads for threads in sessions.values() if threads[0].session == name]
    return exact or list(sessions.values())


def one_session(view: View, name: str) -> list[Thread]:
    found = sessions_named(view, name)
    if len(found) != 1:
        choices = "".join(f"\n  {threads[0].qualified()}" for threads in found[:10])
        cause = (
            f"fits several conversations:{choices}"
            if found
            else "is no archived conversation. `memkit recall` finds one."
        )
        raise UsageError(f"{name!r} {cause}")
    return found[0]


def conversation(
    store: Store, name: str, first: int = 0, limit: int | None = None, around: str | None = None
) -> Conversation:
    """One page of a conversation; with `around`, the page that holds that locator."""
    return with_fresh_view(
        store, lambda view, _: read_conversation(view, one_session(view, name), first, limit, around)
    )


def read_conversation(
    view: View,
    threads: list[Thread],
    first: int = 0,
    limit: int | None = None,
    around: str | None = None,
    *,
    raw: bool = False,
) -> Conversation:
    threads = sorted(threads, key=lambda thread: (bool(thread.agent), thread.id))
    spans = [span for thread in threads for span in reading.in_reading_order(view, thread.id)]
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
                    **span_facts(view, span, entry), text=printable(text if raw else mask(text)), agent=agent
                )
            )
    main = threads[0]
    return Conversation(
        session_id=printable(main.qualified()),
        source_origin=main.origin,
        title=main.title and one_line(mask(main.title), 200),
        project=view.place(main.place).name.token if main.place else None,
        message_count=len(spans),
        first=first,
        messages=messages,
    )


def archived_files(store: Store, name: str) -> tuple[Thread, list[ArchivedCopy]]:
    """A conversation's main thread, and every file that held part of it, newest first."""

    def find(view: View) -> tuple[Thread, list[ArchivedCopy]]:
        threads = sorted(one_session(view, name), key=lambda thread: (bool(thread.agent), thread.id))
        newest: dict[str, strands.Strand] = {}
        for strand in sorted((s for t in threads for s in view.strands_of(t.id)), key=lambda s: -s.id):
            newest.setdefault(strand.key, strand)
        copies = [
            ArchivedCopy(
                view.source(s.id),
                strands.chunks_of(view.db, s.id),
                s.size,
                s.digest,
                s.modified_ms,
                bool(s.is_whole),
            )
            for s in newest.values()
        ]
        return threads[0], sorted(copies, key=lambda copy: -copy.modified_ms)

    return with_fresh_view(store, lambda view, _: find(view))
