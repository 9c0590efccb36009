"""A space: a log and its blobs, with a write lock of its own."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from memkit.store.blobs import BlobBatch, Blobs, hash_of
from memkit.store.disk import TEMPORARY_PREFIX, Disk
from memkit.store.erasure.filler import fill
from memkit.store.erasure.masking import mask_holders
from memkit.store.erasure.records import (
    UNION_KIND,
    Edit,
    Erased,
    Erasure,
    Erasures,
    Step,
    plan_names,
    read_plan,
)
from memkit.store.errors import Damaged
from memkit.store.log import Cursor, Draft, Log
from memkit.store.record import RULES_SUFFIX, Actor, Record

T = TypeVar("T")

# Checking for new erasures costs more than reading a blob, so the answer is kept this long.
_ERASURES_FRESH_S = 0.02


class Space:
    def __init__(
        self,
        disk: Disk,
        root: Path,
        name: str,
        replica: str,
        create_store: Callable[[], None],
        machine: Callable[[], str] = str,
    ) -> None:
        """`machine` gives the id that new records carry, if any."""
        self.disk, self.name, self.replica, self.machine = disk, name, replica, machine
        self.folder = root / name
        # The names of its caches in `cache/` begin with this.
        self.cache_prefix = name.replace("/", "-") + "."
        self.log = Log(disk, self.folder / "log")
        self.blobs = Blobs(disk, self.folder)
        self._root, self._create_store = root, create_store
        self._rules: list[Record] = []
        self._rules_cursor: Cursor = {}
        self._rules_lock = threading.RLock()
        self._erasures = Erasures([], [], self.blobs.read)
        self._erasures_from: tuple[list[str], list[Record]] = ([], [])
        self._erasures_expire = 0.0
        self._steps: list[Step] = []
        self._steps_from: list[str] = []

    def exists(self) -> bool:
        return bool(self.log.files())

    def is_misplaced(self) -> bool:
        """Whether one of its folders is a file, or a link, whose target a copy of the store would lack."""
        return any(p.is_symlink() or p.is_file() for p in (self.folder, self.log.folder, self.blobs.folder))

    def records(self) -> Iterator[Record]:
        return self.log.since({})

    def rules(self) -> list[Record]:
        """The few records that every reader must obey. They have a series of their own, so this is quick."""
        with self._rules_lock:
            cursor, rules = dict(self._rules_cursor), self._rules
            if not self.log.holds(cursor):
                cursor, rules = {}, []
            if added := list(self.log.since(cursor, rules_only=True)):
                rules = sorted({r.id: r for r in rules + added}.values(), key=lambda record: record.order)
            self._rules_cursor, self._rules = cursor, rules
            return rules

    def lost_rule_clock(self) -> int:
        """The latest clock at which a rule is known to be missing, or 0."""
        # Tips first: read after the records, one could belong to a newer append.
        tips = [tip for file in self.log.files(rules_only=True) if (tip := file.tip())]
        rules = self.rules()
        held = {rule.id for rule in rules}
        gaps = [rule.clock - 1 for rule in rules if rule.prev and rule.prev not in held]
        return max([*gaps, *(tip.clock for tip in tips if tip.id not in held)], default=0)

    def erasures(self) -> Erasures:
        """The erasures in force now, finished or not. Keep the result for a run of questions."""
        with self._rules_lock:
            # Plans are read first, since one is removed only after its records are written.
            plans = plan_names(self.disk, self._root)
            steps = self._planned(plans) if plans else []
            rules = self.rules()
            is_same = plans == self._erasures_from[0] and rules is self._erasures_from[1]
            if not is_same or any(map(self.blobs.is_sound, list(self._erasures.lost_marks))):
                self._erasures = Erasures(rules, steps, self.blobs.read)
                self._erasures_from = (plans, rules)
            self._erasures_expire = time.monotonic() + _ERASURES_FRESH_S
            return self._erasures

    def _planned(self, names: list[str]) -> list[Step]:
        if names != self._steps_from:
            plans = []
            for name in names:
                # `fsck` reports a damaged plan.
                with suppress(Damaged):
                    plans.append(read_plan(self.disk, self._root, name))
            self._steps = [step for plan in plans if plan for step in plan.steps if step.space == self.name]
            self._steps_from = names
        return self._steps

    def recent_erasures(self) -> Erasures:
        """As `erasures`, but cheap enough to call for every blob: another process's may show 20 ms late."""
        return self._erasures if time.monotonic() < self._erasures_expire else self.erasures()

    def erasure_stamp(self) -> str:
        """Changes whenever an erasure changes what `read` returns."""
        return self.erasures().stamp

    def read(self, name: str) -> bytes:
        """A blob's content, checked against its hash, with filler wherever it was erased."""
        erasures = self.recent_erasures()
        while True:
            try:
                return self._read_under(erasures, name)
            except Damaged:
                # An erasure may have replaced the file just now.
                if erasures is (erasures := self.erasures()):
                    raise

    def _read_under(self, erasures: Erasures, name: str) -> bytes:
        fate = erasures.fate(name)
        if fate is None:
            return self.blobs.read(name)
        if fate.whole:
            return fill(bytes(fate.length), fate.ranges)
        # The original is tried first, since a replacement's content cannot be checked without it.
        for file in fate.outdated + fate.current:
            with suppress(Damaged):
                return fill(self.blobs.read(file), fate.ranges)
        raise Damaged(f"what an erasure left of blob {name[:12]} is missing or damaged. Run `memkit fsck`.")

    def is_sound(self, name: str) -> bool:
        """Whether a blob can be read. A repair adds no record, so whoever remembers a failure asks this."""
        try:
            self.read(name)
        except Damaged:
            return False
        return True

    def read_as(self, name: str, shape: type[T]) -> T:
        """Raises `Erased` if the blob was erased whole."""
        try:
            return msgspec.json.decode(self.read(name), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if self.recent_erasures().is_whole(name):
                raise Erased(f"blob {name[:12]} was erased.") from None
            raise Damaged(f"blob {name[:12]} is malformed: {error}") from None

    def actor_of(self, record: Record) -> Actor:
        try:
            return self.read_as(record.actor, Actor)
        except Damaged:
            return Actor()

    @contextmanager
    def write(self, actor: Actor, wait_s: float | None = None) -> Iterator["Writer"]:
        """Hold the lock. What was added is durable when the block ends, and dropped if it raises."""
        self._create()
        with self.disk.lock(self.folder / "lock", wait_s):
            self._clear_leftovers()
            self.erasures()
            writer = Writer(self, actor)
            try:
                yield writer
                writer.commit()
            except Exception:
                with suppress(OSError):
                    self._clear_leftovers()
                raise

    def _create(self) -> None:
        self._create_store()
        folders = [self.log.folder, self.blobs.folder, self.blobs.staging]
        # The lock file is made only after this, so it shows that the folders are durable.
        if all(self.disk.stat(path) for path in [self.folder / "lock", *folders]):
            return
        for folder in [self.folder.parent, self.folder, *folders]:
            self.disk.make_folder(folder)
        self.disk.flush(*dict.fromkeys([self.folder, self.folder.parent, self._root]))

    def _clear_leftovers(self) -> None:
        # Temporary files are made only under the lock, so any found here belong to no one.
        for name in self.disk.names(self.blobs.staging):
            self.disk.remove(self.blobs.staging / name)
        for name in self.disk.names(self.log.folder):
            if name.startswith(TEMPORARY_PREFIX):
                self.disk.remove(self.log.folder / name)


def log_stamp(spaces: Iterable[Space]) -> str:
    """Changes whenever any process adds a record to one of these spaces. It opens no file."""
    sizes = [(file.name, file.size()) for space in spaces for file in space.log.files()]
    return hash_of(repr(sizes).encode())[:16]


class Writer:
    """Blobs become durable first, then the records that name them."""

    def __init__(self, space: Space, actor: Actor) -> None:
        self.space = space
        self.actor = actor
        self._batch = BlobBatch(space.blobs)
        self._drafts: list[Draft] = []
        self._unions: dict[str, Edit] = {}

    def put(self, content: bytes | memoryview) -> str:
        """Store a blob and return its name. What was erased from it stays erased."""
        erasures = self.space.recent_erasures()
        if not erasures:
            return self._batch.put(content)
        name = erasures.original_of(hash_of(content))
        self.restore(name, bytes(content))
        return name

    def restore(self, name: str, content: bytes) -> None:
        """Store what may be kept of a blob, given the content of any of its `Erasures.files_for`."""
        fate = self.space.recent_erasures().fate(name)
        if fate is None:
            self._batch.put(content)
        elif not fate.whole:
            replacement = self._batch.put(fill(content, fate.ranges))
            if replacement not in (name, *fate.current):
                self._unions[name] = Edit(name, len(content), fate.ranges, replacement)

    def put_json(self, value: object, *, anew: bool = False) -> str:
        """Strings that held erased text are masked again, as is a name or a path that recurs.

        With `anew`, a value that equals an erased blob, or what is left of one, is stored under another name.
        """
        content = msgspec.json.encode(value, order="deterministic")
        erasures = self.space.recent_erasures()
        if erasures and (anew or not erasures.touches(hash_of(content))):
            content = mask_holders(erasures.marks, content)
            while anew and (erasures.touches(hash_of(content)) or hash_of(content) in erasures.replaced):
                content += b" "
        return self.put(content)

    def add(self, kind: str, blobs: Sequence[str] = (), data: Any = None, actor: Actor | None = None) -> None:
        """Queue a record. `data` is a Struct or dict that holds no user text or path."""
        self._drafts.append(Draft(kind, self.put_json(actor or self.actor), blobs, data or {}))

    def commit(self) -> list[Record]:
        """Make what was queued durable, and return its records. A crash may keep some and not others."""
        if unions := list(self._unions.values()):
            self._unions = {}
            self._append_rule(UNION_KIND, [], Erasure(unions))
        self._batch.commit()
        drafts, self._drafts = self._drafts, []
        return self.space.log.append(self.space.replica, drafts, self.space.machine())

    def commit_rule(self, kind: str, blobs: Sequence[str] = (), data: Any = None) -> Record:
        self.commit()
        return self._append_rule(kind, blobs, data or {})

    def _append_rule(self, kind: str, blobs: Sequence[str], data: Any) -> Record:
        draft = Draft(kind, self.put_json(self.actor), blobs, data)
        self._batch.commit()
        [record] = self.space.log.append(self.space.replica + RULES_SUFFIX, [draft], self.space.machine())
        self.space.erasures()
        return record

    def adopt(self, records: Iterable[Record]) -> None:
        """Durably add records from another copy of this space, once their blobs have been `put`."""
        self.commit()
        self.space.log.adopt(records)
        self.space.erasures()
