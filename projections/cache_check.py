"""Finding damage in caches that reading them has not run into yet."""

import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from memkit.projections.cache import discard_caches
from memkit.store.chains import Finding
from memkit.store.store import LITTER, Store

_SEGMENT_SUFFIXES = (".idx", ".pos", ".term", ".store", ".fast", ".fieldnorm")
# Ends every file of a tantivy segment, after its JSON footer: the footer's length, and a constant.
_TRAILER = struct.Struct("<II")
_BLOCK_BYTES = 1024 * 1024


class _Footer(msgspec.Struct):
    crc: int


def drop_damaged_caches(store: Store) -> Iterator[Finding]:
    """A read-only store's caches are never used, so they are not checked."""
    for space in [] if store.is_read_only() else store.spaces():
        for home in sorted(store.cache_path.glob(f"{space.cache_prefix}*/")):
            # Under the lock no file is half written.
            with store.disk.lock(home / "lock"):
                damaged = next((file for file in _files(home) if not _is_sound(file)), None)
            if damaged:
                discard_caches(store, space)
                message = "was damaged, so it was dropped; it is rebuilt when next needed"
                yield Finding("cache", space.name, str(home.relative_to(store.path)), message)
                break


def _files(home: Path) -> list[Path]:
    files = (
        path
        for path in home.rglob("*")
        if not any(name.startswith(LITTER) for name in path.relative_to(home).parts)
    )
    return [path for path in files if path.suffix in (".sqlite", *_SEGMENT_SUFFIXES)]


def _is_sound(file: Path) -> bool:
    with suppress(sqlite3.DatabaseError, msgspec.DecodeError, struct.error, ValueError):
        return _is_sound_database(file) if file.suffix == ".sqlite" else _is_sound_segment(file)
    return False


def _is_sound_database(file: Path) -> bool:
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True, timeout=60)) as db:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))


def _is_sound_segment(path: Path) -> bool:
    with path.open("rb") as file:
        size = path.stat().st_size
        file.seek(max(0, size - 1024))
        tail = file.read()
        footer_bytes, _ = _TRAILER.unpack(tail[-_TRAILER.size :])
        footer = msgspec.json.decode(tail[-_TRAILER.size - footer_bytes : -_TRAILER.size], type=_Footer)
        file.seek(0)
        body_bytes, crc = size - _TRAILER.size - footer_bytes, 0
        for offset in range(0, body_bytes, _BLOCK_BYTES):
            crc = zlib.crc32(file.read(min(_BLOCK_BYTES, body_bytes - offset)), crc)
    return crc == footer.crc
