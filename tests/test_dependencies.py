"""A library that is installed only because another needs it can vanish in any upgrade."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.machine import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def imported(folders):
    """The top-level modules that the folders' files import, wherever in a file they do."""
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*.py")]
    names = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"memkit"}


@pytest.mark.parametrize(
    ("folders", "extras"), [(["store", "projections", "tools"], ["s3"]), (["tests", "ci"], ["s3", "dev"])]
)
def test_every_imported_distribution_is_declared(folders, extras):
    lines = PROJECT["dependencies"] + [x for extra in extras for x in PROJECT["optional-dependencies"][extra]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    own = {path.stem for folder in ("tests", "tests/bench") for path in (CHECKOUT / folder).iterdir()}
    providers, modules = packages_distributions(), imported(folders) - own
    assert "msgspec" in modules
    assert [m for m in modules if declared.isdisjoint(map(canonicalize_name, providers.get(m, ())))] == []
