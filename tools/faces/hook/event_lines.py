"""Events and conflicts as lines of an injected brief."""

from memkit.projections.team.conflict import Conflict
from memkit.projections.team.event import Event
from memkit.tools.common.frame import inert
from memkit.tools.team.render import branch_note


def event_line(event: Event, characters_max: int | None, target: Event | None = None) -> str:
    """`characters_max` is for its own words. With None, they are only its title."""
    facts = [f"id {event.id}", f"by {inert(event.actor, 50)}"]
    if note := branch_note(event):
        facts.append(inert(note, 160))
    if event.supersedes_id:
        verb = "closes" if event.close else "supersedes" if event.event_status == "confirmed" else "disputes"
        verb = "continues" if verb == "disputes" and event.kind == "handoff" else verb
        facts.append(f"{verb} {event.supersedes_id}" + (f' "{inert(target.title, 80)}"' if target else ""))
        if event.close and target and (note := branch_note(target)):
            facts.append(inert(note, 160))
    flags = {
        "since superseded": event.superseded_by,
        "in conflict": event.competes_with or event.other_payloads,
    }
    facts += [flag for flag, holds in (flags | {"cites evidence": event.citations}).items() if holds]
    words = inert(_words(event), characters_max) if characters_max else inert(event.title, 160)
    what = "closing" if event.close else f"{event.event_status} {event.event_type}"
    return f"- {event.occurred_at[:10]} {what}: {words} ({'; '.join(facts)})"


def conflict_lines(conflict: Conflict) -> list[str]:
    heading, *sides = (inert(line, 500) for line in conflict.lines())
    return [heading, *(f"  {side}" for side in sides)]


def _words(event: Event) -> str:
    # A title is often the start of the summary, and details default to the summary.
    title = "" if event.summary.startswith(event.title.rstrip("….")) else f"{event.title}: "
    details = "" if event.details in event.summary else f" | {event.details}"
    return f"{title}{event.summary}{details}"
