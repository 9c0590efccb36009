"""Choosing the messages to erase: which were said in a place, and which files may hold copies of them."""

from collections.abc import Callable, Iterable
from functools import cache

from msgspec import Struct

from memkit.projections.formats.model import Entry, Session, Text
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.registry import origin_named
from memkit.store.machines import without_machine
from memkit.store.snapshot import Project, reader_path
from memkit.tools.admin.erase.by_message import Choice
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.versions import Version
from memkit.tools.common.area import Area


def known_folders(versions: Iterable[Version]) -> dict[str, Project]:
    return {folder: project for v in versions if v.source.projects for folder, project in v.workplaces.all()}


class Belonging:
    def __init__(self, area: Area, versions: list[Version], *, as_capture: bool = False) -> None:
        """With `as_capture`, the file's path and any `cwd` in a record count too, as for a capture."""
        self._area, self._as_capture = area, as_capture
        self._by_path = {(v.source.root, reader_path(v.source.path)): v for v in versions}
        # It is asked for every message of a file, and resolves links on disk.
        self._is_by_path = cache(self._find_is_by_path)
        self._side_files_named = cache(self._find_side_files_named)

    def touches(self, version: Version) -> bool:
        """Whether any of a file belongs, as far as its snapshot tells. It parses nothing."""
        places = [] if origin_named(version.source.origin).is_export else version.workplaces.all()
        return self._is_by_path(version) or any(self._area.holds(*place) for place in places)

    def conversations(self, versions: list[Version]) -> int:
        """How many are touched. Subagents and side files count with the transcript that they belong to."""
        names = set()
        for version in filter(self.touches, versions):
            source = version.source
            path = reader_path(source.path, source.member)
            path = origin_named(source.origin).owner_of(path) or path
            # Claude Code 2.0 kept subagents beside their session.
            if not stem_of(path).startswith("agent-"):
                names.add((origin_named(source.origin).session_in(path), version.workplaces.first[0]))
        return len(names) or int(any(map(self.touches, versions)))

    def takes(self, version: Version, entry: Entry | None) -> bool:
        """Without an entry, it decides about a file that holds no message."""
        if self._is_by_path(version):
            return True
        if origin_named(version.source.origin).is_export:
            return False
        folders = [entry.folder if entry else None]
        folders += (
            origin_named(version.source.origin).folders_named(entry.raw) if entry and self._as_capture else ()
        )
        if any(self._area.holds(*version.workplaces.of(folder)) for folder in folders):
            return True
        # A side file names no folder. It goes with the message that points to it.
        owner = self._owner(version) if version.is_side_file else None
        return owner is not None and self._side_files_named(owner, version.source.path.rpartition("/")[2])

    def _find_is_by_path(self, version: Version) -> bool:
        source = version.source
        root = without_machine(source.root)
        return self._as_capture and self._area.holds_file(source.origin, root, source.path)

    def _owner(self, version: Version) -> Version | None:
        source = version.source
        return self._by_path.get(
            (source.root, origin_named(source.origin).owner_of(reader_path(source.path)) or "")
        )

    def _find_side_files_named(self, owner: Version, name: str) -> bool:
        wanted = name.encode()
        return self.touches(owner) and any(wanted in e.raw and self.takes(owner, e) for e in owner.entries())


class _Tally(Struct):
    sessions: set[Session] = set()
    # Hashes of all its texts, and of the chosen ones.
    texts: set[int] = set()
    chosen: set[int] = set()
    chosen_sessions: set[str] = set()


def choose(
    findings: Findings,
    texts: Callable[[Version, Entry], list[Text]],
    takes_empty: Callable[[Version], bool] | None = None,
) -> Choice:
    """`takes_empty` says whether a file without messages goes. It is None when erasing single texts."""
    tallies = {
        version: findings.once(("tally", version.id), _tally, version, texts)
        for version in findings.each_version("Reading transcripts")
    }
    said = {text for tally in tallies.values() for text in tally.chosen}
    sessions = {session for tally in tallies.values() for session in tally.chosen_sessions}
    sources = {version.file for version, tally in tallies.items() if tally.chosen}
    speaking = {version.file for version, tally in tallies.items() if tally.sessions}
    if takes_empty:
        sources |= {v.file for v in tallies if v.file not in speaking and takes_empty(v)}
    neighbours = {version.file for version, tally in tallies.items() if not said.isdisjoint(tally.texts)}
    everyone = {session for tally in tallies.values() for session in tally.sessions}
    return Choice(sources, neighbours - sources, texts, _family(sessions, everyone), takes_empty is not None)


def _tally(version: Version, texts: Callable[[Version, Entry], list[Text]]) -> _Tally:
    tally = _Tally()
    for entry in version.entries():
        tally.sessions.add(entry.session)
        tally.texts.update(hash(text.text) for text in entry.texts)
        if chosen := texts(version, entry):
            tally.chosen.update(hash(text.text) for text in chosen)
            tally.chosen_sessions.add(entry.session.id)
    return tally


def _family(ids: set[str], sessions: set[Session]) -> set[str]:
    """These sessions, those that they were forked from, and all forks of either."""
    links = [{session.id, session.forked_from} for session in sessions if session.forked_from]
    family = set(ids)
    while joining := {name for link in links if not family.isdisjoint(link) for name in link} - family:
        family |= joining
    return family
