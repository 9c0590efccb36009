"""Running verbs and tools in this process, for tests that run hundreds. A crash is raised."""

import json
import sys
from contextlib import chdir
from typing import NamedTuple
from unittest import mock

from click.testing import CliRunner

from memkit.store.store import Store
from memkit.tools.faces.cli import app
from memkit.tools.faces.mcp.profiles import owner_offers
from memkit.tools.faces.mcp.spec import Call


class Done(NamedTuple):
    code: int
    stdout: str
    stderr: str


class Desk:
    """One store, used from one folder. Nothing is shared between calls, as between processes."""

    def __init__(self, store_path, folder):
        self.store_path, self.folder = store_path, folder

    def run(self, *args, code=0):
        """Escape sequences are kept, as for a terminal."""
        argv = ["memkit", "--store", str(self.store_path), *map(str, args)]
        with (
            chdir(self.folder),
            mock.patch.object(sys, "argv", argv),
            CliRunner().isolation(color=True) as out,
        ):
            try:
                app.run()
            except SystemExit as ending:
                exit_code = ending.code or 0
            sys.stdout.flush()
            sys.stderr.flush()
            done = Done(exit_code, out[0].getvalue().decode(), out[1].getvalue().decode())
        assert code in (None, done.code), f"{args}: {done}"
        return done

    def json(self, *args, **options):
        text = self.run(*args, "--json", **options).stdout
        return [json.loads(line) for line in text.splitlines()] if args[0] == "log" else json.loads(text)

    def reply(self, tool, **arguments):
        with chdir(self.folder):
            return owner_offers(Store(self.store_path), "all", False)[tool].run(Call(arguments, "tests"))

    def call(self, tool, **arguments):
        reply = self.reply(tool, **arguments)
        assert not reply.is_error, reply.text
        return json.loads(json.dumps(reply.result))

    def ask(self, case):
        return self.json(*case["verb"]) if "verb" in case else self.call(case["tool"], **case["arguments"])
