"""A package manager may remove the Python that memkit was set up with."""

import os
import shutil
import subprocess
import sys

from memkit.tools.clients.launcher import launcher_path, launcher_target
from support.machine import CHECKOUT

# Makes an environment that points back at it, and in which pip installs a `memkit` that says "ready".
PYTHON = r"""#!/bin/sh
case "$*" in
*"-m venv --clear"*) rm -rf "$4" && mkdir -p "$4/bin" && ln -s "$0" "$4/bin/python" && touch "$0.has-pip" ;;
*"-m pip install"*) printf '#!/bin/sh\n"%s" -c pass && echo ready\n' "$0" >"${0%/*}/memkit"
    chmod +x "${0%/*}/memkit" ;;
*"import pip"*) [ -e "$(readlink "$0").has-pip" ] ;;
esac
"""


def test_the_clone_makes_its_environment_again(machine):
    clone = machine.home / "clone"
    (clone / "ci").mkdir(parents=True)
    for name in ("memkit", "pyproject.toml", "ci/make-venv", "ci/constraints.txt"):
        shutil.copy(CHECKOUT / name, clone / name)

    def sets_up(python):
        (machine.home / python).write_text(PYTHON)
        (machine.home / python).chmod(0o755)
        env = machine.env | {"PYTHON": str(machine.home / python)}
        done = subprocess.run([clone / "memkit"], env=env, capture_output=True, text=True)
        assert done.stdout == "ready\n", done.stderr
        return "Setting up" in done.stderr

    assert sets_up("older") and not sets_up("older")
    (machine.home / "older").unlink()
    assert sets_up("newer") and not sets_up("newer")
    # Another version in the same place starts, but finds none of the environment's libraries.
    (machine.home / "newer.has-pip").unlink()
    assert sets_up("newer")


def test_the_launcher_says_what_is_gone_and_installing_again_mends_it(machine):
    machine.run("install", "--yes", "--no-capture", "--client", "pi")
    python = launcher_target(launcher_path()) / "bin/python"
    assert os.readlink(python).endswith("python{}.{}".format(*sys.version_info))
    python.unlink()
    python.symlink_to(machine.home / "removed")
    done = subprocess.run([launcher_path(), "hook"], input="{}", capture_output=True, text=True)
    # A hook that exits with 2 would block the user's prompt.
    assert done.returncode == 1 and "Run ./memkit install" in done.stderr

    # The launcher of the first release, which lacks that check, is still memkit's own.
    head, made_by, _, start = launcher_path().read_text().splitlines(keepends=True)
    launcher_path().write_text(head + made_by + start)
    machine.run("install", "--yes", "--no-capture", "--client", "pi")
    subprocess.run([launcher_path(), "--version"], check=True, capture_output=True)
