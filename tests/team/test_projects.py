import shutil

from memkit.store.record import Actor
from memkit.tools.team import authoring, linking
from memkit.tools.team.registry import load_registry
from support.team import Caller, titles


def decisions(machine, folder):
    return titles(Caller.owner(machine.store, folder).brief()["decisions"])


def test_reads_work_before_the_first_write_and_create_nothing(machine, agent):
    project = agent.brief()["project"]
    assert (project["name"], project["repository"]) == ("shop", "acme/shop")
    assert agent.timeline(project_id="shop")["events"] == agent.found("anything") == []
    assert agent.call("get_work_context")["status"] == "ok"
    assert not machine.store.exists()
    assert agent.record(project_id=project["id"])["project"] == project["id"] < 2**48


def test_clones_worktrees_and_subfolders_are_one_project(machine, shop, agent):
    agent.record("Shared")
    machine.git(shop, "worktree", "add", "-b", "feature", machine.home / "tree")
    (shop / "src").mkdir()
    clone = machine.repository("elsewhere", "https://someone@git.example/Acme/shop")
    assert [decisions(machine, f) for f in (machine.home / "tree", shop / "src", clone)] == [["Shared"]] * 3
    assert (
        Caller.owner(machine.store, machine.home / "tree").record(event_type="handoff")["branch"] == "feature"
    )


def test_unrelated_folders_of_one_name_are_separate_projects(machine):
    folders = [
        machine.repository("one/app"),
        machine.repository("two/app"),
        machine.home / "a/app",
        machine.home / "b/app",
    ]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        Caller.owner(machine.store, folder).record(folder.parent.name)
    assert [decisions(machine, folder) for folder in folders] == [["one"], ["two"], ["a"], ["b"]]
    # A backup restored on another machine still knows the folder.
    assert titles(Caller.owner(machine.store, folders[2], replica="f" * 16).brief()["decisions"]) == ["a"]


def test_a_folder_keeps_its_project_as_it_gains_a_commit_and_a_remote(machine):
    folder = machine.home / "notes"
    folder.mkdir()
    agent = Caller.owner(machine.store, folder)
    agent.record("1")
    machine.git(folder, "init")
    machine.git(folder, "commit", "--allow-empty", "-m", "First")
    agent.record("2")
    machine.git(folder, "remote", "add", "origin", "git@git.example:acme/notes")
    agent.record("3")
    assert decisions(machine, machine.repository("clone", "git@git.example:acme/notes")) == ["3", "2", "1"]


def test_another_repository_at_the_same_path_starts_empty(machine):
    folder = machine.repository("app")
    Caller.owner(machine.store, folder).record("Old")
    shutil.rmtree(folder)
    machine.repository("other", "git@git.example:acme/other").rename(folder)
    assert decisions(machine, folder) == []


def test_after_a_rename_the_brief_says_how_to_link_and_linking_joins_both_histories(
    machine, shop, agent, editor
):
    old = agent.record("Before")
    machine.git(shop, "remote", "set-url", "origin", "git@git.example:acme/store.git")
    wrong = agent.record("After, wrong")
    right = agent.correct(wrong, "After")
    (shop / "guide.md").write_text("Text")
    authoring.add(editor, shop / "guide.md", {})
    assert f"memkit project link {old['project']}" in agent.brief()["warnings"][0]

    assert "Copied 2 events and 1 document" in machine.run("project", "link", "shop", cwd=shop).stdout
    brief = agent.brief()
    assert (brief["decisions"], brief["warnings"]) == ([right, old], [])
    assert agent.call("get_work_context")["reference_documents"][0]["id"] == "guide"
    assert linking.link(agent.store, shop, "shop", Actor()).events_copied == 0
    rows = machine.json("project", "list", cwd=shop)["projects"]
    assert [(r["events"], r["current"], r["joined_to"]) for r in rows] == [
        (3, True, None),
        (2, False, old["project"]),
    ]
    assert linking.unlink(agent.store, shop, Actor()).id == right["project"]


def test_mending_a_wrong_link_copies_nothing_of_the_other_team(shop, agent, registry):
    load_registry(agent.store, registry, Actor())
    agent.record("Of the other team", project_id=2)
    linking.link(agent.store, shop, "other", Actor())
    assert not linking.link(agent.store, shop, "demo", Actor()).joined
    assert (agent.brief()["project"]["id"], agent.brief()["decisions"]) == (1, [])


def test_a_repository_that_a_registry_names_is_told_how_to_use_that_project(machine, agent, registry):
    load_registry(agent.store, registry, Actor())
    clone = Caller.owner(machine.store, machine.repository("demo", "git@git.example:example-org/demo"))
    assert "memkit project link 1" in clone.brief()["warnings"][0]
    assert clone.brief(project_id="demo")["project"]["id"] == 1
