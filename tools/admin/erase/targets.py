"""The things that can be erased. Each adds to the findings what it would take."""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from memkit.projections.evidence.locator import Locator, MoonciteLocator, parse_locator
from memkit.projections.evidence.projects import ProjectName, project_token
from memkit.projections.evidence.resolve import spans_at
from memkit.projections.formats.model import Entry, Text
from memkit.projections.formats.registry import ORIGINS
from memkit.projections.learned import records as learned
from memkit.projections.rules import RuleText, rule_key
from memkit.projections.team.project import read_project
from memkit.store import document, event, fsck
from memkit.store.erasure.filler import is_filler
from memkit.store.errors import Damaged, MemkitError, UsageError
from memkit.store.progress import SILENT, Progress
from memkit.store.record import Record
from memkit.store.snapshot import Project, path_from_text, path_text
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.erase.by_message import find_messages
from memkit.tools.admin.erase.by_text import find_text
from memkit.tools.admin.erase.choosing import Belonging, choose, known_folders
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.versions import Version, versions_of
from memkit.tools.admin.secrets.stored import stored_secret
from memkit.tools.common.area import Area
from memkit.tools.common.project_ids import locate, place_of
from memkit.tools.history.places import names_a_folder
from memkit.tools.history.results import with_fresh_view
from memkit.tools.history.sessions import sessions_named, split_session_id

TEXT_CHARACTERS = range(4, 20_001)
_PREFIX_CHARACTERS_MIN = 6


class Target(Protocol):
    def find(self, findings: Findings) -> None: ...


class ExactText:
    def __init__(self, text: str) -> None:
        if len(text) not in TEXT_CHARACTERS or not text.strip() or is_filler(text):
            first, last = TEXT_CHARACTERS[0], TEXT_CHARACTERS[-1]
            raise UsageError(f"give a text of {first} to {last:,} characters, not only spaces or asterisks.")
        if any(text in origin for origin in ORIGINS):
            raise UsageError("that text is the name of a client, which the store needs. Give a longer text.")
        self.needles: tuple[Needle, ...] = (Needle(text),)

    def find(self, findings: Findings) -> None:
        find_text(findings, self.needles)


class NumberedSecret(ExactText):
    """Every spelling of the secret that `memkit secrets` lists under a number."""

    def __init__(self, store: Store, number: int, progress: Progress = SILENT) -> None:
        self.secret = stored_secret(store, number, progress)
        self.needles = tuple(map(Needle, self.secret.spellings))
        progress.note(f"Secret #{number} is of the kind {self.secret.kind}.")


def needles_of(target: Target) -> tuple[Needle, ...]:
    return target.needles if isinstance(target, ExactText) else ()


class Message:
    """The whole text that a locator names, whatever range it ends in."""

    def __init__(self, locator: str) -> None:
        if not locator.strip().startswith(("memkit:", "mooncite:")):
            raise UsageError(
                "that is not a locator, such as `memkit recall` prints. To erase words, use --text; "
                "for an id, use --conversation, --event or --document."
            )
        parsed = parse_locator(locator)
        if parsed is None:
            raise UsageError("that is not a locator. `memkit recall` prints one for each result.")
        self._locator = parsed

    def find(self, findings: Findings) -> None:
        if isinstance(self._locator, MoonciteLocator):
            self._locator = _translated(findings.store, self._locator)
        digest, part = self._locator.digest.hex(), self._locator.part

        def texts(version: Version, entry: Entry) -> list[Text]:
            named = [text for text in entry.texts if text.part == part and not is_filler(text.text)]
            return named if named and digest in findings.digests_of(entry) else []

        find_messages(findings, choose(findings, texts))
        # A teammate's pin may quote a message that was never in this history.
        findings.cited.add(f"{digest}:{part}")


def _translated(store: Store, locator: MoonciteLocator) -> Locator:
    """Such a locator names ids rather than bytes, so only the index can tell which text it means."""
    found = with_fresh_view(store, lambda view, _: [view.locator(span) for span in spans_at(view, locator)])
    if not found:
        raise MemkitError("no archived message has that locator, so nothing was erased.")
    return found[0]


class Conversation(Struct):
    """By its session id, the start of that, or the `sessionId` that recall returns."""

    name: str
    _found: str | None = None

    def find(self, findings: Findings) -> None:
        # Asked once, since a second look may be made under locks that the index needs.
        if (session := self._found or self._session(findings.store)) is None:
            return
        self._found = session
        choice = choose(
            findings,
            lambda version, entry: entry.texts if entry.session.id == session else [],
            lambda version: session in re.split(r"[/._]", version.source.path),
        )
        find_messages(findings, choice)

    def _session(self, store: Store) -> str | None:
        if not (name := split_session_id(self.name.strip())[1]):
            raise UsageError("give a conversation's session id. `memkit recall` prints one for each result.")
        found = with_fresh_view(store, lambda view, _: sessions_named(view, name, hidden_too=True))
        return _one_of("conversation", name, {threads[0].session for threads in found})


class History(Struct):
    """The messages that were said in a place, before a moment, or both."""

    belonging: Belonging | None = None
    before: datetime | None = None

    def find(self, findings: Findings) -> None:
        def texts(version: Version, entry: Entry) -> list[Text]:
            return entry.texts if self._takes(version, entry) else []

        find_messages(findings, choose(findings, texts, lambda version: self._takes(version, None)))

    def _takes(self, version: Version, entry: Entry | None) -> bool:
        time_ms = (entry and entry.time_ms) or version.last.modified_ms
        if self.before and time_ms >= self.before.timestamp() * 1000:
            return False
        return self.belonging is None or self.belonging.takes(version, entry)


class Excluded:
    """What is archived of a folder, file or repository that is excluded now."""

    def __init__(self, rule: RuleText) -> None:
        self._rule, self.key = rule, rule_key(rule.path)

    def find(self, findings: Findings) -> None:
        belonging = findings.once("belonging", self._belonging, findings.store, findings.versions)
        History(belonging).find(findings)

    def conversations_in(self, store: Store) -> int:
        versions = versions_of(store.history)
        return self._belonging(store, versions).conversations(versions)

    def touches_any(self, findings: Findings, versions: list[Version]) -> bool:
        return any(map(self._belonging(findings.store, findings.versions).touches, versions))

    def _belonging(self, store: Store, versions: list[Version]) -> Belonging:
        area = Area(store, known_folders(versions)).add_exclusion(self._rule)
        return Belonging(area, versions, as_capture=True)


class WholeProject(Struct):
    """Its conversations, events, documents and learned memories. It keeps its name, and can be used again."""

    name: str
    cwd: Path
    before: datetime | None = None
    history_only: bool = False

    def find(self, findings: Findings) -> None:
        store = findings.store
        folders = known_folders(findings.versions)
        # A project may have learned memories and no conversations.
        places = [place_of(store, f) for f in (self.cwd, self._folder) if self.name.strip() and f.is_dir()]
        known = {*folders.values(), *(Project(path_text(str(p.folder)), p.identity) for p in places)}
        ids = {p: locate(store, Path(path_from_text(p.folder)), p.identity).project_id for p in known}
        project_id = self._id(store, ids)
        area = Area(store, folders).add_projects(project for project in known if ids[project] == project_id)
        if names_a_folder(self.name):
            area.add_project_at(os.path.abspath(self._folder))
        History(Belonging(area, findings.versions), self.before).find(findings)
        if not self.history_only:
            space = store.project(project_id)
            findings.take_records(space, filter(self._takes, space.records()))
        if not self.history_only and self.before is None:
            tokens = {ProjectName(project).token for project, own in ids.items() if own == project_id}
            # A memory from Mooncite may still have its value for the project, which is that of a folder.
            tokens |= {project_token(project.folder) for project, own in ids.items() if own == project_id}
            memories = store.space("learned")
            findings.take_records(
                memories, (r for r in memories.records() if _scope_of(memories, r) in tokens)
            )

    @property
    def _folder(self) -> Path:
        return self.cwd / os.path.expanduser(self.name)

    def _takes(self, record: Record) -> bool:
        if self.before is None:
            return record.kind in (event.KIND, document.KIND)
        with suppress(Damaged):
            cutoff = event.time_text(self.before)
            return record.kind == event.KIND and event.header_of(record).occurred_at < cutoff
        return False

    def _id(self, store: Store, ids: dict[Project, int]) -> int:
        fitting = {i: p.folder for p, i in ids.items() if ProjectName(p).answers_to(self.name)}
        for project_id in store.project_ids():
            if (project := read_project(store, project_id)).answers_to(self.name):
                fitting.setdefault(project_id, project.name)
        folder = self._folder
        if not fitting and (names_a_folder(self.name) or (self.name.strip() and folder.is_dir())):
            return place_of(store, folder).project_id
        if len(fitting) > 1:
            names = ", ".join(f"{name} ({project_id})" for project_id, name in sorted(fitting.items()))
            raise UsageError(f"{self.name!r} fits several projects: {names}. Give a folder or an id.")
        if not fitting:
            raise MemkitError(f"{self.name!r} is no project in this store. Give its folder, name or id.")
        return next(iter(fitting))


def _scope_of(space: Space, record: Record) -> str | None:
    with suppress(Damaged, IndexError):
        if record.kind == learned.REVISION:
            return space.read_as(record.blobs[0], learned.Content).project
    return None


class Event(Struct):
    """Its text and pins, in every project that holds it. Its place in the timeline stays."""

    id: str

    def find(self, findings: Findings) -> None:
        spaces = [findings.store.project(project_id) for project_id in findings.store.project_ids()]
        events = {space: [r for r in space.records() if r.kind == event.KIND] for space in spaces}
        ids = {str(record.data.get("id")) for records in events.values() for record in records}
        event_id = _one_of("event", self.id.strip().lower(), ids)
        for space, records in events.items():
            findings.take_records(space, (r for r in records if event_id and r.data.get("id") == event_id))


class Unhealed:
    """Gives up on what no repair could heal, which would otherwise block every other erasure."""

    def find(self, findings: Findings) -> None:
        for finding in fsck.check(findings.store, progress=findings.progress).findings:
            if finding.code == "blob":
                findings.take_whole(findings.store.space(finding.space), [finding.name])
            elif finding.code == "document":
                findings.take_records(findings.store.space(finding.space), finding.touches)
            elif finding.code in ("lost_records", "snapshot"):
                findings.redactions_in(findings.store.space(finding.space)).marks.given_up.append(
                    finding.name
                )


def _one_of(noun: str, name: str, names: set[str]) -> str | None:
    if name in names:
        return name
    fitting = sorted(known for known in names if known.startswith(name))
    if fitting and (len(fitting) > 1 or len(name) < _PREFIX_CHARACTERS_MIN):
        raise UsageError(
            f"{name!r} is too little of an id to name one {noun}. It begins {', '.join(fitting[:5])}."
        )
    return fitting[0] if fitting else None
