"""Parsing speed of the transcript readers: bench_formats.py HOME, a folder from make_history.py."""

import sys
import time
from functools import partial
from pathlib import Path

from memkit.projections.formats.registry import origin_named, reader_for

ROOTS = {"claude-code": ".claude", "codex": ".codex", "pi": ".pi"}
CHUNK_BYTES = 256 * 1024


def main(home, step=1):
    for origin, root in ROOTS.items():
        size = scanning = naming = 0
        for path in sorted(Path(home, root).rglob("*.jsonl"))[:: int(step)]:
            with path.open("rb") as file:
                chunks = list(iter(partial(file.read, CHUNK_BYTES), b""))
            size += sum(map(len, chunks))
            start = time.process_time()
            for _ in reader_for(origin, path.name).scan(chunks):
                pass
            middle = time.process_time()
            for chunk in chunks:
                origin_named(origin).folders_named(chunk)
            scanning += middle - start
            naming += time.process_time() - middle
        megabytes = size / 1e6
        print(f"{origin}: {megabytes:.0f} MB; per CPU second, scan {megabytes / scanning:.0f} MB", end="")
        print(f", folders_named {megabytes / naming:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
