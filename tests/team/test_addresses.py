"""One repository is one project, by whatever address it was cloned."""

import json
import os
import subprocess

import pytest

from memkit.projections.identity import canonical_identity, spellings
from memkit.store.store import Store
from memkit.tools.common.project_ids import locate, place_of
from memkit.tools.common.repository import find_repository, identity_of_url
from support.first_release import start_project
from support.journal import remember
from support.machine import CHECKOUT
from support.team import Caller, titles

AZURE_SSH, AZURE_HTTPS = "git@ssh.dev.azure.com:v3/acme/web/shop", "https://dev.azure.com/acme/web/_git/shop"
GITHUB = "origin:github.com/acme/shop"
SAME = {
    "dev.azure.com/acme/web%20site/_git/shop": [
        "https://acme@dev.azure.com/acme/Web%20Site/_git/Shop",
        "git@ssh.dev.azure.com:v3/acme/Web%20Site/Shop",
        "ssh://acme@vs-ssh.visualstudio.com:22/v3/acme/Web%20Site/Shop",
        "https://acme.visualstudio.com/DefaultCollection/Web%20Site/_git/Shop",
        "https://acme.visualstudio.com/Web%20Site/_git/Shop/",
    ],
    "dev.azure.com/acme/shop/_git/shop": [
        "https://dev.azure.com/acme/_git/shop",
        "git@ssh.dev.azure.com:v3/acme/shop/shop",
        "https://acme.visualstudio.com/DefaultCollection/_git/shop",
    ],
    "code.example/web/shop": [
        "ssh://git@code.example:7999/web/shop.git",
        "https://dev@code.example:8443/scm/WEB/shop.git",
        "https://code.example/bitbucket/scm/web/shop.git",
    ],
    "code.example/~dev/shop": ["ssh://git@code.example/~dev/shop.git", "https://code.example/scm/~dev/shop"],
    "github.com/acme/shop": [
        "ssh://git@ssh.github.com:443/acme/shop.git",
        "https://www.github.com/acme/shop",
    ],
    "gitlab.com/acme/web/shop": ["ssh://git@altssh.gitlab.com:443/acme/web/shop.git"],
    "bitbucket.org/acme/shop": ["ssh://git@altssh.bitbucket.org:443/acme/shop.git"],
    # These only look like one of the above.
    "gitlab.com/scm/web/shop": ["https://gitlab.com/scm/web/shop.git"],
    "gitlab.example/scm/web/shop": ["git@gitlab.example:scm/web/shop.git"],
    "code.example/scm/shop": ["https://code.example/scm/shop"],
    "code.example/pub/scm/web/shop": ["https://code.example/pub/scm/web/shop"],
}


def write(machine, name, text):
    (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
    (machine.home / name).write_text(text)


def decisions(machine, folder):
    return titles(Caller.owner(machine.store, folder).brief()["decisions"])


@pytest.mark.parametrize("address", SAME)
def test_each_form_of_an_address_has_the_same_identities_and_id(machine, address):
    clones = [machine.repository(str(number), url) for number, url in enumerate(SAME[address])]
    stored = {find_repository(clone).identity for clone in clones}
    assert {identity_of_url(url) for url in SAME[address]} == {f"origin:{address}"}
    assert set(map(canonical_identity, stored)) == {f"origin:{address}"}
    assert set(map(canonical_identity, spellings(f"origin:{address}"))) == {f"origin:{address}"}
    for clone in clones:
        identities = find_repository(clone).identities
        assert identities[0] == f"origin:{address}" and stored <= set(identities)
    assert len({place_of(Store(machine.store), clone).project_id for clone in clones}) == 1


def test_a_folder_or_nothing_is_no_address():
    assert [identity_of_url(url) for url in ("", "/srv/shop.git", "../shop", "a:\0")] == [None] * 4
    assert canonical_identity("commit:abc") == "commit:abc"


def test_a_clone_by_file_url_is_the_project_of_its_source(machine):
    source = machine.repository("source", AZURE_SSH)
    remember(machine, source, "decision", "Shared")
    assert decisions(machine, machine.repository("clone", source.as_uri())) == ["Shared"]


@pytest.mark.parametrize(
    "file", ["system", ".gitconfig", ".config/git/config", "included", "conditional", "clone/.git/local"]
)
def test_instead_of_is_followed_from_every_file_that_git_reads(machine, monkeypatch, file):
    clone = machine.repository("clone", "work:shop.git")
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(machine.home / "system"))
    write(
        machine, ".gitconfig", '[include]\npath = included\n[includeIf "gitdir:~/clone/"]path=~/conditional'
    )
    machine.git(clone, "config", "include.path", "local")
    rules = '[URL "git@github.com:acme/"] # ours\r\n\tInsteadOf = "work:" ; short\r\n'
    write(machine, file, f'\ufeff{rules}[url "git@wrong.example:"]\n insteadOf = w\n pushInsteadOf = work:s')
    repository = find_repository(clone)
    assert (repository.identity, repository.identities[0]) == ("origin:work/shop", GITHUB)
    other = find_repository(machine.repository("other", "https://github.com/acme/shop"))
    is_for_all = file not in ("conditional", "clone/.git/local")
    assert ("origin:work/shop" in other.identities) == (identity_of_url("work:shop") == GITHUB) == is_for_all


def test_ssh_aliases_are_read_as_ssh_reads_them(machine):
    write(
        machine, ".ssh/conf.d/work", 'host=Hub github.com-work\r\n  HOSTNAME "ssh.github.com" # port 443\r\n'
    )
    write(
        machine,
        ".ssh/config",
        "Include conf.d/* missing\n"
        "Host hub\n HostName second.example\n"
        "Host *.lab !own.lab\n HostName %h.example\n"
        "Match host matched\n HostName github.com\n"
        'Match exec "touch ran"\n HostName wrong.example\n'
        "Host git.example\n HostName 192.0.2.7\n"
        "Host tunnel\n HostName localhost\n"
        "Host looping\n Include config\n",
    )
    expected = {
        "git@hub:acme/shop": GITHUB,
        "ssh://git@github.com-work/acme/shop.git": GITHUB,
        "matched:acme/shop": GITHUB,
        "https://hub/acme/shop": "origin:hub/acme/shop",
        "git@a.lab:shop": "origin:a.lab.example/shop",
        "git@own.lab:shop": "origin:own.lab/shop",
        "git@git.example:shop": "origin:git.example/shop",
        "git@tunnel:shop": "origin:tunnel/shop",
    }
    assert {url: identity_of_url(url) for url in expected} == expected
    plain = find_repository(machine.repository("plain", "https://github.com/acme/shop"))
    assert {"origin:hub/acme/shop", "origin:github.com-work/acme/shop"} < set(plain.identities)
    assert not (machine.home / "ran").exists()


def test_usual_settings_start_no_process_and_a_mirror_changes_no_identity(machine, monkeypatch):
    write(machine, ".gitconfig", '[url "https://mirror.example/"]\ninsteadOf = https://github.com/\n')
    write(machine, ".ssh/config", "Host hub\nHostName github.com\n")
    urls = ["https://github.com/acme/shop", "hub:acme/shop"]
    clones = [machine.repository(str(number), url) for number, url in enumerate(urls)]
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("a process was started"))
    found = [find_repository(clone) for clone in clones]
    assert [(repository.identities[0], repository.branch) for repository in found] == [(GITHUB, "main")] * 2


@pytest.mark.parametrize(
    ("url", "address", "other_url"),
    [
        (AZURE_SSH, "ssh.dev.azure.com/v3/acme/web/shop", AZURE_HTTPS),
        ("https://git.example/scm/web/shop", "git.example/scm/web/shop", "ssh://git.example:7999/web/shop"),
        ("git@hub:acme/shop", "hub/acme/shop", "https://github.com/acme/shop"),
    ],
)
def test_a_project_of_the_first_release_keeps_its_id_and_other_clones_find_it(
    machine, url, address, other_url
):
    write(machine, ".ssh/config", "Host hub\nHostName github.com\n")
    clone, other = machine.repository("clone", url), machine.repository("other", other_url)
    project_id, store = start_project(machine, clone, address), Store(machine.store)
    assert place_of(store, other).project_id == project_id
    remember(machine, clone, "decision", "First")
    remember(machine, other, "decision", "Second")
    assert decisions(machine, clone) == decisions(machine, other) == ["Second", "First"]
    assert store.project_ids() == [project_id]
    for identity in (find_repository(folder).identity for folder in (clone, other)):
        assert locate(store, machine.home / "gone", identity).project_id == project_id


def test_two_projects_of_one_repository_both_stay_until_they_are_joined(machine):
    ssh, https = machine.repository("ssh", AZURE_SSH), machine.repository("https", AZURE_HTTPS)
    start_project(machine, ssh, "ssh.dev.azure.com/v3/acme/web/shop")
    https_id = start_project(machine, https, "dev.azure.com/acme/web/_git/shop")
    for clone in (ssh, https):
        remember(machine, clone, "decision", clone.name)
    assert [decisions(machine, clone) for clone in (ssh, https)] == [["ssh"], ["https"]]
    assert f"`memkit project link {https_id}`" in Caller.owner(machine.store, ssh).brief()["warnings"][0]

    machine.run("project", "link", https_id, cwd=ssh)
    for brief in (Caller.owner(machine.store, clone).brief() for clone in (ssh, https)):
        assert (titles(brief["decisions"]), brief["warnings"]) == (["https", "ssh"], [])
    machine.run("project", "unlink", cwd=ssh)
    assert [decisions(machine, clone) for clone in (ssh, https)] == [["ssh"], ["https", "ssh"]]


def test_a_conversation_in_an_aliased_clone_can_be_cited_in_the_first_event(machine):
    write(machine, ".ssh/config", "Host hub\nHostName github.com\n")
    clone = machine.repository("clone", "git@hub:acme/shop")
    line = {"type": "user", "uuid": "u", "cwd": str(clone), "message": {"role": "user", "content": "quokka"}}
    write(machine, ".claude/projects/-clone/one.jsonl", json.dumps(line) + "\n")
    [hit] = machine.json("recall", "quokka")["candidates"]
    remember(
        machine, clone, "decision", "Cited", source_refs=[{"kind": "evidence", "ref": hit["evidenceId"]}]
    )
    assert decisions(machine, machine.repository("other", "https://github.com/acme/shop")) == ["Cited"]


def test_a_branch_that_git_cannot_name_is_no_branch(machine):
    clone = machine.repository("clone", AZURE_HTTPS)
    (clone / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")
    assert find_repository(clone).branch is None


@pytest.mark.full
def test_in_a_reftable_repository_each_branch_has_its_own_handoff(machine, monkeypatch):
    machine.env["PATH"] = f"{CHECKOUT}/.venv/tools/git/bin{os.pathsep}{machine.env['PATH']}"
    machine.env["GIT_DEFAULT_REF_FORMAT"] = "reftable"
    monkeypatch.setenv("PATH", machine.env["PATH"])
    clone, tree = machine.repository("clone", AZURE_HTTPS), machine.home / "tree"
    assert (clone / ".git/reftable").is_dir(), "run ci/setup/git"
    machine.git(clone, "worktree", "add", "-b", "feature/search", tree)
    for folder in (clone, tree):
        remember(machine, folder, "handoff", f"Left in the {folder.name}")
    for folder, branch in ((clone, "main"), (tree, "feature/search")):
        event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(folder)})
        text = json.loads(machine.run("hook", stdin=event).stdout)["hookSpecificOutput"]["additionalContext"]
        line = text.partition("Handoff on this branch:\n")[2].splitlines()[0]
        assert f"Left in the {folder.name}" in line and branch in line
    machine.git(clone, "switch", "--detach")
    assert find_repository(clone).branch is None
