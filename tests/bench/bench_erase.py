"""What checking and erasing cost on a large history, and what an erasure adds to later captures.

    python tests/bench/bench_erase.py HOME_MADE_BY_MAKE_HISTORY

The home is only read; the store is made in a temporary folder.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from memkit.store.erasure.masking import mask_again
from memkit.store.store import Store
from memkit.tools.admin.erase.run import erase, preview_target
from memkit.tools.admin.erase.targets import Conversation, ExactText
from memkit.tools.admin.fsck import FsckRequest, check_store
from memkit.tools.capture.live import capture_all


@contextmanager
def timed(label, byte_count):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:34} {wall:6.2f} s wall {cpu:6.2f} s CPU {byte_count / cpu / 1e6:6.0f} MB per CPU second")


def main(home, scratch):
    os.environ.clear()
    os.environ.update(HOME=str(home), XDG_CONFIG_HOME=str(scratch / "config"), PATH="/usr/bin:/bin")
    store = Store(scratch / "store")
    files = sorted(home.glob(".*/**/*.jsonl"))
    total = sum(file.stat().st_size for file in files)
    print(f"{len(files):,} files, {total / 1e6:.0f} MB")
    capture_all(store)
    with timed("fsck", total):
        assert check_store(store, FsckRequest()).ok
    first, second, *_ = sorted(home.glob(".claude/projects/*/*-*-*.jsonl"))
    sample = [file.read_bytes() for file in files[:: max(1, len(files) // 50)]]
    for label, target in (("text", ExactText(first.stem)), ("conversation", Conversation(second.stem))):
        with timed(f"erase a {label}", total):
            assert erase(store, preview_target(store, target)).transcripts
        with timed(f"mask again, after a {label}", sum(map(len, sample))):
            for content in sample:
                list(mask_again(store.history.erasures().marks, [content]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
