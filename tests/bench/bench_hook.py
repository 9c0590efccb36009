"""How long a client waits for `memkit hook`, from starting the installed command to its exit."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from memkit.store.record import Actor
from memkit.store.store import Store
from support.journal import record_as
from support.machine import Machine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1000, help="events in the project")
    parser.add_argument("--transcript-mb", type=int, default=10)
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Machine(folder), options)


def measure(machine, options):
    shop = machine.repository("shop", "https://example.invalid/team/shop.git")
    store, session = Store(machine.store), str(uuid.uuid4())
    transcript = machine.home / f".claude/projects/-shop/{session}.jsonl"
    transcript.parent.mkdir(parents=True)

    def decide():
        words = f"Choice {uuid.uuid4()} was made because of several things that were measured. " * 3
        event = {"event_type": "decision", "title": words[:43], "summary": words, "shared_safe": True}
        record_as(Actor("Bench"), store, shop, event | {"source_refs": [{"kind": "ci", "ref": "1"}]})

    def talk(lines=20):
        with transcript.open("a") as file:
            for _ in range(lines):
                message = {"role": "user", "content": " ".join(uuid.uuid4().hex for _ in range(25))}
                line = {"type": "user", "uuid": str(uuid.uuid4()), "cwd": str(shop), "message": message}
                print(json.dumps(line), file=file)

    for _ in range(options.events):
        decide()
    talk(options.transcript_mb * 1000)
    machine.run("install", "--yes")
    settings = json.loads((machine.home / ".claude/settings.json").read_text())
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]

    print(f"{options.events} events, a {options.transcript_mb} MB transcript, {options.runs} runs each")
    for label, name, before, injects in [
        ("start: the brief", "SessionStart", None, True),
        ("prompt: nothing new", "UserPromptSubmit", None, False),
        ("prompt: one new event", "UserPromptSubmit", decide, True),
        ("stop: 20 kB gained", "Stop", talk, False),
        ("before compaction: 20 kB gained", "PreCompact", talk, False),
        ("end: nothing gained", "SessionEnd", None, False),
    ]:
        event = {"hook_event_name": name, "session_id": session, "cwd": str(shop), "source": "startup"}
        stdin, times = json.dumps(event | {"transcript_path": str(transcript)}).encode(), []
        cpu_times = []
        for _ in range(options.runs):
            if before:
                before()
            start, cpu_start = time.perf_counter(), children_cpu_s()
            done = subprocess.run(command, shell=True, input=stdin, env=machine.env, capture_output=True)
            times.append((time.perf_counter() - start) * 1000)
            cpu_times.append((children_cpu_s() - cpu_start) * 1000)
            assert (done.returncode, done.stderr, bool(done.stdout)) == (0, b"", injects), done
        wall, cpu = statistics.median(times), statistics.median(cpu_times)
        print(f"{label:<34}median {wall:4.0f} ms   slowest {max(times):4.0f} ms   CPU {cpu:4.0f} ms")


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
