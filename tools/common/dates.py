"""Dates as people type them."""

import re
from datetime import UTC, datetime, timedelta

from memkit.store.errors import UsageError

_UNIT_DAYS = {"s": 1 / 86400, "mi": 1 / 1440, "h": 1 / 24, "d": 1, "w": 7, "mo": 30, "y": 365}
_AGO = re.compile(
    r"(?:([0-9]{1,6})|an?|last)[ .]*"
    r"(s(?:ec(?:ond)?s?)?|min(?:ute)?s?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|mo(?:nths?)?|y(?:ears?)?)"
    r"(?:[ .]ago)?"
)
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_LAYOUTS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%Y-%m", "%Y"),
    *(layout.replace("M", month) for layout in ("%d M %Y", "M %d %Y", "M %Y") for month in ("%b", "%B")),
]


def parse_date(text: str) -> datetime:
    """A moment in UTC. Without a zone it is local time, and a day means its start."""
    typed = " ".join(text.lower().replace(",", " ").split())
    now = datetime.now().astimezone()
    today = datetime.combine(now.date(), datetime.min.time())
    weekday = typed.removeprefix("last ")
    try:
        if typed == "now":
            moment = now
        elif typed in ("today", "yesterday"):
            moment = today - timedelta(days=typed == "yesterday")
        elif weekday in _WEEKDAYS:
            moment = today - timedelta(days=(now.weekday() - _WEEKDAYS.index(weekday)) % 7 or 7)
        elif found := _AGO.fullmatch(typed):
            days = _UNIT_DAYS.get(found[2][:2]) or _UNIT_DAYS[found[2][0]]
            moment = now - timedelta(days=days * int(found[1] or 1))
        else:
            moment = _absolute(re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", typed))
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        ambiguous = re.fullmatch(r"[0-9]{1,2}[/-][0-9]{1,2}[/-][0-9]+", typed)
        cause = "could be day first or month first" if ambiguous else "is not a date that memkit knows"
        raise UsageError(
            f"{text!r} {cause}. Try 2026-03-14, 14 March 2026, yesterday or '2 weeks ago'."
        ) from None


def _absolute(typed: str) -> datetime:
    for layout in _LAYOUTS:
        try:
            return datetime.strptime(typed, layout)
        except ValueError:
            continue
    return datetime.fromisoformat(typed.upper())
