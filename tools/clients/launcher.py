"""The script in ~/.local/bin through which clients start memkit's own copy."""

import os
import shlex
from pathlib import Path

_HEAD = "#!/bin/sh\n# Made by `memkit install`.\n"
_NO_PYTHON = (
    "memkit: the Python that it was installed with is gone. Run ./memkit install in a clone of memkit. "
    "Your store is as it was."
)


def launcher_path() -> Path:
    return Path.home() / ".local/bin/memkit"


def launcher_text(copy: Path) -> str:
    python = shlex.quote(str(copy / "bin/python"))
    return f"{_HEAD}[ -x {python} ] || {{ echo {shlex.quote(_NO_PYTHON)} >&2; exit 1; }}\n{_start(copy)}"


def _start(copy: Path) -> str:
    # -I: clients start memkit inside a project, whose modules and PYTHONPATH must not be picked up.
    return f'exec {shlex.quote(str(copy / "bin/python"))} -I -m memkit.tools "$@"\n'


def launcher_target(path: Path) -> Path | None:
    """The copy that a launcher starts, or None if the file is not memkit's launcher."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        text = os.fsdecode(file.read(8192))
    try:
        copy = Path(shlex.split(text.removeprefix(_HEAD))[-5]).parents[1]
    except (ValueError, IndexError):
        return None
    # The second form is that of the first release.
    return copy if text in (launcher_text(copy), _HEAD + _start(copy)) else None
