"""Release 1.0, taken from this repository's history, to run beside the present code."""

import atexit
import importlib.util
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support.machine import CHECKOUT, Machine

RELEASE = "f59129e"
# The present code has no package of this name, and the released one imports nothing else of memkit.
_READERS = "memkit.projections.evidence.formats"


def _unpack(folder, *paths):
    command = ["git", "-c", "safe.directory=*", "archive", RELEASE, *paths]
    source = subprocess.run(command, cwd=CHECKOUT, env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    if source.returncode:
        pytest.skip(f"this clone lacks the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        archive.extractall(folder, filter="data")


def released(machine):
    """The same home, in which `run` and `serve` start the released program."""
    folder = machine.home.parent / "released"
    if not folder.exists():
        _unpack(folder / "memkit", "store", "projections", "tools")
        (folder / "run").write_text(
            f"#!{sys.executable}\nimport memkit.tools.main as released\n"
            f"assert released.__file__.startswith({str(folder)!r})\nreleased.main()\n"
        )
        (folder / "run").chmod(0o700)
    older = Machine(machine.home.parent)
    older.program = str(folder / "run")
    return older


@cache
def _released_registry():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    _unpack(folder, "projections/evidence/formats")
    spec = importlib.util.spec_from_file_location(
        _READERS, folder / "projections/evidence/formats/__init__.py"
    )
    sys.modules[_READERS] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_READERS}.registry")


def released_texts(origin, path, data):
    """Each text that the release reads in a file, repeats included, by its record and part."""
    registry = _released_registry()
    if origin not in registry.ORIGINS:
        return {}
    reader = registry.reader_for(origin, path)
    # It keeps a last Codex message back until the file grows.
    found = [*reader.scan([data]), getattr(getattr(reader, "state", None), "held", None)]
    return {(item.raw, text.part): text.text for item in found for text in getattr(item, "texts", ())}
