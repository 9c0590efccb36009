"""Running memkit in a process that is forked from one which has imported its libraries already.

Importing them is more than half of a short command, and the tests run over a thousand. Each run still has a
process, an environment and a working folder of its own, and imports memkit's verb and features for itself.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

# Every command but `hook` begins by importing the first of these.
PRELOADED = """memkit.tools.faces.cli.app compileall dataclasses decimal difflib gzip hashlib pyfastcdc shlex
    importlib.metadata shutil sortedcontainers sqlite3 tantivy tomlkit tomllib unicodedata uuid venv
    zipfile"""
STREAMS = ("stdin", "stdout", "stderr")
# Forks share their parent's hash seed. With several parents, an answer that follows it still shows.
PARENTS_MIN = 3


class Forker:
    def __init__(self, home):
        self._env = {"HOME": str(home), "LANG": "C.UTF-8"}
        self._idle, self._lock = deque(), threading.Lock()

    def can_run(self, args, env):
        """Not where the start of the process itself matters: its locale, its parent, or Python's settings."""
        is_special = any(name.startswith(("PYTHON", "LC_", "LD_")) for name in env)
        return env.get("LANG") == self._env["LANG"] and not is_special and "hook" not in args

    def run(self, command, cwd, env, stdin, timeout):
        with self._lock:
            parent = self._idle.popleft() if len(self._idle) >= PARENTS_MIN else self._start()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "stdin").write_text(stdin, "utf-8")
            request = [command, os.path.abspath(cwd), env, folder, timeout]
            print(json.dumps(request, default=str), file=parent.stdin, flush=True)
            code = int(parent.stdout.readline())
            self._idle.append(parent)
            printed = (Path(folder, name).read_text("utf-8") for name in STREAMS[1:])
            return subprocess.CompletedProcess(command, code, *printed)

    def close(self):
        for parent in self._idle:
            parent.communicate()

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-P", __file__], env=self._env, cwd="/", **pipes)


def next_request():
    """Returns only in a new child."""
    with open(os.dup(0)) as requests:
        for line in requests:
            if not (child := os.fork()):
                return json.loads(line)
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.exit()


def become_memkit(command, cwd, env, folder, timeout):
    for number, name in enumerate(STREAMS):
        with open(Path(folder, name), "wb" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    signal.alarm(timeout)
    sys.argv = command
    importlib.import_module("memkit.tools.main").main()


if __name__ == "__main__":
    for module in PRELOADED.split():
        importlib.import_module(module)
    gc.freeze()
    become_memkit(*next_request())
