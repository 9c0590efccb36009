"""Choosing conversations by where, when and on what they worked."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from memkit.projections.evidence.conversations import main_thread
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT
from memkit.projections.evidence.view import View

# As `main_thread` has it: a subagent heads a conversation only if what started it is not archived.
_HEADS = """SELECT id FROM threads AS own WHERE said AND side_file = '' AND (agent = '' OR NOT EXISTS (
        SELECT 1 FROM threads WHERE session = own.session AND origin = own.origin AND root = own.root
        AND agent < own.agent AND side_file = ''
    ) AND NOT EXISTS (
        SELECT 1 FROM threads WHERE session = own.started_by AND origin = own.origin AND root = own.root
        AND session != own.session
    ))"""
_AMONG = "IN (SELECT value FROM json_each(?))"
# One that was taken up again after a month did nothing in the weeks between.
_ACTIVE_BETWEEN = f"""last_ms >= ? AND first_ms <= ? AND (first_ms >= ? OR last_ms <= ? OR EXISTS (
        SELECT 1 FROM spans WHERE time_ms BETWEEN ? AND ?
        AND id BETWEEN own.id << {THREAD_SHIFT} AND (own.id << {THREAD_SHIFT}) + {2 * ACTIVITY_BIT - 1}
    ))"""


class Selection(NamedTuple):
    """None means any."""

    places: Iterable[int] | None = None
    origin: str | None = None
    # It was on this branch at some time.
    branch: str | None = None
    # Some clients record no branch. Their conversations in these places pass for being on `branch`.
    branchless_places: Iterable[int] = ()
    after_ms: int | None = None
    before_ms: int | None = None
    # It has one of these threads.
    threads: Iterable[int] | None = None


def main_threads(view: View, wanted: Selection) -> list[int]:
    """The head of each such conversation, the most recently active first."""
    conditions: list[tuple[str, tuple[object, ...]]] = []
    places = wanted.places
    if view.rules.has_hidden_roots:
        known = view.places().values() if places is None else map(view.place, places)
        places = [place.id for place in known if not view.rules.hides(place.origin, place.root)]
    if places is not None:
        conditions.append((f"place {_AMONG}", (_array(places),)))
    if wanted.origin:
        conditions.append(("origin = ?", (wanted.origin,)))
    if wanted.branch:
        on_branch = """id IN (SELECT thread FROM thread_settings WHERE setting IN
            (SELECT id FROM settings WHERE branch = ?))"""
        on_none = f"place {_AMONG} AND setting IN (SELECT id FROM settings WHERE branch = '')"
        conditions.append((f"({on_branch} OR {on_none})", (wanted.branch, _array(wanted.branchless_places))))
    if wanted.after_ms is not None or wanted.before_ms is not None:
        period = wanted.after_ms or 0, 2**62 if wanted.before_ms is None else wanted.before_ms
        conditions.append((_ACTIVE_BETWEEN, period * 3))
    if wanted.threads is not None:
        heads = {main_thread(view, view.thread(thread)).id for thread in wanted.threads}
        conditions.append((f"id {_AMONG}", (_array(heads),)))
    select = " AND ".join([_HEADS, *(sql for sql, _ in conditions)])
    values = [value for _, own in conditions for value in own]
    rows = view.db.execute(f"{select} ORDER BY last_ms DESC, session, origin, root", values)
    return [thread for (thread,) in rows]


def _array(numbers: Iterable[int]) -> str:
    return msgspec.json.encode(list(numbers)).decode()
