"""Installing beside an old Claude Code, or the files that one left."""

import json

import pytest

from memkit.tools.clients.plans import plan_install
from memkit.tools.clients.status import registration_states
from memkit.tools.clients.wording import plan_lines

ALL = ["SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd"]


def put_claude(machine, said, folder=".local/bin"):
    """Like the real one of 2025, it saves its settings whenever it is started."""
    program = machine.home / folder / "claude"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f'#!/bin/sh\necho {{}} >"${{CLAUDE_CONFIG_DIR:-$HOME}}/.claude.json"\necho "{said}"\n')
    program.chmod(0o755)


def connect(machine):
    return machine.run("install", "--yes", "--no-capture", "--client", "claude-code").stdout


@pytest.mark.parametrize(
    ("version", "events"),
    [("0.2.126", []), ("1.0.45", ["Stop"]), ("1.0.60", ALL[1:4]), ("1.0.84", ALL[:4]), ("1.0.100", ALL)],
)
def test_only_the_events_that_its_version_knows_are_planned(machine, version, events):
    put_claude(machine, f"{version} (Claude Code)", ".claude/local")
    plan = plan_install(machine.store)
    assert [change.part.keys[-1] for change in plan.changes if change.part.kind == "hook"] == events
    assert not (machine.home / ".claude.json").exists(), "asking changes nothing"


def test_a_program_that_gives_no_version_is_named(machine):
    put_claude(machine, "node: not found")
    assert (
        "claude --version` gave no version"
        in list(plan_lines(plan_install(machine.store, ["claude-code"])))[-1]
    )


def test_installing_again_follows_the_version_both_ways(machine):
    machine.add_program()
    for version, events in (("2.1.0", ALL), ("1.0.60", ALL[1:4]), ("2.1.0", ALL)):
        put_claude(machine, f"{version} (Claude Code)")
        shown = connect(machine)
        assert set(json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]) == set(events)
        assert ("too old for these hooks: SessionEnd, SessionStart" in shown) == (events != ALL)


def test_the_server_goes_into_a_legacy_settings_file_while_that_exists(machine):
    machine.add_program()
    usual, legacy = machine.home / ".claude.json", machine.home / ".claude/.config.json"
    connect(machine)
    legacy.write_text(before := '{"numStartups": 3}')
    state = registration_states(machine.store)["claudeCode"]
    assert state.state == "missing" and "~/.claude/.config.json" in state.diagnosis
    connect(machine)
    assert list(json.loads(legacy.read_text())["mcpServers"]) == ["memkit"] and not usual.exists()
    assert registration_states(machine.store)["claudeCode"].state == "exact"
    machine.run("uninstall", "--yes")
    assert legacy.read_text() == before
