"""OMP, Gemini CLI, OpenCode 1, Qwen Code and Cline, driven like the clients in test_real_clients.py.

They take minutes to install, so `ci/verify` leaves them out. To run them:

    ci/setup/clients all && .venv/bin/pytest --full tests/clients/other_clients.py
"""

import json
import shlex
import shutil

import pytest

from support.job import PROMPT, assert_job_is_read, job
from support.journal import remember
from support.real_clients import OPENCODE_CONFIG, PI_MODELS, TOOLS, URL, RealClients

pytestmark = pytest.mark.full

OMP_CONFIG = """\
modelRoles: {default: mock/mock-1}
startup: {checkUpdate: false, setupWizard: false}
marketplace: {autoUpdate: "off"}
dev: {autoqa: false}
async: {enabled: false}
disabledProviders: [ollama, llama.cpp, lm-studio, vllm]
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
ENVIRONMENT = {
    "GEMINI_API_KEY": "dummy",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "OPENAI_BASE_URL": f"{URL}/v1",
    "OPENAI_API_KEY": "dummy",
    "OPENAI_MODEL": "mock-1",
}
QUERY = {"query": "cents"}
# Each client's command, how it calls a tool, its option to go on, and its transcripts.
CLIENTS = {
    "omp": (
        ["omp", "--no-lsp"],
        (
            "_write",
            {"i": "x", "path": "xd://mcp__memkit_search_project_memory", "content": json.dumps(QUERY)},
        ),
        ["-c"],
        ".omp/agent/sessions",
    ),
    "gemini": (
        ["gemini", "-m", "gemini-2.5-flash", "--yolo"],
        ("mcp_memkit_search_project_memory", QUERY),
        ["--resume", "latest"],
        ".gemini/tmp/shop/chats",
    ),
}


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "https://example.invalid/team/shop.git")


@pytest.fixture
def clients(machine):
    clients = RealClients(machine)
    folders = [f"{TOOLS}/{name}/node_modules/.bin" for name in ("other-clients", "qwen-cline")]
    clients.env |= ENVIRONMENT | {"PATH": ":".join([*folders, clients.env["PATH"]])}
    clients.write(".qwen/settings.json", {"security": {"auth": {"selectedType": "openai"}}})
    (machine.home / ".cline/data").mkdir(parents=True)
    clients.write(".omp/agent/models.yml", PI_MODELS)
    clients.write(".omp/agent/config.yml", OMP_CONFIG)
    clients.write(".gemini/settings.json", GEMINI_SETTINGS)
    clients.write(".config/opencode/opencode.json", OPENCODE_CONFIG)
    machine.run("install", "--yes")
    return clients


@pytest.mark.parametrize("client", CLIENTS)
def test_it_is_briefed_calls_a_tool_hears_a_correction_and_resumes_after_restore(
    machine, clients, shop, client
):
    command, (tool, arguments), going_on, transcripts = CLIENTS[client]

    def ask(prompt, *options, calls=()):
        return clients.run(shop, *command, *options, "-p", prompt, prompt=prompt, calls=calls)

    decision = remember(machine, shop, "decision", "Prices are whole cents")
    first = ask("The gate code is tangerine-walrus", calls=[{"name": tool, "input": arguments}])
    assert first.seen().count(decision) == 2, "once in the brief, once from the tool"
    assert "Search earlier agent conversations" in json.dumps(first.requests), "the skill is offered"

    remember(machine, shop, "correction", "Prices are whole mills", supersedes_id=decision)
    second = ask("Carry on", *going_on).seen()
    assert "tangerine-walrus" in second
    assert second.count("correction: Prices are whole mills") == second.count("brief of the project") == 1

    shutil.rmtree(machine.home / transcripts)
    assert machine.json("recall", '"whole mills"', code=None)["candidates"] == [], "memory is not evidence"
    [hit] = machine.json("recall", "tangerine-walrus")["candidates"]
    options = shlex.split(machine.json("restore", hit["sessionId"])["command"])[4:]
    assert "tangerine-walrus" in ask("What was the code", *options).seen()


def test_omp_is_briefed_again_after_compaction_without_an_extra_turn(machine, clients, shop):
    remember(machine, shop, "decision", "Prices are whole cents")
    clients.run(shop, "omp", "--no-lsp", "-p", "A forgettable opening" + " word" * 3000)
    always = (
        "compaction: {thresholdTokens: 5, keepRecentTokens: 1, autoContinue: false, methodOrder: [soft]}\n"
    )
    clients.write(".omp/agent/config.yml", OMP_CONFIG + always)
    compacting = clients.run(shop, "omp", "--no-lsp", "-c", "-p", "A second turn")
    assert sum(bool(request.get("tools")) for request in compacting.requests) == 1
    clients.write(".omp/agent/config.yml", OMP_CONFIG)
    seen = clients.run(shop, "omp", "--no-lsp", "-c", "-p", "Carry on").seen()
    assert "A forgettable opening" not in seen
    assert seen.count("Prices are whole cents") == 1


def test_opencode_1_calls_a_tool_and_its_conversation_is_found(machine, clients, shop):
    decision = remember(machine, shop, "decision", "Prices are whole cents")
    prompt, call = (
        "The gate code is tangerine-walrus",
        {"name": "memkit_search_project_memory", "input": QUERY},
    )
    run = clients.run(shop, "opencode", "run", "--pure", prompt, prompt=prompt, calls=[call])
    assert decision in json.dumps(run.requests)
    assert "Search earlier agent conversations" in json.dumps(run.requests), "the skill is offered"
    assert machine.json("recall", "tangerine-walrus")["candidates"][0]["sourceOrigin"] == "opencode"


def test_qwen_is_briefed_does_a_job_hears_a_correction_and_resumes_after_restore(machine, clients, shop):
    decision = remember(machine, shop, "decision", "Prices are whole cents")
    first = clients.run(shop, "qwen", "--yolo", "-p", PROMPT, prompt=PROMPT, calls=job("qwen", shop))
    assert first.seen().count(decision) == 2, "once in the brief, once from the tool"
    assert "Search earlier agent conversations" in json.dumps(first.requests), "the skill is offered"
    shutil.rmtree(machine.home / ".qwen/projects")
    session = assert_job_is_read(machine, "qwen", shop)

    options = shlex.split(machine.json("restore", session)["command"])[4:]
    remember(machine, shop, "correction", "Prices are whole mills", supersedes_id=decision)
    second = clients.run(shop, "qwen", "--yolo", *options, "-p", "Carry on").seen(0)
    assert PROMPT in second
    assert second.count("correction: Prices are whole mills") == second.count("brief of the project") == 1
    assert machine.json("recall", '"whole mills"', code=None)["candidates"] == [], "memory is not evidence"


def test_cline_does_a_job_and_finds_its_conversation_after_restore(machine, clients, shop):
    decision = remember(machine, shop, "decision", "Prices are whole cents")
    model = ["--apikey", "dummy", "--modelid", "mock-1", "--baseurl", f"{URL}/v1"]
    clients.run(shop, "cline", "auth", "--provider", "openai-compatible", *model)
    first = clients.run(shop, "cline", PROMPT, prompt=PROMPT, calls=job("cline", shop))
    assert decision in first.seen()
    assert "Available skills: memkit" in json.dumps(first.requests)
    session = assert_job_is_read(machine, "cline", shop)

    for folder in ("sessions", "db"):
        shutil.rmtree(machine.home / ".cline/data" / folder)
    *_, name = shlex.split(machine.json("restore", session)["command"])
    # Cline resumes a conversation only on a terminal. This reads it the same way.
    clients.run(shop, "cline", "history", "export", name, "--output", "told.html")
    assert PROMPT in (shop / "told.html").read_text()
