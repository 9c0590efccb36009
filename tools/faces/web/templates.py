"""The template engine, and the filters by which pages word things."""

import re
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from memkit.projections.formats.registry import origin_named
from memkit.projections.team.event import Event
from memkit.projections.team.kinds import PROPOSAL, noun_of
from memkit.tools.clients.status import tilde
from memkit.tools.common.text import count, one_line, size
from memkit.tools.faces.web import markup
from memkit.tools.history.render import project_name
from memkit.tools.team.handoffs import has_sunk


def anchor(locator: str) -> str:
    """A message's id within its page."""
    return "m-" + re.sub(r"[^A-Za-z0-9_]", "-", locator.partition("#")[0].split(":", 2)[-1])


def _local(time: str | None, layout: str) -> str:
    try:
        return datetime.fromisoformat(time or "").astimezone().strftime(layout).removeprefix("0")
    except (ValueError, OverflowError, OSError):
        return "undated"


def _state(event: Event) -> str:
    if event.state in ("erased", "damaged"):
        return event.state
    if event.superseded_by:
        return "closed" if event.closed_by == event.superseded_by else "superseded"
    if event.competes_with or event.other_payloads:
        return "conflict"
    if event.kind in (None, PROPOSAL):
        return "closing" if event.close else "proposed" if event.kind else "outdated"
    return "disputed" if event.disputed_by else "in-force"


def _shown(value: object) -> object:
    """Every value that a template prints passes here, so no page can forget to mask one."""
    return markup.safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = Environment(
    loader=PackageLoader(__package__, "data/templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "anchor": anchor,
    "client": lambda origin: origin_named(origin).title or origin,
    "count": count,
    "day": lambda time: _local(time, "%d %b %Y"),
    "line": lambda text, characters_max: one_line(markup.safe(text), characters_max),
    "markdown": markup.markdown,
    "marked": markup.marked,
    "moment": lambda time: _local(time, "%d %b %Y, %H:%M"),
    "month": lambda time: _local(time, "%B %Y"),
    "noun": noun_of,
    "number": "{:,}".format,
    "plain_lines": markup.plain_lines,
    "project_name": project_name,
    "sentence": markup.sentence,
    "size": size,
    "state": _state,
    "sunk": has_sunk,
    "tilde": tilde,
}
