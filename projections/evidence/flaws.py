"""What the archive holds and search could not read."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.view import View
from memkit.store.errors import Damaged
from memkit.store.snapshot import Source

HIDES_TEXT = ("oversized", "unreadable")
_DAMAGED = "a snapshot is damaged. Run `memkit fsck`"


class FileFlaw(NamedTuple):
    strand: int
    # None if the snapshot is too damaged to say.
    source: Source | None
    kind: str
    occurrences: int
    first_line: int
    reason: str


def file_flaws(view: View, kinds: tuple[str, ...] = (*HIDES_TEXT, "malformed", "foreign")) -> list[FileFlaw]:
    """In the latest version of each file that is not hidden."""
    rows = view.db.execute(
        f"""SELECT flaws.* FROM flaws JOIN strands ON id = strand
            WHERE kind IN (?{", ?" * (len(kinds) - 1)}) AND is_latest ORDER BY began, kind""",
        kinds,
    )
    [damaged] = view.db.execute("SELECT count(*) FROM damaged").fetchone()
    found = [FileFlaw(0, None, "unreadable", damaged, 0, _DAMAGED)] if damaged else []
    for strand, *rest in rows.fetchall():
        source = None
        with suppress(Damaged):
            source = view.source(strand)
        if source is None or not view.rules.hides(source.origin, source.main_root or source.root):
            found.append(FileFlaw(strand, source, *rest))
    return found


def unknown_kinds(view: View) -> dict[tuple[str, str], int]:
    """How many records of each origin and kind seem to hold words that no reader takes."""
    counts: Counter[tuple[str, str]] = Counter()
    rows = view.db.execute(
        "SELECT strand, kind, count FROM unknown JOIN strands ON id = strand WHERE is_latest"
    )
    for strand, kind, count in rows.fetchall():
        with suppress(Damaged):
            source = view.source(strand)
            if not view.rules.hides(source.origin, source.main_root or source.root):
                counts[source.origin, kind] += count
    return dict(sorted(counts.items()))


def may_hide_text(flaw: FileFlaw, scope: Scope) -> bool:
    view = scope.view
    if flaw.source is None:
        return True
    if (
        scope.origin not in (None, flaw.source.origin)
        or (scope.after_ms or 0) > view.strand(flaw.strand).modified_ms + 86_400_000
    ):
        return False
    rows = view.db.execute("SELECT thread FROM thread_strands WHERE strand = ?", (flaw.strand,)).fetchall()
    threads = [view.thread(row[0]) for row in rows]
    return not threads or any(
        (scope.threads is None or thread.id in scope.threads)
        and (scope.places is None or thread.place is None or thread.place in scope.places)
        for thread in threads
    )
