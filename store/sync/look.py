"""Learning what a remote holds. It writes nothing there, and nothing to the log."""

import time

from memkit.store.blobs import is_hash
from memkit.store.sync.run import LOSS, SyncRun

# Damage to old objects shows only in a full listing.
_SURVEY_EVERY_S = 24 * 3600
# Following parents takes one round trip each. Past this many, a listing lets the rest come side by side.
_STEPS_MAX = 64
_FETCHED_AT_ONCE = 16
# How long a segment that others name is taken to be on its way.
ARRIVAL_WAIT_S = 24 * 3600


def look(run: SyncRun) -> None:
    """Read the segments that are new. If the heads are those known, that is one request."""
    ledger = run.ledger
    run.heads = list(filter(is_hash, run.channel.names("heads")))
    steps_left = 0 if survey_is_due(run) else _STEPS_MAX + ledger.segment_count() // 1000
    while steps_left and (unread := _unread(run, run.heads + ledger.wanted())):
        _read(run, unread)
        steps_left -= 1
    if survey_is_due(run) or ledger.wanted() or set(run.heads) != set(ledger.heads()):
        survey(run)


def survey_is_due(run: SyncRun) -> bool:
    state = run.ledger.state
    return (
        not 0 <= time.time() - state.surveyed_at < _SURVEY_EVERY_S
        or state.surveyed_erasures != run.space.erasure_stamp()
    )


def survey(run: SyncRun) -> None:
    """List every segment, to find those that no head leads to and those that are gone."""
    ledger = run.ledger
    ledger.state.surveyed_at = 0
    run.listing = run.channel.names("segments")
    listed = set(filter(is_hash, run.listing))
    known = ledger.live()
    # One that was absent a moment ago may have arrived since.
    run.absent -= listed
    _read(run, _unread(run, sorted(listed)))
    gone = [name for name in known if name not in listed]
    forget(run, gone)


def forget(run: SyncRun, gone: list[str]) -> None:
    """Note that segments which were read once can be read no longer."""
    ledger = run.ledger
    if lost := [name for name in gone if not ledger.is_excused(name)]:
        run.problem(
            f"{LOSS} {len(lost):,} of its segments: it was rolled back or rewritten. "
            "Nothing was lost here, and what they held is sent again."
        )
        ledger.excuse(lost, announced=False)
    ledger.drop_segments(gone)
    ledger.save()


def stop_waiting(run: SyncRun) -> None:
    """Give up on segments that have not come for a long time.

    Their writer may have lost its ledger, and then nobody else can say that they are gone. Giving up loses
    nothing: a replica that has their records sends them, and a survey finds a segment that comes after all.
    """
    state, now = run.ledger.state, time.time()
    absent = (name for name in missing(run) if name in run.absent)
    state.absent_since = {name: state.absent_since.get(name, now) for name in absent}
    if overdue := [name for name, since in state.absent_since.items() if now - since >= ARRIVAL_WAIT_S]:
        run.problem(
            f"{LOSS} {len(overdue):,} of its segments before they were read here. "
            "Whoever has their records sends them again."
        )
        run.ledger.excuse(overdue, announced=False)
    run.ledger.save()


def missing(run: SyncRun) -> list[str]:
    ledger = run.ledger
    heads = [name for name in run.heads if not ledger.is_live(name) and not ledger.is_excused(name)]
    return sorted({*heads, *ledger.wanted(), *run.damaged, *run.newer})


def _unread(run: SyncRun, names: list[str]) -> list[str]:
    return [
        name for name in dict.fromkeys(names) if not run.has_failed(name) and not run.ledger.is_live(name)
    ]


def _read(run: SyncRun, names: list[str]) -> None:
    for start in range(0, len(names), _FETCHED_AT_ONCE):
        for name, segment in run.fetch(names[start : start + _FETCHED_AT_ONCE]):
            run.ledger.add_segment(name, segment, time.time())
            if segment.replaces:
                run.ledger.state.surveyed_at = 0
        run.ledger.save()
