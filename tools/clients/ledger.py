"""What `install` added to this machine, so that exactly that can be checked, upgraded and removed."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from memkit.tools.common import settings

NAME = "clients.json"


class Part(Struct, frozen=True, omit_defaults=True):
    """One thing that a client is given: an entry in a settings file, or a whole file."""

    kind: Literal["server", "setting", "hook", "extension", "skill"]
    file: str
    # The server's entry, a setting's value, the hook's handler, or the file's text.
    value: Any
    # Where the entry is in the file; for a hook, the list that it joins.
    keys: tuple[str, ...] = ()

    @property
    def place(self) -> tuple[str, tuple[str, ...]]:
        return self.file, self.keys

    @property
    def is_optional(self) -> bool:
        """Whether the user's own version may stand in for it."""
        return self.kind in ("setting", "skill")


class Registration(Struct):
    client: str
    # A client that is run with several settings folders has a registration for each.
    folder: str
    store: str
    command: str
    parts: list[Part]


class Trace(Struct, omit_defaults=True):
    """What a settings file looked like around the entries, so that removing them leaves no mark."""

    made_file: bool = False
    # The `{}` that was appended to a file that held no JSON value.
    seed: str = ""
    # Containers, by their dotted keys: those that were made, and the spacing in those that were empty.
    made: list[str] = []
    spacing: dict[str, str] = {}


class Ledger(Struct):
    registrations: list[Registration] = []
    # Replaced parts, which an interrupted upgrade may have left in place.
    former: list[Part] = []
    traces: dict[str, Trace] = {}
    made_folders: list[str] = []

    def parts(self) -> list[Part]:
        return [part for registration in self.registrations for part in registration.parts]

    def own_values(self, part: Part) -> list[Any]:
        """Whatever memkit has ever put where this part goes."""
        return [own.value for own in (part, *self.parts(), *self.former) if own.place == part.place]


def ledger_path() -> Path:
    return settings.config_dir() / NAME


def load_ledger() -> Ledger:
    return settings.load(NAME, Ledger)
