"""Picking a conversation up: in its own client by resuming it, in another with a handoff."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from memkit.projections.evidence.conversations import main_thread, threads_of
from memkit.projections.evidence.view import View
from memkit.store.errors import UsageError
from memkit.store.snapshot import path_from_text
from memkit.store.store import Store
from memkit.tools.admin.restore.write import RestoreRequest, restore
from memkit.tools.clients.catalogue import CLIENTS, Client
from memkit.tools.history.handoff import Handoff, handoff_of, handoff_text
from memkit.tools.history.latest import latest_at
from memkit.tools.history.places import places_for
from memkit.tools.history.results import with_fresh_view
from memkit.tools.history.sessions import one_session


class ContinueRequest(Struct):
    folder: Path
    # Default: this branch's latest conversation, and its own client.
    session: str | None = None
    client: str | None = None
    # For the client, as they are.
    options: list[str] = []


class Continuation(NamedTuple):
    request: ContinueRequest
    handoff: Handoff
    text: str
    # Where it was held, if this machine has that folder; and whether that is the request's project.
    own_folder: str | None
    is_same_project: bool


class Launch(Struct):
    command: list[str]
    folder: str
    is_resumed: bool
    warnings: list[str] = []


def preview_continue(store: Store, request: ContinueRequest) -> Continuation:
    def answer(view: View) -> Continuation:
        named = one_session(view, request.session)[0] if request.session else latest_at(view, request.folder)
        if named is None:
            raise UsageError(
                "no archived conversation was held on this branch, or in this folder. "
                "Name one: `memkit sessions` lists them."
            )
        main = main_thread(view, named)
        handoff = handoff_of(view, threads_of(view, main))
        folder = path_from_text(view.place(main.place).workdir) if main.place else ""
        is_same = main.place in {place.id for place in places_for(view, str(request.folder))}
        # Another machine's path may be another project's here, so the caller's own checkout comes first.
        is_local = os.path.isabs(folder) and os.path.isdir(folder) and not (main.machine and is_same)
        return Continuation(request, handoff, handoff_text(handoff), folder if is_local else None, is_same)

    return with_fresh_view(store, lambda view, _: answer(view))


def prepare_continue(store: Store, preview: Continuation) -> Launch:
    """Puts back the client's files, if need be. The caller starts the command."""
    request, digest = preview.request, preview.handoff.digest
    client = _installed(request.client or digest.source_origin)
    here = str(request.folder)
    if client.name == digest.source_origin and digest.is_resumable:
        restored = restore(store, RestoreRequest(digest.session_id, None if preview.own_folder else here))
        return Launch([*restored.words, *request.options], restored.folder or here, True, restored.warnings)
    if client.name == digest.source_origin and client.session_option and not digest.is_file_gone:
        words = [client.program, f"{client.session_option}={digest.session_id.split(':', 2)[2]}"]
        return Launch([*words, *request.options], preview.own_folder or here, True)
    is_here = preview.is_same_project and request.folder != Path.home()
    command = [client.program, *request.options, *client.before_prompt, preview.text]
    return Launch(command, here if is_here else preview.own_folder or here, False)


def _installed(name: str) -> Client:
    if name not in CLIENTS:
        raise UsageError(f"memkit cannot start {name}. Choose a client with --in, or use --print.")
    if not CLIENTS[name].is_on_path():
        raise UsageError(
            f"`{CLIENTS[name].program}` is not on PATH. Choose a client with --in, or use --print."
        )
    return CLIENTS[name]
