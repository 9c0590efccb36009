"""A transcript's own words, masked and cut to length, with the locator that leads to all of them."""

import msgspec

from memkit.projections.evidence.tables import Span
from memkit.projections.evidence.view import View
from memkit.store.errors import Damaged
from memkit.tools.history.excerpt import both_ends
from memkit.tools.history.results import Result, timestamp

LOST = "[This text is damaged in the archive. Run `memkit fsck`.]"


class Quote(Result, omit_defaults=True):
    text: str
    evidence_id: str
    role: str
    event_timestamp: str | None
    # From its middle, where `[…]` stands.
    omitted_bytes: int = 0

    def cut(self, bytes_max: int) -> "Quote":
        text, omitted = both_ends(self.text, bytes_max)
        return msgspec.structs.replace(self, text=text, omitted_bytes=self.omitted_bytes + omitted)


def quote(view: View, span: Span, bytes_max: int, words: str | None = None) -> Quote:
    """`words` are a part of the span's record to quote instead, such as a plan in a call's arguments."""
    try:
        text, omitted = both_ends(
            (view.seen(span) if words is None else words).strip("\r\n").rstrip(), bytes_max
        )
    except Damaged:
        text, omitted = LOST, 0
    return Quote(text, str(view.locator(span)), view.shape(span).role, timestamp(span.time_ms), omitted)
