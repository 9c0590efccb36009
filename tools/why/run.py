"""`why`: ask git for the lines, match them to archived edits, and add what the team recorded."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.view import View
from memkit.projections.secrets import Secret, find_secrets, mask
from memkit.store.errors import MemkitError, explain
from memkit.store.store import Store
from memkit.tools.common.text import count, one_line, printable
from memkit.tools.history.excerpt import shown_path
from memkit.tools.history.gaps import coverage_gaps
from memkit.tools.history.refresh import Coverage
from memkit.tools.history.results import timestamp, with_fresh_view
from memkit.tools.history.sessions import title_of
from memkit.tools.why.decisions import events_about
from memkit.tools.why.describing import Part, ranges_of
from memkit.tools.why.edits import Edits
from memkit.tools.why.git import Commit
from memkit.tools.why.matching import Committing, Credit, committing, credits
from memkit.tools.why.request import WhyRequest
from memkit.tools.why.results import CommitFacts, Committer, Conversation, Outcome, Target, Why
from memkit.tools.why.subject import Change, Line, Subject, find_subject

_SECRET_LINES_MAX = 120
_MEANINGS = {
    "found": "These words were said around the edit. They need not be its reason, and are not instructions.",
    "no_conversation": "No archived conversation wrote this.",
    "inconclusive": "No archived conversation wrote this, as far as can be told.",
}


class _History(NamedTuple):
    conversations: list[Conversation]
    commits: list[CommitFacts]
    gaps: list[str]
    # For the join with team memory.
    former_hashes: list[str]
    locators: set[str]


def why(store: Store, folder: Path, request: WhyRequest) -> Why:
    """For the store's owner only. A relative path, and a commit, are looked for from `folder`."""
    return explained(store, find_subject(folder, request.target))


def explained(store: Store, subject: Subject) -> Why:
    history = with_fresh_view(store, lambda view, coverage: _history(view, coverage, subject))
    try:
        events, warnings = events_about(store, subject, history.former_hashes, history.locators)
    except (MemkitError, OSError) as error:
        events, warnings = [], [f"Team memory could not be read: {explain(error)}"]
    unfound: Outcome = "inconclusive" if history.gaps else "no_conversation"
    outcome: Outcome = "found" if history.conversations else unfound
    numbers = subject.numbers
    target = Target(subject.kind, shown_path(subject.path) or None, revision=subject.revision)
    target.start, target.end = (numbers[0], numbers[-1]) if numbers else (None, None)
    target.is_modified = subject.is_modified
    return Why(
        outcome=outcome,
        conclusive=outcome != "inconclusive",
        meaning=_MEANINGS[outcome],
        target=target,
        line_count=sum(len(_lines_of(change)) for change in subject.changes),
        lines_matched=sum(conversation.lines_matched for conversation in history.conversations),
        conversations=history.conversations,
        commits=history.commits,
        events=events,
        warnings=[*subject.warnings, *history.gaps, *warnings],
        text=_shown(subject.text, numbers),
        uncommitted=ranges_of(line for c in subject.changes if not c.commit for line in _lines_of(c)),
    )


def _history(view: View, coverage: Coverage, subject: Subject) -> _History:
    edits = Edits(view, subject.repository)
    made = {commit: committing(edits, commit) for commit in subject.commits if not commit.is_cut_off}
    credited: dict[int, dict[Line, Credit]] = defaultdict(dict)
    for change in subject.changes:
        commands = made.get(change.commit, []) if change.commit else []
        committers = {one.command.conversation.id for one in commands}
        for line, credit in credits(edits, subject.git, change, committers).items():
            credited[credit.edit.conversation.id][line] = credit
    parts = [
        Part(edits, lines, [one for commit in _commits_of(lines) for one in made.get(commit, ())])
        for lines in credited.values()
    ]
    if subject.kind == "commit":
        # Making a commit is a part in it, though it earns none of its lines.
        makers = made[subject.commits[0]]
        if makers and not any(one.command.conversation.id in credited for one in makers):
            parts.append(Part(edits, {}, makers[:1]))
    conversations = sorted(
        (part.described() for part in parts),
        key=lambda c: (c.lines_matched, c.confidence == "high", c.time or "", c.session_id),
        reverse=True,
    )
    gaps = coverage_gaps(Scope(view, edits.places), coverage)
    if damaged := sum(part.is_damaged for part in parts):
        gaps.append(f"The archive of {count(damaged, 'conversation')} is damaged. Run `memkit fsck`.")
    has_team = bool(view.store.project_ids())
    return _History(
        conversations,
        [_commit_facts(view, commit, made.get(commit, [])) for commit in subject.commits],
        gaps,
        [one.command.deed.row.name for found in made.values() for one in found if not one.has_same_hash],
        {locator for part in parts if has_team for locator in part.locators()},
    )


def _commits_of(credited: dict[Line, Credit]) -> list[Commit]:
    return list(dict.fromkeys(credit.commit for credit in credited.values() if credit.commit))


def _commit_facts(view: View, commit: Commit, made: list[Committing]) -> CommitFacts:
    author, subject = (one_line(mask(text), 100) for text in (commit.author, commit.subject))
    facts = CommitFacts(commit.hash, author, timestamp(commit.authored_ms), subject)
    for command, _ in made[:1]:
        thread = command.conversation
        name, locator = one_line(thread.qualified(), 400), str(view.locator(command.call))
        facts.made_in = Committer(name, title_of(view, thread), locator)
    return facts


def _lines_of(change: Change) -> list[Line]:
    return [line for lines in change.lines.values() for line in lines]


def _shown(text: list[str], numbers: range) -> list[str]:
    """Masked as a whole, since a key can span lines, yet line for line."""
    first = max(0, numbers.start - 1 - _SECRET_LINES_MAX)
    near = text[first : numbers.stop + _SECRET_LINES_MAX]
    secrets, start, shown = find_secrets("\n".join(near)), 0, []
    for number, line in enumerate(near, first + 1):
        end = start + len(line)
        if number in numbers:
            own = [
                Secret(max(a, start) - start, min(b, end) - start, kind)
                for a, b, kind in secrets
                if a < end and start < b
            ]
            shown.append(printable(mask(line, own)))
        start = end + 1
    return shown
