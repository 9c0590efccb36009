"""The team's events that bear on some lines. They need no transcript, so a teammate gets them too."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from memkit.projections.evidence.line_marks import squeezed
from memkit.projections.team.event import Event, is_readable, load_all
from memkit.projections.team.kinds import PROPOSAL
from memkit.projections.team.mentions import Mentions
from memkit.projections.team.view import View
from memkit.store.event import key_of
from memkit.store.store import Store
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.history.excerpt import opening, shown_path
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import open_project
from memkit.tools.why.results import Cited, TeamEvent
from memkit.tools.why.subject import Subject

Link = Literal["cites_turn", "names_line", "names_commit", "recorded_at_commit"]
_STRONGEST_FIRST: tuple[Link, ...] = ("cites_turn", "names_line", "names_commit", "recorded_at_commit")
_EVENTS_MAX = 20
_CITED_BYTES_MAX = 1024
_NAMED_CHARACTERS_MIN = 8


def line_names(subject: Subject) -> list[str]:
    """What an event calls the lines, longest first. Unlike a number or a commit, that outlasts a rebase."""
    names = []
    for change in subject.changes:
        texts = list(map(squeezed, change.text))
        counts = Counter(texts)
        # A line that its file holds twice would lead to the wrong one.
        own = [texts[index] for index in change.lines if counts[texts[index]] == 1]
        for text in (text for text in own if len(text) >= _NAMED_CHARACTERS_MIN):
            names += [(-len(text), key_of(f"{shown_path(path)}\0{text}")[:12]) for path in change.paths]
    return [name for _, name in sorted(set(names))]


def events_about(
    store: Store, subject: Subject, former_hashes: list[str], locators: set[str]
) -> tuple[list[TeamEvent], list[str]]:
    """With warnings. `former_hashes` are those that its commits had, and `locators` those of its turns."""
    access = open_project(store, Principal.owner(subject.repository.worktree), None)
    if not access.space.exists():
        return [], []
    commits = {*former_hashes, *(commit.hash for commit in subject.commits if not commit.is_cut_off)}
    lines = set(line_names(subject))
    links: list[tuple[Link, str]] = [
        ("names_line" if name in lines else "names_commit" if is_deliberate else "recorded_at_commit", event)
        for name, (event, is_deliberate) in store.shared(Mentions, access.space).of(commits | lines)
    ]

    def answer(view: View) -> tuple[list[TeamEvent], list[str]]:
        citing: list[tuple[Link, str]] = [("cites_turn", e) for name in locators for e in view.citing(name)]
        strongest: dict[str, Link] = {}
        for link, event_id in sorted(
            [*citing, *links], key=lambda pair: (_STRONGEST_FIRST.index(pair[0]), pair)
        ):
            strongest.setdefault(event_id, link)
        events = [
            _described(event, strongest[event.id], lambda ids: load_all(access.space, view, ids))
            for event in load_all(access.space, view, list(strongest)[:_EVENTS_MAX])
            if is_readable(event) and not (event.close and strongest[event.id] == "recorded_at_commit")
        ]
        events.sort(key=lambda event: event.time, reverse=True)
        events.sort(key=lambda event: (event.link == "recorded_at_commit", not event.in_force))
        more = len(list(strongest)[_EVENTS_MAX:])
        return events, [f"{count(more, 'more team event')} left out. Ask about fewer lines."] if more else []

    return access.ask(answer)


def _described(event: Event, link: Link, load: Callable[[list[str]], list[Event]]) -> TeamEvent:
    return TeamEvent(
        event_id=event.id,
        event_type=event.event_type,
        title=one_line(event.title, 160),
        summary=printable(event.summary[:1000]),
        actor=one_line(event.actor, 100),
        time=event.occurred_at,
        link=link,
        in_force=event.kind not in (None, PROPOSAL),
        standing=_standing(event, load),
        superseded_by=event.superseded_by,
        cited=[
            Cited(
                words.locator,
                words.role and one_line(words.role, 32),
                opening(words.text, _CITED_BYTES_MAX)[0],
            )
            for words in event.citations
            if words.state == "pinned"
        ],
    )


def _standing(event: Event, load: Callable[[list[str]], list[Event]]) -> str:
    if event.superseded_by:
        # What replaced it may itself have been replaced, and the reader needs what holds now.
        last, seen = event, {event.id}
        while later := [one for one in load(last.superseded_by[:1]) if one.id not in seen]:
            last = later[0]
            seen.add(last.id)
        verb = "closed" if last.close else "superseded"
        return f'{verb} by {last.id[:8]} "{one_line(last.summary if last.close else last.title, 80)}"'
    if event.kind in (None, PROPOSAL):
        return "closes another event" if event.close else "only proposed" if event.kind else "not in force"
    if event.competes_with or event.other_payloads:
        return "in force, but in conflict"
    return "in force, but disputed" if event.disputed_by else "in force"
