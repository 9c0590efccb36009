"""The tree in the docstring of store/errors.py is the real one."""

import ast
import builtins
import re

from memkit.store import errors
from support.machine import CHECKOUT


def test_every_public_error_is_drawn_under_its_parent():
    drawn, above = {}, {-2: "Exception"}
    for indent, name in re.findall(r"(?m)^( *)([A-Z]\w+)(?:  .*)?$", errors.__doc__):
        drawn[name], above[len(indent)] = above[len(indent) - 2], name
    files = [
        file for folder in ("store", "projections", "tools") for file in (CHECKOUT / folder).rglob("*.py")
    ]
    nodes = [node for file in files for node in ast.parse(file.read_bytes()).body]
    parents = [(n.name, ast.unparse(n.bases[0])) for n in nodes if isinstance(n, ast.ClassDef) and n.bases]
    # What derives from `BaseException` is no failure, but a way to stop.
    built_in = {name for name in dir(builtins) if name.endswith(("Error", "Exception"))} - {"BaseException"}
    defined = [(name, base) for name, base in parents if base in {*built_in, *drawn} and name[0] != "_"]
    assert sorted(defined) == sorted(drawn.items())
