"""The timeline's chains of corrections, and those of them that have forked.

A chain is all the events that confirmed supersessions join. Its heads are those still in force. Two heads
are rivals, however many corrections lie between each and the event where they parted.
"""

import sqlite3

# A chain is labelled by whichever member came first, so its label must never reach an answer.
SCHEMA = """
CREATE TABLE chains (
    event TEXT, application TEXT, chain TEXT, is_head INTEGER, PRIMARY KEY (event, application)
) WITHOUT ROWID;
CREATE INDEX chains_by_label ON chains (application, chain, is_head, event);
CREATE TABLE forks (application TEXT, chain TEXT, first TEXT, PRIMARY KEY (application, chain)) WITHOUT ROWID;
CREATE INDEX forks_in_order ON forks (first)
"""


def join(db: sqlite3.Connection, application: str, target: str, successor: str) -> None:
    ours, theirs = _chain_of(db, application, target), _chain_of(db, application, successor)
    label = ours or theirs or target
    if theirs and theirs != label:
        where = "WHERE application = ? AND chain = ?"
        db.execute(f"UPDATE chains SET chain = ? {where}", (label, application, theirs))
        db.execute(f"DELETE FROM forks {where}", (application, theirs))
    rows = [(event_id, application, label) for event_id in (target, successor)]
    db.executemany("INSERT OR IGNORE INTO chains VALUES (?, ?, ?, 0)", rows)


def review(db: sqlite3.Connection, event_ids: list[str]) -> None:
    """These events may have come into force, or left it."""
    chains: set[tuple[str, str]] = set()
    for event_id in event_ids:
        if found := db.execute(
            "SELECT application, chain FROM chains WHERE event = ?", (event_id,)
        ).fetchall():
            chains.update(found)
            db.execute(
                "UPDATE chains SET is_head = EXISTS (SELECT 1 FROM events WHERE id = ?1"
                " AND events.application = chains.application AND NOT (closed OR erased OR closing))"
                " WHERE event = ?1",
                (event_id,),
            )
    for application, chain in chains:
        db.execute("DELETE FROM forks WHERE application = ? AND chain = ?", (application, chain))
        if rivals := rivals_in(db, application, chain):
            db.execute("INSERT INTO forks VALUES (?, ?, ?)", (application, chain, rivals[0]))


def rivals_of(db: sqlite3.Connection, application: str, event_id: str) -> list[str]:
    """The sides of the unsettled fork in this event's chain, if it has one. It need not be one of them."""
    fork = db.execute(
        "SELECT chain FROM chains JOIN forks USING (application, chain) WHERE event = ? AND application = ?",
        (event_id, application),
    ).fetchone()
    return rivals_in(db, application, fork[0]) if fork else []


def rivals_in(db: sqlite3.Connection, application: str, chain: str) -> list[str]:
    query = "SELECT event FROM chains WHERE application = ? AND chain = ? AND is_head = 1 ORDER BY event"
    heads = [event_id for (event_id,) in db.execute(query, (application, chain))]
    rivals = heads or _kept_in_vain(db, application, chain)
    return rivals if len(rivals) > 1 else []


def _kept_in_vain(db: sqlite3.Connection, application: str, chain: str) -> list[str]:
    """Two people who settle one conflict in opposite ways each close the other's choice, and leave none."""
    winners: dict[str, set[str]] = {}
    for target, kept in db.execute(
        "SELECT target, kept FROM chains CROSS JOIN successors"
        " ON target = chains.event AND successors.application = chains.application"
        " WHERE chains.application = ? AND chain = ? AND closes",
        (application, chain),
    ):
        winners.setdefault(target, set()).add(kept)
    # An event that was also corrected, or closed for its own sake, has truly ended.
    lost = {target for target, kept in winners.items() if "" not in kept}
    while lost != (circular := {kept for target in lost for kept in winners[target]} & lost):
        lost = circular
    return sorted(lost)


def _chain_of(db: sqlite3.Connection, application: str, event_id: str) -> str | None:
    query = "SELECT chain FROM chains WHERE event = ? AND application = ?"
    return next((chain for (chain,) in db.execute(query, (event_id, application))), None)
