"""A scratch home in which the real `memkit` runs with a clean environment."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
SAMPLES = CHECKOUT / "tests" / "samples"
MEMKIT = str(Path(sys.executable).parent / "memkit")
# Taken before any test cleans the environment: installers need its proxy and certificate settings.
OUTER_ENV = dict(os.environ)


@cache
def _copy_name():
    from memkit.tools.clients.program import planned_copy

    return planned_copy().name


class Machine:
    # The tests set a `Forker` here. Benchmarks do not, since they measure the start of a process too.
    forker = None

    def __init__(self, folder):
        self.home = Path(folder).resolve() / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.store = self.home / ".local/share/memkit/store"
        self.program = MEMKIT
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "MEMKIT_DEBUG": "1"}

    def add_samples(self):
        shutil.copytree(SAMPLES / "home", self.home, dirs_exist_ok=True)

    def add_program(self):
        """Stands in for the copy of memkit that `install` would make, which takes it seconds."""
        python = self.home / ".local/lib/memkit" / _copy_name() / "bin/python"
        python.parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o755)

    def run(self, *args, code=0, cwd=None, env=None, stdin=""):
        """Run `memkit ARGS` and check its exit code, unless `code` is None."""
        command, cwd, env = [self.program, *map(str, args)], cwd or self.home, self.env | (env or {})
        if self.program == MEMKIT and self.forker and self.forker.can_run(args, env):
            done = self.forker.run(command, cwd, env, stdin, timeout=300)
        else:
            done = subprocess.run(
                command, cwd=cwd, env=env, input=stdin, capture_output=True, encoding="utf-8", timeout=300
            )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def git(self, folder, *args):
        identity = ["-c", "user.name=Test Author", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *map(str, args)]
        done = subprocess.run(command, cwd=folder, env=self.env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def repository(self, name, origin=None):
        """Make a git repository with one commit under the home."""
        folder = self.home / name
        folder.mkdir(parents=True)
        self.git(folder, "init", "--initial-branch=main")
        self.git(folder, "commit", "--allow-empty", "-m", f"Start {name}")
        if origin:
            self.git(folder, "remote", "add", "origin", origin)
        return folder

    @asynccontextmanager
    async def serve(self, *args, cwd=None, env=None):
        """Start `memkit serve ARGS` and yield the SDK's initialised client session."""
        from mcp import ClientSession, StdioServerParameters, stdio_client

        server = StdioServerParameters(
            command=self.program,
            args=["serve", *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.home,
        )
        with (self.home.parent / "serve.log").open("a") as log:
            async with stdio_client(server, errlog=log) as streams, ClientSession(*streams) as session:
                await session.initialize()
                yield session
