"""The user's home as the clients see it, and the folders in it that memkit reads."""

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

ABOVE = ".."


def path_in(root: str, path: str) -> str:
    """`..` goes by name here, since a root may be a link or a file."""
    first, _, rest = path.partition("/")
    folder, path = (os.path.dirname(root), rest) if first == ABOVE else (root, path)
    return os.path.join(folder, path) if path else folder


class Root(NamedTuple):
    """A folder that is searched for one origin's transcripts."""

    origin: str
    folder: str
    automatic: bool = False
    # Set on the folder to which a client moves old files: the root that they came from.
    main_folder: str = ""
    # Where the root holds other things too: patterns, joined by `|`, for the folders that hold transcripts.
    # `.` stands for the root alone, without the folders in it.
    within: str = ""
    # A file that counts as a transcript whatever it is called.
    also: str = ""
    # Patterns for files outside `within` that may be transcripts too.
    files: tuple[str, ...] = ()
    # The name of a file that lies beside the folder, and belongs to it.
    neighbour: str = ""

    @property
    def is_file(self) -> bool:
        """An export may be added without the folder that it lies in."""
        return self.folder.lower().endswith((".zip", ".json")) and not os.path.isdir(self.folder)

    @property
    def outer_file(self) -> str | None:
        """The path of the one file that is read in the folder above: the neighbour, or the root itself."""
        name = os.path.basename(self.folder) if self.is_file else self.neighbour
        return f"{ABOVE}/{name}" if name else None

    def covers(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether this file may be a transcript, or this folder may lead to one."""
        names = path.split("/")
        if not self.within or (self.within == "." and len(names) == 1 and not is_folder):
            return True
        for wanted in (pattern.split("/") for pattern in self.within.split("|")):
            if (is_folder or len(names) > len(wanted)) and all(map(fnmatchcase, names, wanted)):
                return True
        return any(
            (len(names) < len(wanted) if is_folder else len(names) == len(wanted))
            and all(map(fnmatchcase, names, wanted))
            for wanted in (pattern.split("/") for pattern in self.files)
        )


class Home:
    def __init__(self, read_json: Callable[[Path, type], Any], projects: Iterable[str] = ()) -> None:
        """`projects` are working directories, in which some clients can be told to keep their sessions."""
        self.read_json, self.projects = read_json, list(projects)
        self.folder = os.path.realpath(os.path.expanduser("~"))
        self.data = self.chosen("XDG_DATA_HOME") or f"{self.folder}/.local/share"
        # Where desktop programs keep their data: on Linux, then on macOS.
        self.applications = [
            self.chosen("XDG_CONFIG_HOME") or f"{self.folder}/.config",
            f"{self.folder}/Library/Application Support",
        ]

    @staticmethod
    def chosen(variable: str) -> str | None:
        """The folder that an environment variable names."""
        value = os.path.expanduser(os.environ.get(variable, ""))
        return os.path.realpath(value) if value else None
