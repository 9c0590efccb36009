"""The team's events that bear on some lines. They need no transcript, so a teammate gets them too."""

from collections.abc import Callable
from typing import Literal

from memkit.projections.evidence.line_marks import squeezed
from memkit.projections.team.event import Event, is_readable, load_all
from memkit.projections.team.mentions import Mentions
from memkit.projections.team.view import View
from memkit.store.event import key_of
from memkit.store.store import Store
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.history.excerpt import opening
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import open_project
from memkit.tools.why.results import Cited, TeamEvent
from memkit.tools.why.subject import Subject

Link = Literal["cites_turn", "names_line", "names_commit", "recorded_at_commit"]
_STRONGEST_FIRST: tuple[Link, ...] = ("cites_turn", "names_line", "names_commit", "recorded_at_commit")
_EVENTS_MAX = 20
_CITED_BYTES_MAX = 1024
_NAMED_CHARACTERS_MIN = 8


def line_name(path: str, line: str) -> str | None:
    """What an event calls a line. Unlike its number and its commit, this outlasts a rebase or a squash."""
    text = squeezed(line)
    return key_of(f"{path}\0{text}")[:12] if len(text) >= _NAMED_CHARACTERS_MIN else None


def events_about(
    store: Store, subject: Subject, former_hashes: list[str], locators: set[str]
) -> tuple[list[TeamEvent], list[str]]:
    """With warnings. `former_hashes` are those that its commits had, and `locators` those of its turns."""
    access = open_project(store, Principal.owner(subject.repository.worktree), None)
    if not access.space.exists():
        return [], []
    commits = {*former_hashes, *(commit.hash for commit in subject.commits if not commit.is_cut_off)}
    lines = {
        name
        for change in subject.changes
        for path in set(change.paths)
        for index in change.lines
        if (name := line_name(path, change.text[index]))
    }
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
        events = filter(is_readable, load_all(access.space, view, list(strongest)[:_EVENTS_MAX]))
        found = [
            _described(e, strongest[e.id], lambda ids: load_all(access.space, view, ids)) for e in events
        ]
        found.sort(key=lambda event: event.time, reverse=True)
        found.sort(key=lambda event: (event.link == "recorded_at_commit", not event.in_force))
        more = len(strongest) - _EVENTS_MAX
        return found, [
            f"{count(more, 'more team event')} left out. Ask about fewer lines."
        ] if more > 0 else []

    return access.ask(answer)


def _described(event: Event, link: Link, load: Callable[[list[str]], list[Event]]) -> TeamEvent:
    in_force = not event.superseded_by and event.event_status != "proposed"
    standing = "in force" if in_force else "proposed"
    for later in load(event.superseded_by[:1]):
        standing = f'superseded by {later.id[:8]} "{one_line(later.title, 80)}"'
    return TeamEvent(
        event_id=event.id,
        event_type=event.event_type,
        title=one_line(event.title, 160),
        summary=printable(event.summary[:1000]),
        actor=one_line(event.actor, 100),
        time=event.occurred_at,
        link=link,
        in_force=in_force,
        standing=standing,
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
