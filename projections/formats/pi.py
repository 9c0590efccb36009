"""Pi, and OMP, which grew from it and keeps nearly the same files."""

import re
from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key
from memkit.projections.formats.pi_folders import omp_agents, pi_folders, pi_settings_faults
from memkit.projections.formats.pi_reader import PiReader, owner_of, session_in
from memkit.projections.formats.side_files import SideFileReader
from memkit.projections.formats.values import Object, mapping


class Pi(Origin):
    name, title = "pi", "Pi"
    kin = ("pi", "omp")
    has_automatic_ids = False
    link_key = b'"parentId"'
    header = json_key(b"type", b'"session"')
    shape = json_key(b"type", b'"(?:session|message|title)"') + b"|" + json_key(b"parentId")

    def roots(self, home: Home) -> Iterator[Root]:
        return (Root(self.name, folder) for folder in pi_folders(home))

    def settings_faults(self, home: Home) -> dict[Path, str]:
        return pi_settings_faults(home)

    def is_side_file(self, path: str) -> bool:
        return (path.endswith((".log", ".md")) and owner_of(path) is not None) or path.endswith(".bash.log")

    def recognise(self, path: str, head: bytes) -> str | None:
        if self.is_side_file(path):
            return "omp"
        if not re.search(self.shape, head):
            return super().recognise(path, head)
        if re.match(rb"\W*\{\s*" + Omp.header, head[:256]) or owner_of(path):
            return "omp"
        # Older OMP files have no title line either, so only Pi's way of naming folders tells.
        is_pi_folder = re.search(r"(?:^|/)--[^/]*--/[^/]*\Z", path)
        return (
            "pi" if is_pi_folder and not re.search(json_key(b"attribution|titleSource"), head) else self.name
        )

    def owner_of(self, path: str) -> str | None:
        return owner_of(path)

    def session_in(self, path: str) -> str:
        return session_in(path)

    def folders_named(self, data: bytes) -> list[str]:
        # Only the header declares one; later `cwd` keys are tool arguments and prompt sections.
        headers = re.findall(Pi.header + rb"[^\n]*", data) if b'"session"' in data else []
        return super().folders_named(b"\n".join(headers))

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        if self.is_side_file(path):
            return SideFileReader(path, self.session_in(owner_of(path) or path))
        return PiReader(path, state)

    def generation(self, first_record: Object) -> int:
        return 2 if "id" in first_record else 1

    def is_pruned(self, record: Object) -> bool:
        return "prunedAt" in record or "prunedAt" in mapping(record.get("message"))

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["pi", "--session", str(file)]


class Omp(Pi):
    name, title = "omp", "OMP"
    header = json_key(b"type", b'"title"')

    def roots(self, home: Home) -> Iterator[Root]:
        for agent in omp_agents(home):
            yield Root(self.name, f"{agent}/sessions")
            yield Root(self.name, f"{agent}/archive/sessions", main_folder=f"{agent}/sessions")

    def settings_faults(self, home: Home) -> dict[Path, str]:
        return {}

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["omp", "--resume", str(file)]
