"""Each tier's index is made of shards that were built apart, and is searched as one.

Nothing is ever deleted inside a shard, so the statistics of BM25 are the same however the spans are divided.
To take text out, its shard is dropped and the other pieces in it are indexed again.
"""

import os
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from memkit.projections.evidence.tables import Tier

# An erasure redoes a shard of each tier, so more is cheaper; every search visits them all.
_SHARDS_WANTED = {"talk": 8, "activity": 32}
_SHARD_BYTES = (500_000, 32_000_000)
_SMALL_SHARDS_MAX = 8
_FIRST_SHARD_BYTES = 50_000


class Plan(NamedTuple):
    """A shard to build."""

    tier: Tier
    # The first and last span of each piece.
    pieces: list[tuple[int, int]]
    size: int
    replaces: list[int]


class _Meta(msgspec.Struct):
    """What memkit reads of tantivy's `meta.json`."""

    segments: list[dict[str, Any]]


class _Revision(msgspec.Struct):
    opstamp: int


def pending_bytes(db: sqlite3.Connection, tier: Tier) -> int:
    return int(
        db.execute("SELECT total(bytes) FROM pieces WHERE shard IS NULL AND tier = ?", (tier,)).fetchone()[0]
    )


def plan_new(
    db: sqlite3.Connection, tier: Tier, taken: Collection[int], *, more_to_come: bool
) -> Plan | None:
    """A shard of pieces that are in none yet, and whose first spans are not `taken`."""
    indexed = sum(size for _, size in _sizes(db, tier))
    wanted = _wanted_bytes(tier, indexed + pending_bytes(db, tier))
    if more_to_come:
        # The first shards are small, so that the newest conversations can be searched soon.
        wanted = min(2 * wanted, max(_FIRST_SHARD_BYTES, 2 * indexed))
    pieces, size = [], 0
    for first, last, count in db.execute(
        "SELECT first, last, bytes FROM pieces WHERE shard IS NULL AND tier = ? ORDER BY first", (tier,)
    ):
        if first not in taken:
            pieces.append((first, last))
            if (size := size + count) >= wanted:
                return Plan(tier, pieces, size, [])
    return Plan(tier, pieces, size, []) if pieces and not more_to_come else None


def plan_merge(db: sqlite3.Connection, tier: Tier) -> Plan | None:
    """Every append makes a small shard. Those of like size are joined, so each text is redone a few times."""
    sizes = _sizes(db, tier)
    wanted = _wanted_bytes(tier, sum(size for _, size in sizes))
    small = [(shard, size) for shard, size in sizes if size < wanted / 2]
    if len(small) < _SMALL_SHARDS_MAX:
        return None
    chosen, total = list[int](), 0
    for shard, size in small:
        if len(chosen) > 1 and (size > max(2 * total, _FIRST_SHARD_BYTES) or total + size > wanted):
            break
        chosen.append(shard)
        total += size
    rows = db.execute(f"SELECT first, last FROM pieces WHERE shard IN ({_listed(chosen)}) ORDER BY first")
    return Plan(tier, rows.fetchall(), total, chosen)


def add(db: sqlite3.Connection, plan: Plan, built: Path, build: Path) -> None:
    """Take in a shard from the folder in which it was built, unless another process was quicker."""
    select = "SELECT 1 FROM pieces WHERE first = ? AND last = ? AND coalesce(shard, 0) IN"
    if not all(db.execute(f"{select} ({_listed(plan.replaces or [0])})", p).fetchone() for p in plan.pieces):
        return
    meta = (built / "meta.json").read_bytes()
    (build / plan.tier).mkdir(0o700, exist_ok=True)
    for file in _segment_files(built, [meta]):
        file.rename(build / plan.tier / file.name)
    shard = db.execute("INSERT INTO shards VALUES (NULL, ?, ?, ?)", (plan.tier, plan.size, meta)).lastrowid
    db.executemany(
        "UPDATE pieces SET shard = ? WHERE first = ?", [(shard, first) for first, _ in plan.pieces]
    )
    drop(db, plan.replaces)


def drop(db: sqlite3.Connection, shards: Collection[int]) -> None:
    db.execute(f"UPDATE pieces SET shard = NULL WHERE shard IN ({_listed(shards)})")
    db.execute(f"DELETE FROM shards WHERE id IN ({_listed(shards)})")


def _revision(db: sqlite3.Connection, tier: Tier) -> int:
    """Differs for every set of shards: a new shard has the highest id yet, and a drop lowers the count."""
    select = "SELECT coalesce(max(id), 0) * 65536 + count(*) FROM shards WHERE tier = ?"
    return int(db.execute(select, (tier,)).fetchone()[0])


def is_published(db: sqlite3.Connection, tier: Tier, meta: bytes | None) -> bool:
    """Whether this `meta.json`, or its absence, shows the catalogue's shards."""
    with suppress(msgspec.DecodeError):
        return _revision(db, tier) == (
            0 if meta is None else msgspec.json.decode(meta, type=_Revision).opstamp
        )
    return False


def is_complete(db: sqlite3.Connection, tier: Tier, meta: bytes | None) -> bool:
    pending = db.execute("SELECT 1 FROM pieces WHERE shard IS NULL AND tier = ?", (tier,)).fetchone()
    return pending is None and is_published(db, tier, meta)


def publish(db: sqlite3.Connection, tier: Tier, build: Path) -> None:
    """Make the index show the catalogue's shards. It runs after their commit, and again after a crash."""
    folder, metas = build / tier, _metas(db, tier)
    folder.mkdir(0o700, exist_ok=True)
    if metas:
        segments = [segment for meta in metas for segment in msgspec.json.decode(meta, type=_Meta).segments]
        whole = msgspec.json.decode(metas[0]) | {"segments": segments, "opstamp": _revision(db, tier)}
        (folder / "draft").write_bytes(msgspec.json.encode(whole))
        (folder / "draft").replace(folder / "meta.json")
    else:
        (folder / "meta.json").unlink(missing_ok=True)
    needed = {file.name for file in _segment_files(folder, metas)}
    for name in os.listdir(folder):
        if name not in needed and name != "meta.json" and not name.startswith(".tantivy"):
            (folder / name).unlink()


def carry_over(db: sqlite3.Connection, tier: Tier, old_build: Path, build: Path) -> None:
    """Give a new build the files of its shards."""
    (build / tier).mkdir(0o700)
    for file in _segment_files(old_build / tier, _metas(db, tier)):
        file.rename(build / tier / file.name)
    publish(db, tier, build)


def _metas(db: sqlite3.Connection, tier: Tier) -> list[bytes]:
    return [meta for (meta,) in db.execute("SELECT meta FROM shards WHERE tier = ? ORDER BY id", (tier,))]


def _segment_files(folder: Path, metas: list[bytes]) -> list[Path]:
    segments = (segment for meta in metas for segment in msgspec.json.decode(meta, type=_Meta).segments)
    stems = {segment["segment_id"].replace("-", "") for segment in segments}
    return [
        folder / name for name in (os.listdir(folder) if stems else ()) if name.partition(".")[0] in stems
    ]


def _sizes(db: sqlite3.Connection, tier: Tier) -> list[tuple[int, int]]:
    return db.execute("SELECT id, bytes FROM shards WHERE tier = ? ORDER BY bytes, id", (tier,)).fetchall()


def _wanted_bytes(tier: Tier, total: int) -> int:
    return min(max(_SHARD_BYTES[0], total // _SHARDS_WANTED[tier]), _SHARD_BYTES[1])


def _listed(numbers: Collection[int]) -> str:
    return ", ".join(map(str, numbers))
