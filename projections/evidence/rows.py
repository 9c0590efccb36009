"""Turning entries into the rows of frames. This is the hot loop of a capture: it runs for every record."""

from collections.abc import Iterator
from typing import BinaryIO
from zlib import crc32

from memkit.projections.evidence.action_rows import actions_of, call_hash, rows_of
from memkit.projections.evidence.frames import Texts, Title
from memkit.projections.evidence.locator import record_digest
from memkit.projections.evidence.nudges import says_something
from memkit.projections.evidence.tables import Shape, entry_hash
from memkit.projections.evidence.tree import Tree
from memkit.projections.evidence.workplaces import Workplaces
from memkit.projections.formats.actions import Outcome
from memkit.projections.formats.model import Entry, Session, Text
from memkit.projections.search.analysis import indexable
from memkit.store.erasure.filler import is_filler
from memkit.store.space import Space

# A title of a higher rank replaces one of a lower. Below the client's, the first of a rank stays.
NUDGE, PROMPT, CLIENTS_TITLE, OWN_TITLE = range(4)
# More than is ever shown, so that a secret in what is shown is whole, and gets masked.
_TITLE_CHARACTERS = 1000
_PLAIN_CALLS_MAX = 4096


class _Thread:
    def __init__(self, session: Session) -> None:
        self.texts = Texts(session)
        self.shapes: dict[tuple[object, ...], tuple[int, bool]] = {}
        self.places: dict[str | None, int] = {}
        self.settings: dict[tuple[str | None, str | None], int] = {}
        self.activity: list[bytes] = []


class Rows:
    def __init__(
        self, space: Space, workplaces: Workplaces, tree: Tree, nodes: bytearray, *, keeps_links: bool
    ) -> None:
        self._marks = erasures.marks if (erasures := space.recent_erasures()) else None
        self._workplaces, self._tree, self._nodes, self._keeps_links = workplaces, tree, nodes, keeps_links
        # Calls with no action of their own, such as reads, whose outcomes need no row.
        self._plain_calls: set[str] = set()

    def of(self, entries: list[Entry], text_spool: BinaryIO) -> Iterator[Texts]:
        threads: dict[Session, _Thread] = {}
        for entry in entries:
            hashed = entry_hash(entry.id)
            node = self._tree.add(entry, hashed, self._nodes)
            if entry.texts or entry.actions:
                self._tree.records_with_text += bool(entry.texts)
                thread = threads.get(entry.session) or threads.setdefault(
                    entry.session, _Thread(entry.session)
                )
                self._add(thread, entry, hashed, node)
        if len(self._plain_calls) > _PLAIN_CALLS_MAX:
            self._plain_calls.clear()
        for thread in threads.values():
            thread.texts.spooled_at, thread.texts.sizes = text_spool.tell(), list(map(len, thread.activity))
            text_spool.write(b"".join(len(text).to_bytes(4) + text for text in thread.activity))
            yield thread.texts

    def _add(self, thread: _Thread, entry: Entry, hashed: int, node: int) -> None:
        texts, marks = thread.texts, self._marks
        place, setting = self._place(thread, entry.folder), self._setting(thread, entry)
        links = (entry.id, entry.parent) if self._keeps_links else (None, None)
        where = (place, setting, entry.offset, entry.line, node, len(entry.raw))
        digest = stored_digest = record_digest(entry.raw)
        row_of_call: dict[str, int] = {}
        has_prompt = False
        for text in entry.texts:
            if marks:
                digest = bytes.fromhex(marks.locator_digest(stored_digest.hex(), text.part))
                if is_filler(text.text) or marks.is_erased(digest.hex(), text.part):
                    continue
            # The parts of one prompt begin one turn.
            use = "" if has_prompt and text.use == "prompt" else text.use
            has_prompt |= use == "prompt" and not text.echo
            values = (
                text.part,
                text.role,
                text.channel,
                entry.kind,
                text.echo,
                entry.branch,
                use,
                text.repeat,
            )
            shape, is_talk = thread.shapes.get(values) or _new_shape(thread, values)
            seen = "" if text.repeat else text.seen
            encoded = seen.encode()
            if is_talk:
                texts.terms.append(indexable(seen, encoded))
                if use and use != "recap":
                    _offer_title(texts, text, seen)
            else:
                thread.activity.append(encoded)
            call = None
            if text.call:
                call = call_hash(text.call)
                row_of_call.setdefault(text.call, len(texts.rows))
                if text.channel == "tool_call" and all(action.call != text.call for action in entry.actions):
                    self._plain_calls.add(text.call)
            texts.rows.append(
                (shape, *where, digest, entry.time_ms, crc32(encoded) - 2**31, hashed, call, *links)
            )
        if entry.actions:
            self._add_actions(texts, entry, row_of_call)

    def _add_actions(self, texts: Texts, entry: Entry, row_of_call: dict[str, int]) -> None:
        [first, *others] = entry.actions
        if not others and type(first) is Outcome and first.call in self._plain_calls:
            return
        last = len(texts.rows) - 1
        own = last if texts.rows and texts.rows[-1][3] == entry.offset else -1
        for action, row in rows_of(entry, actions_of(entry)):
            # With its text erased, an action could not be read again; an outcome needs no reading.
            if own >= 0 or not entry.texts or type(action) is Outcome:
                texts.actions.append((row_of_call.get(action.call, own), last, row))

    def _place(self, thread: _Thread, folder: str | None) -> int:
        if folder not in thread.places:
            workdir, project = self._workplaces.of(folder)
            thread.places[folder] = len(thread.texts.places)
            thread.texts.places.append((workdir, project.folder, project.identity or ""))
        return thread.places[folder]

    def _setting(self, thread: _Thread, entry: Entry) -> int:
        if (name := (entry.git_branch, entry.model)) not in thread.settings:
            thread.settings[name] = len(thread.texts.settings)
            thread.texts.settings.append((entry.git_branch or "", entry.model or ""))
        return thread.settings[name]


def _new_shape(thread: _Thread, values: tuple[object, ...]) -> tuple[int, bool]:
    shape = Shape._make(values)
    thread.shapes[values] = len(thread.texts.shapes), shape.is_talk
    thread.texts.shapes.append(shape._replace(branch=shape.branch or ""))
    return thread.shapes[values]


def _offer_title(texts: Texts, text: Text, seen: str) -> None:
    held = texts.title.rank if texts.title else -1
    if text.use != "prompt":
        rank = OWN_TITLE if text.use == "own_title" else CLIENTS_TITLE
    elif held >= PROMPT:
        return
    else:
        rank = PROMPT if says_something(seen) else NUDGE
        if text.role != "user":
            # A plan that the client carries over, or a brief, is best named by its heading.
            heading = seen[:_TITLE_CHARACTERS].partition("\n# ")[2].partition("\n")[0]
            seen = heading.removeprefix("Plan: ") or seen
    if rank > held or (rank == held and rank >= CLIENTS_TITLE):
        texts.title = Title(rank, seen.strip()[:_TITLE_CHARACTERS], len(texts.rows))
