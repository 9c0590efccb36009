"""A capture: archive whatever changed below the roots, newest first, and account for every file."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from memkit.projections.archive import Archive
from memkit.projections.formats.home import Root
from memkit.projections.formats.registry import kindred, origin_named
from memkit.projections.rules import Rules
from memkit.store import cache_files
from memkit.store.errors import Fault, Unreadable
from memkit.store.record import Actor
from memkit.store.snapshot import path_text
from memkit.store.space import Writer
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.capture.accounts import Account, outside_the_roots, passed_over
from memkit.tools.capture.archiver import Archiver, Outcome
from memkit.tools.capture.content import Gone
from memkit.tools.capture.members import State
from memkit.tools.capture.roots import folders_with_roots, is_hidden, may_be_transcript, readable_roots
from memkit.tools.capture.watch import LiveFile, Watch, live_file
from memkit.tools.common.repository import login

_FULL_LOOK_EVERY_S = 30
# Batches share their flushes. The first is small, so that the newest conversations are soon searchable.
_BATCH_BYTES = (1_000_000, 32_000_000)
_BATCH_FILES_MAX = 500


class Note(msgspec.Struct, array_like=True):
    """What came of a file, where no snapshot says so."""

    # The file's fingerprint, the rules and the release: a change in any is a reason to look again.
    stamp: str
    state: State
    reason: str
    fault: Fault | None


class _Notes(msgspec.Struct):
    files: dict[str, Note] = {}


@dataclass
class Totals:
    files: int = 0
    bytes: int = 0

    def add(self, other: "Totals") -> None:
        self.files += other.files
        self.bytes += other.bytes


class Capture:
    """Remembers between runs what it has seen, so that an unchanged file costs at most a stat."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._archive = store.shared(Archive)
        self._rules = Rules(store.history)
        self._watch = Watch([])
        self._looked_everywhere_at = -float("inf")
        self._fingerprints: dict[tuple[str, str], str] = {}
        self._notes = _Notes()
        self._build = Path()
        # The archive's working directories in which a client keeps sessions.
        self._session_homes: list[str] = []
        self._outside: list[Account] = []
        self.pending: list[LiveFile] = []

    @property
    def roots(self) -> list[Root]:
        """As of the last look."""
        return self._watch.roots

    def look(self, *, everywhere: bool = False) -> list[LiveFile]:
        """Set `pending` to the files that need archiving, newest first."""
        rules, self._rules = self._rules, Rules(self._store.history)
        roots = readable_roots(self._rules, self._session_homes)
        due = time.monotonic() - self._looked_everywhere_at > _FULL_LOOK_EVERY_S
        if (
            everywhere
            or due
            or roots != self._watch.roots
            or rules.stamp != self._rules.stamp
            or not self._build.exists()
        ):
            # If this fails, as on a full disk, the next look must not start from what this one saw.
            self._looked_everywhere_at, began = -float("inf"), time.monotonic()
            self._session_homes = folders_with_roots(self._archive.projects())
            roots = readable_roots(self._rules, self._session_homes)
            self._watch, self._outside = Watch(roots), list(outside_the_roots(self._store))
            self._fingerprints = self._archive.fingerprints()
            self._build = self._archive.folder
            self._load_notes()
            changed, self._looked_everywhere_at = list(self._watch.files()), began
        else:
            changed = self._watch.look_quickly()
        files = {(f.root, f.path): f for f in [*self.pending, *changed] if f.root in roots}
        pending = (file for file in files.values() if not self._is_settled(file))
        self.pending = sorted(pending, key=lambda file: (-file.modified_ms, file.root, file.path))
        return self.pending

    def pending_bytes(self) -> int:
        """Roughly what the pending files gained."""
        known = (self._fingerprints.get(_place(file), "").partition(":")[0] for file in self.pending)
        return sum(abs(file.size - int(size or 0)) for file, size in zip(self.pending, known, strict=True))

    def run(
        self, advanced: Callable[[int], None] = lambda count: None, wait_s: float | None = None
    ) -> Iterator[Totals]:
        """Archive the pending files. Yields after each durable batch, holding no lock."""
        if not self._store.is_read_only():
            # What looks archived may be the unflushed work of a process that died.
            self._store.history.log.flush()
        batch_bytes = _BATCH_BYTES[0]
        while self.pending:
            with self._store.history.write(Actor(login(), "memkit"), wait_s) as writer:
                # Read under the lock, so that an exclusion holds from the moment it is acknowledged.
                self._rules = Rules(self._store.history)
                archiver = Archiver(self._archive, self._rules, advanced)
                done = self._archive_batch(writer, archiver, batch_bytes)
            archiver.members.save()
            self.pending = self.pending[len(done) :]
            self._remember(done)
            yield Totals(sum(o.bytes_added > 0 for _, o in done), sum(o.bytes_added for _, o in done))
            batch_bytes = min(4 * batch_bytes, _BATCH_BYTES[1])

    def accounts(self) -> Iterator[Account]:
        """Everything below the roots, as of the last look."""
        for file in self._watch.files():
            if note := self._note(file):
                yield Account(file.root.origin, *_place(file), note.state, note.reason, fault=note.fault)
            else:
                state: Literal["archived", "pending"] = "archived" if self._is_settled(file) else "pending"
                yield Account(file.root.origin, *_place(file), state)
        yield from passed_over(self._store, self._rules, self._watch, self._outside)

    def failures(self) -> list[Account]:
        """All that may hold conversations and is not archived."""
        noted = any(note.fault for note in self._notes.files.values())
        if not (noted or self._watch.has_failures or self._outside):
            return []
        accounts = list(
            self.accounts() if noted else passed_over(self._store, self._rules, self._watch, self._outside)
        )
        # What is foreign to one root may be archived through another.
        archived = {account.full_path for account in accounts if account.state == "archived"}
        archived.update(f"{root}/{path}" for root, path in (self._fingerprints if noted else ()))
        return [
            a for a in accounts if a.hides_text and not (a.fault == "foreign" and a.full_path in archived)
        ]

    def _archive_batch(
        self, writer: Writer, archiver: Archiver, bytes_max: int
    ) -> list[tuple[LiveFile, Outcome]]:
        done: list[tuple[LiveFile, Outcome]] = []
        for file in self.pending[:_BATCH_FILES_MAX]:
            try:
                # It may have changed again while it waited.
                with suppress(OSError):
                    file = live_file(file.root, file.path, os.lstat(file.full_path))
                outcome = _HIDDEN if is_hidden(file.root, self._rules) else archiver.archive(writer, file)
            except Gone:
                outcome = Outcome("unrecognised", "was deleted before it could be read")
            except Unreadable as error:
                outcome = Outcome("failed", str(error), fault=error.fault)
            done.append((file, outcome))
            bytes_max -= outcome.bytes_added
            if bytes_max <= 0:
                break
        return done

    def _stamp(self, file: LiveFile) -> str:
        return f"{file.fingerprint} {self._rules.stamp} {VERSION}"

    def _note(self, file: LiveFile) -> Note | None:
        note = self._notes.files.get(_note_name(file))
        return note if note and note.stamp == self._stamp(file) else None

    def _is_settled(self, file: LiveFile) -> bool:
        return self._fingerprints.get(_place(file)) == file.fingerprint or self._note(file) is not None

    def _remember(self, done: list[tuple[LiveFile, Outcome]]) -> None:
        changed = False
        for file, outcome in done:
            self._watch.update(file)
            name = _note_name(file)
            if outcome.recorded:
                self._fingerprints[_place(file)] = file.fingerprint
                changed |= self._notes.files.pop(name, None) is not None
            else:
                self._notes.files[name] = Note(
                    self._stamp(file), outcome.state, outcome.reason, outcome.fault
                )
                changed = True
        if changed and self._build != Path():
            # Beside the cache, whose fate it shares. Losing it costs only a second look at these files.
            cache_files.save(self._build / "notes.json", self._notes)

    def _load_notes(self) -> None:
        self._notes = cache_files.load(self._build / "notes.json", _Notes) or self._notes
        # A read error may have passed, so such a file is tried again at each full look.
        self._notes = _Notes(
            {name: note for name, note in self._notes.files.items() if note.fault != "access"}
        )


_HIDDEN = Outcome("excluded", "lies in a removed root")


def _place(file: LiveFile) -> tuple[str, str]:
    return path_text(file.root.folder), path_text(file.path)


def _note_name(file: LiveFile) -> str:
    # One folder can be a root of several origins, and what is foreign to one may be another's transcript.
    return f"{kindred(file.root.origin)[0]} {path_text(file.full_path)}"


def capture_transcript(store: Store, path: Path, wait_s: float | None = 0) -> Totals:
    """Archive what one transcript and its side files gained, if it lies below a root. Indexes nothing.

    Raises `Busy` if another process holds the history lock for longer than `wait_s`.
    """
    real = Path(os.path.realpath(path.parent), path.name)
    capture, totals = Capture(store), Totals()
    for root in readable_roots(Rules(store.history)):
        if real.is_relative_to(target := os.path.realpath(root.folder) if root.automatic else root.folder):
            capture.pending += _with_side_files(root, root.folder / real.relative_to(target))
    store.shared(Archive).wait_s = wait_s
    for batch in capture.run(wait_s=wait_s):
        totals.add(batch)
    return totals


def _with_side_files(root: Root, transcript: Path) -> Iterator[LiveFile]:
    origin, own = origin_named(root.origin), transcript.relative_to(root.folder).as_posix()
    side_folder, card = Path(root.folder, origin.side_folder(own)), origin.card_of(own)
    side_files = (Path(folder, name) for folder, _, names in os.walk(side_folder) for name in names)
    for path in (transcript, *([Path(root.folder, card)] if card else []), *side_files):
        relative = path.relative_to(root.folder).as_posix()
        if may_be_transcript(root, relative) and not path.is_symlink():
            with suppress(OSError):
                yield live_file(root, relative, path.lstat())
