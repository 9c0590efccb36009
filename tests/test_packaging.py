"""The package, installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.machine import CHECKOUT, OUTER_ENV

pytestmark = pytest.mark.full


def pip(python, *arguments):
    constraints = ["--constraint", CHECKOUT / "ci/constraints.txt"]
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, *arguments, "--quiet", *constraints],
        env=OUTER_ENV,
        check=True,
    )


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_runs_away_from_the_checkout(machine, way):
    clone, venv = machine.home / "clone", machine.home / "venv"
    leave_out = shutil.ignore_patterns(".*", "tests", "ci", "build", "*.egg-info", "__pycache__")
    shutil.copytree(CHECKOUT, clone, ignore=leave_out)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    if way == "wheel":
        pip(venv / "bin/python", "wheel", "--no-deps", "--wheel-dir", machine.home, clone)
        pip(venv / "bin/python", "install", "--no-compile", *machine.home.glob("agent_memkit-*.whl"))
    else:
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            machine.git(clone, *arguments)
        pip(venv / "bin/python", "install", "--no-compile", "--no-deps", f"git+file://{clone}")
        # The wheel shows that the declared libraries are enough, so this borrows the checkout's.
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(clone)

    demo = subprocess.run([venv / "bin/memkit", "demo"], env=machine.env, capture_output=True, text=True)
    assert demo.returncode == 0 and "archived" in demo.stdout, demo.stderr
    assert not any((packages / name).exists() for name in ("store", "projections", "tools", "tests"))
    for folder in ("store", "projections", "tools"):
        shipped = {
            p.relative_to(CHECKOUT)
            for p in (CHECKOUT / folder).rglob("*")
            if p.is_file() and p.suffix != ".pyc"
        }
        assert [path for path in shipped if not (packages / "memkit" / path).exists()] == []

    (machine.home / "use.py").write_text(
        "from memkit import open_store\nopen_store().brief().decisions[0].titel\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin/python", "use.py"]
    checked, ran = (
        subprocess.run(command, env=machine.env, capture_output=True, text=True)
        for command in (mypy, [venv / "bin/python", "use.py"])
    )
    assert '"Event" has no attribute "titel"' in checked.stdout and "Found 1 error" in checked.stdout
    assert "IndexError" in ran.stderr
