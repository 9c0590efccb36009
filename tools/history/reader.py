"""One page of a conversation for a person: its digest, its messages, and their edits."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memkit.projections.evidence.deeds import edits_of, read_action
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.projections.formats.actions import Edit
from memkit.projections.secrets import Secret, find_secrets, mask
from memkit.store.errors import Damaged
from memkit.store.store import Store
from memkit.tools.history.conversation import Conversation, read_conversation
from memkit.tools.history.digest import Digest, Room, digest_of
from memkit.tools.history.edited_files import tops_of, within
from memkit.tools.history.excerpt import shown_path
from memkit.tools.history.places import places_for
from memkit.tools.history.results import with_fresh_view
from memkit.tools.history.sessions import one_session

_ROOM = Room(text_bytes=1500, items=100)
_DIFF_LINES_MAX = 400


class Change(NamedTuple):
    path: str
    # Masked. Each begins with `+`, `-` or a space.
    lines: list[str]
    lines_omitted: int


class Page(NamedTuple):
    conversation: Conversation
    digest: Digest
    # The successful edits, by the locator of the call that made them.
    changes: dict[str, list[Change]]
    # It worked in the reader's repository, whose files and commits it may therefore name.
    is_local: bool


def read_page(
    store: Store, name: str, first: int, limit: int, around: str | None, worktree: Path | None
) -> Page:
    """With `around`, the page that holds that locator."""

    def answer(view: View) -> Page:
        threads = one_session(view, name)
        found = read_conversation(view, threads, first, limit, around)
        changes = _changes(view, threads, {message.evidence_id for message in found.messages})
        places = {place.id for place in places_for(view, str(worktree))} if worktree else set()
        return Page(found, digest_of(view, threads, _ROOM), changes, threads[0].place in places)

    return with_fresh_view(store, lambda view, _: answer(view))


def _changes(view: View, threads: list[Thread], calls: set[str]) -> dict[str, list[Change]]:
    changes, tops = defaultdict(list), tops_of(view, threads[0])
    for deed in edits_of(view, (thread.id for thread in threads)):
        span = deed.call_span or deed.row.span
        if span and (call := str(view.locator(view.span(span)))) in calls:
            with suppress(Damaged):
                if edit := read_action(view, deed, Edit):
                    path, omitted = shown_path(within(deed.row.name, tops)), len(edit.diff[_DIFF_LINES_MAX:])
                    changes[call].append(Change(path, _masked(edit.diff)[:_DIFF_LINES_MAX], omitted))
    return dict(changes)


def _masked(diff: list[str]) -> list[str]:
    """Secrets are looked for without the signs, and across lines."""
    secrets, start, lines = find_secrets("\n".join(line[1:] for line in diff)), 0, []
    for line in diff:
        end = start + len(line[1:])
        inside = [
            Secret(max(found.start, start) - start, min(found.end, end) - start, found.kind)
            for found in secrets
            if found.start < end and start < found.end
        ]
        lines.append((line[:1] or " ") + mask(line[1:], inside))
        start = end + 1
    return lines
