"""What belongs to a project or a folder. Capture, `exclude`, `erase` and `--project` all ask here."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from memkit.projections.evidence.projects import normal_path
from memkit.projections.formats.home import path_in
from memkit.projections.formats.registry import origin_named
from memkit.projections.identity import canonical_identity
from memkit.projections.rules import RuleText, rule_key
from memkit.store.snapshot import Project, path_from_text, path_text, reader_path
from memkit.store.store import Store
from memkit.tools.common import paths
from memkit.tools.common.repository import find_repository

# Gemini CLI names a project's folder by the SHA-256 of its path; Claude Code and Pi, by its letters.
_ENCODED_FOLDER = re.compile(r"[0-9a-f]{64}|-[^/]*")
_NAMED_BY_SESSION = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-.*\.jsonl\Z")


class Area:
    """A set of working directories. Paths are in the form of `path_text`, and need not exist any more."""

    def __init__(self, store: Store, known: Mapping[str, Project]) -> None:
        """`known` has each working directory in the archive, and its project."""
        self._store, self._known = store, known
        self._ignores_case = False
        # Everything at or below one of these belongs.
        self._folders: set[str] = set()
        # These belong, and of a repository also all that is below it, but for another repository.
        self._projects: set[Project] = set()
        self._identities: set[str] = set()
        # A repository's identity and a folder in it, which is meant in every clone and worktree.
        self._subfolders: set[tuple[str, str]] = set()
        # What is left of an exclusion whose words were erased.
        self._keys: set[str] = set()
        # The names of excluded files that hold a session's id, and so mean that session anywhere.
        self._transcripts: set[str] = set()
        self._answers: dict[tuple[str, Project], bool] = {}

    def add_folder(self, path: str) -> "Area":
        """A folder or a file. For the top of a repository that means its clones and worktrees too."""
        real = paths.true_path(path_from_text(path)) if paths.is_local(path) else path
        self._folders |= {path, path_text(real)}
        self._ignores_case |= paths.ignores_case(real)
        if paths.is_local(path) and (repository := find_repository(Path(real))):
            inside = os.path.relpath(real, repository.worktree)
            trees = (repository.folder, *repository.linked_worktrees())
            self._folders |= {path_text(os.path.normpath(tree / inside)) for tree in trees}
            if inside == ".":
                self.add_projects([Project(path_text(str(repository.folder)), repository.identity)])
            else:
                self._subfolders |= {(canonical_identity(name), inside) for name in repository.identities}
        else:
            self.add_projects(p for p in self._known.values() if p.identity and p.folder == path)
        return self

    def add_project_at(self, folder: str) -> "Area":
        """The repository that a folder is in, or was in. Outside git, the folder and all below it."""
        real = paths.true_path(folder)
        if repository := find_repository(Path(real)):
            project = Project(path_text(str(repository.folder)), repository.identity)
            return self.add_projects([project]) if project.identity else self.add_folder(project.folder)
        names = {path_text(folder), path_text(real)}
        lost = [
            project
            for workdir, project in self._known.items()
            if project.identity and any(name == workdir or _is_within(name, project.folder) for name in names)
        ]
        return self.add_projects(lost) if lost else self.add_folder(path_text(folder))

    def add_projects(self, projects: Iterable[Project]) -> "Area":
        """With their other clones, and with the projects that `memkit project link` joined to them."""
        if not (own := set(projects)):
            return self
        from memkit.tools.common.project_ids import joined_with

        known = set(self._known.values())
        waiting = own | joined_with(self._store, own, known)
        while waiting:
            for project in waiting:
                self._add_project(project)
            waiting = set(filter(self._has_identity, known)) - self._projects
        return self

    def _add_project(self, project: Project) -> None:
        folder = path_from_text(project.folder)
        self._projects.add(project)
        self._ignores_case |= paths.ignores_case(folder)
        if project.identity is None:
            return
        self._identities.add(canonical_identity(project.identity))
        repository = find_repository(Path(folder)) if paths.is_local(folder) else None
        if repository and project.identity in repository.identities:
            self._identities.update(map(canonical_identity, repository.identities))
            trees = repository.linked_worktrees()
            self._projects.update(Project(path_text(str(tree)), project.identity) for tree in trees)

    def add_exclusion(self, rule: RuleText, keys: Iterable[str] = ()) -> "Area":
        self._keys.update(keys)
        if _NAMED_BY_SESSION.search(name := posixpath.basename(reader_path(rule.path))):
            self._transcripts.add(name)
        return self.add_folder(rule.path).add_projects(
            [Project(rule.path, rule.identity)] if rule.identity else []
        )

    def holds(self, folder: str, project: Project) -> bool:
        """Whether what was said in this working directory belongs. Add nothing after asking."""
        if (folder, project) not in self._answers:
            self._answers[folder, project] = self._holds(folder, project)
        return self._answers[folder, project]

    def holds_path(self, path: str) -> bool:
        names = {path, path_text(os.path.realpath(path_from_text(path)))} if paths.is_local(path) else {path}
        above = {parent for name in names for parent in _with_parents(name)}
        return not self._compared_folders.isdisjoint(map(self._compared, above)) or (
            bool(self._keys) and not self._keys.isdisjoint(map(rule_key, above))
        )

    def holds_file(self, origin: str, root: str, path: str) -> bool:
        """A transcript still belongs when its client packs or moves it, and so do its side files."""
        plain = reader_path(path)
        return any(
            self.holds_path(path_in(root, name)) or posixpath.basename(name) in self._transcripts
            for name in {path, plain, origin_named(origin).owner_of(plain) or plain}
        )

    def _holds(self, folder: str, project: Project) -> bool:
        if self._has_identity(project) or self.holds_path(folder) or self.holds_path(project.folder):
            return True
        # By folder too: a repository gains an identity with its first commit, and a new one with a remote.
        own = self._compared(project.folder)
        for known in self._projects:
            top = self._compared(known.folder)
            if own == top or (known.identity and not project.identity and _is_within(own, top)):
                return True
        if _ENCODED_FOLDER.fullmatch(folder):
            return folder in self._encoded or paths.slug(folder) in self._encoded
        return self._is_in_subfolder(folder, project)

    def _has_identity(self, project: Project) -> bool:
        return project.identity is not None and (
            canonical_identity(project.identity) in self._identities
            or rule_key(project.identity) in self._keys
        )

    def _is_in_subfolder(self, folder: str, project: Project) -> bool:
        identity = canonical_identity(project.identity or "")
        if not (inside := [path for name, path in self._subfolders if name == identity]):
            return False
        repository = find_repository(Path(path_from_text(folder))) if paths.is_local(folder) else None
        tops = [project.folder, *([path_text(str(repository.worktree))] if repository else [])]
        own = self._compared(folder)
        return any(_is_within(own, self._compared(f"{top}/{path}")) for top in tops for path in inside)

    def _compared(self, path: str) -> str:
        return paths.comparable(normal_path(path), ignoring_case=self._ignores_case)

    @cached_property
    def _compared_folders(self) -> set[str]:
        return set(map(self._compared, self._folders))

    @cached_property
    def _encoded(self) -> set[str]:
        """A hash cannot be read back, so it is compared with that of every folder known to belong."""
        tops = {*self._folders, *(project.folder for project in self._projects if project.identity)}
        folders = {path_from_text(project.folder) for project in self._projects}
        folders.update(below for top in tops for below in paths.folders_at(path_from_text(top)))
        folders.update(f for f, project in self._known.items() if "/" in f and self.holds(f, project))
        hashes = (sha256(folder.encode(errors="replace")).hexdigest() for folder in folders)
        return {*hashes, *map(paths.slug, folders)}


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def _with_parents(path: str) -> Iterator[str]:
    path = posixpath.normpath(path)
    yield path
    while (parent := posixpath.dirname(path)) not in (path, ""):
        yield (path := parent)
