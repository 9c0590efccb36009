"""The live file that a snapshot was taken from, as a place to heal it from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from memkit.projections.formats.home import Root
from memkit.store import snapshot as snapshots
from memkit.store.erasure.masking import mask_again
from memkit.store.errors import MemkitError
from memkit.store.record import Record
from memkit.store.snapshot import Source, path_from_text, path_text
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.capture.content import Content, open_contents
from memkit.tools.capture.run import Capture


def live_contents(source: Source) -> Iterator[Content]:
    """At most one, valid until the iterator is next used."""
    with open_contents(
        Root(source.origin, path_from_text(source.root), source.automatic), path_from_text(source.path)
    ) as contents:
        yield from (content for content in contents if path_text(content.member) == source.member)


def capture_all(store: Store) -> None:
    """Archive whatever is new, and index nothing."""
    capture = Capture(store)
    capture.look(everywhere=True)
    for _ in capture.run():
        pass


class LiveFiles:
    def records(self, space: Space) -> Iterable[Record]:
        return ()

    def contents(self, space: Space, name: str, users: Sequence[Record]) -> Iterator[bytes]:
        for record in (record for record in users if record.kind == snapshots.KIND):
            with suppress(OSError, MemkitError):
                snapshot = snapshots.snapshot_of(record)
                chunk = next((c for c in snapshots.new_chunks(record, snapshot) if c.blob == name), None)
                if chunk is None:
                    continue
                for content in live_contents(snapshots.source_of(space, record)):
                    yield _stretch(content.blocks(chunk.offset), 0, chunk.length)
                    # It may have been masked as it was captured.
                    masked = mask_again(space.erasures().marks, content.blocks(0), snapshot.source)
                    yield _stretch(masked, chunk.offset, chunk.length)


def _stretch(blocks: Iterable[bytes], start: int, length: int) -> bytes:
    taken = bytearray()
    for block in blocks:
        taken += block[start : start + length - len(taken)]
        start = max(0, start - len(block))
        if len(taken) == length:
            break
    return bytes(taken)
