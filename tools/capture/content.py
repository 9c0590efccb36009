"""Reading a live file's content: plain, compressed, inside a zip or inside a database."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, TypeVar

import zstandard

from memkit.projections.formats.cards import CARD_BYTES_MAX
from memkit.projections.formats.home import Root, path_in
from memkit.projections.formats.origin import Origin
from memkit.projections.formats.registry import is_candidate, origin_named
from memkit.store.errors import Unreadable
from memkit.store.snapshot import reader_path

if TYPE_CHECKING:
    import zipfile

T = TypeVar("T")

BLOCK_BYTES = 1024 * 1024
# A compressed file may expand this many times, or to the floor if that is more.
EXPANSION_MAX = 500
EXPANSION_FLOOR_BYTES = 64 * 1024 * 1024
ZIP_NESTING_MAX = 3


class Gone(Unreadable):
    pass


class Content(NamedTuple):
    member: str
    # The bytes from an offset on. It can be called any number of times.
    blocks: Callable[[int], Iterator[bytes]]
    # For a member of a database: a cheap value that changes whenever its bytes do.
    stamp: Callable[[], str] | None = None
    # As `Member.transcript`.
    transcript: Path | None = None

    def head(self) -> bytes:
        head = b""
        for block in self.blocks(0):
            head += block
            if len(head) >= BLOCK_BYTES:
                break
        return head


@contextmanager
def open_contents(root: Root, path: str) -> Iterator[Iterator[Content]]:
    """Each content is valid until the next is taken."""
    with _open_contents(root, path) as contents:
        yield (_as_archived(origin_named(root.origin), path, content) for content in contents)


def _as_archived(origin: Origin, path: str, content: Content) -> Content:
    """Of a card, only the fields that its origin names ever leave this module."""
    if not origin.is_card(name := reader_path(path, content.member)):
        return content
    data = b""
    for block in content.blocks(0):
        if len(data := data + block) > CARD_BYTES_MAX:
            raise Unreadable(
                f"is over {CARD_BYTES_MAX >> 20} MiB, which is too long for a session's details", "limit"
            )
    return content._replace(blocks=partial(_skip, [origin.card(name, data)])) if data else content


@contextmanager
def _open_contents(root: Root, path: str) -> Iterator[Iterator[Content]]:
    with _read_errors():
        opened = _open_below(root, path)
    with opened as file:
        size = os.fstat(file.fileno()).st_size
        name = path.lower()
        if size == 0:
            yield iter([Content("", lambda start: iter(()))])
        elif name.endswith(".zip"):
            yield _zip_contents(root.origin, file, "", [_bytes_allowed(size)])
        elif origin_named(root.origin).is_database(name):
            yield _database_contents(root.origin, path_in(root.folder, path))
        elif name.endswith((".zst", ".gz")):
            expand = partial(_unzstd if name.endswith(".zst") else _gunzip, file)
            _check_expansion(_skip(expand(), 0), _bytes_allowed(size))
            yield iter([Content("", lambda start: _skip(expand(), start))])
        else:
            yield iter([Content("", partial(_plain, file.fileno(), size))])


@contextmanager
def _read_errors() -> Iterator[None]:
    """Tells a fault of the source from a fault of the store, which must stop the capture."""
    try:
        yield
    except FileNotFoundError:
        raise Gone("was deleted") from None
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror or error}", "access") from None


def _open_below(root: Root, path: str) -> IO[bytes]:
    """Open one step at a time, so that a link swapped in since the listing is not followed."""
    folder, (*parents, name) = root.folder, path.split("/")
    if path == root.outer_file:
        folder, parents = os.path.dirname(folder), []
    if ".." in parents:
        raise Unreadable("lies outside its root")
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | (0 if root.automatic else os.O_NOFOLLOW))
    for step, flags in [*((parent, os.O_DIRECTORY) for parent in parents), (name, os.O_NONBLOCK)]:
        try:
            inner = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = inner
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Unreadable("is not a regular file")
    return os.fdopen(descriptor, "rb")


def _plain(descriptor: int, size: int, start: int) -> Iterator[bytes]:
    with _read_errors():
        while start < size and (block := os.pread(descriptor, min(BLOCK_BYTES, size - start), start)):
            start += len(block)
            yield block


def _skip(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    with _read_errors():
        for block in blocks:
            if count < len(block):
                yield block[count:]
            count = max(0, count - len(block))


def _bytes_allowed(size: int) -> int:
    return max(EXPANSION_FLOOR_BYTES, EXPANSION_MAX * size)


def _too_large() -> Unreadable:
    return Unreadable(
        f"expands to over {EXPANSION_MAX} times its size. If you trust it, unpack it there", "limit"
    )


def _check_expansion(blocks: Iterable[bytes], bytes_left: int) -> None:
    for block in blocks:
        bytes_left -= len(block)
        if bytes_left < 0:
            raise _too_large()


def _unzstd(file: IO[bytes]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    frame, offset = decompressor.decompressobj(), 0
    # Small steps bound the memory: one kilobyte can expand to 32 MB.
    while packed := os.pread(file.fileno(), 1024, offset):
        if frame.eof:
            frame = decompressor.decompressobj()
        try:
            block = frame.decompress(packed)
        except zstandard.ZstdError:
            raise Unreadable("is a damaged zstd file") from None
        offset += len(packed) - (len(frame.unused_data) if frame.eof else 0)
        if block:
            yield block
    if not frame.eof:
        raise Unreadable("is a truncated zstd file")


def _gunzip(file: IO[bytes]) -> Iterator[bytes]:
    import gzip

    file.seek(0)
    try:
        with gzip.GzipFile(fileobj=file) as unpacked:
            yield from iter(partial(unpacked.read, BLOCK_BYTES), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unreadable("is a damaged or truncated gzip file") from None


@contextmanager
def _zip_errors() -> Iterator[None]:
    import struct
    import zipfile

    try:
        with _read_errors():
            yield
    except (zipfile.BadZipFile, EOFError, zlib.error, struct.error, ValueError, NotImplementedError):
        raise Unreadable("is a damaged or truncated zip. Download it again") from None


def _zip_contents(
    origin: str, file: IO[bytes], prefix: str, bytes_left: list[int], depth: int = 1
) -> Iterator[Content]:
    import zipfile

    if depth > ZIP_NESTING_MAX:
        raise Unreadable(f"nests zips over {ZIP_NESTING_MAX} deep. Unpack it there", "limit")
    with _zip_errors():
        archive = zipfile.ZipFile(file)
    wanted = {
        i.filename: i for i in archive.infolist() if not i.is_dir() and is_candidate(origin, i.filename)
    }
    # zipfile never yields more than the declared size, so that is what counts.
    bytes_left[0] -= sum(info.file_size for info in wanted.values())
    if bytes_left[0] < 0:
        raise _too_large()
    for name, info in sorted(wanted.items()):
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("is encrypted, or packed by an unusual method. Unpack it there")
        if name.lower().endswith(".zip"):
            with _zip_errors():
                inner = archive.open(info)
            yield from _zip_contents(origin, inner, f"{prefix}{name}/", bytes_left, depth + 1)
        else:
            yield Content(prefix + name, partial(_zip_member, archive, info))


def _zip_member(archive: "zipfile.ZipFile", info: "zipfile.ZipInfo", start: int) -> Iterator[bytes]:
    with _zip_errors(), archive.open(info) as member:
        yield from _skip(iter(partial(member.read, BLOCK_BYTES), b""), start)


def _database_contents(origin: str, path: str) -> Iterator[Content]:
    with _read_errors():
        for member in origin_named(origin).members(Path(path)):
            blocks = partial(_made, cache(member.lines))
            yield Content(member.name, blocks, partial(_checked, member.stamp), member.transcript)


def _made(make: Callable[[], bytes], start: int) -> Iterator[bytes]:
    return _skip([_checked(make)], start)


def _checked(read: Callable[[], T]) -> T:
    with _read_errors():
        return read()
