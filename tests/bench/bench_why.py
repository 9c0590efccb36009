"""How often `why` finds a commit's conversation, how long a line takes, and what its index costs.

    bench_why.py DATA [--store DIR] [--misses]

DATA holds `home` (transcripts), `repo` (a clone) and `commits.jsonl`: {commit, sessions} on each line, where
`sessions` are the ids of the conversations behind the commit, and empty for a bot's.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path


def git(repo, *words):
    return subprocess.check_output(["git", "-C", repo, *words], text=True, errors="replace")


def adds_lines(repo, commit):
    counts = [row.split("\t")[0] for row in git(repo, "show", "--numstat", "--format=", commit).splitlines()]
    return any(count not in ("0", "-") for count in counts)


def commits(store, data, show_misses):
    from memkit.tools.why.request import WhyRequest
    from memkit.tools.why.run import why

    seen = Counter()
    for label in map(json.loads, (data / "commits.jsonl").read_text().splitlines()):
        if label["sessions"] and not adds_lines(data / "repo", label["commit"]):
            continue
        result = why(store, data / "repo", WhyRequest(label["commit"]))
        named = [conversation.session_id.split(":", 2)[2] for conversation in result.conversations]
        kind = "labelled" if label["sessions"] else "bot"
        is_right = bool(named) and named[0] in label["sessions"]
        seen.update({kind: 1, f"{kind} answered": bool(named), "right": is_right})
        if named and label["sessions"]:
            level = result.conversations[0].confidence
            seen.update({level: 1, f"{level} right": is_right})
        if show_misses and (bool(named) if kind == "bot" else not is_right):
            found = [(name[:8], c.lines_matched) for name, c in zip(named, result.conversations, strict=True)]
            made = result.commits[0].made_in
            labels = [name[:8] for name in label["sessions"]]
            print(label["commit"][:10], labels, result.line_count, found, made and made.session_id[-36:][:8])

    def share(part, whole):
        return f"{seen[part]} of {seen[whole]} ({100 * seen[part] / max(1, seen[whole]):.1f}%)"

    print("labelled commits that add lines, answered:", share("labelled answered", "labelled"))
    print("answers that name a labelled conversation first:", share("right", "labelled answered"))
    print("  with high confidence:", share("high right", "high"), " medium:", share("medium right", "medium"))
    print("bots' commits answered:", share("bot answered", "bot"))


def lines(store, repo, samples=200):
    from memkit.tools.why import git as asking
    from memkit.tools.why.request import WhyRequest
    from memkit.tools.why.run import why

    start, in_git = asking.Git._start, [0.0]

    def timed(*arguments, **options):
        began = time.perf_counter()
        try:
            return start(*arguments, **options)
        finally:
            in_git[0] += time.perf_counter() - began

    asking.Git._start = timed
    counted = (row.rsplit(":", 1) for row in git(repo, "grep", "-Ic", "").splitlines())
    every_line = [(path, number) for path, count in counted for number in range(1, int(count) + 1)]
    times, found = {"own": [], "own CPU": [], "git": []}, 0
    for path, number in random.Random(1).sample(every_line, samples):
        in_git[0], began, cpu = 0.0, time.perf_counter(), time.process_time()
        found += bool(why(store, repo, WhyRequest(f"{path}:{number}")).conversations)
        times["own"].append(time.perf_counter() - began - in_git[0])
        times["own CPU"].append(time.process_time() - cpu)
        times["git"].append(in_git[0])
    print(f"{samples} random lines, {found} traced")
    for name, taken in times.items():
        cuts = statistics.quantiles(taken, n=20)
        median, p95, most = (round(1000 * seconds) for seconds in (cuts[9], cuts[18], max(taken)))
        print(f"  {name}: median {median} ms, p95 {p95}, most {most}")


def index_size(store, data):
    [file] = store.cache_path.glob("*.evidence/v-*/cache.sqlite")
    own = "SELECT name FROM sqlite_schema WHERE tbl_name = 'actions'"
    [(size,)] = sqlite3.connect(file).execute(f"SELECT sum(pgsize) FROM dbstat WHERE name IN ({own})")
    sources = sum(path.stat().st_size for path in (data / "home").rglob("*.jsonl"))
    print(f"all actions with their indexes: {size / 1e6:.1f} MB, {100 * size / sources:.2f}% of the sources")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", type=Path, help="keep the archive here, for another run")
    parser.add_argument("--misses", action="store_true", help="list the commits that go wrong")
    options = parser.parse_args()
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as home:
        clients = {"CLAUDE_CONFIG_DIR": str(data / "home/.claude"), "CODEX_HOME": str(data / "home/.codex")}
        environment = {"PATH": os.environ["PATH"], "HOME": home, **clients}
        os.environ.clear()
        os.environ.update(environment)
        from memkit.tools.api.opening import open_store
        from memkit.tools.history.refresh import Refresher

        store = open_store(options.store or Path(home, "store"))
        store.shared(Refresher).refresh()
        commits(store, data, options.misses)
        lines(store, data / "repo")
        index_size(store, data)
        store.close()


if __name__ == "__main__":
    main()
