"""Cutting a stream where its content says, so that repeated stretches are stored once."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

CHUNK_BYTES_MIN = 64 * 1024
CHUNK_BYTES_MAX = 1024 * 1024
_CHUNK_BYTES_AVERAGE = 256 * 1024
# A stretch this long with no quote is an embedded image or the like. Cutting at both of its ends makes
# every copy of it fall into the same chunks, whatever record surrounds it.
_RUN_BYTES_MIN = 64 * 1024
_BUFFER_BYTES = 4 * CHUNK_BYTES_MAX


def cut(blocks: Iterable[bytes]) -> Iterator[memoryview]:
    pending: list[bytes] = []
    pending_bytes, inside_run = 0, False
    for block in blocks:
        pending.append(block)
        pending_bytes += len(block)
        if pending_bytes < _BUFFER_BYTES:
            continue
        buffer = b"".join(pending)
        runs = _runs(buffer, inside_run)
        done = 0
        for chunk in _cut_between(buffer, runs):
            # A cut near the end of the buffer may move once more bytes have been read.
            if done + len(chunk) > len(buffer) - _RUN_BYTES_MIN:
                break
            done += len(chunk)
            yield chunk
        inside_run = any(start <= done < end for start, end in runs)
        pending, pending_bytes = [buffer[done:]], len(buffer) - done
    buffer = b"".join(pending)
    yield from _cut_between(buffer, _runs(buffer, inside_run))


def _runs(buffer: bytes, starts_inside: bool) -> list[tuple[int, int]]:
    runs, step, probe = [], _RUN_BYTES_MIN // 2, 0
    # Any long enough run covers one whole step.
    while probe < len(buffer):
        continued = starts_inside and probe == 0
        if not continued and buffer.find(b'"', probe, probe + step) >= 0:
            probe += step
            continue
        start, end = buffer.rfind(b'"', 0, probe) + 1, buffer.find(b'"', probe)
        end = len(buffer) if end < 0 else end
        if continued or end - start >= _RUN_BYTES_MIN:
            runs.append((start, end))
        probe = end + 1
    return runs


def _cut_between(buffer: bytes, runs: list[tuple[int, int]]) -> Iterator[memoryview]:
    view = memoryview(buffer)
    for start, end in pairwise(sorted({0, len(buffer), *(edge for run in runs for edge in run)})):
        if end - start <= CHUNK_BYTES_MIN:
            yield view[start:end]
            continue
        # Imported late: a hook usually archives less than one chunk.
        from pyfastcdc import FastCDC

        cutter = FastCDC(_CHUNK_BYTES_AVERAGE, min_size=CHUNK_BYTES_MIN, max_size=CHUNK_BYTES_MAX)
        for chunk in cutter.cut_buf(view[start:end]):
            yield view[start + chunk.offset : start + chunk.offset + chunk.length]
