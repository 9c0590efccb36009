"""Healing a space from other copies of its bytes. It only adds, and never what was erased."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from memkit.store.blobs import hash_of
from memkit.store.chains import Finding, check_log
from memkit.store.erasure.records import KIND as ERASURE
from memkit.store.errors import Damaged
from memkit.store.record import RULES_SUFFIX, Record
from memkit.store.space import Space, Writer
from memkit.store.store import Store


class RepairSource(Protocol):
    """Nothing that it gives is trusted before it has matched a hash."""

    def records(self, space: Space) -> Iterable[Record]: ...

    def contents(self, space: Space, name: str, users: Sequence[Record]) -> Iterable[bytes]:
        """What may be the content of a blob, or of a replacement for it. `users` name the blob."""


class BackupSource:
    def __init__(self, store: Store) -> None:
        self._store = store

    def records(self, space: Space) -> Iterable[Record]:
        return self._store.space(space.name).records()

    def contents(self, space: Space, name: str, users: Sequence[Record]) -> Iterator[bytes]:
        for file in space.recent_erasures().files_for(name):
            with suppress(Damaged):
                yield self._store.space(space.name).blobs.read(file)


def restore_records(writer: Writer, sources: Sequence[RepairSource]) -> int:
    """Take back the records that this space lost, with their blobs. Returns how many."""
    space = writer.space
    held, findings = check_log(space)
    offered = {r.id: r for source in sources for r in source.records(space) if r.id not in held}
    # A series lost with its tip leaves no gap to notice, but this machine's own records belong here.
    wanted = [r.id for r in offered.values() if r.replica.removesuffix(RULES_SUFFIX) == space.replica]
    wanted += [finding.name for finding in findings if finding.code == "lost_records"]
    lost: list[Record] = []
    while wanted:
        if record := offered.pop(wanted.pop(), None):
            lost.append(record)
            wanted.append(record.prev or "")
    # Erasures first, since they say which blobs may come back.
    restored = _adopt(writer, sources, [record for record in lost if record.kind == ERASURE], lambda r: False)
    blind = lacks_rules(space)
    # An erasure made while a record was lost removed its blobs unread. They may hold the erased text.
    erased_at = max((r.clock for r, _ in space.erasures().records), default=0)
    others = [record for record in lost if record.kind != ERASURE]
    restored += _adopt(writer, sources, [r for r in others if r.is_rule], lambda r: r.clock < erased_at)
    blind = blind and lacks_rules(space)
    others = [record for record in others if not record.is_rule]
    return restored + _adopt(writer, sources, others, lambda r: blind or r.clock < erased_at)


def _adopt(
    writer: Writer,
    sources: Sequence[RepairSource],
    records: list[Record],
    may_be_erased: Callable[[Record], bool],
) -> int:
    space, taken = writer.space, []
    for record in records:
        names = [name for name in set(record.all_blobs) if not space.is_sound(name)]
        if may_be_erased(record) and any(_is_gone(space, name) for name in names):
            continue
        for name in names:
            _restore_blob(writer, sources, name, [record])
        taken.append(record)
    if taken:
        writer.adopt(taken)
    return len(taken)


def restore_blobs(writer: Writer, sources: Sequence[RepairSource], hurt: Iterable[Finding]) -> None:
    blind = lacks_rules(writer.space)
    for finding in hurt:
        if not (blind and _is_gone(writer.space, finding.name)):
            _restore_blob(writer, sources, finding.name, finding.touches)
            writer.commit()


def restore_tips(writer: Writer) -> int:
    log = writer.space.log
    tipless = [file for file in log.files() if file.tip() is None]
    for file in tipless:
        # A damaged one may be longer than the new.
        log.disk.remove(file.tip_path)
    writer.commit()
    return sum(file.tip() is not None for file in tipless)


def lacks_rules(space: Space) -> bool:
    """Whether rules were lost. One may have been an erasure, so a missing blob must not be restored."""
    _, findings = check_log(space)
    return any(finding.is_damage and RULES_SUFFIX in finding.path for finding in findings)


def _is_gone(space: Space, name: str) -> bool:
    return not space.recent_erasures().touches(name) and not space.blobs.has(name)


def _restore_blob(
    writer: Writer, sources: Sequence[RepairSource], name: str, users: Sequence[Record]
) -> None:
    files = writer.space.recent_erasures().files_for(name)
    for source in sources:
        for content in source.contents(writer.space, name, users):
            if hash_of(content) in files:
                writer.restore(name, content)
                return
