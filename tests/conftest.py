import os

import pytest

from support.forking import Forker
from support.machine import Machine


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        skip = pytest.mark.skip(reason="needs real clients, servers or a browser: run ci/verify --full")
        for item in items:
            if item.get_closest_marker("full"):
                item.add_marker(skip)


@pytest.fixture(scope="session", autouse=True)
def forker(tmp_path_factory):
    Machine.forker = Forker(tmp_path_factory.mktemp("home"))
    yield
    Machine.forker.close()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A scratch home. This process gets it too, so that no test can reach the real one."""
    scratch = Machine(tmp_path / "machine")
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.home)
    return scratch
