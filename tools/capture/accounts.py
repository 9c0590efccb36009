"""What became of each file, and what was passed over although it may hold conversations."""

import os
import shlex
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from memkit.projections.formats.home import path_in
from memkit.projections.formats.registry import ORIGINS
from memkit.projections.rules import Rules
from memkit.store.errors import Fault
from memkit.store.snapshot import path_text
from memkit.store.store import Store
from memkit.tools.capture.members import State
from memkit.tools.capture.projects import Projects
from memkit.tools.capture.roots import finds_roots, this_home
from memkit.tools.capture.unread import unread_folders
from memkit.tools.capture.watch import NOT_A_TRANSCRIPT, Watch

# The origin of something that may hold any client's conversations.
ANY_ORIGIN = "unknown"


class Account(msgspec.Struct, omit_defaults=True, rename="camel"):
    """What became of one file. `reason` follows its name in a sentence."""

    origin: str
    root: str
    path: str
    state: State | Literal["pending"]
    reason: str = ""
    # Nothing for the owner to look into: clients keep many other files beside their transcripts.
    is_routine: bool = False
    # What keeps its text out of the archive: a fault of the file, of a folder, or of a client's settings.
    fault: Fault | Literal["folder", "settings"] | None = None

    @property
    def hides_text(self) -> bool:
        """Whether a search may miss something because of it."""
        return self.state == "failed" or self.fault is not None

    @property
    def full_path(self) -> str:
        return path_in(self.root, self.path).rstrip("/")


def outside_the_roots(store: Store) -> Iterator[Account]:
    for origin in ORIGINS.values() if finds_roots() else ():
        for path, reason in origin.settings_faults(this_home()).items():
            yield Account(
                origin.name, *os.path.split(path_text(str(path))), "failed", reason, fault="settings"
            )
    for client, folder, reason in unread_folders():
        yield Account(client, *os.path.split(path_text(folder)), "unrecognised", reason, fault="folder")
    for copy in store.nested_copies():
        reason = (
            "is a copy of a store inside this one, which nothing reads. "
            f"Merge it with `memkit backup --restore {shlex.quote(str(copy))}`, then move it out"
        )
        yield Account(ANY_ORIGIN, *os.path.split(path_text(str(copy))), "failed", reason, fault="folder")


def passed_over(store: Store, rules: Rules, watch: Watch, outside: Iterable[Account]) -> Iterator[Account]:
    """What the owner has excluded is not missed."""
    projects, accounts = Projects(store, rules), list(outside)
    for root, path, reason, failed in watch.passed():
        place = (root.origin, path_text(root.folder), path_text(path))
        if failed:
            accounts.append(Account(*place, "failed", reason, fault="folder"))
        else:
            yield Account(*place, "unrecognised", reason, is_routine=reason == NOT_A_TRANSCRIPT)
    for account in accounts:
        if projects.is_path_excluded(account.full_path):
            yield Account(account.origin, account.root, account.path, "excluded", "is excluded")
        else:
            yield account
