"""Giving a frame's texts their ids in a thread, unless the thread has them from another file already."""

import sqlite3
from typing import Any, NamedTuple

from memkit.projections.evidence.frames import Opening, Texts
from memkit.projections.evidence.messages import MessageWriter
from memkit.projections.evidence.owners import Owners
from memkit.projections.evidence.rows import CLIENTS_TITLE
from memkit.projections.evidence.strands import Strand
from memkit.projections.evidence.tables import ACTIVITY_BIT, THREAD_SHIFT, Repeat, Shape, Thread, thread_range

# What a document costs an index besides its text.
_BYTES_PER_SPAN = 64
_INSERT = f"INSERT INTO spans VALUES (?{', ?' * 17})"
_OFFSET, _DIGEST, _TIME = 3, 7, 8


class Piece(NamedTuple):
    first: int
    spooled_at: int


class _Known(NamedTuple):
    span: int
    shape: Shape
    strand: int
    offset: int
    # Capture goes newest first, so an older export can arrive after the one that supersedes it.
    moves_here: bool


class ThreadWriter:
    def __init__(
        self, db: sqlite3.Connection, owners: Owners, opening: Opening, strand: Strand, thread: Thread
    ) -> None:
        self._db, self._owners, self._strand, self.thread = db, owners, strand, thread
        self._base = thread.id << THREAD_SHIFT
        self._messages = MessageWriter(db, self._base + thread.messages)
        # A reader that goes on where it stopped meets no record of its own strand again.
        self._known = self._load_known(0 if opening.is_read_whole else strand.id)
        db.execute("REPLACE INTO thread_strands VALUES (?, ?)", (thread.id, strand.id))
        self.spooled: list[Piece] = []

    def add(self, texts: Texts) -> None:
        before, owners, known = self.thread, self._owners, self._known
        shapes = [(owners.id_of("shapes", shape), shape.is_talk, shape) for shape in texts.shapes]
        places = [owners.id_of("places", (before.origin, before.root, *name)) for name in texts.places]
        settings = [owners.id_of("settings", name) for name in texts.settings]
        arrival, turn = before.messages + before.activity, before.turn
        first_talk, first_activity = self._messages.next_span, self._base + ACTIVITY_BIT + before.activity
        terms, sizes, next_activity = iter(texts.terms), iter(texts.sizes), first_activity
        talk_bytes = activity_bytes = 0
        new, said, spans, arrivals = [], [], [], []
        for row in texts.rows:
            number, is_talk, shape = shapes[row[0]]
            content: Any = next(terms if is_talk else sizes)
            arrivals.append(arrival)
            if known and (span := self._meet_again(row, shape)):
                spans.append(span)
                continue
            if is_talk:
                span, talk_bytes = self._messages.add(content), talk_bytes + len(content)
                turn = span - self._base + 1 if shape.use == "prompt" else turn
            else:
                span, next_activity, activity_bytes = (
                    next_activity,
                    next_activity + 1,
                    activity_bytes + content,
                )
            spans.append(span)
            new.append(
                (span, self._strand.id, arrival, turn, number, places[row[1]], settings[row[2]], *row[3:])
            )
            if shape.is_said:
                said.append(row)
            arrival += 1
        # In the order of their ids, rows fill SQLite's pages.
        self._db.executemany(_INSERT, sorted(new))
        self._add_piece("talk", first_talk, self._messages.next_span, talk_bytes)
        self._add_piece("activity", first_activity, next_activity, activity_bytes)
        if texts.sizes and next_activity - first_activity == len(texts.sizes):
            self.spooled.append(Piece(first_activity, texts.spooled_at))
        self._db.executemany(
            f"INSERT OR IGNORE INTO actions VALUES (?{', ?' * 12})",
            [
                (
                    before.id,
                    spans[own] if own >= 0 else None,
                    arrivals[last] if last >= 0 else arrival - len(new),
                    *row,
                )
                for own, last, row in texts.actions
            ],
        )
        self.thread = before._replace(
            messages=self._messages.next_span - self._base,
            activity=next_activity % ACTIVITY_BIT,
            turn=turn,
            forked_from=texts.session.forked_from or before.forked_from,
            started_by=texts.session.started_by or before.started_by,
        )
        self._note_said(texts, said, places)
        self._offer_title(texts, spans)

    def finish(self) -> None:
        self._messages.finish()
        self._owners.save(self.thread._replace(position=self._strand.position))

    def _add_piece(self, tier: str, first: int, end: int, text_bytes: int) -> None:
        if end > first:
            size = text_bytes + _BYTES_PER_SPAN * (end - first)
            self._db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, NULL)", (first, end - 1, tier, size))

    def _note_said(self, texts: Texts, said: list[tuple[Any, ...]], places: list[int]) -> None:
        if not said:
            return
        thread, owners = self.thread, self._owners
        times = [time for time in (thread.first_ms, thread.last_ms, *(row[_TIME] for row in said)) if time]
        branch, model = owners.row("settings", thread.setting) if thread.setting else ("", "")
        for number in reversed(dict.fromkeys(row[2] for row in reversed(said))):
            branch, model = texts.settings[number][0] or branch, texts.settings[number][1] or model
            setting = owners.id_of("settings", texts.settings[number])
            self._db.execute("REPLACE INTO thread_settings VALUES (?, ?)", (thread.id, setting))
        self.thread = thread._replace(
            said=thread.said + len(said),
            place=thread.place or places[said[0][1]],
            setting=owners.id_of("settings", (branch, model)),
            first_ms=min(times, default=None),
            last_ms=max(times, default=None),
        )

    def _offer_title(self, texts: Texts, spans: list[int]) -> None:
        thread, title, written_ms = self.thread, texts.title, self._strand.modified_ms
        if title is None or title.rank < thread.title_rank:
            return
        if title.rank > thread.title_rank or (
            title.rank >= CLIENTS_TITLE and written_ms >= (thread.title_ms or 0)
        ):
            self._db.execute("REPLACE INTO titles VALUES (?, ?)", (thread.id, title.text))
            self.thread = thread._replace(
                title_span=spans[title.row], title_rank=title.rank, title_ms=written_ms
            )

    def _meet_again(self, row: tuple[Any, ...], shape: Shape) -> int | None:
        """The span that this text is, if the thread has it. It is moved here, if this file is the newer."""
        known = self._known.get((row[_DIGEST], shape.part))
        if known is None or (known.shape.repeat == Repeat.AT_ONCE and not shape.repeat):
            return None
        is_in_place = (known.strand, known.offset) == (self._strand.id, row[_OFFSET])
        if known.moves_here and (is_in_place or not shape.repeat or known.shape.repeat):
            # What the index knows of it must stay true.
            repeat = known.shape.repeat or Repeat.RETRACTED if shape.repeat else Repeat.NO
            number = self._owners.id_of("shapes", known.shape._replace(branch=shape.branch, repeat=repeat))
            self._db.execute(
                "UPDATE spans SET strand = ?, offset = ?, line = ?, node = ?, shape = ? WHERE id = ?",
                (self._strand.id, *row[_OFFSET : _OFFSET + 3], number, known.span),
            )
        return known.span

    def _load_known(self, unrepeated_strand: int) -> dict[tuple[bytes, str], _Known]:
        others = "SELECT 1 FROM thread_strands WHERE thread = ? AND strand != ?"
        if self._db.execute(others, (self.thread.id, unrepeated_strand)).fetchone() is None:
            return {}
        # Where a text is there twice, the copy that counts comes last, and so holds.
        rows = self._db.execute(
            """SELECT spans.digest, spans.id, strand, offset, key = ? OR modified_ms <= ?, shapes.* FROM spans
               JOIN shapes ON shapes.id = shape JOIN strands ON strands.id = strand
               WHERE spans.id BETWEEN ? AND ? AND strand != ? ORDER BY repeat = 0, repeat, spans.id""",
            (self._strand.key, self._strand.modified_ms, *thread_range(self.thread.id), unrepeated_strand),
        )
        return {
            (digest, shape[0]): _Known(span, Shape._make(shape), strand, offset, moves)
            for digest, span, strand, offset, moves, _, *shape in rows
        }
