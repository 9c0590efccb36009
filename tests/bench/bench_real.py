"""Capture, recall, start-up, sync and erasure on real conversations, in turn with release 1.0.

    bench_real.py DATA [--rounds N] [--mooncite 'node dist/cli.js'] [--only talk,recall,start,sync,erase]

DATA holds `home` (transcripts) and `commits.jsonl`: {subject, sessions} on each line. A subject is a query,
and a hit is right if it is from one of its sessions, so the transcripts should not quote the subjects.
Linux only: memory and processor time come from /proc.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.history import Chat
from support.machine import MEMKIT, Machine
from support.own_machines import PASSPHRASE
from support.released import released
from support.serving import piped, request

NOW, FIRST, PEER = "memkit", "1.0", "Mooncite"


class Program:
    def __init__(self, name, folder, data, command=None):
        self.name, self.machine = name, Machine(folder)
        if data:
            shutil.copytree(data / "home", self.machine.home, copy_function=os.link, dirs_exist_ok=True)
        self.command = command or [released(self.machine).program if name == FIRST else MEMKIT]
        self.state = self.machine.home / ".local"
        self.tool = "mooncite_recall" if name == PEER else "memkit_recall"

    def start(self, *args):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*self.command, *args], env=self.machine.env, cwd=self.machine.home, **quiet)

    def seconds(self, *args):
        started = time.perf_counter()
        assert self.start(*args).wait() == 0, args
        return time.perf_counter() - started

    def serve(self):
        return piped(self.machine, "serve", program=self.command)

    def forget(self):
        shutil.rmtree(self.state, ignore_errors=True)
        os.sync()


def peaks_mb(process):
    """Of it and each of its children, until it has ended."""
    peaks = {}
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        with suppress(OSError, IndexError):
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in (process.pid, *(int(child) for file in lists for child in file.read_text().split())):
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
        time.sleep(0.05)
    return list(peaks.values())


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def capture(program, data):
    program.forget()
    started = time.perf_counter()
    process = program.start("rebuild" if program.name == PEER else "capture")
    peaks = peaks_mb(process)
    yield "first capture, s", time.perf_counter() - started
    ticks = list(map(int, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    assert process.wait() == 0
    yield "  processor time, s", sum(ticks) / os.sysconf("SC_CLK_TCK")
    yield "  of it in the parent, %", 100 * sum(ticks[:2]) / sum(ticks)
    yield "  peak memory of all processes, MB", sum(peaks)
    yield "  store, % of the sources", 100 * folder_bytes(program.state) / folder_bytes(data / "home")


def talk(program, data):
    if program.name == NOW:
        program.forget()
        started = time.perf_counter()
        with program.serve() as server:
            server.initialize()

            def warnings():
                time.sleep(0.2)
                return " ".join(server.call(program.tool, query="zq")["structuredContent"]["warnings"])

            while "older ones may be missing" in warnings():
                pass
            yield "until every prompt and reply is searchable, s", time.perf_counter() - started
            while "Capture is" in warnings():
                pass


def recall(program, data):
    labels = map(json.loads, (data / "commits.jsonl").read_text().splitlines())
    queries = [label for label in labels if label["sessions"] and len(label["subject"]) > 15]
    times, places = [], []
    with program.serve() as server:
        server.initialize()
        server.call(program.tool, query="warm up")
        for label in queries:
            started = time.perf_counter()
            result = server.call(program.tool, query=label["subject"])["structuredContent"]
            times.append(1000 * (time.perf_counter() - started))
            sessions = [hit["sessionId"][-36:] for hit in result["candidates"]]
            places.append(next((n for n, name in enumerate(sessions) if name in label["sessions"]), 5))
    yield f"recall of {len(queries)} queries, median ms", statistics.median(times)
    yield "  95th percentile, ms", statistics.quantiles(times, n=20)[-1]
    yield from ((f"  hit@{n}, %", 100 * sum(at < n for at in places) / len(places)) for n in (1, 5))


def start(program, data):
    for _ in range(5):
        started = time.perf_counter()
        with program.serve() as server:
            server.initialize()
            server.ask(request(1, "tools/list"))
            yield "server start to tool list, ms", 1000 * (time.perf_counter() - started)


def erase(program, data):
    if program.name != PEER:
        chosen = sorted((program.machine.home / ".claude/projects").glob("*/*.jsonl"), key=os.path.getsize)
        file, word = chosen[len(chosen) // 2], f"word{os.urandom(6).hex()}"
        line = {"type": "user", "uuid": word[::-1], "sessionId": file.stem}
        # The sources are shared through hard links, so this one gets a copy of its own.
        content = file.read_bytes()
        file.unlink()
        file.write_bytes(content + json.dumps(line | {"message": {"content": word}}).encode() + b"\n")
        program.seconds("capture")
        yield "rebuild, s", program.seconds("rebuild")
        yield "erasing a word, s", program.seconds("erase", "--text", word, "--yes")
        yield "  the next recall, s", program.seconds("recall", "checkpoint")


def sync(program, data):
    if program.name != NOW:
        return
    with tempfile.TemporaryDirectory() as folder:
        other, remote = Program(NOW, Path(folder, "other"), None), Path(folder, "remote")
        # Its record has the lowest clock there is, so to the first machine it is older than all of its own.
        Chat(other.machine).user("Held on the laptop")
        other.seconds("capture")
        for own, verb in ((program, "push"), (other, "pull")):
            own.machine.env["MEMKIT_PASSPHRASE"] = PASSPHRASE
            started = time.perf_counter()
            process = own.start("sync", "--history", remote)
            peaks = peaks_mb(process)
            yield f"first {verb}, s", time.perf_counter() - started
            assert process.wait() == 0
            yield f"  peak memory of the {verb}, MB", sum(peaks)
        yield "  indexing what was pulled, s", other.seconds("capture")
        yield (
            "  remote, % of the archive",
            100 * folder_bytes(remote) / folder_bytes(program.machine.store / "history"),
        )
        builds = list(program.machine.store.glob("cache/*evidence/v-*"))
        program.seconds("sync", "--history")
        yield "  recall once older records have come, s", program.seconds("recall", "laptop")
        assert builds == list(program.machine.store.glob("cache/*evidence/v-*")), "it was rebuilt"
        yield "  requests of an idle sync", program.machine.json("sync", "--history")["traffic"]["requests"]
        program.seconds("sync", "--history", "--forget")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mooncite", type=shlex.split)
    parser.add_argument("--only", default="talk,recall,start,sync,erase")
    options, figures = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    steps = [step for step in (talk, recall, start, sync, erase) if step.__name__ in options.only.split(",")]
    with tempfile.TemporaryDirectory() as scratch:
        programs = [Program(name, Path(scratch, name), options.data) for name in (NOW, FIRST)]
        if options.mooncite:
            programs.append(Program(PEER, Path(scratch, PEER), options.data, options.mooncite))
        for step in [capture, *steps] * options.rounds:
            for program in programs:
                for name, value in step(program, options.data):
                    figures[name][program.name].append(value)
    print(f"{f'medians of {options.rounds} rounds':50}", *(f"{program.name:>9}" for program in programs))
    for name, found in figures.items():
        cells = (f"{statistics.median(found[p.name]):9.1f}" if found[p.name] else " " * 9 for p in programs)
        print(f"{name:50}", *cells)


if __name__ == "__main__":
    main()
