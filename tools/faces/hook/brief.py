"""Fitting the brief, or the news, into a budget. Whatever does not fit is counted."""

from collections.abc import Iterable
from typing import NamedTuple

from memkit.projections.team.event import Event
from memkit.projections.team.kinds import PROPOSAL, STANDING
from memkit.tools.common.frame import CAUTION, fits, framed, inert
from memkit.tools.common.text import count
from memkit.tools.faces.hook.event_lines import conflict_lines, event_line
from memkit.tools.team.briefing import Arrival, Briefing, News
from memkit.tools.team.conflicts import OpenConflicts
from memkit.tools.team.handoffs import has_sunk
from memkit.tools.team.render import FINISHED, OTHERS, PROPOSALS, RULES

_HERE, _CORRECTIONS, _DECISIONS, _HANDOFFS = "Handoff on this branch", "Corrections", "Decisions", "Handoffs"
# In the order shown, each with the room for one event's own words. None is for its title alone.
_SECTIONS = {
    RULES: 450,
    _CORRECTIONS: 450,
    _HERE: 1400,
    _DECISIONS: 280,
    _HANDOFFS: 450,
    OTHERS: 280,
    PROPOSALS: 280,
    FINISHED: None,
}
# The turns in which sections get room, and how many events each has after its turn. The early turns are
# short, so that no kind crowds out the others.
_TURNS = (
    *((_HERE, 1), (_CORRECTIONS, 5), (_DECISIONS, 4), (_HANDOFFS, 2), (PROPOSALS, 2), (OTHERS, 2)),
    *((_DECISIONS, 15), (_HANDOFFS, 3), (OTHERS, 5)),
    *((section, None) for section in (_DECISIONS, _HANDOFFS, OTHERS, PROPOSALS, FINISHED)),
)
_CAUTION = f"{CAUTION} read_project_memory gives an event in full."
_WIDEST = 2000
_CONFLICTS_MAX, _DOCUMENTS_MAX = 2, 12


class _Line(NamedTuple):
    section: str
    event: Event
    text: str


def brief_text(briefing: Briefing, characters_max: int) -> str:
    """Empty if the project has nothing to tell."""
    reading = briefing.reading
    if not (briefing.census.totals or briefing.warnings or briefing.conflicts.total or any(reading or ())):
        return "" if briefing.reach.is_whole else _Draft(briefing, characters_max).text()
    draft, sections = _Draft(briefing, characters_max), _sections(briefing)
    # Every rule is named before anything else gets room, and is spelled out while half the room is left.
    draft.add(RULES, sections[RULES], None)
    draft.widen(sections[RULES], _SECTIONS[RULES], characters_max // 2)
    draft.add_conflicts()
    for section, most in _TURNS:
        draft.add(section, sections[section][:most], _SECTIONS[section])
    # What room is left goes to titles that are still missing, and then to words that were cut.
    for section in _SECTIONS:
        draft.add(section, sections[section], None)
    for width in (_SECTIONS[RULES], _WIDEST):
        for section in (section for section in _SECTIONS if section != FINISHED):
            draft.widen(sections[section], width, characters_max)
    return draft.text()


def news_text(news: News, characters_max: int) -> str:
    def text(lines: list[str], shown: int) -> str:
        left = len(news.arrivals) - shown
        more = [f"{count(left, 'more event')} did not fit: get_project_brief lists or counts all in force."]
        title = "Recorded in this project's memory since this conversation last looked."
        return framed(f"{title} {_CAUTION}", [*lines, *conflicts, *(more if left else ())])

    conflicts = _conflict_lines(news.conflicts, 1)
    conflicts = (
        conflicts if fits("\n".join(conflicts), characters_max // 3) else _conflict_lines(news.conflicts, 0)
    )
    kept: list[str] = []
    shown = 0
    for arrival in sorted(news.arrivals, key=_urgency):
        is_first_proposal = arrival.event.kind == PROPOSAL and f"{PROPOSALS}:" not in kept
        lines = [*([f"{PROPOSALS}:"] if is_first_proposal else ()), _news_line(arrival)]
        if not fits(text(kept + lines, shown + 1), characters_max):
            break
        kept, shown = kept + lines, shown + 1
    return text(kept, shown) if news.arrivals else ""


class _Draft:
    def __init__(self, briefing: Briefing, characters_max: int) -> None:
        self._briefing, self._characters_max = briefing, characters_max
        self._lines: dict[str, _Line] = {}
        self._conflicts_shown = 0

    def add(self, section: str, events: Iterable[Event], width: int | None) -> None:
        """Stops at the first that does not fit."""
        for event in (event for event in events if event.id not in self._lines):
            self._lines[event.id] = _Line(section, event, event_line(event, width))
            if not fits(self.text(), self._characters_max):
                del self._lines[event.id]
                return

    def widen(self, events: Iterable[Event], width: int | None, characters_max: int) -> None:
        for line in [self._lines[event.id] for event in events if event.id in self._lines]:
            if len(wider := event_line(line.event, width)) > len(line.text):
                self._lines[line.event.id] = line._replace(text=wider)
                if not fits(self.text(), characters_max):
                    self._lines[line.event.id] = line
                    return

    def add_conflicts(self) -> None:
        while self._conflicts_shown < min(_CONFLICTS_MAX, len(self._briefing.conflicts.first)):
            self._conflicts_shown += 1
            if not fits(self.text(), self._characters_max):
                self._conflicts_shown -= 1
                return

    def text(self) -> str:
        briefing, lines = self._briefing, []
        for section in _SECTIONS:
            if own := [line.text for line in self._lines.values() if line.section == section]:
                lines += [f"{section}:", *own]
        lines += _conflict_lines(briefing.conflicts, self._conflicts_shown)
        lines += [f"Warning: {inert(warning, 300)}" for warning in briefing.warnings[:2]]
        lines.append(_reading_line(briefing))
        omitted = briefing.census.omitted(line.event for line in self._lines.values())
        lines += [f"Not shown: {left.phrase}. {left.call}" for left in omitted]
        if not briefing.reach.is_whole:
            lines.append("Older events were not read, so more may be in force: call get_project_brief.")
        return framed(f"memkit's brief of the project {inert(briefing.project_name, 80)}. {_CAUTION}", lines)


def _sections(briefing: Briefing) -> dict[str, list[Event]]:
    sections: dict[str, list[Event]] = {section: [] for section in _SECTIONS}
    by_kind = {STANDING: RULES, "decision": _DECISIONS, "handoff": _HANDOFFS, PROPOSAL: PROPOSALS}
    places = [
        *((_HERE, event) for event in briefing.branch_handoffs),
        *((_CORRECTIONS, event) for event in briefing.corrections if event.kind != STANDING),
        *((by_kind.get(event.kind or "", OTHERS), event) for event in briefing.events),
    ]
    placed = set()
    for section, event in places:
        if event.id not in placed:
            placed.add(event.id)
            sections[FINISHED if has_sunk(event) else section].append(event)
    return sections


def _reading_line(briefing: Briefing) -> str:
    """It stands in for a call of `get_work_context`."""
    if briefing.reading is None:
        return "get_work_context lists the project's documents."
    required, reference = (
        inert(", ".join(ids[:_DOCUMENTS_MAX]), 1500)
        + (
            f" and {len(ids) - _DOCUMENTS_MAX} more that get_work_context lists"
            if ids[_DOCUMENTS_MAX:]
            else ""
        )
        for ids in briefing.reading
    )
    line = f"Required documents, for read_document: {required}." if required else "No document is required."
    return line + (f" For reference: {reference}." if reference else "")


def _conflict_lines(conflicts: OpenConflicts, shown: int) -> list[str]:
    first = conflicts.first[:shown]
    return [line for conflict in first for line in conflict_lines(conflict)] + conflicts.rest(len(first))


def _urgency(arrival: Arrival) -> tuple[bool, bool, bool]:
    event = arrival.event
    return event.kind == PROPOSAL, not event.standing, event.supersedes_id is None


def _news_line(arrival: Arrival) -> str:
    event = arrival.event
    lead = "Standing rule: " if event.kind == STANDING else ""
    if arrival.is_marked:
        lead = "Now a standing rule: " if event.standing else "No longer a standing rule: "
    return f"- {lead}{event_line(event, _SECTIONS[_CORRECTIONS], arrival.target)[2:]}"
