"""The activity chart. Its bars add up to the events that the list has, and each leads to its own."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from memkit.projections.team.activity import Tally

_BARS_MIN, _BARS_MAX = 14, 60
_TICKS = 5
# The longest stretch, in days, that each unit is used for.
_UNITS = {"day": 45, "week": 400, "month": 1750}
_DAY = timedelta(days=1)


class Bar(NamedTuple):
    # None for the bars at either end, which gather all that lies outside the chart's stretch.
    first: date | None
    last: date | None
    tally: Tally
    # False if a chosen day cuts its week, month or year short.
    is_whole: bool = True
    tick: str = ""


class Chart(NamedTuple):
    unit: str
    bars: list[Bar]

    @property
    def peak(self) -> int:
        return max(bar.tally.events for bar in self.bars)

    @property
    def total(self) -> int:
        return sum(bar.tally.events for bar in self.bars)


def chart(
    stretch: tuple[date, date],
    tally: Callable[[date | None, date | None], Tally],
    since: date | None = None,
    until: date | None = None,
) -> Chart:
    """`stretch` holds the bulk of the events. No bar reaches outside `since` and `until`."""
    earliest, latest = since or date.min, until or date.max
    start, end = (min(max(day, earliest), latest) for day in stretch)
    unit = next((unit for unit, longest in _UNITS.items() if (end - start).days <= longest), "year")
    periods = [_period(end, unit)]
    while (first := periods[0][0]) > earliest and len(periods) < (_BARS_MAX if first > start else _BARS_MIN):
        periods.insert(0, _period(first - _DAY, unit))
    while until and periods[-1][1] < until and len(periods) < _BARS_MIN:
        periods.append(_period(periods[-1][1] + _DAY, unit))
    step = -(-len(periods) // _TICKS)
    ticked = range(0, len(periods) - step // 2, step)
    layout, bars = {"year": "%Y", "month": "%b %Y"}.get(unit, "%d %b"), []
    for number, period in enumerate(periods):
        days = max(period[0], earliest), min(period[1], latest)
        tick = days[0].strftime(layout).removeprefix("0") if number in ticked else ""
        bars.append(Bar(*days, tally(*days), days == period, tick))
    first, last = periods[0][0], periods[-1][1]
    if first > earliest and (before := tally(None, first - _DAY)).events:
        bars = [Bar(None, first - _DAY, before, tick="earlier"), bars[0]._replace(tick=""), *bars[1:]]
    if last < latest and (after := tally(last + _DAY, None)).events:
        bars.append(Bar(last + _DAY, None, after, tick="later"))
    return Chart(unit, bars)


def _period(day: date, unit: str) -> tuple[date, date]:
    """The first and last day of the one that holds this day."""
    if unit == "week":
        monday = day - day.weekday() * _DAY
        return monday, monday + min(6 * _DAY, date.max - monday)
    if unit == "month":
        last = day.replace(day=31) if day.month == 12 else day.replace(month=day.month + 1, day=1) - _DAY
        return day.replace(day=1), last
    return (date(day.year, 1, 1), date(day.year, 12, 31)) if unit == "year" else (day, day)
