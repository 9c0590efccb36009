import pytest

from memkit.store.record import Actor
from memkit.tools.team.authoring import Editor
from support.team import Caller, example_registry


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "git@git.example:acme/shop.git")


@pytest.fixture
def agent(machine, shop):
    return Caller.owner(machine.store, shop)


@pytest.fixture
def registry(machine):
    return example_registry(machine.home / "registry")


@pytest.fixture
def editor(agent):
    return Editor(agent.store, agent.principal, Actor("Test Author"))
