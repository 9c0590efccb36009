"""Syncing with teammates whose memkit knows the repository by the id of one address alone."""

import pytest

from memkit.store.store import Store
from support.first_release import start_project
from support.inprocess import Desk
from support.journal import remember
from support.machine import Machine
from support.replicas import every_byte

SSH, HTTPS = "git@ssh.dev.azure.com:v3/acme/web/shop", "https://dev.azure.com/acme/web/_git/shop"


class Clone(Machine):
    def __init__(self, folder, url):
        super().__init__(folder)
        self.shop, self.remote = self.repository("shop", url), folder.parent / "remote"

    def record(self, title):
        return remember(self, self.shop, "decision", title)

    def sync(self):
        return self.json("sync", self.remote, cwd=self.shop)

    def titles(self):
        return sorted(event["title"] for event in Desk(self.store, self.shop).json("brief")["decisions"])


class OldClone(Clone):
    """Syncing by id, from outside the clone, looks under that id alone, as the first release does."""

    def __init__(self, folder):
        super().__init__(folder, SSH)
        self.id = start_project(self, self.shop, "ssh.dev.azure.com/v3/acme/web/shop")

    def sync(self):
        return self.json("sync", self.remote, "--project", self.id)


@pytest.fixture
def old(tmp_path):
    return OldClone(tmp_path / "old")


def test_a_newcomer_takes_the_id_that_the_remote_has(tmp_path, old):
    new = Clone(tmp_path / "new", HTTPS)
    old.record("Old")
    old.sync()
    assert new.sync()["project_id"] == old.id
    new.record("New")
    new.run("sync", cwd=new.shop)
    old.sync()
    assert old.titles() == new.titles() == ["New", "Old"]
    assert [folder.name for folder in (old.remote / "projects").iterdir()] == [str(old.id)]


def test_a_newcomer_who_recorded_first_still_meets_the_team(tmp_path, old):
    new = Clone(tmp_path / "new", HTTPS)
    for clone, title in ((old, "Old"), (new, "New")):
        clone.record(title)
        clone.sync()
    old.sync()
    assert old.titles() == new.titles() == ["New", "Old"]
    assert len(Store(new.store).project_ids()) == 1


def test_a_new_project_reaches_an_older_teammate_and_so_does_an_erasure(tmp_path, old):
    new = Clone(tmp_path / "new", SSH)
    new.record("Hire the quokka")
    assert f"copies under project {old.id}" in new.run("sync", new.remote, cwd=new.shop).stdout
    old.record("Old")
    old.sync()
    assert old.titles() == ["Hire the quokka", "Old"]
    assert "to fetch" in new.run("status", code=None).stdout

    assert b"quokka" in every_byte(new.remote)
    new.run("erase", "--text", "quokka", "--yes")
    new.run("sync", cwd=new.shop)
    assert "Old" in new.titles()
    assert b"quokka" not in every_byte(new.remote)
    new.run("purge", "--yes")
