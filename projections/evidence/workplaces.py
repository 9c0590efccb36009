"""Where the messages of an archived file were said: their working directory, and its project."""

from collections.abc import Callable
from contextlib import suppress

from memkit.projections.evidence.projects import normal_path
from memkit.projections.formats.registry import origin_named
from memkit.projections.identity import identity_as_written
from memkit.store.errors import Damaged
from memkit.store.snapshot import Project, Source, reader_path

Workplace = tuple[str, Project]


class Workplaces:
    def __init__(self, source: Source, head: Callable[[], bytes]) -> None:
        """`head` gives the start of the file. It is read only if the snapshot names no repository."""
        # A file that names no folder is known by the one that its client keeps it in.
        name = reader_path(source.path, source.member).partition("/")[0]
        self._named = dict(source.projects) or {name: Project(name)}
        self.first: Workplace = next(iter(self._named.items()))
        origin = origin_named(source.origin)
        if origin.names_repository and source.projects and self.first[1].identity is None:
            with suppress(Damaged):
                if identity := identity_as_written(origin.repository_named(head()) or ""):
                    self.first = (self.first[0], Project(self.first[1].folder, identity))
                    self._named[self.first[0]] = self.first[1]

    def all(self) -> list[Workplace]:
        return [self.of(folder) for folder in self._named]

    def of(self, folder: str | None) -> Workplace:
        if folder is None:
            return self.first
        project = self._named.get(folder) or Project(folder)
        # Where git could not say, a folder below the one that the conversation began in belongs to it.
        is_below = normal_path(folder).startswith(normal_path(self.first[0]) + "/") and "/" in self.first[0]
        return folder, self.first[1] if is_below and project == Project(folder) else project
