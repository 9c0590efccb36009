"""What the history operations have in common: the facts of a span, and the step to take next."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from memkit.projections.evidence.cache import Evidence
from memkit.projections.evidence.tables import Span, Thread
from memkit.projections.evidence.view import View
from memkit.projections.formats.model import Entry
from memkit.projections.formats.registry import origin_named
from memkit.store.store import Store
from memkit.tools.common.text import printable
from memkit.tools.history.refresh import Coverage, Refresher

T = TypeVar("T")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Result(msgspec.Struct, rename="camel"):
    def as_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Next(Result, kw_only=True):
    action: Literal["call", "run"]
    target: str
    arguments: dict[str, Any] | UnsetType = UNSET
    reason: str


class SpanFacts(Result, kw_only=True):
    evidence_id: str
    evidence_uri: str
    project: str
    session_id: str
    entry_id: str
    parent_id: str | None
    role: str
    source_origin: str
    source_kind: str
    # message, reasoning, tool_call or tool_output
    channel: str
    is_subagent: bool
    event_timestamp: str | None
    record_provenance: str
    branch_state: str
    compaction_state: str
    # Only where the history is of several machines.
    machine: str | UnsetType = UNSET


def span_facts(view: View, span: Span, entry: Entry) -> dict[str, Any]:
    """The fields of `SpanFacts`."""
    shape, place, thread, locator = (
        view.shape(span),
        view.place(span.place),
        view.thread(span.thread),
        view.locator(span),
    )
    return {
        "evidence_id": str(locator),
        "evidence_uri": locator.uri,
        "project": place.name.token,
        "session_id": shown_id(thread.qualified()),
        "entry_id": shown_id(entry.id),
        "parent_id": entry.parent and shown_id(entry.parent),
        "role": shape.role,
        "source_origin": place.origin,
        "source_kind": shown_id(shape.kind),
        "channel": shape.channel,
        "is_subagent": bool(thread.agent),
        "event_timestamp": timestamp(span.time_ms),
        "record_provenance": "copy" if origin_named(place.origin).is_export else "original",
        "branch_state": view.branch_state(span),
        "compaction_state": view.compaction_state(span),
        "machine": machine_of(view, thread),
    }


def machine_of(view: View, thread: Thread) -> str | UnsetType:
    return shown_id(view.machine_name(thread)) or UNSET


def shown_id(text: str) -> str:
    """Ids come from the transcript too, so they could hold anything."""
    return printable(text[:400]).replace("\n", "\\u{a}").replace("\t", "\\u{9}")


def timestamp(time_ms: int | None) -> str | None:
    try:
        moment = None if time_ms is None else _EPOCH + timedelta(milliseconds=time_ms)
    except OverflowError:
        return None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None


def milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


class _Behind(Exception):
    pass


def with_fresh_view(store: Store, ask: Callable[[View, Coverage], T], *, everywhere: bool = False) -> T:
    """Capture what is new, then answer from one state of the evidence. `ask` may run more than once."""
    refresher, evidence = store.shared(Refresher), store.shared(Evidence)
    for tries_left in (2, 1, 0):
        coverage = refresher.freshen(everywhere=everywhere)
        if not (tries_left or refresher.has_background or coverage.error):
            # Others keep changing it. A command has no later chance, so it waits for a whole answer.
            return evidence.view(lambda view: ask(view, coverage))  # noqa: B023

        def answer(view: View, coverage: Coverage = coverage, tries_left: int = tries_left) -> T:
            if not coverage.is_capturing and view.unindexed:
                # The cache was found damaged and dropped, or another process has just archived more.
                if tries_left and not coverage.error:
                    raise _Behind
                coverage = Coverage(not coverage.error, coverage.failures, coverage.error)
            return ask(view, coverage)

        try:
            return evidence.view(answer, catch_up=False)
        except _Behind:
            continue
    raise AssertionError("the last try answers")
