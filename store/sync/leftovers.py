"""Erased text that outlives its objects on a remote: deleting proven copies, and naming the rest."""

import re
import time
from contextlib import suppress
from enum import Enum

from zstandard import FRAME_HEADER

from memkit.store.blobs import decompress, hash_of, is_hash
from memkit.store.disk import TEMPORARY_PREFIX
from memkit.store.erasure.filler import FILLER, fill
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.sync import segment
from memkit.store.sync.remote import OBJECT_BYTES_MAX, Area, RemoteError
from memkit.store.sync.run import SyncRun
from memkit.store.sync.strays import Inventory, Leftover, Stray

_FILLER = ord(FILLER)
_HASH = re.compile(r"[0-9a-f]{64}")
# The name under which a folder remote writes an object, and the time after which its writer must have died.
_OWN_TEMPORARY = re.compile(rf"(?:.*/)?(?:segments|blobs)/{re.escape(TEMPORARY_PREFIX)}[0-9a-f]{{16}}")
_WRITE_S_MAX = 600
# What file managers leave in any folder. None of it holds the content of another file.
_LITTER = re.compile(
    r"\._.*|\.DS_Store|\.directory|Thumbs\.db|desktop\.ini|.*Zone\.Identifier", re.IGNORECASE
)

_UNTIL_SYNC = "it holds erased text, which `memkit sync` deletes"
_UNREADABLE = "memkit cannot tell what it holds. Delete it, unless it is yours or is still arriving"


class _Verdict(Enum):
    HARMLESS = 1
    TO_DELETE = 2


def look_for_late_objects(run: SyncRun) -> None:
    """Make a survey due if the remote has an object that no head leads to, such as one put back."""
    if inventory := _search(run):
        outdated = run.space.erasures().outdated
        if set(inventory.segments) - set(run.ledger.live()) or not outdated.keys().isdisjoint(
            inventory.blobs
        ):
            run.ledger.state.surveyed_at = 0


def clear(run: SyncRun, blobs: list[str] | None = None) -> None:
    """Delete the copies that may go, and note the rest. `blobs` is the listing that a survey has made."""
    inventory = _search(run)
    if inventory is None and blobs is not None and run.listing is not None and run.space.erasures():
        listings: list[tuple[Area, list[str]]] = [("segments", run.listing), ("blobs", blobs)]
        inventory = Inventory(
            blobs=list(filter(is_hash, blobs)),
            strays=[run.channel.stray(a, n) for a, names in listings for n in names if not is_hash(n)],
        )
    if inventory:
        _note(run, inventory, [], may_delete=True)


def note(run: SyncRun) -> None:
    """As `clear`, but nothing is deleted."""
    if inventory := _search(run):
        outdated = run.space.erasures().outdated
        late = [
            Leftover(f"{run.channel.prefix}/blobs/{b}", _UNTIL_SYNC) for b in inventory.blobs if b in outdated
        ]
        _note(run, inventory, late, may_delete=False)


def remaining(run: SyncRun) -> list[Leftover]:
    ledger, folder = run.ledger, f"{run.channel.prefix}/segments"
    left = [
        Leftover(f"{folder}/{name}", _UNTIL_SYNC + " once its records are safe")
        for name in sorted(run.dirty())
    ]
    if run.space.erasures():
        reason = "it is a damaged copy of a segment that was cleared. `memkit sync --repair` deletes it"
        left += [
            Leftover(f"{folder}/{name}", reason) for name in sorted(run.damaged) if ledger.is_excused(name)
        ]
    return left + ledger.state.leftovers


def _search(run: SyncRun) -> Inventory | None:
    """None if nothing has been erased, or if the remote is one where every look costs a request."""
    if run.inventory is None and run.space.erasures():
        run.inventory = run.channel.remote.search(run.channel.prefix)
    return run.inventory


def _note(run: SyncRun, inventory: Inventory, left: list[Leftover], *, may_delete: bool) -> None:
    judge, known = _Judge(run), run.ledger.harmless()
    harmless = set()
    verdict: _Verdict | str | None
    for stray in inventory.strays:
        # A copy of a whole folder can be large, so it is read again only after a change or an erasure.
        key = hash_of(f"{judge.erasures.stamp} {stray.stamp} {stray.path}".encode())[:32]
        try:
            verdict = _Verdict.HARMLESS if key in known else judge.verdict(stray)
            if verdict is _Verdict.HARMLESS:
                harmless.add(key)
            elif verdict is _Verdict.TO_DELETE and may_delete:
                stray.delete()
                run.report.copies_cleared += 1
            else:
                left.append(Leftover(stray.path, verdict if isinstance(verdict, str) else _UNTIL_SYNC))
        except RemoteError as error:
            # A service's temporary file may be gone by now.
            if not isinstance(error.__cause__, FileNotFoundError):
                cause = getattr(error.__cause__, "strerror", None) or str(error).rstrip(".")
                left.append(Leftover(stray.path, f"it cannot be read or deleted ({cause})"))
    for name in sorted(set(inventory.blobs) - set(run.ledger.large_blobs()) - judge.erasures.outdated.keys()):
        key = hash_of(f"{judge.erasures.stamp} {name}".encode())[:32]
        verdict = _Verdict.HARMLESS if key in known else judge.of_unused_blob(name)
        if verdict is _Verdict.HARMLESS:
            harmless.add(key)
        elif verdict is _Verdict.TO_DELETE and may_delete:
            run.channel.delete("blobs", name)
            run.report.objects_cleared += 1
        elif verdict:
            reason = verdict if isinstance(verdict, str) else _UNTIL_SYNC
            left.append(Leftover(f"{run.channel.prefix}/blobs/{name}", reason))
    if harmless != known:
        run.ledger.set_harmless(harmless)
    run.ledger.state.leftovers = left + inventory.unsearched
    run.ledger.save()


class _Judge:
    """Decides about a stray from its content. A string as verdict is the reason why it stays."""

    def __init__(self, run: SyncRun) -> None:
        self.run, self.ledger, self.erasures = run, run.ledger, run.space.erasures()
        self.dirty = run.dirty()

    def verdict(self, stray: Stray) -> _Verdict | str:
        is_packed = stray.read(len(FRAME_HEADER)) == FRAME_HEADER
        content = None
        if (is_packed or stray.is_near) and stray.size <= OBJECT_BYTES_MAX:
            content = decompress(stray.read(stray.size)) if is_packed else stray.read(stray.size)
        verdict = (content and self._of_content(stray, content)) or self._of_unknown(stray, is_packed)
        if verdict is _Verdict.TO_DELETE and stray.is_kept:
            return (
                "it holds erased text, but lies in another remote or a backup. Delete that, or erase it there"
            )
        if verdict is _Verdict.TO_DELETE and content and not is_packed and not self._is_own_temporary(stray):
            return "it is an unpacked copy of erased text, which somebody made. Delete it"
        return verdict

    def of_unused_blob(self, name: str) -> _Verdict | str | None:
        """A blob that no segment needs may be what was left by an erasure whose own record never came."""
        try:
            content = self.run.channel.read("blobs", name)
        except Damaged:
            return _UNREADABLE
        if content is None:
            return None
        with suppress(Damaged, segment.NewerSegment):
            bundle = segment.decode(content, self.run.channel.prefix) if self.run.is_private else None
            if bundle and not self.erasures.outdated.keys().isdisjoint(bundle.bundled):
                return _Verdict.TO_DELETE
        verdict: _Verdict | str = _Verdict.HARMLESS
        for original in set(self.erasures.outdated.values()):
            fate = self.erasures.fate(original)
            if fate is None or fate.length != len(content) or fill(content, fate.ranges) == content:
                continue
            if fate.whole and _FILLER in content:
                verdict = "no record needs it, and it may be part of an erased text. Delete it if it stays"
            elif not fate.whole and self.run.space.is_sound(original):
                pairs = zip(content, self.run.space.read(original), strict=True)
                if all(theirs == ours or _FILLER in (theirs, ours) for theirs, ours in pairs):
                    return _Verdict.TO_DELETE
        return verdict

    def _of_content(self, stray: Stray, content: bytes) -> _Verdict | str | None:
        """None if it is no object of memkit's."""
        name, outdated = hash_of(content), self.erasures.outdated
        if name in outdated:
            if self.run.space.is_sound(outdated[name]):
                return _Verdict.TO_DELETE
            return "it holds erased text, beside other text that has not arrived here"
        try:
            found = segment.decode(content, self.run.channel.prefix)
        except segment.OtherSpace:
            return _Verdict.HARMLESS
        except (Damaged, segment.NewerSegment):
            return _Verdict.HARMLESS if name in stray.name or self.ledger.carriers(name) else None
        way_in = f"To have them taken, move it to {self.run.channel.prefix}/segments/{name}"
        if not outdated.keys().isdisjoint(found.bundled):
            if all(map(self._is_whole_here, found.records)):
                return _Verdict.TO_DELETE
            return f"it holds erased text, beside records that are not whole here. {way_in}"
        if all(self.ledger.place_of(r.id) or self.ledger.holders(r.id) for r in found.records):
            return _Verdict.HARMLESS
        return f"it holds records that no erasure has seen. {way_in}"

    def _of_unknown(self, stray: Stray, is_packed: bool) -> _Verdict | str:
        if self._is_own_temporary(stray):
            is_new_erasure = self.ledger.state.surveyed_erasures != self.erasures.stamp
            # Its writer still has the records, and sends them again.
            if is_new_erasure or time.time() - stray.changed_at > _WRITE_S_MAX:
                return _Verdict.TO_DELETE
        if _LITTER.fullmatch(stray.name):
            return _Verdict.HARMLESS
        names = _HASH.findall(stray.name)
        if any(n in self.erasures.outdated or n in self.dirty or self.ledger.is_excused(n) for n in names):
            return _UNREADABLE
        # iCloud puts a note in place of a file that it has moved off the disk.
        is_part = is_packed or stray.name.endswith(".icloud")
        if is_part and any(self.ledger.is_live(name) or self.ledger.carriers(name) for name in names):
            return _Verdict.HARMLESS
        return _UNREADABLE if stray.is_near else _Verdict.HARMLESS

    def _is_own_temporary(self, stray: Stray) -> bool:
        return stray.is_near and _OWN_TEMPORARY.fullmatch(stray.path) is not None

    def _is_whole_here(self, record: Record) -> bool:
        is_held = self.ledger.local_record(record.id) is not None
        return is_held and all(map(self.run.space.is_sound, record.all_blobs))
