"""The activity chart: days gathered into as many bars as fit a page."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from memkit.projections.team.activity import Day

_BARS_MIN, _BARS_MAX = 14, 60
_TICKS = 5
# The longest stretch, in days, that each unit is used for.
_UNITS = {"day": 45, "week": 400, "month": 1750}


@dataclass
class Bar:
    first: date
    last: date
    events: int = 0
    superseded: int = 0
    tick: str = ""


class Chart(NamedTuple):
    unit: str
    bars: list[Bar]
    peak: int


def chart(days: list[Day]) -> Chart | None:
    if not days:
        return None
    stretch = (days[-1].day - days[0].day).days
    unit = next((unit for unit, longest in _UNITS.items() if stretch <= longest), "year")
    bars: dict[date, Bar] = {}
    bar = _bar_at(days[-1].day, unit)
    while len(bars) < _BARS_MIN or (bar.last >= days[0].day and len(bars) < _BARS_MAX):
        bars[bar.first] = bar
        if bar.first == date.min:
            break
        bar = _bar_at(bar.first - timedelta(days=1), unit)
    for day in days:
        if holder := bars.get(_bar_at(day.day, unit).first):
            holder.events += day.events
            holder.superseded += day.superseded
    ordered = list(reversed(bars.values()))
    step = -(-len(ordered) // _TICKS)
    for bar in ordered[: len(ordered) - step // 2 : step]:
        bar.tick = bar.first.strftime({"year": "%Y", "month": "%b %Y"}.get(unit, "%d %b")).removeprefix("0")
    return Chart(unit, ordered, max(bar.events for bar in ordered))


def _bar_at(day: date, unit: str) -> Bar:
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return Bar(monday, monday + timedelta(days=6))
    if unit == "month":
        following = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
        return Bar(day.replace(day=1), following - timedelta(days=1))
    return Bar(date(day.year, 1, 1), date(day.year, 12, 31)) if unit == "year" else Bar(day, day)
