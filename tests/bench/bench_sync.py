"""Requests and bytes of a sync, with many replicas and many events.

    python tests/bench/bench_sync.py [--replicas 50] [--events 100000]

The remote is a folder; requests are counted as S3 would bill them. Each writer has a store of its own
and sends its events in bursts, all at once before any has seen the others'. Only the two replicas that
are measured then fetch everything, since fifty full copies would measure nothing more.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
import uuid
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from memkit.projections.cache import discard_caches
from memkit.store import event
from memkit.store.blobs import hash_of
from memkit.store.erasure import erasing
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.sync.operations import sync_project
from memkit.tools.sync.remotes import connect
from support.simulated_disk import UnflushedDisk

BURST = 50
rng = random.Random(1)
WORDS = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 10))) for _ in range(5000)]


def words(count):
    return " ".join(WORDS[int(len(WORDS) * rng.random() ** 3)] for _ in range(count))


def write(store, count):
    with store.project(1).write(Actor(store.replica)) as writer:
        for _ in range(count):
            name = str(uuid.UUID(int=rng.getrandbits(128), version=4))
            body = event.Body(name, "app", words(6), words(25), words(80), [event.SourceRef("git", "abc")])
            fields = (name, 1, event.key_of("app"), "decision", "confirmed", "2026-01-01T00:00:00+00:00")
            header = event.Header(*fields, payload_hash="")
            digest = event.canonical_hash(event.payload_of(header, body))
            event.add_event(writer, replace(header, payload_hash=digest), body, [])
        return writer.commit()


def replica(folder, name, disk=None):
    return Store(folder / name, disk, replica=hash_of(name.encode())[:16])


def fill(folder, remote, name, events):
    store, own = replica(folder, name, UnflushedDisk()), folder / f"remote-{name}"
    connect(store, str(own), prepare=True)
    for start in range(0, events, BURST):
        write(store, min(BURST, events - start))
        sync_project(store, 1, str(own))
    for path in own.glob("projects/1/*/*"):
        target = remote / path.relative_to(own)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    shutil.rmtree(store.path)


def measure(label, store, remote):
    started = time.perf_counter()
    report = sync_project(store, 1, str(remote))
    seconds, traffic = time.perf_counter() - started, report.traffic
    assert (report.ahead, report.behind, report.problems) == (0, 0, [])
    print(
        f"| {label} | {report.pulled + report.pushed:,} | {traffic.requests:,} | {traffic.bytes_sent:,} "
        f"| {traffic.bytes_received:,} | {seconds:.3f} |",
        flush=True,
    )


def main(folder, replicas, events):
    remote, ann, bob = folder / "remote", replica(folder, "ann"), replica(folder, "bob")
    connect(ann, str(remote), prepare=True)
    for number in range(replicas - 2):
        fill(folder, remote, f"writer{number}", len(range(number, events, replicas - 2)))
    sizes = [path.stat().st_size for path in remote.glob("projects/1/*/*")]
    print(f"{replicas} replicas, {events:,} events: {len(sizes):,} objects, {sum(sizes):,} bytes\n")
    print("| Sync | Records | Requests | Bytes sent | Bytes received | Seconds |\n|---|--:|--:|--:|--:|--:|")
    measure("First, on a new machine", ann, remote)
    sync_project(bob, 1, str(remote))
    measure("Idle", ann, remote)
    for label, count in (("1 event, joining every head", 1), ("1 event", 1), ("100 events", 100)):
        records = write(ann, count)
        measure(f"Send {label}", ann, remote)
        measure("Fetch that", bob, remote)
    with ann.project(1).write(Actor("ann")) as writer:
        erasing.erase(ann, [(writer, erasing.Redactions(whole={records[0].blobs[0]}))], discard_caches)
    measure("Send an erasure of 1 event", ann, remote)
    measure("Fetch that", bob, remote)
    measure("Idle again", bob, remote)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=50)
    parser.add_argument("--events", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Nothing of the real home is read.
        os.environ.update(HOME=scratch, XDG_CONFIG_HOME=scratch)
        main(Path(scratch), options.replicas, options.events)
