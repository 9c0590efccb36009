"""What differs between one installation of Claude Code and another."""

import os
import re
import shutil
from pathlib import Path

# A release that is known to have each event. One that meets an event which it does not know drops the
# whole settings file, with the user's `deny` rules.
EVENTS_SINCE = {
    "SessionStart": (1, 0, 62),
    "UserPromptSubmit": (1, 0, 53),
    "Stop": (1, 0, 38),
    "PreCompact": (1, 0, 48),
    "SessionEnd": (1, 0, 85),
}
_WAIT_S = 20


def legacy_settings(folder: Path) -> Path | None:
    """While this file exists, Claude Code reads it in place of `.claude.json`."""
    return folder / ".config.json" if os.path.exists(folder / ".config.json") else None


def find_program(folder: Path) -> str | None:
    """Its installers may leave it off PATH. Editors and the desktop app keep a current one of their own."""
    places = [*os.get_exec_path(), str(Path.home() / ".local/bin"), str(folder / "local")]
    return shutil.which("claude", path=os.pathsep.join(filter(os.path.isabs, places)))


def unknown_events(program: str) -> list[str] | None:
    """The events of memkit's that this program is too old for. None if it does not say its version."""
    import subprocess
    import tempfile

    # An old version saves its settings at every start, and a plan must change nothing.
    with tempfile.TemporaryDirectory(prefix="memkit-", ignore_cleanup_errors=True) as scratch:
        try:
            said = subprocess.run(
                [program, "--version"],
                env=os.environ | {"CLAUDE_CONFIG_DIR": scratch},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_WAIT_S,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return None
    found = re.search(rb"(?m)^(\d+)\.(\d+)\.(\d+)", said)
    if found is None:
        return None
    return [event for event, since in EVENTS_SINCE.items() if tuple(map(int, found.groups())) < since]
