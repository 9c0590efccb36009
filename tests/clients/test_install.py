"""install, disable and uninstall, on settings files as people have them."""

import errno
import json
import os
import pty
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from memkit.store.disk import Disk
from memkit.store.errors import MemkitError
from memkit.tools.clients import jsonc, plans
from memkit.tools.clients.status import registration_states
from support.machine import CHECKOUT, MEMKIT

OTHER_HOOK = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "other-tool stop"}]}]}}'
SETTINGS = {
    ".claude.json": '{\n  "numStartups": 3,\n  "mcpServers": {\n    "other": {"command": "x"}\n  }\n}',
    ".claude/settings.json": OTHER_HOOK,
    ".codex/config.toml": '# mine\r\nmodel = "x"  # fast\r\n\r\n[mcp_servers.other]\r\ncommand = "y"\r\n',
    ".codex/hooks.json": OTHER_HOOK,
    ".pi/agent/settings.json": "{}",
    ".omp/agent/mcp.json": '{"mcpServers": {}}\n',
    ".gemini/settings.json": '\ufeff{\n\t// dark, please\n\t"theme": "dark"\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  "share": "disabled", // never\n}\n',
    ".copilot/mcp-config.json": '{"mcpServers": {"other": {"type": "local", "command": "x"}}}',
    ".qwen/settings.json": OTHER_HOOK,
    ".cline/data/settings/cline_mcp_settings.json": '{\n  "mcpServers": {}\n}',
}
ALL = ["claudeCode", "codex", "pi", "omp", "gemini", "opencode", "copilotCli", "qwen", "cline"]


@pytest.fixture
def home(machine):
    for name, text in SETTINGS.items():
        write(machine.home / name, text)
    return machine.home


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def read(path):
    return tomllib.loads(path.read_text()) if path.suffix == ".toml" else jsonc.load(path.read_text())


def tree(home, *, but=(".local/share",)):
    """Every name under the home, with its mode and content. memkit's copy counts as one name."""
    found = {}
    for parent, folders, files in os.walk(home):
        paths = {os.path.relpath(f"{parent}/{name}", home): Path(parent, name) for name in folders + files}
        found |= {name: path for name, path in paths.items() if name not in (*but, ".local")}
        skipped = (*but, ".local/lib")
        folders[:] = [name for name in folders if os.path.relpath(f"{parent}/{name}", home) not in skipped]
    return {
        name: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for name, path in found.items()
    }


def settings_tree(home):
    return tree(home, but=(".local",))


def connect(machine, *options, **more):
    return machine.json("install", "--yes", "--no-capture", *options, **more)


def states(machine):
    return registration_states(machine.store)


def test_install_then_uninstall_leaves_the_home_as_it_was_and_keeps_the_data(machine, home):
    (home / "dotfiles").mkdir()
    (home / ".gemini/settings.json").rename(home / "dotfiles/gemini.json")
    (home / ".gemini/settings.json").symlink_to("../dotfiles/gemini.json")
    (home / ".claude.json").chmod(0o640)
    before = tree(home)

    assert connect(machine)["registrations"] == dict.fromkeys(ALL, "exact")
    launcher = home / ".local/bin/memkit"
    arguments = ["--store", str(machine.store), "serve", "--results", "text"]
    assert read(home / ".codex/config.toml")["mcp_servers"]["memkit"] == {
        "command": str(launcher),
        "args": arguments,
    }
    assert read(home / "dotfiles/gemini.json")["mcpServers"]["memkit"]["args"] == arguments
    assert list(read(home / ".claude/settings.json")) == ["hooks"], "no permission may be granted"
    assert "hooks" not in read(home / ".codex/config.toml"), "no hook may be trusted"
    installed = settings_tree(home)
    assert connect(machine)["outcome"] == "already_installed"
    assert settings_tree(home) == installed

    subprocess.run([launcher, "uninstall", "--yes"], check=True, capture_output=True)
    assert tree(home) == before
    assert (machine.store / "FORMAT").exists()


def test_nothing_is_written_without_agreement(machine, home):
    machine.add_samples()
    before = tree(home, but=())
    shown = machine.run("install", "--dry-run").stdout
    assert "~/.codex/config.toml: mcp_servers.memkit" in shown
    assert "/home/dev/src/shop" in shown
    assert "--yes" in machine.run("install", code=2).stderr
    assert tree(home, but=()) == before
    assert not (home / ".local/bin").exists()


def test_a_project_chosen_at_the_prompt_is_never_archived_and_the_rest_is_searchable(machine):
    machine.add_program()
    machine.add_samples()
    listed = machine.run("install", "--dry-run").stdout.splitlines()
    number = next(line.split()[0] for line in listed if "/home/dev/src/shop (" in line)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"99\n{number}\ny\n".encode())
    done = subprocess.run([MEMKIT, "install"], stdin=terminal, capture_output=True, text=True, timeout=300)
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 0, done.stderr
    assert "trust memkit's hooks" in done.stdout
    shutil.rmtree(machine.home / ".claude/projects")
    assert machine.run("restore", "2cb2dffa").returncode == 0
    assert "no archived conversation" in machine.run("restore", "11111111", code=2).stderr


def test_a_foreign_entry_or_an_unreadable_file_stops_only_that_client(machine, home):
    write(home / ".codex/config.toml", '[mcp_servers.memkit]\ncommand = "uvx"\nargs = ["memkit"]\n')
    write(home / ".gemini/settings.json", '{"theme": }')
    write(home / ".agents/skills/memkit/SKILL.md", "My own.")
    (home / ".omp/agent/mcp.json").chmod(0o444)
    before = tree(home)
    done = machine.run("install", "--yes", "--no-capture", "--json", code=1)
    refused = {"codex": "conflict", "gemini": "unavailable", "omp": "unavailable"}
    assert json.loads(done.stdout)["registrations"] == dict.fromkeys(ALL, "exact") | refused
    assert "settings.json is not valid JSON" in done.stderr
    after = tree(home)
    untouched = [name for name in after if name.startswith((".codex", ".gemini", ".omp", ".agents"))]
    assert {name: after[name] for name in untouched} == {name: before[name] for name in untouched}
    machine.run("uninstall", "--yes")
    assert tree(home) == before


def test_a_name_that_is_taken_in_a_clients_other_form_is_a_conflict(machine):
    taken = {
        ".config/opencode/opencode.json": {"mcp": {"servers": {"memkit": {"command": ["x"]}}}},
        ".cline/data/settings/cline_mcp_settings.json": {"mcpServers": {"memkit": {"transport": {}}}},
        ".copilot/hooks/memkit.json": {"version": 1, "hooks": {}},
    }
    for name, settings in taken.items():
        write(machine.home / name, json.dumps(settings))
    found = connect(machine, code=1)["registrations"]
    assert [key for key in ALL if found[key] == "conflict"] == ["opencode", "copilotCli", "cline"]
    assert "mcp.servers.memkit in" in states(machine)["opencode"].diagnosis
    assert {name: read(machine.home / name) for name in taken} == taken


def test_a_foreign_launcher_is_refused(machine, home):
    write(home / ".local/bin/memkit", "#!/bin/sh\necho another memkit\n")
    before = tree(home, but=())
    assert "was not made by `memkit install`" in machine.run("install", "--yes", code=1).stderr
    machine.run("uninstall", "--yes")
    assert tree(home, but=()) == before


def test_the_clients_own_overrides_are_honoured_and_passed_on(machine):
    names = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"]
    names += ["COPILOT_HOME", "QWEN_HOME", "CLINE_DIR"]
    env = {name: str(machine.home / "it's elsewhere" / name) for name in names}
    clients = ["claude-code", "codex", "pi", "omp", "gemini", "opencode", "copilot-cli", "qwen", "cline"]
    result = connect(machine, *(f"--client={name}" for name in clients), env=env)
    assert result["registrations"] == dict.fromkeys(ALL, "exact")
    elsewhere = machine.home / "it's elsewhere"
    assert sorted(os.listdir(machine.home)) == [".agents", ".local", "it's elsewhere"]
    assert read(elsewhere / "CODEX_HOME/config.toml")["mcp_servers"]["memkit"]["env"] == env
    assert read(elsewhere / "PI_CODING_AGENT_DIR/mcp.json")["mcpServers"]["memkit"]["exposure"] == "direct"
    [group] = read(elsewhere / "CLAUDE_CONFIG_DIR/settings.json")["hooks"]["Stop"]
    subprocess.run(group["hooks"][0]["command"], shell=True, input=b"{}", check=True)
    machine.run("uninstall", "--yes", env={"XDG_CONFIG_HOME": env["XDG_CONFIG_HOME"]})
    assert tree(machine.home) == {}


def test_an_upgrade_keeps_positions_and_what_the_user_tuned(machine, home):
    machine.add_program()
    connect(machine)
    with (home / ".codex/config.toml").open("a", newline="") as config:
        config.write("tool_timeout_sec = 90\r\n")
    hooks = read(home / ".codex/hooks.json")
    hooks["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "later"}]})
    write(home / ".codex/hooks.json", json.dumps(hooks))

    moved = {"MEMKIT_STORE": str(home / "moved")}
    assert connect(machine, env=moved)["registrations"] == dict.fromkeys(ALL, "exact")
    entry = read(home / ".codex/config.toml")["mcp_servers"]["memkit"]
    assert (entry["args"][1], entry["tool_timeout_sec"]) == (str(home / "moved"), 90)
    commands = [group["hooks"][0]["command"] for group in read(home / ".codex/hooks.json")["hooks"]["Stop"]]
    assert commands == ["other-tool stop", f"{home}/.local/bin/memkit --store {home}/moved hook", "later"]
    assert states(machine)["codex"][1:] == (
        "conflict",
        "It uses the store ~/moved. `memkit install` would switch it to this one.",
    )
    machine.run("disable", "--yes")
    assert (home / ".codex/config.toml").read_bytes().decode() == SETTINGS[".codex/config.toml"]


def test_disable_keeps_the_program_and_what_other_clients_share(machine, home):
    machine.add_program()
    connect(machine)
    result = machine.json("disable", "--client", "pi", "--yes")
    assert result["registrations"] == dict.fromkeys(ALL, "exact") | {"pi": "missing"}
    assert os.listdir(home / ".pi/agent") == ["settings.json"]
    assert (home / ".agents/skills/memkit/SKILL.md").exists()
    machine.run("disable", code=2)
    machine.run("disable", "--yes")
    assert not (home / ".agents").exists()
    assert (home / ".local/bin/memkit").exists()


def test_uninstall_keeps_the_program_while_an_edited_entry_still_starts_it(machine, home):
    machine.add_program()
    connect(machine)
    file = home / ".pi/agent/mcp.json"
    file.write_text(edited := file.read_text().replace('"text"', '"text", "--profile", "team"'))
    assert "was edited and still starts memkit" in machine.run("uninstall", "--yes", code=1).stdout
    assert file.read_text() == edited
    assert (home / ".local/bin/memkit").exists()
    file.unlink()
    machine.run("uninstall", "--yes")
    assert not (home / ".local/bin").exists()


def test_without_its_ledger_uninstall_breaks_no_client_and_install_takes_the_entries_over(machine, home):
    machine.add_program()
    connect(machine, "--client", "claude-code")
    (home / ".config/memkit/clients.json").unlink()
    assert "no record of adding it" in machine.run("uninstall", "--yes", code=1).stdout
    assert states(machine)["claudeCode"].state == "exact"
    connect(machine, "--client", "claude-code")
    machine.run("uninstall", "--yes")
    assert list(read(home / ".claude.json")["mcpServers"]) == ["other"]


def test_a_broken_registration_is_diagnosed_and_install_repairs_it(machine, home):
    machine.add_program()
    assert {state.state for state in states(machine).values()} == {"missing"}
    connect(machine)
    assert "trust them" in states(machine)["codex"].diagnosis
    write(home / ".claude/settings.json", OTHER_HOOK)
    shutil.rmtree(home / ".local/lib/memkit")
    found = states(machine)
    assert found["claudeCode"].state == found["pi"].state == "missing"
    assert "hooks.SessionStart in ~/.claude/settings.json" in found["claudeCode"].diagnosis
    assert "bin/python is gone" in found["pi"].diagnosis
    assert connect(machine)["registrations"] == dict.fromkeys(ALL, "exact")


class FailingDisk(Disk):
    def __init__(self, failing, error):
        self.left, self.error = failing, error

    def rename(self, old, new):
        self.left -= 1
        if self.left == 0:
            raise self.error
        super().rename(old, new)


@pytest.mark.parametrize("failing", [1, 8, 15])
def test_a_failure_at_any_step_rolls_everything_back(machine, home, failing):
    before = tree(home, but=())
    with pytest.raises(OSError, match="full"):
        plans.apply_install(
            plans.plan_install(machine.store), FailingDisk(failing, OSError(errno.ENOSPC, "full"))
        )
    assert tree(home, but=()) == before


def test_settings_saved_by_a_client_in_the_meantime_are_not_overwritten(machine, home):
    plan = plans.plan_install(machine.store)
    write(home / ".gemini/settings.json", '{"theme": "light"}')
    before = tree(home, but=())
    with pytest.raises(MemkitError, match="changed by another program"):
        plans.apply_install(plan, Disk())
    assert tree(home, but=()) == before


def test_the_installed_program_outlives_its_clone_and_a_newer_clone_replaces_it(machine, home):
    clone = home / "clone"
    for name in ("store", "projections", "tools"):
        shutil.copytree(CHECKOUT / name, clone / "memkit" / name)
    for version in ("7.0.0", "7.0.10", "7.0.200"):
        write(clone / "memkit/tools/__init__.py", f'VERSION = "{version}"\n')
        command = [sys.executable, "-m", "memkit.tools", "install", "--yes", "--no-capture"]
        subprocess.run(command, cwd=clone, check=True, capture_output=True)
    shutil.rmtree(clone)
    assert len(os.listdir(home / ".local/lib/memkit")) == 2, "the previous copy stays for running servers"
    # A project's own modules must not be picked up.
    write(home / "project/click.py", "raise SystemExit('hijacked')")
    options = {"cwd": home / "project", "env": machine.env | {"PYTHONPATH": "."}, "text": True}
    assert subprocess.check_output([home / ".local/bin/memkit", "--version"], **options) == "memkit 7.0.200\n"
    [copy] = home.glob(".local/lib/memkit/7.0.200-*")
    subprocess.run([copy / "bin/python", "-I", "-c", "from memkit import open_store"], check=True)


def test_a_memkit_that_a_package_manager_keeps_is_registered_where_it_is(machine, home):
    machine.run("install", "--client", "pi", "--yes", "--no-capture")
    # memkit's own copy is laid out as pipx would lay it out, but for the script.
    environment = next((home / ".local/lib/memkit").iterdir()).rename(home / "pipx")
    machine.run("uninstall", "--yes")
    script = environment / "bin/memkit"
    write(script, f"#!{environment}/bin/python\nfrom memkit.tools.main import main\nmain()\n")
    script.chmod(0o755)
    write(next(environment.glob("lib/*/site-packages/agent_memkit-*")) / "RECORD", "../../../bin/memkit,,\n")
    link = home / ".local/bin/memkit"
    link.parent.mkdir()
    link.symlink_to(script)
    before = settings_tree(home)
    subprocess.run([link, "install", "--yes", "--no-capture"], check=True, capture_output=True)
    assert read(home / ".pi/agent/mcp.json")["mcpServers"]["memkit"]["command"] == str(link)
    assert not (home / ".local/lib").exists()
    subprocess.run([link, "uninstall", "--yes"], check=True, capture_output=True)
    assert link.exists() and settings_tree(home) == before


def test_mooncites_folders_are_adopted_unless_declined(machine):
    machine.add_program()
    (machine.home / "exports").mkdir()
    sources = [{"origin": "chatgpt", "root": str(machine.home / name)} for name in ("exports", "gone")]
    write(machine.home / ".config/mooncite/sources.json", json.dumps({"version": 1, "sources": sources}))
    connect(machine, "--no-adopt")
    assert machine.json("source", "list")["configured"] == []
    assert "gone is not a folder" in machine.run("install", "--yes").stderr
    assert machine.json("source", "list")["configured"] == sources[:1]
