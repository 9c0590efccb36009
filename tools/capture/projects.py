"""Which projects a transcript belongs to, and whether the owner excluded one of them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from memkit.projections.archive import Archive
from memkit.projections.formats.home import Root
from memkit.projections.formats.registry import origin_named
from memkit.projections.identity import canonical_identity
from memkit.projections.rules import Rules
from memkit.store.errors import MemkitError
from memkit.store.snapshot import Project, path_text, reader_path, source_key
from memkit.store.store import Store
from memkit.tools.capture.content import open_contents
from memkit.tools.common import paths
from memkit.tools.common.area import Area
from memkit.tools.common.paths import slug
from memkit.tools.common.repository import find_repository, identity_of_url

_FOLDER_BYTES_MAX = 4096


class Projects:
    """Lives for one capture, since repositories come and go."""

    def __init__(self, store: Store, rules: Rules) -> None:
        # Before the first capture there is no archive, and a survey must not make one.
        self._archive = store.shared(Archive) if store.history.exists() else None
        self._store, self._rules = store, rules
        self._projects: dict[str, Project] = {}
        self._inherited: dict[tuple[Root, str], list[str]] = {}
        self._unread_cards: set[tuple[Root, str]] = set()

    @cached_property
    def _archived(self) -> dict[str, Project]:
        return self._archive.projects() if self._archive else {}

    @cached_property
    def _excluded(self) -> Area:
        return excluded_area(self._store, self._rules, self._archived)

    def of(self, folder: str, identity: str | None = None) -> Project:
        """`identity` is what the transcript says. It counts where the folder can no longer tell."""
        if folder not in self._projects:
            self._projects[folder] = self._find(folder)
        known = self._projects[folder]
        is_told = identity and not os.path.isdir(folder) and not _is_same(known.identity, identity)
        return Project(folder, identity) if is_told else known

    def _find(self, folder: str) -> Project:
        if not paths.is_local(folder):
            return Project(folder)
        if not os.path.isdir(folder) and folder in self._archived:
            return self._archived[folder]
        repository = find_repository(Path(paths.true_path(folder)))
        return (
            Project(path_text(str(repository.folder)), repository.identity) if repository else Project(folder)
        )

    def inherited(self, root: Root, path: str) -> list[str]:
        """The folders that a file has without naming them: those of the transcript that it belongs to."""
        owner = origin_named(root.origin).folder_file(reader_path(path))
        if owner is None:
            return []
        if (root, owner) not in self._inherited:
            self._inherited[root, owner] = self._folders_of(root, owner)
        return self._inherited[root, owner]

    def _folders_of(self, root: Root, path: str) -> list[str]:
        is_card = origin_named(root.origin).is_card(path)
        for name in (path, f"{path}.gz"):
            with suppress(OSError, MemkitError), open_contents(root, name) as contents:
                content = next(contents)
                # Only an exclusion needs every folder that the conversation went to.
                blocks = content.blocks(0) if self._rules.has_exclusions else [content.head()]
                if content.head() or not is_card:
                    return list(dict.fromkeys(folders_in(root.origin, blocks)))
        key = source_key(root.origin, path_text(root.folder), path_text(path))
        if self._archive and (archived := self._archive.file(key)):
            return [folder for folder, _ in self._archive.source(archived).projects]
        if is_card:
            self._unread_cards.add((root, path))
        return []

    def of_transcript(self, origin: str, transcript: Path) -> tuple[list[str], str | None] | None:
        """The folders and repository that a live transcript names. None if it is excluded."""
        root, identity = Root(origin, str(transcript.parent)), None
        with suppress(MemkitError), open_contents(root, transcript.name) as contents:
            identity = identity_in(origin, next(contents).head())
        folders = self._folders_of(root, transcript.name)
        is_in_doubt = self._rules.has_exclusions and not folders
        return (
            None
            if is_in_doubt or self.is_excluded(root, transcript.name, folders, identity)
            else (folders, identity)
        )

    def missing_card(self, root: Root, path: str) -> str | None:
        """The card without which it cannot be told whether a transcript is excluded."""
        origin = origin_named(root.origin)
        card = origin.card_of(reader_path(path)) if origin.needs_card and self._rules.has_exclusions else None
        return (
            card if card and not self.inherited(root, path) and (root, card) in self._unread_cards else None
        )

    def is_path_excluded(self, path: str) -> bool:
        return self._rules.has_exclusions and self._excluded.holds_path(path)

    def is_file_excluded(self, root: Root, path: str) -> bool:
        return self._rules.has_exclusions and self._excluded.holds_file(
            root.origin, path_text(root.folder), path_text(path)
        )

    def is_excluded(self, root: Root, path: str, folders: Iterable[str], identity: str | None) -> bool:
        """`identity` is that of the repository which the file's header names."""
        if not self._rules.has_exclusions:
            return False
        if self.is_file_excluded(root, path):
            return True
        named = False
        for folder in folders:
            own = [self.of(folder), *([] if named or not identity else [Project(folder, identity)])]
            if any(self._excluded.holds(folder, project) for project in own):
                return True
            named = True
        if named:
            return False
        # A new transcript can hold a prompt before any working directory. Its folder's name is the clue,
        # and since the file is looked at again when it grows, a doubt counts against it.
        return any(
            self._excluded.holds(name, Project(name))
            or any(f"{slug(name)}-".startswith(f"{slug(rule.path)}-") for rule in self._rules.exclusions())
            for name in path.split("/")[:-1]
        )


def excluded_area(store: Store, rules: Rules, known: Mapping[str, Project]) -> Area:
    area = Area(store, known)
    for rule, text in rules.exclusions_with_keys():
        area.add_exclusion(text, filter(None, (rule.key, rule.identity)))
    return area


def identity_in(origin: str, head: bytes) -> str | None:
    return identity_of_url(origin_named(origin).repository_named(head) or "")


def _is_same(known: str | None, identity: str) -> bool:
    return known is not None and canonical_identity(known) == canonical_identity(identity)


def folders_in(origin: str, blocks: Iterable[bytes]) -> Iterator[str]:
    tail = b""
    for block in blocks:
        if tail:
            yield from origin_named(origin).folders_named(tail + block[:_FOLDER_BYTES_MAX])
        yield from origin_named(origin).folders_named(block)
        tail = (tail + block[-_FOLDER_BYTES_MAX:])[-_FOLDER_BYTES_MAX:]
