"""The clients: where each keeps its settings, and what it needs in order to use memkit."""

import json
import os
import shlex
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from memkit.store.errors import MemkitError
from memkit.tools.clients.claude_code import legacy_settings
from memkit.tools.clients.edits import Edits
from memkit.tools.clients.ledger import Part, Registration
from memkit.tools.clients.parts import lookup
from memkit.tools.common.settings import xdg_dir

# Codex gives a server almost no environment, and a client started from a desktop has little.
_PASSED_ON = (
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "MEMKIT_AUTO_SOURCES", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    *("PI_AGENT_DIR", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "PI_CONFIG_DIR", "OMP_PROFILE"),
    *("GEMINI_CLI_HOME", "OPENCODE_DB", "COPILOT_HOME", "QWEN_HOME", "QWEN_RUNTIME_DIR"),
    *("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
)
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
# No SessionStart: Gemini CLI glues its text to the first prompt, then drops both on resuming.
# No PreCompress: it fires before every request to the model, compression or not.
_GEMINI_EVENTS = ("BeforeAgent", "AfterAgent", "SessionEnd")
# Under these names Copilot CLI sends Claude Code's fields. Its SessionEnd names no transcript.
_COPILOT_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact")
# The most that Codex allows at the end of a session. A hook stops by itself before this.
_HOOK_TIMEOUT_S = 3
_DATA = Path(__file__).parent / "data"


class Client(NamedTuple):
    name: str
    title: str
    program: str
    # Its key in `registrations`.
    key: str
    # What stands before the prompt with which an interactive conversation is to open.
    before_prompt: tuple[str, ...] = ()
    # Opens a conversation that it keeps in a database, and so has no file to be restored.
    session_option: str = ""

    @property
    def folder(self) -> Path:
        home = Path.home()
        match self.name:
            case "claude-code":
                return _override("CLAUDE_CONFIG_DIR") or home / ".claude"
            case "codex":
                return _override("CODEX_HOME") or home / ".codex"
            case "pi":
                return _override("PI_CODING_AGENT_DIR") or home / ".pi/agent"
            case "omp":
                root = home / (os.environ.get("PI_CONFIG_DIR") or ".omp")
                if (profile := os.environ.get("OMP_PROFILE", "")) not in ("", "default"):
                    return root / "profiles" / profile / "agent"
                return _override("PI_CODING_AGENT_DIR") or root / "agent"
            case "gemini":
                return (_override("GEMINI_CLI_HOME") or home) / ".gemini"
            case "copilot-cli":
                return _override("COPILOT_HOME") or home / ".copilot"
            case "qwen":
                return _override("QWEN_HOME") or home / ".qwen"
            case "cline":
                return _override("CLINE_DATA_DIR") or (_override("CLINE_DIR") or home / ".cline") / "data"
            case _:
                return xdg_dir("XDG_CONFIG_HOME", ".config") / "opencode"

    def is_on_path(self) -> bool:
        return any(os.access(os.path.join(folder, self.program), os.X_OK) for folder in os.get_exec_path())

    def is_present(self) -> bool:
        """Its folder is enough: editor extensions and desktop apps put no program on PATH."""
        if self.is_on_path():
            return True
        if self.name == "omp" and _shares_folder_with_pi():
            return os.path.isfile(self.folder / "config.yml")
        return os.path.isdir(self.folder)


CLIENTS = {
    client.name: client
    for client in (
        Client("claude-code", "Claude Code", "claude", "claudeCode", ("--",)),
        Client("codex", "Codex", "codex", "codex", ("--",)),
        Client("pi", "Pi", "pi", "pi"),
        Client("omp", "OMP", "omp", "omp"),
        Client("gemini", "Gemini CLI", "gemini", "gemini", ("--prompt-interactive",)),
        Client("opencode", "OpenCode", "opencode", "opencode", ("--prompt",), "--session"),
        Client("copilot-cli", "Copilot CLI", "copilot", "copilotCli", ("--interactive",)),
        Client("qwen", "Qwen Code", "qwen", "qwen", ("--prompt-interactive",)),
        Client("cline", "Cline", "cline", "cline", ("--tui",)),
    )
}


def server_command(command: str, store: Path) -> list[str]:
    return [command, "--store", str(store), "serve", "--results", "text"]


def hook_command(command: str, store: Path, client: str = "") -> list[str]:
    """Name the `client` if its hooks differ from Claude Code's in a way that its events do not show."""
    values = _environment() | ({"MEMKIT_HOOK_CLIENT": client} if client else {})
    settings = [f"{name}={value}" for name, value in values.items()]
    return [*(["/usr/bin/env", *settings] if settings else []), command, "--store", str(store), "hook"]


def wanted_registration(
    client: Client, command: str, store: Path, unknown_events: Collection[str] = ()
) -> Registration:
    folder, serve, hook = client.folder, server_command(command, store), hook_command(command, store)
    entry: dict[str, Any] = {"command": command, "args": serve[1:]}
    if _environment():
        entry["env"] = _environment()
    skills = Path.home() / ".agents/skills"
    match client.name:
        case "claude-code":
            skills = folder / "skills"
            file = legacy_settings(folder) or (_override("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
            # Otherwise the model sees only the tools' names, and not in time for the first prompt.
            parts = [_server(file, "mcpServers", {"type": "stdio", **entry, "alwaysLoad": True})]
            events = tuple(event for event in _EVENTS if event not in unknown_events)
            parts += _hooks(folder / "settings.json", events, hook, _HOOK_TIMEOUT_S)
        case "codex":
            # Codex starts a turn without any server that took over a second. `required` would also
            # make it wait, but then a broken memkit would stop Codex from starting at all.
            grace = Part("setting", str(folder / "config.toml"), 5000, ("mcp_optional_startup_grace_ms",))
            parts = [_server(folder / "config.toml", "mcp_servers", entry), grace]
            parts += _hooks(folder / "hooks.json", _EVENTS, hook, _HOOK_TIMEOUT_S)
        case "pi" | "omp":
            # Otherwise Pi offers the tools only to scripts.
            direct = {"exposure": "direct"} if client.name == "pi" or _shares_folder_with_pi() else {}
            script = (
                (_DATA / "extension.js").read_text("utf-8").replace('["memkit", "hook"]', json.dumps(hook))
            )
            parts = [
                _server(folder / "mcp.json", "mcpServers", {"type": "stdio", **entry, **direct}),
                Part("extension", str(folder / "extensions/memkit.js"), script),
            ]
        case "gemini":
            parts = [_server(folder / "settings.json", "mcpServers", entry)]
            parts += _hooks(folder / "settings.json", _GEMINI_EVENTS, hook, _HOOK_TIMEOUT_S * 1000)
        case "copilot-cli":
            # `tools` says which are offered. It approves none.
            parts = [
                _server(folder / "mcp-config.json", "mcpServers", {"type": "local", **entry, "tools": ["*"]}),
                _copilot_hooks(folder / "hooks/memkit.json", hook_command(command, store, client.name)),
            ]
        case "qwen":
            file, hook = folder / "settings.json", hook_command(command, store, client.name)
            # Newer versions count in seconds, but take 1000 or more for milliseconds.
            parts = [_server(file, "mcpServers", entry), *_hooks(file, _EVENTS, hook, _HOOK_TIMEOUT_S * 1000)]
        case "cline":
            # No hooks: what they print does not reach the model, and they name no transcript.
            file = _override("CLINE_MCP_SETTINGS_PATH") or folder / "settings/cline_mcp_settings.json"
            parts = [_server(file, "mcpServers", entry)]
        case _:
            file = folder / (
                "opencode.jsonc" if os.path.exists(folder / "opencode.jsonc") else "opencode.json"
            )
            environment = {"environment": entry["env"]} if "env" in entry else {}
            entry = {"type": "local", "command": serve, **environment}
            parts = [Part("server", str(file), entry, _opencode_keys(file))]
    parts.append(Part("skill", str(skills / "memkit/SKILL.md"), (_DATA / "SKILL.md").read_text("utf-8")))
    return Registration(client.name, str(folder), str(store), command, parts)


def _server(file: Path, section: str, entry: dict[str, Any]) -> Part:
    return Part("server", str(file), entry, (section, "memkit"))


def _hooks(file: Path, events: tuple[str, ...], command: list[str], timeout: int) -> list[Part]:
    handler = {"type": "command", "command": shlex.join(command), "timeout": timeout}
    return [Part("hook", str(file), handler, ("hooks", event)) for event in events]


def _copilot_hooks(file: Path, command: list[str]) -> Part:
    handler = {"type": "command", "bash": shlex.join(command), "timeoutSec": _HOOK_TIMEOUT_S}
    hooks = {event: [handler] for event in _COPILOT_EVENTS}
    return Part("hook", str(file), json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n")


def _opencode_keys(file: Path) -> tuple[str, ...]:
    """Both versions read `mcp.memkit`. Version 2 writes below `mcp.servers`, where the name may be taken."""
    with suppress(MemkitError, OSError):
        if lookup(Edits(), str(file), ("mcp", "servers", "memkit")) is not None:
            return "mcp", "servers", "memkit"
    return "mcp", "memkit"


def _environment() -> dict[str, str]:
    values = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    # The server starts in another folder, where a relative path would mean something else.
    paths = [name for name in values if name.endswith(("_DIR", "_HOME")) and name != "PI_CONFIG_DIR"]
    return values | {name: str(_override(name)) for name in paths if not name.startswith("XDG_")}


def _override(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None


def _shares_folder_with_pi() -> bool:
    return CLIENTS["omp"].folder == CLIENTS["pi"].folder
