"""What a conversation did: its actions, each joined with how its call ended."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

from memkit.projections.cache import Unusable
from memkit.projections.evidence.action_rows import UPDATE, actions_of
from memkit.projections.evidence.catalogue import Catalogue
from memkit.projections.evidence.line_marks import written_mark
from memkit.projections.formats.actions import Action

A = TypeVar("A", bound=Action)

_STARTS = ("edit", "command", "plan")


class Row(NamedTuple):
    """A thread, a span and its arrival, then an `ActionRow`."""

    thread: int
    span: int | None
    arrival: int
    call: int
    mark: int
    kind: str
    number: int
    time_ms: int | None
    name: str
    file: str
    value: int | None
    removed: int
    lines: bytes


class Deed(NamedTuple):
    """An edit that succeeded, a commit, or any plan or command."""

    kind: str
    row: Row
    # An edit may be reported by the result, and a commit always is.
    call_span: int | None
    # None while its call has no result.
    outcome: Row | None

    @property
    def exit_status(self) -> int | None:
        """Of a command. None if it is still running, was refused, or failed without one."""
        return (
            None if self.outcome is None else 0 if self.outcome.value is None else self.outcome.value or None
        )


def deeds_of(catalogue: Catalogue, threads: Iterable[int]) -> list[Deed]:
    """Oldest first."""
    select = "SELECT * FROM actions WHERE thread = ?"
    deeds = [deed for thread in threads for deed in _joined(catalogue.db.execute(select, (thread,)))]
    return sorted(deeds, key=_moment)


def edits_of(catalogue: Catalogue, threads: Iterable[int]) -> list[Deed]:
    """The edits among `deeds_of`, without reading the rest."""
    select = """SELECT * FROM actions WHERE thread = :thread
        AND call IN (SELECT call FROM actions WHERE thread = :thread AND file NOT NULL)"""
    deeds = (deed for thread in threads for deed in _joined(catalogue.db.execute(select, {"thread": thread})))
    return sorted((deed for deed in deeds if deed.kind == "edit"), key=_moment)


def edits_to(catalogue: Catalogue, file: str) -> list[Deed]:
    """The successful edits to every file with this last name."""
    found = _of_calls(catalogue, "file = ?", file)
    return [deed for deed in found if deed.kind == "edit" and deed.row.file == file]


def edits_writing(catalogue: Catalogue, line_hashes: list[int], first_ms: int, last_ms: int) -> list[Deed]:
    """The successful edits to any file that wrote one of a few lines. It reads every edit of the period."""
    marks = list(map(written_mark, line_hashes))
    where = f"""thread IN (SELECT id FROM threads WHERE last_ms >= ? AND first_ms <= ?)
                AND ({" OR ".join(["instr(lines, ?)"] * len(marks))})"""
    found = _of_calls(catalogue, where, first_ms, last_ms, *marks) if marks else []
    return [deed for deed in found if deed.kind == "edit" and any(mark in deed.row.lines for mark in marks)]


def commits_named(catalogue: Catalogue, full_hash: str) -> list[Deed]:
    found = _of_calls(catalogue, "kind = 'commit' AND substr(name, 1, 7) = ?", full_hash[:7])
    return [deed for deed in found if deed.kind == "commit" and full_hash.startswith(deed.row.name)]


def commits_between(catalogue: Catalogue, first_ms: int, last_ms: int) -> list[Deed]:
    found = _of_calls(catalogue, "kind = 'commit' AND time_ms BETWEEN ? AND ?", first_ms, last_ms)
    return [deed for deed in found if deed.kind == "commit"]


def edits_below(catalogue: Catalogue, folder: str) -> list[Deed]:
    """The successful edits to files whose path holds `folder`, which ends with a slash."""
    found = _of_calls(catalogue, "file NOT NULL AND instr('/' || name, ?)", folder)
    return [deed for deed in found if deed.kind == "edit" and folder in f"/{deed.row.name}"]


def read_action(catalogue: Catalogue, deed: Deed, kind: type[A]) -> A | None:
    """All of it, from checked bytes. None if its record has no text. Raises `Damaged`."""
    if deed.row.span is None:
        return None
    actions = actions_of(catalogue.read(catalogue.span(deed.row.span))[0])
    if not (deed.row.number < len(actions) and isinstance(action := actions[deed.row.number], kind)):
        raise Unusable("an action is not in its record")
    return action


def _of_calls(catalogue: Catalogue, where: str, *values: object) -> Iterator[Deed]:
    """All the deeds of each call that has such a row."""
    calls = f"SELECT DISTINCT thread, call FROM actions WHERE {where}"
    select = f"SELECT actions.* FROM ({calls}) AS calls CROSS JOIN actions USING (thread, call)"
    return _joined(catalogue.db.execute(select, values))


def _moment(deed: Deed) -> tuple[int, int, int]:
    return deed.row.time_ms or 0, deed.row.arrival, deed.row.number


def _joined(rows: Iterable[tuple[object, ...]]) -> Iterator[Deed]:
    for _, same_id in groupby(map(Row._make, rows), lambda row: (row.thread, row.call)):
        call: list[Row] = []
        for row in sorted(same_id, key=lambda row: (row.arrival, row.kind == "outcome")):
            # Some models give every call the same id.
            is_over = any(r.kind == "outcome" for r in call) and call[-1].arrival < row.arrival
            if is_over and row.kind in _STARTS and any(r.kind in _STARTS for r in call):
                yield from _of_call(call)
                call = []
            call.append(row)
        yield from _of_call(call)


def _of_call(rows: list[Row]) -> Iterator[Deed]:
    outcome = next((row for row in reversed(rows) if row.kind == "outcome"), None)
    has_failed = outcome is not None and outcome.value is not None
    start = next((row for row in rows if row.kind in _STARTS), rows[0])
    edits = "reported" if any(row.kind == "reported" for row in rows) else "edit"
    for row in rows:
        if row.kind == edits and outcome and not has_failed:
            yield Deed("edit", row, start.span, outcome)
        elif row.kind == "command" or (row.kind == "plan" and not (has_failed and row.value == UPDATE)):
            yield Deed(row.kind, row, start.span, outcome)
        elif row.kind == "commit" and any(r.kind == "command" and r.value for r in rows):
            yield Deed("commit", row, start.span, outcome)
