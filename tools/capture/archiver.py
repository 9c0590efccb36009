"""Turning what a live file gained into snapshots."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from blake3 import blake3

from memkit.projections.archive import Archive, ArchivedFile
from memkit.projections.formats.registry import declared_origin, origin_named, recognise
from memkit.projections.rules import Rules
from memkit.store import chunking
from memkit.store.erasure.masking import mask_again
from memkit.store.errors import Damaged, Fault, Unreadable
from memkit.store.snapshot import (
    Snapshot,
    Source,
    add_snapshot,
    path_text,
    read_chunks,
    reader_path,
    source_key,
)
from memkit.store.space import Writer
from memkit.tools import VERSION
from memkit.tools.capture.content import Content, open_contents
from memkit.tools.capture.members import MemberNotes, Seen, State
from memkit.tools.capture.projects import Projects, folders_in, identity_in
from memkit.tools.capture.watch import LiveFile

# A longer file becomes several snapshots, so that an interrupted capture goes on from the last.
SNAPSHOT_BYTES_MAX = 32 * 1024 * 1024
_FOLDERS_MAX = 256
# Proving an append to a long file is mostly hashing, and someone is waiting for it.
_BOTH_CORES_BYTES_MIN = 8 * 1024 * 1024


class Outcome(NamedTuple):
    state: State
    reason: str = ""
    bytes_added: int = 0
    # True if a snapshot holds the file's fingerprint, so that nothing else need remember it.
    recorded: bool = False
    fault: Fault | None = None


_EXCLUDED = Outcome("excluded", "belongs to an excluded project or path")


class _RunningDigest:
    """Hashes the source's own bytes up to where the chunks have got, which lags behind the reading."""

    def __init__(self, size_kept: int) -> None:
        self.hasher = blake3(max_threads=blake3.AUTO if size_kept > _BOTH_CORES_BYTES_MIN else 1)
        self._waiting: deque[memoryview] = deque()

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._waiting.append(memoryview(block))
            yield block

    def advance(self, count: int) -> None:
        while count:
            block = self._waiting.popleft()
            if len(block) > count:
                self._waiting.appendleft(block[count:])
            self.hasher.update(block[:count])
            count -= min(count, len(block))


class Archiver:
    """Every route into the archive goes through here, under the history lock."""

    def __init__(self, archive: Archive, rules: Rules, advanced: Callable[[int], None]) -> None:
        self._archive, self._rules, self._advanced = archive, rules, advanced
        self._projects = Projects(archive.store, rules)
        self.members = MemberNotes(archive.folder)

    def archive(self, writer: Writer, file: LiveFile) -> Outcome:
        if self._projects.is_file_excluded(file.root, file.path):
            return _EXCLUDED
        with open_contents(file.root, file.path) as contents:
            if origin_named(file.root.origin).is_database(file.path):
                outcomes = list(self._archive_members(writer, file, contents))
            else:
                outcomes = [(c.member, self._archive_content(writer, file, c)) for c in contents]
        if len(outcomes) == 1 and not outcomes[0][0]:
            return outcomes[0][1]
        states = {outcome.state for _, outcome in outcomes}
        if "archived" in states:
            return Outcome("archived", bytes_added=sum(outcome.bytes_added for _, outcome in outcomes))
        if origin_named(file.root.origin).lists_titles(file.path):
            # That none of its conversations is there to be archived is no fault of the list.
            return Outcome("archived")
        return _EXCLUDED if "excluded" in states else Outcome("unrecognised", "holds no conversations")

    def _archive_members(
        self, writer: Writer, file: LiveFile, contents: Iterator[Content]
    ) -> Iterator[tuple[str, Outcome]]:
        """Only the members of a database that have changed are read."""
        place = path_text(file.root.folder), path_text(file.path)
        key = source_key(file.root.origin, *place)
        before, whole = self.members.of(key), self._archive.whole_members(*place)
        seen: dict[str, Seen] = {}
        for content in contents:
            name = path_text(content.member)
            stamp = content.stamp and f"{content.stamp()} {self._rules.stamp} {VERSION}"
            known = before.get(name)
            if known and known.stamp == stamp and (known.state != "archived" or name in whole):
                outcome = Outcome(known.state)
            else:
                outcome = self._archive_content(writer, file, content)
            seen[name] = Seen(stamp or "", outcome.state)
            # Noted at once, since the database may still turn out to hold unknown tables.
            self.members.note(key, seen)
            yield content.member, outcome

    def _archive_content(self, writer: Writer, file: LiveFile, content: Content) -> Outcome:
        root = file.root
        folder, path, member, main = map(
            path_text, (root.folder, file.path, content.member, root.main_folder)
        )
        source = Source(root.origin, folder, path, member, main, root.automatic)
        # The key has the root's origin. The content may be of another: Pi and OMP can share a folder.
        key, before = source.key, self._archive.file(source.key)
        # An older memkit may have archived less of a member, from the very same database.
        if before and before.fingerprint == file.fingerprint and not content.stamp:
            return Outcome("archived", recorded=True)
        head = content.head()
        origin = recognise(root.origin, reader_path(file.path, content.member), head) if head else None
        if origin is None:
            return self._unrecognised(file, head)
        source.origin = origin

        digest = _RunningDigest(before.size if before else 0)
        kept = self._kept(content, before, digest) if before else 0
        if before and before.fingerprint and kept == before.size and not any(content.blocks(kept)):
            return Outcome("archived")
        if before is None and self._was_erased(key, content):
            return Outcome("excluded", "was erased")
        marks = self._archive.space.recent_erasures().marks
        if kept and marks.masks_again:
            # Erased strings are recognised in whole lines, so half a line is captured again.
            kept = _keep(content, _whole_lines_bytes(content.blocks(0), kept), digest)
        projects = {}
        if before:
            with suppress(Damaged):
                projects = dict(self._archive.source(before).projects)
        inherited, identity = self._projects.inherited(root, file.path), identity_in(origin, head)
        if content.transcript:
            if (named := self._projects.of_transcript(origin, content.transcript)) is None:
                return _EXCLUDED
            inherited, identity = named
        # The first folder is the file's own, and a card may have named it only now.
        has_card = origin_named(origin).card_of(reader_path(file.path))
        folders = dict.fromkeys([*inherited, *projects] if has_card else [*projects, *inherited])
        # Read ahead of writing: no byte of an excluded project may touch the store.
        if self._rules.has_exclusions:
            gained = folders_in(origin, content.blocks(max(0, kept - 4096)))
            if self._projects.is_excluded(root, file.path, chain(folders, gained), identity):
                return _EXCLUDED
            if card := self._projects.missing_card(root, file.path):
                raise Unreadable(
                    f"may belong to an excluded project: {card}, which would tell, cannot be read", "access"
                )

        def noting_folders(blocks: Iterable[bytes]) -> Iterator[bytes]:
            for block in blocks:
                folders.update(dict.fromkeys(folders_in(origin, [block])))
                yield block

        snapshot = Snapshot(key, before.record if before else None, kept, [], "", file.modified_ms)
        blocks = mask_again(marks, noting_folders(digest.watch(content.blocks(kept))), key)
        for chunks, is_last in self._segments(writer, blocks, snapshot, digest):
            source.projects = [
                (folder, projects.get(folder) or self._projects.of(folder, None if number else identity))
                for number, folder in enumerate(list(folders)[:_FOLDERS_MAX])
            ]
            snapshot.digest = digest.hasher.hexdigest()
            snapshot.fingerprint = file.fingerprint if is_last else ""
            add_snapshot(writer, source, snapshot, chunks)
            if not is_last:
                snapshot.parent, snapshot.kept, snapshot.lengths = writer.commit()[-1].id, snapshot.size, []
        return Outcome("archived", bytes_added=snapshot.size - kept, recorded=True)

    def _unrecognised(self, file: LiveFile, head: bytes) -> Outcome:
        if not (other := declared_origin(head)):
            return Outcome("unrecognised", f"is not a {file.root.origin} transcript" if head else "is empty")
        if self._projects.is_excluded(
            file.root, file.path, folders_in(other, [head]), identity_in(other, head)
        ):
            return _EXCLUDED
        reason = f"is a {other} transcript. To read it, add its folder with `memkit source add {other}`"
        return Outcome("unrecognised", reason, fault="foreign")

    def _segments(
        self, writer: Writer, blocks: Iterable[bytes], snapshot: Snapshot, digest: _RunningDigest
    ) -> Iterator[tuple[list[str], bool]]:
        """Store the chunks, adding their lengths to the snapshot, and yield each snapshot's worth."""
        names: list[str] = []
        segment_bytes = 0
        for chunk in chunking.cut(blocks):
            if segment_bytes >= SNAPSHOT_BYTES_MAX:
                yield names, False
                names, segment_bytes = [], 0
            names.append(writer.put(chunk))
            snapshot.lengths.append(len(chunk))
            segment_bytes += len(chunk)
            digest.advance(len(chunk))
            self._advanced(len(chunk))
        yield names, True

    def _kept(self, content: Content, before: ArchivedFile, digest: _RunningDigest) -> int:
        """How much of the last snapshot the file still starts with. Neither size nor inode can tell."""
        if _hash_start(content, before.size, digest.hasher) and digest.hasher.hexdigest() == before.digest:
            return before.size
        kept = 0
        with suppress(Damaged):
            archived = read_chunks(self._archive.space, self._archive.chunks(before.key))
            kept = _shared_lines_bytes(content.blocks(0), archived)
        return _keep(content, kept, digest)

    def _was_erased(self, key: str, content: Content) -> bool:
        erased = self._archive.erased_digest(key) if self._archive.space.recent_erasures() else None
        if erased is None:
            return False
        hasher = blake3()
        for block in content.blocks(0):
            hasher.update(block)
        return hasher.hexdigest() == erased


def _keep(content: Content, count: int, digest: _RunningDigest) -> int:
    digest.hasher.reset()
    if not _hash_start(content, count, digest.hasher):
        raise Unreadable("shrank while it was being read")
    return count


def _whole_lines_bytes(blocks: Iterator[bytes], bytes_max: int) -> int:
    offset = whole = 0
    while offset < bytes_max and (block := next(blocks, b"")):
        if (newline := block.rfind(b"\n", 0, bytes_max - offset)) >= 0:
            whole = offset + newline + 1
        offset += len(block)
    return whole


def _hash_start(content: Content, count: int, hasher: blake3) -> bool:
    """Feed the first `count` bytes to the hasher. False if there are fewer."""
    for block in content.blocks(0):
        if not count:
            break
        hasher.update(memoryview(block)[:count])
        count -= min(count, len(block))
    return count == 0


def _shared_lines_bytes(live: Iterator[bytes], archived: Iterator[bytes]) -> int:
    """The length of the whole lines with which both streams start."""
    offset = shared = 0
    ours = theirs = b""
    while (ours := ours or next(live, b"")) and (theirs := theirs or next(archived, b"")):
        step = min(len(ours), len(theirs), 4096 if ours[: len(theirs)] != theirs[: len(ours)] else len(ours))
        if ours[:step] != theirs[:step]:
            break
        if (newline := ours.rfind(b"\n", 0, step)) >= 0:
            shared = offset + newline + 1
        offset, ours, theirs = offset + step, ours[step:], theirs[step:]
    return shared
