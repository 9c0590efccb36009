"""The real Claude Code, Codex and Pi, connected by `memkit install` and driven by a scripted model."""

import json
import shlex
import shutil
import subprocess
import uuid

import pytest

from memkit.store.store import Store
from support.journal import remember
from support.own_machines import Own
from support.real_clients import PI_SETTINGS, RealClients

pytestmark = pytest.mark.full


@pytest.fixture
def clients(machine):
    return RealClients(machine)


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "https://example.invalid/team/shop.git")


def recording(event_type, title, **more):
    event = {"event_type": event_type, "title": title, "summary": title, "event_status": "confirmed"}
    return "record_project_memory", event | more | {"shared_safe": True}


def test_a_decision_travels_from_claude_code_to_codex_and_its_correction_from_pi_back(machine, clients, shop):
    machine.run("install", "--yes")
    clients.trust_codex_hooks(shop)
    session, decision = str(uuid.uuid4()), str(uuid.uuid4())

    words = "Let us keep prices in integer cents because floats drift"
    cited = {"request_id": decision, "source_refs": [{"kind": "evidence", "ref": "{locator}"}]}
    calls = [
        ("memkit_recall", {"query": "floats drift"}),
        recording("decision", "Prices are whole cents", **cited),
    ]
    claude = clients.claude(shop, words, "--session-id", session, calls=calls)
    assert "mcp__memkit__memkit_recall" in [tool["name"] for tool in claude.requests[0]["tools"]]
    assert "Search earlier agent conversations" in json.dumps(claude.requests[0]), "the skill is offered"
    assert "<memkit-memory" not in clients.claude(shop, "Thanks", "--resume", session).seen(), "its own write"

    calls = [("read_project_memory", {"request_id": decision}), ("memkit_recall", {"query": "floats drift"})]
    codex = clients.codex(shop, "What do we know about money", calls=calls)
    assert "confirmed decision: Prices are whole cents" in codex.seen(0)
    assert codex.seen(0).count(words) == 1, "the title of the last conversation"
    assert codex.seen(1).count(words) == 2, "the pinned words"
    assert codex.seen(2).count(words) > 2, "and the conversation itself"

    calls = [recording("correction", "Prices are whole mills", supersedes_id=decision)]
    pi = clients.pi(shop, "Fuel needs tenths of a cent", calls=calls)
    assert "Prices are whole cents" in pi.seen(0)
    assert "confirmed correction" in clients.pi(shop, "Thanks", "-c").seen(), "Pi's own writes cannot be told"

    resumed = clients.claude(shop, "Carry on", "--resume", session).seen()
    assert words in resumed
    assert resumed.index("Thanks") < resumed.index("confirmed correction: Prices are whole mills")
    assert f"supersedes {decision}" in resumed
    assert clients.claude(shop, "And again", "--resume", session).seen().count("<memkit-memory") == 1
    assert machine.json("recall", '"whole mills"', code=None)["candidates"] == [], "memory is not evidence"


@pytest.mark.parametrize(
    ("client", "folder"),
    [("claude", ".claude/projects"), ("codex", ".codex/sessions"), ("pi", ".pi/agent/sessions")],
)
def test_a_deleted_transcript_is_found_restored_and_resumed(machine, clients, shop, client, folder):
    machine.run("install", "--yes")
    clients.trust_codex_hooks(shop)
    ask = getattr(clients, client)
    ask(shop, "The staging gate code is tangerine-walrus")
    [transcript] = (machine.home / folder).rglob("*-*.jsonl")
    written = transcript.read_bytes()
    shutil.rmtree(machine.home / folder)

    [hit] = machine.json("recall", "tangerine-walrus")["candidates"]
    restored = machine.json("restore", hit["sessionId"])
    # A client may add a last line of bookkeeping after its last hook.
    assert written.startswith(transcript.read_bytes()) and b"Done." in transcript.read_bytes()
    change, where, _, program, *options = shlex.split(restored["command"])
    assert (change, where, program) == ("cd", str(shop), client)
    assert "tangerine-walrus" in ask(shop, "What was the code", *options).seen()


@pytest.mark.parametrize("has_hooks", [True, False])
def test_after_clear_an_event_names_the_new_conversation(machine, clients, shop, has_hooks):
    # This is also the file that an early Claude Code left, and that today's still prefers.
    clients.write(".claude/.config.json", {})
    machine.run("install", "--yes")
    if not has_hooks:
        clients.write(
            ".claude/settings.json", {"permissions": {"defaultMode": "default", "allow": ["mcp__memkit"]}}
        )
    first, _, second = clients.claude_chat(
        shop, "Hello", "/clear", "Note it", calls=[recording("decision", "A")]
    )
    store = Store(machine.store)
    [space] = map(store.project, store.project_ids())
    assert space.actor_of(list(space.records())[-1]).conversation == second != first


def test_codex_passes_a_full_brief_in_chinese_on_whole(machine, clients, shop):
    machine.run("install", "--yes")
    clients.trust_codex_hooks(shop)
    for event_type in ["decision"] * 15 + ["handoff"] * 3:
        remember(machine, shop, event_type, "价格以分为单位" * 100)
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(shop)})
    brief = json.loads(machine.run("hook", stdin=event).stdout)["hookSpecificOutput"]["additionalContext"]
    seen = clients.codex(shop, "Hello").seen()
    assert "Not shown:" in brief and json.dumps(brief.partition("\n")[2], ensure_ascii=False)[1:-1] in seen


def test_the_brief_and_the_users_rule_come_back_after_compaction(machine, clients, shop):
    def check(run, rule):
        seen = run.seen()
        assert seen.count("Prices are whole cents") == 1
        assert rule in seen.partition("before it was compacted")[2].partition("</memkit-memory>")[0]
        return seen

    machine.run("install", "--yes", "--no-last-conversation")
    remember(machine, shop, "decision", "Prices are whole cents")
    session = str(uuid.uuid4())
    clients.claude(shop, "Never use pandas", "--session-id", session)
    clients.claude(shop, "/compact", "--resume", session)
    seen = check(clients.claude(shop, "Carry on", "--resume", session), "Never use pandas")
    assert seen.count("Never use pandas") == 1, "the client itself has dropped it"

    clients.trust_codex_hooks(shop)
    clients.codex(shop, "Never use numpy")
    codex = clients.codex(shop, "Carry on", "-c", "model_auto_compact_token_limit=5", "resume", "--last")
    assert "hook: PreCompact Completed" in codex.output
    check(codex, "Never use numpy")

    always = {"reserveTokens": 199_995, "keepRecentTokens": 1}
    clients.write(".pi/agent/settings.json", PI_SETTINGS | {"compaction": always})
    clients.pi(shop, "Never use polars")
    clients.pi(shop, "A second turn", "-c")
    clients.write(".pi/agent/settings.json", PI_SETTINGS)
    assert check(clients.pi(shop, "Carry on", "-c"), "Never use polars").count("Never use polars") == 1


def test_codex_carries_on_a_claude_code_conversation_and_the_reverse(machine, clients, shop):
    def carried_on(client, *options):
        command = [machine.program, "continue", "--in", client, "--", *options]
        return clients.run(shop, *command).seen().partition("Carry on the work of conversation")[2]

    machine.run("install", "--yes")
    clients.trust_codex_hooks(shop)
    clients.claude(shop, "Fix the negative totals, and never use pandas")
    assert "never use pandas" in carried_on("codex", "exec")
    clients.codex(shop, "Refunds are negative too", "resume", "--last")
    seen = carried_on("claude-code", "-p")
    assert "held in codex" in seen and seen.index("never use pandas") < seen.index("Refunds are negative too")


def test_claude_code_resumes_on_a_second_machine_in_a_checkout_at_another_path(tmp_path):
    desk, lap = Own(tmp_path, "desk"), Own(tmp_path, "lap")
    RealClients(desk).claude(desk.shop, "The staging gate code is tangerine-walrus")
    desk.join(), lap.join()
    seen = RealClients(lap).run(lap.shop, lap.program, "continue", "--", "-p", "What was the code").seen()
    assert seen.index("tangerine-walrus") < seen.index("What was the code") and "hands over" not in seen
    lap.sync(), desk.sync()
    assert desk.found('"What was the code"') == [("What was the code", "lap")]
    assert len(desk.found("tangerine-walrus")) == 1


def test_install_then_uninstall_leaves_the_clients_settings_as_they_were(machine, clients, shop):
    ran = machine.home / "other-tool.log"
    other = {"Stop": [{"hooks": [{"type": "command", "command": f"echo ran >> {shlex.quote(str(ran))}"}]}]}
    clients.write(".claude/settings.json", {"hooks": other})
    clients.write(".codex/hooks.json", {"hooks": other})
    clients.run(shop, "claude", "mcp", "add", "--scope", "user", "other", "--", "true")
    for program in ("codex", "pi"):
        clients.run(shop, program, "mcp", "add", "other", "--", "true")
    clients.trust_codex_hooks(shop)
    folders = [
        machine.home / name for name in (".claude", ".codex", ".pi", ".agents", ".config", ".local/bin")
    ]

    def settings():
        paths = [machine.home / ".claude.json", *(path for folder in folders for path in folder.rglob("*"))]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    before = settings()
    machine.run("install", "--yes")
    subprocess.run(
        [machine.home / ".local/bin/memkit", "uninstall", "--yes"], check=True, capture_output=True
    )
    assert settings() == before

    # Once more, with the clients using and saving their settings in between.
    machine.run("install", "--yes")
    for ask in (clients.claude, clients.codex, clients.pi):
        ask(shop, "Hello")
    assert ran.read_text() == "ran\nran\n", "the other tool's hooks still run, and are still trusted"
    machine.run("uninstall", "--yes")
    after = settings()
    for name in (".claude/settings.json", ".codex/hooks.json", ".pi/agent/mcp.json"):
        assert after[machine.home / name] == before[machine.home / name]
    assert list(json.loads(after[machine.home / ".claude.json"])["mcpServers"]) == ["other"]
    assert after[machine.home / ".codex/config.toml"].startswith(before[machine.home / ".codex/config.toml"])
    assert b"mcp_servers.memkit" not in after[machine.home / ".codex/config.toml"]
