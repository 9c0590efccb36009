"""The steps of the demo. Each runs the real command, so it shows exactly what a user would get."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from memkit.store.errors import MemkitError

_CLAUDE_SESSION = "5f0c2a1e-7b3d-4c8a-9e21-6d4f8a0b1c37"
_TRANSCRIPTS = {
    "claude-code.jsonl": f".claude/projects/-shop/{_CLAUDE_SESSION}.jsonl",
    "codex.jsonl": ".codex/sessions/2026/03/09/rollout-2026-03-09T14-00-00.jsonl",
    "pi.jsonl": ".pi/agent/sessions/--shop--/2026-03-16T10-00-00.jsonl",
}


class Step(NamedTuple):
    heading: str
    command: str
    output: str


def tour() -> Iterator[Step]:
    with tempfile.TemporaryDirectory(prefix="memkit-demo-") as scratch:
        home = _Home(Path(scratch).resolve())
        question = "how should we round money"
        yield home.step(
            "Search past conversations. The first run archives them", "recall", question, "-n", "2"
        )
        locator = json.loads(home.run("recall", question, "--json"))["candidates"][0]["evidenceId"]
        yield home.step("Check a hit against the transcript's bytes, and read around it", "show", locator)

        decision = ["Keep money in integer cents", "-m", "Floats lost a cent on some baskets."]
        yield home.step("Record a decision that cites those words", "record", *decision, "--cite", locator)
        event = json.loads(home.run("brief", "--json"))["recent_events"][0]["id"][:8]
        correction = ["Keep money in minor units, per currency", "-m", "Yen has no cents."]
        yield home.step(
            "Correct it later. Nothing is overwritten", "record", *correction, "--supersedes", event
        )
        yield home.step("The next agent starts from what is in force", "brief")

        if home.has_git:
            yield home.step("Ask why a line is as it is. Nobody wrote anything down", "why", "cart.py:3")

        transcript = _TRANSCRIPTS["claude-code.jsonl"]
        (home.folder / transcript).unlink()
        yield Step("Claude Code deletes a transcript after 30 days", f"rm ~/{transcript}", "")
        yield home.step("The words behind the decision are still there, archived and checked", "show", event)
        yield home.step("Every record and blob can be verified", "fsck")


class _Home:
    """A home folder of its own: the demo neither reads nor writes the user's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "shop").mkdir()
        for name, place in _TRANSCRIPTS.items():
            (folder / place).parent.mkdir(parents=True)
            (folder / place).write_text(
                _data(name).replace('"/demo/shop', json.dumps(str(folder / "shop"))[:-1]), encoding="utf-8"
            )
        (folder / "shop/cart.py").write_text(_data("cart.txt"), encoding="utf-8")
        self.has_git = shutil.which("git") is not None and self._commit()

    def _commit(self) -> bool:
        """False if git does not work, as on a Mac without its developer tools."""
        git = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]
        steps = (["init", "--initial-branch=main"], ["add", "."], ["commit", "-m", "Total a basket in cents"])
        return all(self._start([*git, *step]).returncode == 0 for step in steps)

    def step(self, heading: str, *arguments: str) -> Step:
        return Step(heading, shlex.join(["memkit", *arguments]), self.run(*arguments))

    def run(self, *arguments: str) -> str:
        done = self._start([sys.executable, "-m", "memkit.tools", *arguments])
        if done.returncode:
            raise MemkitError(f"the demo's `memkit {arguments[0]}` failed: {done.stderr.strip()}")
        return done.stdout.replace(str(self.folder), "~")

    def _start(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        return subprocess.run(
            command,
            cwd=self.folder / "shop",
            env=kept | {"HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )


def _data(name: str) -> str:
    return (resources.files(__package__) / "data" / name).read_text(encoding="utf-8")
