"""Copilot CLI, Qwen Code, Cline and Claude Cowork, from their files to an answer."""

import json
import shutil

import pytest

from support.erasing import holding
from support.history import Chat, call, excerpts, recalled, states
from support.learned import Learner
from support.more_clients import MORE_SAMPLES, SESSIONS, TRANSCRIPTS, add_more_samples
from support.opencode import OpenCode
from support.released import released

pytestmark = pytest.mark.anyio

EXPECTED = [json.loads(line) for line in (MORE_SAMPLES / "expected.jsonl").read_bytes().splitlines()]
COWORK = ".config/Claude/local-agent-mode-sessions/org/account"


@pytest.fixture(autouse=True)
def samples(machine):
    add_more_samples(machine)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def change(path, **fields):
    put(path, json.loads(path.read_text()) | fields)


def cline_card(machine):
    return (machine.home / TRANSCRIPTS["cline"]).with_name(f"{SESSIONS['cline']}.json")


def copilot_card(machine):
    return (machine.home / TRANSCRIPTS["copilot-cli"]).with_name("workspace.yaml")


def cowork(machine, name, words, **card):
    chat = Chat(machine, "/sessions/calm-heron", root=f"{COWORK}/{name}/.claude/projects").user(words)
    put(machine.home / COWORK / f"{name}.json", {"cliSessionId": chat.session, "cwd": chat.folder} | card)
    return chat


async def test_every_expected_phrase_is_found_once_in_its_project_and_verified_and_no_echo_is(machine):
    async with machine.serve() as session:
        for wanted in EXPECTED:
            found = await call(
                session, "recall", query=wanted["phrase"], project="/home/dev/src/shop", limit=20
            )
            hits = [hit for hit in found["candidates"] if wanted["phrase"] in hit["excerpt"]]
            if wanted.get("echo"):
                assert hits == [], wanted
                continue
            channel = (
                "reasoning" if wanted.get("thinking") else "tool_call" if wanted.get("tool_call") else None
            )
            [hit, *others] = [
                h for h in hits if h["role"] == wanted["role"] and channel in (None, h["channel"])
            ]
            assert not others or wanted["role"] == "tool", wanted
            assert hit["sourceOrigin"] == wanted["origin"] and hit["sessionId"].endswith(
                SESSIONS[wanted["origin"]]
            )
            assert (await call(session, "inspect", evidence_id=hit["evidenceId"]))["outcome"] == "verified"
        assert (await call(session, "status"))["outcome"] == "ready"


@pytest.mark.parametrize("added", [False, True], ids=["found", "the whole folder added"])
def test_no_credential_beside_or_inside_these_stores_is_archived(machine, added):
    home, secret = machine.home, "planted-credential"
    record = json.dumps({"type": "user.message", "messages": [], "parts": [], "token": secret})
    for name in (
        ".copilot/config.json",
        ".copilot/mcp-config.json",
        f".copilot/session-state/{SESSIONS['copilot-cli']}/files/notes.jsonl",
        ".qwen/oauth_creds.json",
        ".qwen/mcp-oauth-tokens.json",
        ".qwen/settings.json",
        ".qwen/usage_record.jsonl",
        ".cline/data/settings/providers.json",
        ".cline/data/secrets.json",
        f"{COWORK}/local_1/.claude/.credentials.json",
        f"{COWORK}/local_1/audit.jsonl",
    ):
        put(home / name, record)
    put(copilot_card(machine), f"{copilot_card(machine).read_text()}token: {secret}\n")
    change(cline_card(machine), apiKey=secret, metadata={"title": "Boxes", "connector": {"token": secret}})
    cowork(machine, "local_1", "an avocet", remoteMcpServersConfig=[{"headers": {"Authorization": secret}}])
    opencode = OpenCode(home).upgrade()
    opencode.message(opencode.session("ses_1"), "user", text="a bunting")
    for table in ("account", "account_state", "control_account", "credential", "kv"):
        opencode.sql(f"CREATE TABLE {table} AS SELECT ? AS data, 'ses_1' AS session_id", secret)
    for origin, folder in (
        (("copilot-cli", ".copilot"), ("qwen", ".qwen"), ("cline", ".cline")) if added else ()
    ):
        machine.run("source", "add", origin, (home / folder).rename(home / origin))
    assert all(recalled(machine, word) for word in ("avocet", "bunting", "marigold", "lavender", "pistachio"))
    assert holding(machine.store, secret) == []


def test_a_title_in_a_second_file_lands_on_its_conversation(machine):
    put(copilot_card(machine), "name: Heron plans\nuser_named: true\n")
    change(cline_card(machine), metadata={"title": "Heron boxes"})
    chat = cowork(machine, "local_1", "an avocet", title="Heron letters")
    hits = {hit["excerpt"]: hit for hit in machine.json("recall", "heron")["candidates"]}
    sessions = {title: hit["sessionId"].rpartition(":")[2] for title, hit in hits.items()}
    assert sessions == {
        "Heron plans": SESSIONS["copilot-cli"],
        "Heron boxes": SESSIONS["cline"],
        "Heron letters": chat.session,
    }
    # The client counts its tokens there, which changes nothing that is archived.
    change(cline_card(machine), status="idle", metadata={"title": "Heron boxes", "totalCost": 9})
    assert machine.json("capture")["archivedFiles"] == 0
    assert {machine.json("show", hit["evidenceId"])["outcome"] for hit in hits.values()} == {"verified"}


def test_a_folder_in_a_second_file_counts_for_exclusion(machine):
    machine.run("exclude", "/home/dev/src/shop")
    cowork(
        machine, "local_1", "an avocet", title="Waders", userSelectedFolders=["/srv/a", "/home/dev/src/shop"]
    )
    cowork(machine, "local_2", "a bunting", userSelectedFolders=["/srv/letters"])
    assert recalled(machine, "bunting", "--project", "/srv/letters") == ["a bunting"]
    for word in ("avocet", "Waders", "refunds", "kettles", "wrapping"):
        assert holding(machine.store, word) == []


def test_a_conversation_waits_while_its_folder_cannot_be_told(machine):
    machine.run("exclude", "/srv/private")
    whole = cline_card(machine).read_text()
    put(cline_card(machine), whole[:100])
    state, reason = states(machine)[f"{SESSIONS['cline']}.messages.json"]
    assert state == "failed" and "may belong to an excluded project" in reason
    assert holding(machine.store, "wrapping") == []
    put(cline_card(machine), whole)
    assert recalled(machine, "pistachio")


def test_cline_rewriting_its_file_is_no_edit_and_shows_nothing_twice(machine):
    path, learner = machine.home / TRANSCRIPTS["cline"], Learner(machine)
    learner.cite("Boxes cost four", "every wrapped box")
    for word in ("avocet", "bunting"):
        messages = json.loads(path.read_text())["messages"]
        for message in messages:
            message.get("metrics", {})["cost"] = len(word)
        change(path, updated_at=word, messages=[*messages, {"id": word, "role": "user", "content": word}])
        assert recalled(machine, word) == [word]
    assert len(recalled(machine, '"every wrapped box"')) == 1
    whole = machine.run("show", SESSIONS["cline"]).stdout.partition("\n\n")[2]
    assert whole.count("every wrapped box") == whole.count("avocet") == 1
    assert learner.found("boxes") == ["Boxes cost four"]


def test_each_conversation_is_restored_with_its_subagents_and_a_card_that_fits_its_new_home(
    machine, tmp_path
):
    session = SESSIONS["qwen"]
    helpers = {
        "qwen": f".qwen/projects/-home-dev-src-shop/subagents/{session}/agent-helper-c1.jsonl",
        "cline": TRANSCRIPTS["cline"].rpartition("/")[0] + "/agent_1_a.messages.json",
    }
    brief = {
        "uuid": "u",
        "parentUuid": None,
        "sessionId": session,
        "type": "user",
        "message": {"parts": [{"text": "count"}]},
    }
    put(machine.home / helpers["qwen"], json.dumps(brief) + "\n")
    put(machine.home / helpers["cline"], {"messages": [{"role": "user", "content": "count"}]})
    machine.run("capture")
    assert {file["state"] for file in machine.json("restore", SESSIONS["cline"])["files"]} == {"present"}

    elsewhere = type(machine)(tmp_path / "elsewhere")
    shutil.copytree(machine.store, elsewhere.store)
    commands = [elsewhere.json("restore", session)["command"] for session in SESSIONS.values()]
    assert [command.removeprefix("cd /home/dev/src/shop && ") for command in commands] == [
        f"copilot --resume={SESSIONS['copilot-cli']}",
        f"qwen --resume {SESSIONS['qwen']}",
        f"cline --id {SESSIONS['cline']}",
    ]
    for name in (*TRANSCRIPTS.values(), *helpers.values()):
        assert (elsewhere.home / name).read_bytes() == (machine.home / name).read_bytes()
    card = json.loads(cline_card(elsewhere).read_text())
    assert (card["messages_path"], card["model"]) == (str(elsewhere.home / TRANSCRIPTS["cline"]), "mock-1")
    assert json.loads(copilot_card(elsewhere).read_text())["cwd"] == "/home/dev/src/shop"


async def test_a_running_server_of_the_release_goes_on_beside_the_new_origins(machine):
    chat = Chat(machine).user("an avocet")
    cowork(machine, "local_1", "a heron", title="Waders")
    older = released(machine)
    async with older.serve() as old:
        assert await excerpts(old, "avocet")
        machine.run("source", "add", "qwen", (machine.home / ".qwen").rename(machine.home / "copied"))
        machine.run("source", "remove", "copilot-cli", machine.home / ".copilot/session-state")
        assert recalled(machine, "kettles") and recalled(machine, "pistachio")
        chat.user("a bunting")
        assert await excerpts(old, "bunting") == ["a bunting"]
        assert (await call(old, "recall", query="kettles"))["outcome"] == "inconclusive"
        assert (await call(old, "status"))["outcome"] == "degraded"
    (machine.home / "exports").mkdir()
    older.run("source", "add", "chatgpt", machine.home / "exports")
    older.run("fsck")
    assert str(machine.home / "copied") in machine.run("source", "list", "--json").stdout
