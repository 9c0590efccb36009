"""Fails unless memkit's pinned libraries install on both kinds of Mac without a compiler."""

import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
MACHINES = ("x86_64", "arm64")
# The newest that ci/make-venv looks for. A Mac's Python comes from Homebrew, and is recent.
PYTHON = "3.14"


def for_mac(lines: list[str], machine: str) -> list[str]:
    """pip judges markers by the machine that it runs on, whatever --platform says."""
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    requirements = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return [str(r).partition(";")[0] for r in requirements if not r.marker or r.marker.evaluate(mac)]


def fault_on(machine: str) -> str:
    wanted = for_mac(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["s3"], machine)
    pins = for_mac((ROOT / "ci/constraints.txt").read_text().splitlines(), machine)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pins").write_text("\n".join(pins))
        command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--only-binary", ":all:"]
        command += ["--platform", f"macosx_13_0_{machine}", "--python-version", PYTHON]
        command += ["--target", scratch, "--constraint", f"{scratch}/pins", *wanted]
        done = subprocess.run(command, capture_output=True, text=True)
    errors = [line for line in done.stderr.splitlines() if not line.startswith("WARNING")]
    return "\n".join([f"macOS on {machine}, Python {PYTHON}:", *errors]) if done.returncode else ""


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        sys.exit("\n".join(filter(None, pool.map(fault_on, MACHINES))) or None)
