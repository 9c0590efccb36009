"""Which archived messages were said in a project or a folder."""

from collections.abc import Iterable
from functools import cache

from memkit.projections.formats.model import Entry
from memkit.projections.formats.recognise import EXPORTS, folders_named, owner_of, stem_of
from memkit.store.snapshot import Project, reader_path
from memkit.tools.admin.erase.versions import Version
from memkit.tools.common.area import Area


def known_folders(versions: Iterable[Version]) -> dict[str, Project]:
    return {folder: project for v in versions if v.source.projects for folder, project in v.workplaces.all()}


class Belonging:
    def __init__(self, area: Area, versions: list[Version], *, as_capture: bool = False) -> None:
        """With `as_capture`, the file's path and any `cwd` in a record count too, as for a capture."""
        self._area, self._as_capture = area, as_capture
        self._by_path = {(v.source.root, reader_path(v.source.path)): v for v in versions}
        self._side_files_named = cache(self._find_side_files_named)

    def touches(self, version: Version) -> bool:
        """Whether any of a file belongs, as far as its snapshot tells. It parses nothing."""
        places = [] if version.source.origin in EXPORTS else version.workplaces.all()
        return self._is_by_path(version) or any(self._area.holds(*place) for place in places)

    def conversations(self, versions: list[Version]) -> int:
        """How many are touched. Subagents and side files count with the transcript that they belong to."""
        names = set()
        for source in (version.source for version in versions if self.touches(version)):
            path = reader_path(source.path, source.member)
            path = owner_of(source.origin, path) or path
            # Codex moves a conversation's file, and Claude Code 2.0 kept subagents beside their session.
            if not stem_of(path).startswith("agent-"):
                names.add((source.origin, stem_of(path) if source.origin == "codex" else path))
        return len(names) or int(any(map(self.touches, versions)))

    def takes(self, version: Version, entry: Entry | None) -> bool:
        """Without an entry, it decides about a file that holds no message."""
        if self._is_by_path(version):
            return True
        if version.source.origin in EXPORTS:
            return False
        folders = [entry.folder if entry else None]
        folders += folders_named(version.source.origin, entry.raw) if entry and self._as_capture else ()
        if any(self._area.holds(*version.workplaces.of(folder)) for folder in folders):
            return True
        # A side file names no folder. It goes with the message that points to it.
        owner = self._owner(version) if version.is_side_file else None
        return owner is not None and self._side_files_named(owner, version.source.path.rpartition("/")[2])

    def _is_by_path(self, version: Version) -> bool:
        source = version.source
        paths = {source.path, owner_of(source.origin, reader_path(source.path)) or source.path}
        return self._as_capture and any(self._area.holds_path(f"{source.root}/{path}") for path in paths)

    def _owner(self, version: Version) -> Version | None:
        source = version.source
        return self._by_path.get((source.root, owner_of(source.origin, reader_path(source.path)) or ""))

    def _find_side_files_named(self, owner: Version, name: str) -> bool:
        wanted = name.encode()
        return self.touches(owner) and any(wanted in e.raw and self.takes(owner, e) for e in owner.entries())
