"""Why a miss may not be conclusive."""

from memkit.projections.evidence.flaws import HIDES_TEXT, file_flaws, may_hide_text
from memkit.projections.evidence.scope import Scope
from memkit.projections.formats.registry import kindred, origin_named
from memkit.store.store import Store
from memkit.store.sync.arrivals import is_arriving
from memkit.tools.capture.accounts import ANY_ORIGIN, Account
from memkit.tools.common.text import count
from memkit.tools.history.refresh import Coverage


def coverage_gaps(scope: Scope, coverage: Coverage) -> list[str]:
    """A sentence for each reason why text within the scope may have gone unsearched."""
    gaps = []
    if coverage.is_capturing:
        gaps.append(_unfinished(scope, coverage))
    if is_arriving(scope.view.store):
        gaps.append(
            "Other machines' history is still arriving, newest first. If it lasts, `memkit status` says why."
        )
    if coverage.error:
        gaps.append("New text cannot be archived at the moment. `memkit status` says why.")
    missed = [file for file in coverage.failures if _may_hold_text(file, scope)]
    if files := sum(file.fault != "folder" for file in missed):
        gaps.append(f"{count(files, 'file')} could not be read. `memkit status` says why.")
    if folders := [file.origin for file in missed if file.fault == "folder"]:
        origins = ", ".join(sorted(set(folders) - {ANY_ORIGIN})) or "a backup"
        gaps.append(f"Passed over: {count(len(folders), 'place')} of {origins}. `memkit status` says why.")
    flawed = {flaw.strand for flaw in file_flaws(scope.view, HIDES_TEXT) if may_hide_text(flaw, scope)}
    if flawed:
        gaps.append(
            f"Part of {count(len(flawed), 'archived file')} is not searchable. `memkit status` says why."
        )
    return gaps


def _unfinished(scope: Scope, coverage: Coverage) -> str:
    is_talk_ready = not coverage.is_archiving and scope.view.unindexed == {"activity"}
    state = "is not finished" if coverage.is_paused else "is still running"
    advice = "`memkit capture` finishes it." if coverage.is_paused else "Ask again shortly."
    if is_talk_ready:
        return f"Capture {state}: every prompt and reply is searchable, but not all tool output. {advice}"
    return f"Capture {state}, newest conversations first, so older ones may be missing. {advice}"


def _may_hold_text(file: Account, scope: Scope) -> bool:
    view = scope.view
    if file.origin == ANY_ORIGIN or file.fault == "foreign":
        return True
    if scope.origin not in (None, *kindred(file.origin)):
        return False
    is_export = origin_named(file.origin).is_export
    if scope.threads is not None:
        threads = map(view.thread, scope.threads)
        return any(
            t.origin in kindred(file.origin) and (is_export or t.session in file.path) for t in threads
        )
    # An export has no folders, so it holds nothing of a project that is one.
    places = [view.place(place) for place in scope.places or ()] if not scope.origin else []
    return not (is_export and places and all(not origin_named(place.origin).is_export for place in places))


def standing_note(store: Store) -> str | None:
    """What someone who searches a backup or a copy should know."""
    if (standing := store.standing()) == "own":
        return None
    return (
        f"This store is a {standing}, so it is only read, and new conversations are not archived into it. "
        "`memkit backup --adopt DIR` changes that."
    )
