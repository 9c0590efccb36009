"""Listing 20 of 10,000 conversations, and reading a digest, in a running server."""

import random
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.history import START
from support.machine import Machine
from support.serving import piped
from support.work import Work

with tempfile.TemporaryDirectory() as folder:
    machine, sessions = Machine(folder), []
    for number in range(10_000):
        work = Work(machine, f"/src/p{number % 40}", f"b{number % 7}", start=START + timedelta(hours=number))
        for turn in range(6):
            work.user(f"Change {number} {turn}").edit(f"src/f{turn}.py").command("make").assistant("Done.")
        sessions.append(work.commit(f"{number:07x}", "Change").session)
    machine.run("capture")
    calls = {
        "list 20": lambda: {"limit": 20},
        "list 20 of a project and branch": lambda: {"limit": 20, "project": "p3", "branch": "b2"},
        "a digest and its dialogue": lambda: {"session_id": random.choice(sessions)},
    }
    with piped(machine, "serve") as server:
        server.initialize()
        for name, arguments in calls.items():
            times = []
            for _ in range(61):
                started = time.perf_counter()
                assert not server.call("memkit_sessions", **arguments())["isError"]
                times.append(1000 * (time.perf_counter() - started))
            median, p95 = statistics.median(times[1:]), statistics.quantiles(times[1:], n=20)[-1]
            print(f"{name}: median {median:.0f} ms, p95 {p95:.0f} ms")
