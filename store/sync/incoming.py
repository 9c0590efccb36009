"""Obeying erasures that were made elsewhere. They hide their text at once; deleting it may need a yes."""

from contextlib import suppress

from memkit.store import document
from memkit.store.blobs import hash_of
from memkit.store.erasure import erasing
from memkit.store.erasure import records as erasure
from memkit.store.erasure.erasing import hidden_blobs
from memkit.store.erasure.filler import Range
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.erasure.masking import find_again
from memkit.store.erasure.records import Edit, Erasure
from memkit.store.errors import Damaged
from memkit.store.record import Actor
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.store.sync.run import SyncRun

# One person's slip must not wipe every copy. Past this many blobs, deletion waits for confirmation.
UNASKED_BLOBS_MAX = 10
_RECORD_EDITS_MAX = 100


def obey(run: SyncRun, store: Store, actor: Actor, discard: erasing.Discard) -> None:
    # The private spaces are searched by the exchange's `screen`.
    if not run.is_private:
        _hide_repeats(run, actor)
        _hide_items(run, actor)
    run.report.blobs_erased += delete_if_few(store, run.space, actor, discard)


def delete_if_few(store: Store, space: Space, actor: Actor, discard: erasing.Discard) -> int:
    """Delete the text that erasures hide, unless someone must confirm so much. Returns how many blobs."""
    if not hidden_blobs(space):
        return 0
    with space.write(actor) as writer:
        hidden = hidden_blobs(space)
        if 0 < len(hidden) <= UNASKED_BLOBS_MAX:
            erasing.confirm(store, writer, erasing.waiting(space), discard)
            return len(hidden)
        # After concurrent erasures of one blob, record their union, so that others can fetch it.
        for name in sorted(hidden):
            if (fate := space.recent_erasures().fate(name)) and not fate.whole and not fate.current:
                with suppress(Damaged):
                    writer.restore(name, space.read(name))
    return 0


def _hide_repeats(run: SyncRun, actor: Actor) -> None:
    """Erase the same strings from records that the eraser never saw, such as a pin made while offline."""
    space, state = run.space, run.ledger.state
    holders = [holder for alike in space.erasures().marks.holders.values() for holder in alike]
    if not holders:
        return
    key = hash_of("".join(sorted(set(map(repr, holders)))).encode())
    goes_on = state.screened_for == key and space.log.holds(state.screened)
    cursor = dict(state.screened) if goes_on else {}
    names = {name for r in space.log.since(cursor) if run.accepts(r) for name in r.all_blobs}
    marks = AllMarks([Marks(holders=holders)])
    names.update(state.unscreened)
    state.unscreened = [name for name in sorted(names) if not space.is_sound(name)]
    found = [name for name in sorted(names) if _repeats_in(space, marks, name)]
    for start in range(0, len(found), _RECORD_EDITS_MAX):
        with space.write(actor) as writer:
            batch = found[start : start + _RECORD_EDITS_MAX]
            if ranges := {name: own for name in batch if (own := _repeats_in(space, marks, name))}:
                erasing.hide(writer, erasing.Redactions(ranges=ranges))
    state.screened, state.screened_for = cursor, key
    run.ledger.save()


def _hide_items(run: SyncRun, actor: Actor) -> None:
    """Erase the titles of versions that the eraser never saw, such as an approval of the erased text."""
    space, state, erasures = run.space, run.ledger.state, run.space.erasures()
    if not erasures:
        return
    goes_on = state.versions_screened_for == erasures.stamp and space.log.holds(state.versions_screened)
    cursor = dict(state.versions_screened) if goes_on else {}
    versions = (r for r in space.log.since(cursor) if r.kind == document.KIND and len(r.blobs) == 2)
    items = {r.blobs[0] for r in versions if run.accepts(r) and erasures.is_whole(r.blobs[1])}
    edits = []
    for name in sorted(name for name in items if not erasures.is_whole(name)):
        with suppress(Damaged):
            edits.append(Edit(name, len(space.read(name))))
    for start in range(0, len(edits), _RECORD_EDITS_MAX):
        with space.write(actor) as writer:
            writer.commit_rule(erasure.KIND, [], Erasure(edits[start : start + _RECORD_EDITS_MAX]))
    state.versions_screened, state.versions_screened_for = cursor, erasures.stamp
    run.ledger.save()


def _repeats_in(space: Space, marks: AllMarks, name: str) -> list[Range]:
    try:
        return list(find_again(marks, [space.read(name)]))
    except Damaged:
        return []
