"""A conversation's part in some lines, with its grounds and its own words."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from memkit.projections.evidence.around import Surroundings
from memkit.projections.evidence.deeds import read_action
from memkit.projections.evidence.tables import Span
from memkit.projections.formats.actions import Commit, Edit
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged
from memkit.tools.common.text import count, one_line
from memkit.tools.history.excerpt import opening, shown_path
from memkit.tools.history.results import machine_of, timestamp
from memkit.tools.history.sessions import title_of
from memkit.tools.why.edits import Done, Edits
from memkit.tools.why.matching import Committing, Credit, Doubt
from memkit.tools.why.results import Conversation, Ground, Lines, Quotation, Turn
from memkit.tools.why.subject import Line

_TURNS_MAX = 3
_QUOTED_BYTES_MAX = 1024
_DOUBTS: dict[Doubt, str] = {
    "few_lines": "Only a little text matches.",
    "renamed": "It wrote them to a file of another name, which has since gone.",
    "lost_folder": "It worked in a folder that is gone, and is tied to this repository only by its name.",
    "overwrote": "It wrote the whole file at once, perhaps with lines that were there already.",
    "no_edit": "None of its edits match, so a command or a person may have written the lines.",
    "shallow": "The lines may be older than the edit, which a shallow clone cannot tell.",
}


class Part:
    """What one conversation is credited with."""

    def __init__(self, edits: Edits, credited: dict[Line, Credit], made: list[Committing]) -> None:
        """`made` has the commands that made the commits in question. Without lines, the first is its own."""
        self._edits, self._view, self._credited = edits, edits.view, credited
        self.thread = (next(iter(credited.values())).edit if credited else made[0].command).conversation
        self._around = Surroundings(self._view, self.thread)
        self._made = [one for one in made if one.command.conversation.id == self.thread.id]
        by_turn: dict[tuple[int, int], dict[Line, Credit]] = defaultdict(dict)
        for line, credit in sorted(credited.items(), key=lambda item: item[0]):
            top = self._around.in_main_thread(credit.edit.call)
            by_turn[top.thread, top.turn][line] = credit
        turns = sorted(by_turn.values(), key=len, reverse=True)
        self._turns = [(_main_edit(lines), list(lines)) for lines in turns] or [(made[0].command, [])]
        self.is_damaged = False

    def described(self) -> Conversation:
        first = self._turns[0][0]
        # One line beyond doubt shows that the conversation had a part.
        of_lines = sorted((len(c.doubts), sorted(c.doubts)) for c in self._credited.values())
        doubts: set[Doubt] = set(of_lines[0][1]) if of_lines else {"no_edit"}
        doubts -= {"few_lines", "lost_folder"} if self._made else set()
        grounds = [self._edit_ground(first)] if self._credited else []
        grounds += map(self._commit_ground, self._made[:1])
        return Conversation(
            session_id=one_line(self.thread.qualified(), 400),
            title=title_of(self._view, self.thread),
            source_origin=self.thread.origin,
            model=self._model(first),
            time=timestamp(first.time_ms or None),
            confidence="medium" if doubts else "high",
            lines_matched=len(self._credited),
            lines=ranges_of(self._credited),
            evidence=grounds + [Ground(doubt, _DOUBTS[doubt]) for doubt in sorted(doubts)],
            turns=[self._turn(*turn) for turn in self._turns[:_TURNS_MAX]],
            turns_omitted=len(self._turns[_TURNS_MAX:]),
            machine=machine_of(self._view, self.thread),
        )

    def locators(self) -> set[str]:
        """Of all that was said and done in its turns."""
        spans: list[Span] = []
        for done, _ in self._turns:
            with suppress(Damaged):
                spans += self._around.turn_of(done.call)
        return {str(self._view.locator(span)) for span in spans}

    def _turn(self, edit: Done, lines: list[Line]) -> Turn:
        turn = Turn(self._id(edit.call), timestamp(edit.time_ms or None), self._model(edit), ranges_of(lines))
        try:
            # The index only says where to look. This fails unless the archive still holds the edit.
            read_action(self._view, edit.deed, Edit if lines else Commit)
            for name, span in self._around.of(edit.call)._asdict().items():
                if span and self._edits.may_show(span):
                    words = opening(self._view.seen(span), _QUOTED_BYTES_MAX)
                    setattr(turn, name, Quotation(self._id(span), *words))
        except Damaged:
            self.is_damaged = True
        return turn

    def _edit_ground(self, first: Done) -> Ground:
        credits = self._credited.values()
        calls = len({credit.edit.call.id for credit in credits})
        verb = " and ".join(
            sorted({"removed" if line.is_removed else "wrote" for line in self._credited})[::-1]
        )
        lines = "this line" if len(credits) == 1 else f"these {len(credits):,} lines"
        when = ", before the commit" if all(credit.commit for credit in credits) else ""
        return Ground(
            "edit", f"{count(calls, 'successful edit')} {verb} {lines}{when}.", self._id(first.call)
        )

    def _commit_ground(self, made: Committing) -> Ground:
        detail = "It made the commit"
        detail += "." if made.has_same_hash else f", which was then {made.command.deed.row.name}."
        return Ground("commit", detail, self._id(made.command.call))

    def _model(self, edit: Done) -> str | None:
        settings = (edit.call.setting, self._view.thread(edit.call.thread).setting, self.thread.setting)
        return next(
            (one_line(mask(name), 100) for s in settings if (name := self._view.setting(s).model)), None
        )

    def _id(self, span: Span) -> str:
        return str(self._view.locator(span))


def ranges_of(lines: Iterable[Line]) -> list[Lines]:
    ranges: list[Lines] = []
    previous = None
    for line in sorted(lines):
        if previous and previous._replace(number=previous.number + 1) == line:
            ranges[-1].end = line.number
        else:
            ranges.append(Lines(shown_path(line.path), line.number, line.number, line.is_removed))
        previous = line
    return ranges


def _main_edit(credited: dict[Line, Credit]) -> Done:
    """The one that wrote the most, or else removed the most."""
    written = [credit.edit for line, credit in credited.items() if not line.is_removed]
    edits = written or [credit.edit for credit in credited.values()]
    [(call, _)] = Counter(edit.call.id for edit in edits).most_common(1)
    return next(edit for edit in edits if edit.call.id == call)
