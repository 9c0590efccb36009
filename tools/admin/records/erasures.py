"""Erasures in the log: that one happened, but not what it took."""

from memkit.store.erasure import records as erasure
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Describe, Description
from memkit.tools.common.text import count


def _erasure(_: Store, space: Space, record: Record) -> Description:
    edits = record.data_as(erasure.Erasure).edits
    whole = sum(edit.replacement is None for edit in edits)
    parts = [count(whole, "blob")] * bool(whole)
    parts += [f"text from {count(len(edits) - whole, 'blob')}"] * (whole < len(edits))
    return Description(f"Erase {', and '.join(parts) or 'messages'}")


def _union(_: Store, space: Space, record: Record) -> Description:
    return Description(
        f"Join concurrent erasures of {count(len(record.data_as(erasure.Erasure).edits), 'blob')}"
    )


DESCRIBE: dict[str, Describe] = {erasure.KIND: _erasure, erasure.UNION_KIND: _union}
