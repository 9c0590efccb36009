"""Each conflict names its sides, and their commands work as they are printed."""

import html
import re
import shlex

import pytest

from support.team import numbered, titles
from support.teammates import Teammate
from support.viewer import viewer


@pytest.fixture
def ann(tmp_path):
    return Teammate(tmp_path, "ann")


@pytest.fixture
def bob(tmp_path):
    return Teammate(tmp_path, "bob")


def sync(*people):
    return [person.run("sync", person.home.parents[1] / "remote") for person in people][-1]


def command_for(title, author, text):
    return re.search(rf'"{title}" by {author} \(.*\): `(memkit .*)`', text)[1]


def paste(person, command):
    """Outside the repository, as from a browser into any terminal."""
    person.run(*shlex.split(command)[1:], cwd=person.home)


def fork(ann, bob):
    first = ann.json("record", "Indent somehow")["event"]["id"]
    sync(ann, bob)
    second = ann.json("record", "Tabs at first", "--supersedes", first)["event"]["id"]
    ann.run("record", "Tabs", "--supersedes", second)
    bob.run("record", "Spaces", "--supersedes", first)


def one_id(ann, bob):
    ann.run("record", "Tabs", "--id", numbered(1))
    bob.run("record", "Spaces", "--id", numbered(1))


def documents(ann, bob):
    for person, heading in ((ann, "Tabs"), (bob, "Spaces")):
        (person.shop / "style.md").write_text(f"# {heading}\n")
        person.run("doc", "add", "style.md")


@pytest.mark.parametrize(
    ("disagree", "kept"), [(fork, "Tabs"), (one_id, "Tabs"), (one_id, "Spaces"), (documents, "Spaces")]
)
def test_a_pasted_command_leaves_only_the_winner(ann, bob, disagree, kept):
    disagree(ann, bob)
    synced = sync(ann, bob)
    printed = synced.stdout + synced.stderr
    commands = {"Tabs": command_for("Tabs", "ann", printed), "Spaces": command_for("Spaces", "bob", printed)}
    assert printed.count("Conflict:") == 1
    with viewer(bob, bob.shop) as running:
        places = [html.unescape(running.open("/").html), bob.run("brief").stdout]
    assert all(command in text for command in commands.values() for text in places)

    paste(bob, commands[kept])
    sync(bob, ann)
    brief = ann.json("brief")
    assert (brief["conflict_count"], brief["warnings"]) == (0, [])
    if disagree is documents:
        assert ann.run("doc", "list").stdout.split()[-1] == kept
    else:
        assert titles(brief["decisions"]) == titles(brief["recent_events"]) == [kept]


def test_settling_in_opposite_ways_is_a_conflict_and_loses_no_decision(ann, bob):
    fork(ann, bob)
    sync(ann, bob, ann)
    listed = ann.run("project", "conflicts").stdout
    paste(ann, command_for("Tabs", "ann", listed))
    paste(bob, command_for("Spaces", "bob", listed))
    sync(ann, bob)
    printed = bob.run("brief").stdout
    assert "so none is in force" in printed
    paste(bob, command_for("Tabs", "ann", printed))
    brief = bob.json("brief")
    assert (titles(brief["decisions"]), brief["conflict_count"]) == (["Tabs"], 0)
