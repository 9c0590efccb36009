"""Plans of what to change in clients' settings. Each is worked out in memory before any of it is applied."""

import json
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from memkit.store.disk import Disk
from memkit.store.errors import MemkitError
from memkit.tools.clients import claude_code, parts, program
from memkit.tools.clients.catalogue import CLIENTS, Client, wanted_registration
from memkit.tools.clients.edits import Edits, is_writable, remove_empty
from memkit.tools.clients.launcher import launcher_path, launcher_target, launcher_text
from memkit.tools.clients.ledger import Ledger, Part, Registration, ledger_path, load_ledger
from memkit.tools.clients.status import ClientState, conflict, describe, unavailable


class Change(NamedTuple):
    client: Client
    action: Literal["add", "update", "remove", "keep"]
    part: Part


@dataclass
class Plan:
    ledger: Ledger = field(default_factory=load_ledger)
    edits: Edits = field(default_factory=Edits)
    changes: list[Change] = field(default_factory=list)
    # Clients that are left exactly as they are, and why.
    refused: dict[Client, ClientState] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # What clients will run, and memkit's own copy if that is the launcher.
    command: str = ""
    copy: Path | None = None
    removes_program: bool = False
    # The stores that clients used before this plan.
    stores: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.stores = sorted({registration.store for registration in self.ledger.registrations})

    @property
    def removes_something(self) -> bool:
        return bool(self.edits.changed()) or self.removes_program


def plan_install(store: Path, only: Collection[str] = ()) -> Plan:
    """With `only`, those clients, found or not; otherwise every client that is found."""
    managed = program.managed_command()
    plan = Plan(command=str(managed or launcher_path()))
    if managed is None:
        program.check_launcher()
        plan.copy = program.planned_copy()
        plan.edits.write(launcher_path(), launcher_text(plan.copy), 0o755)
    for client in CLIENTS.values():
        if client.name in only if only else client.is_present():
            wanted = wanted_registration(client, plan.command, store, _unknown_events(plan, client))
            plan = _with_step(plan, _register, client, wanted)
    missing = [*plan.edits.missing_folders(), *ledger_path().parents, *(plan.copy or Path()).parents]
    made = {str(folder) for folder in missing if not folder.exists()}
    plan.ledger.made_folders = sorted({*plan.ledger.made_folders, *made})
    _save_ledger(plan)
    return plan


def apply_install(plan: Plan, disk: Disk) -> None:
    previous = launcher_target(launcher_path())
    new_folders = [Path(folder) for folder in plan.ledger.made_folders if not Path(folder).exists()]
    is_new_copy = False
    try:
        is_new_copy = plan.copy is not None and program.make_copy(plan.copy, disk)
        # The ledger goes first, so that it covers whatever a crash leaves behind.
        plan.edits.apply(disk, first=ledger_path())
    except BaseException:
        if is_new_copy and plan.copy:
            shutil.rmtree(plan.copy, ignore_errors=True)
        remove_empty(new_folders)
        raise
    if plan.copy and plan.copy != previous:
        # Servers that are running still load their modules from the previous copy.
        program.remove_copies(keep=[plan.copy, previous])


def plan_removal(only: Collection[str] = (), *, with_program: bool = False) -> Plan:
    plan = Plan()
    for registration in reversed(plan.ledger.registrations):
        client = CLIENTS.get(registration.client)
        if client and (not only or client.name in only):
            plan = _with_step(plan, _unregister, client, registration)
    plan.changes.reverse()
    for name in only or CLIENTS:
        _refuse_unrecorded(plan, CLIENTS[name])
    files = {part.file for part in plan.ledger.parts()}
    plan.ledger.traces = {file: trace for file, trace in plan.ledger.traces.items() if file in files}
    # A client that still names the launcher would break without it.
    if with_program and not (plan.ledger.registrations or plan.refused):
        if launcher_target(launcher_path()):
            plan.edits.write(launcher_path(), None)
        plan.removes_program = bool(launcher_target(launcher_path()) or program.copies())
        plan.edits.write(ledger_path(), None)
    elif ledger_path().exists():
        _save_ledger(plan)
    return plan


def apply_removal(plan: Plan, disk: Disk) -> None:
    plan.edits.apply(disk)
    if plan.removes_program:
        program.remove_copies(keep=[])
    remove_empty([Path(folder) for folder in plan.ledger.made_folders])


def _with_step(plan: Plan, step: Callable[..., None], client: Client, registration: Registration) -> Plan:
    """The step works on a copy, so that one which fails halfway leaves its client as it was."""
    try:
        step(trial := deepcopy(plan), client, registration)
        return trial
    except (MemkitError, OSError) as error:
        plan.refused[client] = unavailable(client, error)
        return plan


def _unknown_events(plan: Plan, client: Client) -> list[str]:
    found = claude_code.find_program(client.folder) if client.name == "claude-code" else None
    unknown = claude_code.unknown_events(found) if found else []
    if unknown is None:
        plan.warnings.append(
            f"`{found} --version` gave no version, so Claude Code is taken to be recent. Before 1.0.85 it "
            "ignores its whole settings file once these hooks are in it."
        )
    return unknown or []


def _register(plan: Plan, client: Client, wanted: Registration) -> None:
    ledger = plan.ledger
    found = [(part, parts.presence(plan.edits, ledger, part)) for part in wanted.parts]
    if foreign := [part for part, presence in found if presence == "foreign" and not part.is_optional]:
        plan.refused[client] = conflict(client, foreign[0])
        return
    for part, presence in found:
        if presence == "foreign":
            plan.changes.append(Change(client, "keep", part))
            wanted.parts.remove(part)
        elif presence != "exact":
            _check_writable(part)
            parts.add(plan.edits, ledger, part)
            # Read back by the parser, which shares no code with the editor.
            if parts.presence(plan.edits, ledger, part) != "exact":
                raise MemkitError(f"{part.file} is laid out in a way that memkit cannot edit safely.")
            plan.changes.append(Change(client, "add" if presence == "missing" else "update", part))
    old = next(
        (r for r in ledger.registrations if (r.client, r.folder) == (wanted.client, wanted.folder)), None
    )
    if old is None:
        ledger.registrations.append(wanted)
        return
    ledger.registrations[ledger.registrations.index(old)] = wanted
    _remove_unneeded(plan, client, old.parts)
    ledger.former += [part for part in old.parts if part not in wanted.parts + ledger.former]


def _unregister(plan: Plan, client: Client, registration: Registration) -> None:
    server = registration.parts[0]
    if parts.presence(plan.edits, plan.ledger, server) == "foreign" and _starts_memkit(plan, registration):
        diagnosis = f"{describe(server)} was edited and still starts memkit. Remove it, then run this again."
        plan.refused[client] = ClientState(client.title, "conflict", diagnosis)
        return
    plan.ledger.registrations.remove(registration)
    _remove_unneeded(plan, client, registration.parts)


def _refuse_unrecorded(plan: Plan, client: Client) -> None:
    """An entry that the ledger does not list is not memkit's to remove, and needs the launcher to stay."""
    usual = wanted_registration(client, str(launcher_path()), Path())
    with suppress(MemkitError, OSError):
        is_listed = any(part.place == usual.parts[0].place for part in plan.ledger.parts())
        if not is_listed and _starts_memkit(plan, usual):
            diagnosis = (
                f"{describe(usual.parts[0])} starts memkit, but `install` has no record of adding it. "
                "Remove it, or run `memkit install` first to take it over."
            )
            plan.refused[client] = ClientState(client.title, "conflict", diagnosis)


def _starts_memkit(plan: Plan, registration: Registration) -> bool:
    server = registration.parts[0]
    entry = json.dumps(parts.lookup(plan.edits, server.file, server.keys), default=str)
    return json.dumps(registration.command)[1:-1] in entry


def _remove_unneeded(plan: Plan, client: Client, old_parts: list[Part]) -> None:
    """Remove the parts that no registration in the ledger needs: clients share a skill, or a folder."""
    needed = {part.place for part in plan.ledger.parts()}
    for part in reversed(old_parts):
        if part.place in needed:
            continue
        presence = parts.presence(plan.edits, plan.ledger, part)
        if presence == "foreign":
            plan.changes.append(Change(client, "keep", part))
        elif presence != "missing":
            _check_writable(part)
            parts.remove(plan.edits, plan.ledger, part)
            plan.changes.append(Change(client, "remove", part))


def _check_writable(part: Part) -> None:
    if not is_writable(part.file):
        raise MemkitError(f"{part.file} is read-only. Make it writable, or edit it where it is managed.")


def _save_ledger(plan: Plan) -> None:
    plan.edits.write(ledger_path(), msgspec.json.format(msgspec.json.encode(plan.ledger)).decode() + "\n")
