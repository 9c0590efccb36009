"""The operations behind `install`, `disable` and `uninstall`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from memkit.projections.formats.home import Root
from memkit.projections.rules import Rules
from memkit.store.disk import Disk
from memkit.store.errors import MemkitError
from memkit.store.progress import SILENT, Progress
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.capture.accounts import Account
from memkit.tools.capture.exclusions import Surveyed, exclude, out_of_reach, survey
from memkit.tools.capture.roots import add_root, added_roots, automatic_roots, is_hidden
from memkit.tools.clients.plans import Plan, apply_install, apply_removal, plan_install, plan_removal
from memkit.tools.clients.preferences import HookPreferences, save_hook_preferences
from memkit.tools.clients.status import ClientState, State, registration_states
from memkit.tools.common import settings


class InstallRequest(Struct):
    # The names of clients. With none, every client that is found.
    only: Sequence[str] = ()
    excluded: tuple[str, ...] = ()
    no_adopt: bool = False
    # None leaves it as it is.
    last_conversation: bool | None = None


class Installation(Struct, rename="camel"):
    outcome: str
    version: str
    registrations: dict[str, State]
    not_archived: list[Account]
    request: InstallRequest
    plan: Plan
    states: list[ClientState]
    projects: list[Surveyed]
    adopted: list[Root]
    not_in_json = ("request", "plan", "states", "projects", "adopted")


class UninstallRequest(Struct):
    only: Sequence[str] = ()
    # False for `disable`, which keeps the launcher and memkit's own copy.
    with_program: bool = True


class Uninstallation(Struct, rename="camel"):
    outcome: str
    retained_state: str
    registrations: dict[str, State]
    request: UninstallRequest
    plan: Plan
    not_in_json = ("request", "plan")


def preview_install(store: Store, request: InstallRequest, progress: Progress = SILENT) -> Installation:
    plan, projects, adopted = plan_install(store.path, request.only), survey(store), []
    try:
        adopted = [] if request.no_adopt else _mooncite_roots(store)
    except MemkitError as error:
        progress.note(f"Mooncite's folders cannot be adopted: {error}")
    preview = Installation("planned", VERSION, {}, out_of_reach(store), request, plan, [], projects, adopted)
    return _with_states(store, preview)


def install(store: Store, preview: Installation, progress: Progress = SILENT) -> Installation:
    store.create()
    # Exclusions come first, since a hook may archive a conversation as soon as it is registered.
    for target in preview.request.excluded:
        exclude(store, target)
    if preview.request.last_conversation is not None:
        save_hook_preferences(HookPreferences(preview.request.last_conversation))
    # A running client may have saved its settings since the preview.
    plan = plan_install(store.path, preview.request.only)
    apply_install(plan, store.disk)
    for root in preview.adopted:
        try:
            add_root(store, root.origin, root.folder)
        except MemkitError as error:
            progress.note(f"Not adopted: {error}")
    outcome = "incomplete" if plan.refused else "installed" if plan.edits.changed() else "already_installed"
    return _with_states(store, structs.replace(preview, outcome=outcome, plan=plan))


def _with_states(store: Store, result: Installation) -> Installation:
    states = registration_states(store.path) | {c.key: state for c, state in result.plan.refused.items()}
    return structs.replace(
        result, states=list(states.values()), registrations={k: s.state for k, s in states.items()}
    )


def preview_uninstall(store: Path, request: UninstallRequest) -> Uninstallation:
    """The store is not opened, so that a broken one cannot keep memkit installed."""
    plan = plan_removal(request.only, with_program=request.with_program)
    states = {key: client.state for key, client in registration_states(store).items()}
    return Uninstallation("planned", next(iter(plan.stores), str(store)), states, request, plan)


def uninstall(store: Path, preview: Uninstallation) -> Uninstallation:
    """This may delete the very copy of memkit that is running, so nothing can be imported after it."""
    request, plan = preview.request, preview.plan
    if plan.removes_something:
        plan = plan_removal(request.only, with_program=request.with_program)
        apply_removal(plan, Disk())
    outcome = "incomplete" if plan.refused else "uninstalled" if request.with_program else "disabled"
    states = {key: client.state for key, client in registration_states(store).items()}
    return structs.replace(preview, outcome=outcome, plan=plan, registrations=states)


class _MoonciteSource(Struct):
    origin: str
    root: str


class _MoonciteSettings(Struct):
    version: Literal[1]
    sources: list[_MoonciteSource]


def _mooncite_roots(store: Store) -> list[Root]:
    """Less those that memkit already reads or was told to stop reading."""
    path = settings.xdg_dir("XDG_CONFIG_HOME", ".config") / "mooncite/sources.json"
    if not path.is_file():
        return []
    known, rules = {root[:2] for root in (*added_roots(), *automatic_roots())}, Rules(store.history)
    roots = [Root(item.origin, item.root) for item in settings.read_json(path, _MoonciteSettings).sources]
    return [root for root in roots if root[:2] not in known and not is_hidden(root, rules)]
