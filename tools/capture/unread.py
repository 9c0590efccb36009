"""Conversations on this machine that lie outside every root, in a form that memkit cannot read."""

import glob
import os
from collections.abc import Iterator
from typing import NamedTuple

from memkit.projections.formats.registry import ORIGINS
from memkit.tools.capture.roots import finds_roots, this_home


class Unread(NamedTuple):
    client: str
    folder: str
    # Follows the folder's name in a sentence.
    reason: str


# A client's key and title, its folder, and a pattern for what shows that the folder holds conversations.
# APP is a folder of desktop programs, and EDITOR the user's folder of VS Code or of an editor built on it.
_CLIENTS = (
    ("cursor", "Cursor", "~/.cursor/projects", "*/agent-transcripts/*"),
    ("cursor", "Cursor", "~/.cursor/chats", "*/*"),
    ("cursor", "Cursor", "APP/Cursor/User/globalStorage", "state.vscdb"),
    ("grok", "Grok Build", "~/.grok", "agent-host*/sessions/*"),
    ("vscode", "VS Code", "EDITOR/workspaceStorage", "*/chatSessions/*"),
    ("vscode", "VS Code", "EDITOR/globalStorage/emptyWindowChatSessions", "*"),
    ("cline-extension", "Cline's extension", "EDITOR/globalStorage/saoudrizwan.claude-dev/tasks", "*/*"),
    ("roo", "Roo Code", "EDITOR/globalStorage/rooveterinaryinc.roo-cline/tasks", "*/*"),
    ("zoo", "Zoo Code", "EDITOR/globalStorage/zoocodeorganization.zoo-code/tasks", "*/*"),
    ("kilo", "Kilo Code", "EDITOR/globalStorage/kilocode.kilo-code/tasks", "*/*"),
    ("kilo", "Kilo Code", "DATA/kilo", "kilo*.db"),
    ("goose", "Goose", "DATA/goose/sessions", "*"),
    ("droid", "Droid", "~/.factory/sessions", "*"),
    ("zed", "Zed", "DATA/zed/threads", "threads.db"),
    ("zed", "Zed", "APP/Zed/threads", "threads.db"),
    ("amp", "Amp", "DATA/amp/threads", "*"),
)
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_NOT_READ = "holds conversations of {}, which memkit cannot read. `memkit exclude` on it ends this notice"


def unread_folders() -> Iterator[Unread]:
    if not finds_roots():
        return
    home = this_home()
    applications = list(filter(os.path.isdir, home.applications))
    editors = (f"{folder}/{editor}/User" for folder in applications for editor in _EDITORS)
    starts = {
        "~": [home.folder],
        "DATA": [home.data],
        "APP": applications,
        "EDITOR": list(filter(os.path.isdir, editors)),
    }
    for client, title, place, pattern in _CLIENTS:
        start, _, rest = place.partition("/")
        for folder in (f"{above}/{rest}" for above in starts[start]):
            if os.path.isdir(folder) and any(glob.iglob(pattern, root_dir=folder)):
                yield Unread(client, folder, _NOT_READ.format(title))
    for origin in ORIGINS.values():
        yield from (Unread(origin.name, f, _NOT_READ.format(form)) for f, form in origin.unread_folders(home))
