"""Release 1.0, taken from this repository's history, to run beside the present code."""

import io
import subprocess
import sys
import tarfile

import pytest

from support.machine import CHECKOUT, Machine

RELEASE = "f59129e"


def released(machine):
    """The same home, in which `run` and `serve` start the released program."""
    folder = machine.home.parent / "released"
    if not folder.exists():
        command = ["git", "-c", "safe.directory=*", "archive", RELEASE, "store", "projections", "tools"]
        source = subprocess.run(command, cwd=CHECKOUT, env=machine.env, capture_output=True)
        if source.returncode:
            pytest.skip(f"this clone lacks the commit {RELEASE}")
        with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
            archive.extractall(folder / "memkit", filter="data")
        (folder / "run").write_text(
            f"#!{sys.executable}\nimport memkit.tools.main as released\n"
            f"assert released.__file__.startswith({str(folder)!r})\nreleased.main()\n"
        )
        (folder / "run").chmod(0o700)
    older = Machine(machine.home.parent)
    older.program = str(folder / "run")
    return older
