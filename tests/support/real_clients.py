"""The real clients in a scratch home, each run in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from support import mock_model
from support.machine import CHECKOUT

TOOLS = CHECKOUT / ".venv/tools"
URL = f"http://127.0.0.1:{mock_model.PORT}"
PATH = [
    TOOLS / "clients/node_modules/.bin",
    TOOLS / "copilot-opencode/node_modules/.bin",
    *TOOLS.glob("copilot-opencode/node_modules/@opencode/*/bin"),
    *(TOOLS / "node/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"),
]

ENVIRONMENT = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": "dummy",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "MOCK_KEY": "dummy",
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_PROVIDER_API_KEY": "dummy",
    "COPILOT_MODEL": "mock-1",
    "npm_config_offline": "true",
    **{
        f"OPENCODE_DISABLE_{name}": "1"
        for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    },
}
CODEX_CONFIG = f"""\
# Offline, against the scripted model.
model_provider = "mock"
check_for_update_on_startup = false

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
daemon_auto_start = false

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
MODEL = {"id": "mock-1", "name": "mock-1", "input": ["text"], "contextWindow": 200000, "maxTokens": 8000}
PI_MODELS = {
    "providers": {"mock": {"baseUrl": URL, "api": "anthropic-messages", "apiKey": "dummy", "models": [MODEL]}}
}
PI_SETTINGS = {"defaultProvider": "mock", "defaultModel": "mock-1"}
PROVIDER = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"}}
OPENCODE_CONFIG = {
    "model": "mock/mock-1",
    "enabled_providers": ["mock"],
    "share": "disabled",
    "provider": {"mock": PROVIDER | {"models": {"mock-1": {}}}},
}


class Run(NamedTuple):
    output: str
    # What the model was sent, in order.
    requests: list

    def seen(self, index=-1):
        """One request's conversation, as text to search."""
        return json.dumps(mock_model.conversation(self.requests[index]), ensure_ascii=False)


class RealClients:
    def __init__(self, machine):
        assert (TOOLS / "clients/installed").exists(), "the real clients are missing: run ci/setup/clients"
        self.machine = machine
        self.env = machine.env | ENVIRONMENT | {"PATH": os.pathsep.join(map(str, PATH))}
        # memkit grants no permission, so this stands for the user's own approval.
        self.write(
            ".claude/settings.json", {"permissions": {"defaultMode": "default", "allow": ["mcp__memkit"]}}
        )
        self.write(".codex/config.toml", CODEX_CONFIG)
        self.write(".pi/agent/models.json", PI_MODELS)
        self.write(".pi/agent/settings.json", PI_SETTINGS)

    def write(self, name, content):
        path = self.machine.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")

    def run(self, folder, *command, prompt="", calls=()):
        log = self.machine.home.parent / "requests.jsonl"
        log.write_text("")
        done = subprocess.run(
            self._isolated(command, {"prompt": prompt, "calls": list(calls)}, log),
            cwd=folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return Run(done.stdout + done.stderr, [json.loads(line) for line in log.read_text().splitlines()])

    def claude(self, folder, prompt, *options, calls=()):
        return self.run(folder, "claude", *options, "-p", prompt, prompt=prompt, calls=_mcp_calls(calls))

    def claude_chat(self, folder, *prompts, calls=()):
        """One process for all prompts; the last gets the calls. Returns each one's session."""
        command = ["claude", "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
        script, sessions = {"prompt": prompts[-1], "calls": _mcp_calls(calls)}, []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            self._isolated(command, script, os.devnull), cwd=folder, env=self.env, **pipes
        ) as chat:
            watchdog = threading.Timer(180, chat.kill)
            watchdog.start()
            for prompt in prompts:
                message = {"type": "user", "message": {"role": "user", "content": prompt}}
                print(json.dumps(message), file=chat.stdin, flush=True)
                sessions.append(
                    next(m for m in map(json.loads, chat.stdout) if m["type"] == "result")["session_id"]
                )
            chat.communicate()
            watchdog.cancel()
        return sessions

    def pi(self, folder, prompt, *options, calls=()):
        return self.run(folder, "pi", *options, "-p", prompt, prompt=prompt, calls=_mcp_calls(calls))

    def codex(self, folder, prompt, *options, calls=()):
        scripts = [
            {"name": "exec", "input": f"text(await tools.{call['name']}({json.dumps(call['input'])}))"}
            for call in _mcp_calls(calls)
        ]
        command = ["codex", "exec", "-s", "workspace-write", *options, prompt]
        return self.run(folder, *command, prompt=prompt, calls=scripts)

    def trust_codex_hooks(self, folder):
        """Record what Codex records when its user approves every hook under /hooks."""
        hello = {"clientInfo": {"name": "test", "version": "1"}}
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
        ]
        command = self._isolated(["codex", "app-server"], {"prompt": "", "calls": []}, os.devnull)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=self.env, text=True, **pipes) as server:
            watchdog = threading.Timer(120, server.kill)
            watchdog.start()
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            reply = next((line for line in map(json.loads, server.stdout) if line.get("id") == 2), None)
            watchdog.cancel()
            server.kill()
            # Codex outlives its wrapper by a moment, and writes its databases until the pipe closes.
            server.stdout.read()
        hooks = reply["result"]["data"][0]["hooks"]
        trust = "".join(f'\n[hooks.state."{h["key"]}"]\ntrusted_hash = "{h["currentHash"]}"\n' for h in hooks)
        with (self.machine.home / ".codex/config.toml").open("a") as config:
            config.write(trust)
        return trust

    def _isolated(self, command, script, log):
        # The PID namespace ends whatever a client leaves running.
        unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        mock = [sys.executable, "-I", Path(mock_model.__file__), json.dumps(script), log]
        return [*map(str, [*unshare, *as_root, *mock, *command])]


def _mcp_calls(calls):
    return [{"name": f"mcp__memkit__{tool}", "input": arguments} for tool, arguments in calls]
