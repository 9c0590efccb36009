"""Many HTTP clients reading and writing one project on loopback: errors, latency and the server's memory.

python tests/bench/bench_http.py [--clients N] [--seconds N]
"""

import argparse
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from memkit.store.store import Store
from memkit.tools.team.access.tokens import create_token
from support.demo_team import decision, load_registry
from support.machine import Machine
from support.serving import http_server, tool_call

WORDS = "queue cache index retry token budget schema deploy rollback latency quota shard".split()


def next_call(chance):
    reads = [
        ("get_project_brief", {"project_id": 1}),
        ("get_project_timeline", {"project_id": 1}),
        ("search_project_memory", {"project_id": 1, "query": chance.choice(WORDS)}),
        ("get_work_context", {"project": "demo"}),
        ("read_document", {"document_id": "demo-app.notes"}),
        ("search_knowledge", {"query": "queues"}),
    ]
    return chance.choice([*reads, ("record_project_memory", decision(" ".join(chance.sample(WORDS, 3))))])


def run_client(port, token, seed, deadline):
    """Each call's tool, latency and error, if any. One connection is kept, as real clients do."""
    chance, calls = random.Random(seed), []
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    while (start := time.monotonic()) < deadline:
        tool, arguments = next_call(chance)
        try:
            connection.request("POST", "/mcp", json.dumps(tool_call(1, tool, **arguments)).encode(), headers)
            result = json.load(connection.getresponse())["result"]
            error = result["content"][0]["text"] if result["isError"] else None
        except (OSError, http.client.HTTPException, KeyError, ValueError) as failure:
            error = repr(failure)
            connection.close()
        calls.append((tool, time.monotonic() - start, error))
    connection.close()
    return calls


def resident_mb(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) // 1000


def main(machine, clients, seconds):
    load_registry(machine)
    store = Store(machine.store)
    tokens = [
        create_token(store, machine.home, f"client-{number}", ["demo"], ["demo-app"], may_write=True)[0]
        for number in range(clients)
    ]
    with http_server(machine) as server, ThreadPoolExecutor(clients) as pool:
        deadline, memory = time.monotonic() + seconds, []
        running = [pool.submit(run_client, server.port, t, seed, deadline) for seed, t in enumerate(tokens)]
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(resident_mb(server.process))
        calls = [call for client in running for call in client.result()]
    errors = Counter(error for _, _, error in calls if error)
    percentiles = statistics.quantiles([latency_s * 1e3 for _, latency_s, _ in calls], n=100)
    written = sum(tool == "record_project_memory" and not error for tool, _, error in calls)
    stored = sum(record.kind == "event" for record in store.project(1).records())
    print(f"{clients} clients, {seconds} s: {len(calls):,} calls ({len(calls) / seconds:.0f} a second)")
    print(f"errors: {errors.total()} {dict(errors) or ''}")
    print(f"latency: median {percentiles[49]:.0f} ms, p95 {percentiles[94]:.0f} ms")
    print(f"events: {written:,} acknowledged, {stored:,} stored")
    print(f"server memory every {seconds / 6:.0f} s, MB: {memory}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder)
        # Tokens are made in this process, which must not read the real home either.
        os.environ.clear()
        os.environ.update(machine.env)
        os.chdir(machine.home)
        main(machine, options.clients, options.seconds)
