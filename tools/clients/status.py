"""Whether each client is connected, found by reading files alone."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from memkit.store.errors import MemkitError, explain
from memkit.tools.clients import claude_code, parts
from memkit.tools.clients.catalogue import CLIENTS, Client, wanted_registration
from memkit.tools.clients.edits import Edits
from memkit.tools.clients.launcher import launcher_path, launcher_target
from memkit.tools.clients.ledger import Ledger, Part, Registration, load_ledger

State = Literal["exact", "missing", "conflict", "unavailable"]


class ClientState(NamedTuple):
    title: str
    state: State
    # What is wrong or left to do, and the way out; often empty. It may name paths.
    diagnosis: str = ""

    @property
    def is_found(self) -> bool:
        return self.state != "unavailable" or bool(self.diagnosis)


def registration_states(store: Path) -> dict[str, ClientState]:
    """Each client's state for this store, by its key in `registrations`. Never raises."""
    edits, states = Edits(), {}
    for client in CLIENTS.values():
        try:
            states[client.key] = _state(client, store, edits)
        except (MemkitError, OSError) as error:
            states[client.key] = unavailable(client, error)
    return states


def unavailable(client: Client, error: MemkitError | OSError) -> ClientState:
    return ClientState(client.title, "unavailable", explain(error))


def conflict(client: Client, part: Part) -> ClientState:
    advice = "Remove or rename it, then run `memkit install`."
    return ClientState(client.title, "conflict", f"{describe(part)} is not what memkit put there. {advice}")


def describe(part: Part) -> str:
    return f"{'.'.join(part.keys)} in {tilde(part.file)}" if part.keys else tilde(part.file)


def tilde(path: str | Path) -> str:
    return f"~/{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else str(path)


def _state(client: Client, store: Path, edits: Edits) -> ClientState:
    ledger = load_ledger()
    recorded = [registration for registration in ledger.registrations if registration.client == client.name]
    if not recorded and not client.is_present():
        return ClientState(client.title, "unavailable")
    registration = min(recorded, key=lambda r: r.folder != str(client.folder), default=None)
    registration = registration or wanted_registration(client, str(launcher_path()), store)
    needed = [part for part in registration.parts if not part.is_optional]
    found = [(part, parts.presence(edits, ledger, part)) for part in needed]
    if foreign := [part for part, presence in found if presence == "foreign"]:
        return conflict(client, foreign[0])
    lacking = [part for part, presence in found if presence != "exact"]
    if lacking == needed:
        return ClientState(client.title, "missing", "Run `memkit install`.")
    if lacking:
        diagnosis = f"{describe(lacking[0])} lacks memkit's current entry. Run `memkit install`."
        return ClientState(client.title, "missing", diagnosis)
    legacy = claude_code.legacy_settings(Path(registration.folder)) if client.name == "claude-code" else None
    if legacy and str(legacy) != registration.parts[0].file:
        diagnosis = f"It reads {tilde(legacy)}, which lacks memkit's entry. Run `memkit install`."
        return ClientState(client.title, "missing", diagnosis)
    if os.path.realpath(registration.store) != os.path.realpath(store):
        diagnosis = (
            f"It uses the store {tilde(registration.store)}. `memkit install` would switch it to this one."
        )
        return ClientState(client.title, "conflict", diagnosis)
    if gone := _lost_program(Path(registration.command)):
        diagnosis = f"{tilde(gone)} is gone or cannot be run. Run `install` again from a clone of memkit."
        return ClientState(client.title, "missing", diagnosis)
    return ClientState(client.title, "exact", _held_back(edits, ledger, registration))


def _lost_program(command: Path) -> Path | None:
    copy = launcher_target(command)
    needed = [command, copy / "bin/python"] if copy else [command]
    return next((path for path in needed if not os.access(path, os.X_OK)), None)


def _held_back(edits: Edits, ledger: Ledger, registration: Registration) -> str:
    """What in the user's own settings keeps an exact registration from working."""
    server = registration.parts[0]
    entry = parts.lookup(edits, server.file, server.keys)
    if entry.get("enabled") is False or entry.get("disabled") is True:
        return f"{describe(server)} is switched off."
    hooks = [part for part in registration.parts if part.kind == "hook"]
    for hook in hooks:
        if parts.lookup(edits, hook.file, ("disableAllHooks",)) is True:
            return f"disableAllHooks in {tilde(hook.file)} stops memkit's hooks."
        if registration.client == "codex" and not _is_trusted(edits, ledger, hook, server.file):
            return "Its hooks do not run until you trust them: start Codex and review them under /hooks."
    events = {hook.keys[-1] for hook in hooks if hook.keys}
    if registration.client == "claude-code" and (lacking := claude_code.EVENTS_SINCE.keys() - events):
        names = ", ".join(sorted(lacking))
        return f"It was too old for these hooks: {names}. Upgrade it, then run `memkit install`."
    return ""


def _is_trusted(edits: Edits, ledger: Ledger, hook: Part, config: str) -> bool:
    found = parts.own_handler(edits, ledger, hook)
    if found is None:
        return False
    _, event, group, _, handler = found[0]
    ending = f"hooks.json:{event}:{group}:{handler}".lower()
    states = parts.lookup(edits, config, ("hooks", "state")) or {}
    return any(key.replace("_", "").endswith(ending) for key in states)
