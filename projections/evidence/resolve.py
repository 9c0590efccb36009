"""From a locator or an id to spans."""

import re
from contextlib import suppress

from memkit.projections.evidence.locator import Locator, MoonciteLocator, mooncite_hash
from memkit.projections.evidence.tables import Span, Tag, entry_hash
from memkit.projections.evidence.view import View
from memkit.store.errors import Damaged


def spans_at(view: View, locator: Locator | MoonciteLocator) -> list[Span]:
    """Every thread's span of that text, hidden roots included, in the order of their files."""
    if isinstance(locator, MoonciteLocator):
        return _mooncite_spans(view, locator)
    spans = [span for span in view.with_digest(locator.digest) if view.locator(span)[:3] == locator[:3]]
    counting = {span.thread for span in spans if not view.shape(span).repeat}
    spans = [span for span in spans if not (view.shape(span).repeat and span.thread in counting)]
    return sorted(spans, key=lambda span: (span.thread not in counting, view.position(span)))


def locators_starting(view: View, prefix: str) -> list[str]:
    found = re.match("memkit:[a-z-]+:([0-9a-f]{8})", prefix)
    spans = view.with_digest(bytes.fromhex(found[1])) if found else []
    return sorted({name for span in spans if (name := str(view.locator(span))).startswith(prefix)})


def spans_of_entry(view: View, entry_id: str) -> list[Span]:
    found = []
    for span in view.with_key(Tag.ENTRY | entry_hash(entry_id)):
        with suppress(Damaged):
            if view.read(span)[0].id == entry_id:
                found.append(span)
    return sorted(found, key=view.position)


def _mooncite_spans(view: View, locator: MoonciteLocator) -> list[Span]:
    """Mooncite numbered only the visible text parts of an entry, and hashed the ids."""
    rows = view.db.execute(
        "SELECT id, session FROM threads WHERE origin = ? ORDER BY agent, side_file, root", (locator.origin,)
    )
    for thread in [number for number, session in rows if mooncite_hash(session) == locator.session_hash]:
        parts: dict[str, Span] = {}
        for span in view.spans_of(thread):
            shape = view.shape(span)
            is_result = shape.kind == "user" and span.call is not None
            if shape.channel in ("reasoning", "tool_call", "title") or is_result:
                continue
            with suppress(Damaged):
                if mooncite_hash(span.entry or view.read(span)[0].id) == locator.entry_hash:
                    parts.setdefault(shape.part, span)
        if parts:
            # It also split a text at 256 KiB, which memkit does not.
            spans = list(parts.values())
            return spans[locator.ordinal :][:1] or [span for span in spans[-1:] if span.length > 256 * 1024]
    return []
