"""The folders that memkit may read: the clients' own, and those that the owner added."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from memkit.projections.formats.recognise import is_candidate, kindred
from memkit.projections.formats.registry import ORIGINS
from memkit.projections.rules import ROOT, Rule, Rules, RuleText, rule_key
from memkit.store.disk import Disk
from memkit.store.errors import MemkitError, UsageError
from memkit.store.snapshot import path_text, reader_path
from memkit.store.store import Store
from memkit.tools.common import paths, settings
from memkit.tools.common.repository import local_actor

_SETTINGS = "sources.json"
_PI_SETTINGS = "settings.json"
# Each session of Claude Cowork has a folder of its own, with the user's files beside the transcripts.
_COWORK = "*/*/local_*/.claude/projects"


class Root(NamedTuple):
    origin: str
    folder: str
    automatic: bool = False
    # Set on the folder to which a client moves old files: the root that they came from.
    main_folder: str = ""
    # Where the root holds other things too: a pattern for the folders below it that hold transcripts.
    # `.` stands for the root alone, without the folders in it.
    within: str = ""
    # A file that a setting names, and that counts as a transcript whatever it is called.
    also: str = ""

    def is_hidden(self, rules: Rules) -> bool:
        return rules.hides(self.origin, path_text(self.main_folder or self.folder))

    def may_be_transcript(self, path: str) -> bool:
        return path == self.also or (self.covers(path) and is_candidate(self.origin, reader_path(path)))

    def covers(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether this file may be a transcript, or this folder may lead to one."""
        names, wanted = path.split("/"), self.within.split("/")
        if self.within in ("", "."):
            return not self.within or (len(names) == 1 and not is_folder)
        return (is_folder or len(names) > len(wanted)) and all(map(fnmatchcase, names, wanted))


class _Added(msgspec.Struct, frozen=True, order=True):
    origin: str
    root: str


class _Settings(msgspec.Struct):
    version: Literal[1] = 1
    sources: list[_Added] = []


class _PiSettings(msgspec.Struct):
    session_dir: str | None = msgspec.field(default=None, name="sessionDir")


class _SessionFolder(NamedTuple):
    folder: str = ""
    fault: str = ""


def readable_roots(rules: Rules, projects: Iterable[str] = ()) -> list[Root]:
    """`projects` are folders that Pi may have worked in, and so may keep sessions in."""
    added, automatic = added_roots(), automatic_roots(projects)
    # Where two name one folder, the automatic root stands, so that adding it changes nothing.
    roots = {(root.origin, root.folder): root for root in [*added, *automatic]}
    # A link is read only if no other root leads to the same folder, and none of them was removed.
    by_target: dict[tuple[str, str], list[Root]] = {}
    for root in roots.values():
        target = os.path.realpath(root.folder) if root.automatic else root.folder
        alike = by_target.setdefault((root.origin, target), [])
        alike.insert(0 if root.folder == target else len(alike), root)
    return [alike[0] for alike in by_target.values() if not any(root.is_hidden(rules) for root in alike)]


def added_roots() -> list[Root]:
    added = settings.load(_SETTINGS, _Settings).sources
    for item in added:
        if item.origin not in ORIGINS or not os.path.isabs(item.root) or "\0" in item.root:
            raise MemkitError(
                f"{settings.config_dir() / _SETTINGS} lists {item.origin!r} at {item.root!r}. "
                f"A root needs an absolute path and one of these origins: {', '.join(ORIGINS)}."
            )
    return [Root(item.origin, os.path.normpath(item.root)) for item in added]


def automatic_roots(projects: Iterable[str] = ()) -> list[Root]:
    """The clients' own folders. One may be behind a link, as dotfile managers make them."""
    if not finds_roots():
        return []
    home = home_folder()
    data = data_folder()
    codex = _chosen("CODEX_HOME") or f"{home}/.codex"
    claude = [_chosen("CLAUDE_CONFIG_DIR") or f"{home}/.claude", f"{home}/.config/claude-sol"]
    roots = [
        *(Root("claude-code", f"{folder}/projects", True) for folder in claude),
        *(
            Root("claude-code", f"{folder}/Claude/local-agent-mode-sessions", True, within=_COWORK)
            for folder in application_folders()
        ),
        Root("codex", f"{codex}/sessions", True),
        Root("codex", f"{codex}/archived_sessions", True, f"{codex}/sessions"),
        *(Root("pi", folder, True) for folder in _pi_folders(home, [*_working_folder(), *projects])),
    ]
    for agent in _omp_folders(home, data):
        roots.append(Root("omp", f"{agent}/sessions", True))
        roots.append(Root("omp", f"{agent}/archive/sessions", True, f"{agent}/sessions"))
    roots += [
        Root("chatgpt", f"{home}/incoming/chatgpt-share-archive", True),
        Root("gemini", f"{_chosen('GEMINI_CLI_HOME') or home}/.gemini/tmp", True),
        # Under its sandbox on macOS, Gemini CLI may write only there.
        Root("gemini", f"{home}/.cache/.gemini/tmp", True),
        # Beside its database, OpenCode keeps whole copies of projects.
        Root("opencode", f"{data}/opencode", True, within="."),
    ]
    if (database := os.environ.get("OPENCODE_DB", "")) not in ("", ":memory:"):
        folder, name = os.path.split(os.path.join(data, "opencode", os.path.expanduser(database)))
        roots.append(Root("opencode", os.path.normpath(folder), True, within=".", also=name))
    return list(dict.fromkeys(roots))


def data_folder() -> str:
    return _chosen("XDG_DATA_HOME") or f"{home_folder()}/.local/share"


def application_folders() -> list[str]:
    """Where desktop programs keep their data: on Linux, then on macOS."""
    home = home_folder()
    return [_chosen("XDG_CONFIG_HOME") or f"{home}/.config", f"{home}/Library/Application Support"]


def finds_roots() -> bool:
    return os.environ.get("MEMKIT_AUTO_SOURCES") != "0"


def home_folder() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def _chosen(variable: str) -> str | None:
    value = os.path.expanduser(os.environ.get(variable, ""))
    return os.path.realpath(value) if value else None


def pi_settings_faults() -> dict[Path, str]:
    """Pi's settings files that may name a root but cannot be used, each with words to follow its name."""
    agents = _pi_agents(home_folder()) if finds_roots() else []
    return {Path(agent, _PI_SETTINGS): fault for agent in agents if (fault := _pi_setting(agent).fault)}


def _pi_agents(home: str) -> list[str]:
    # Pi and OMP share PI_CODING_AGENT_DIR, so each keeps its default as well.
    return list(
        filter(None, (_chosen("PI_AGENT_DIR") or f"{home}/.pi/agent", _chosen("PI_CODING_AGENT_DIR")))
    )


def _pi_setting(agent: str) -> _SessionFolder:
    path = Path(agent, _PI_SETTINGS)
    try:
        chosen = os.path.expanduser(settings.read_json(path, _PiSettings).session_dir or "")
        return _SessionFolder(os.path.realpath(chosen) if os.path.isabs(chosen) else os.fsdecode(chosen))
    except (FileNotFoundError, NotADirectoryError):
        return _SessionFolder()
    except OSError as error:
        return _SessionFolder(fault=f"cannot be read: {error.strerror}. Correct that.")
    except MemkitError as error:
        return _SessionFolder(fault=str(error).removeprefix(f"{path} "))
    except ValueError:
        return _SessionFolder(fault="has a sessionDir that is not a path. Correct it.")


def _pi_folders(home: str, projects: Iterable[str]) -> Iterator[str]:
    chosen = [os.path.expanduser(os.environ.get("PI_CODING_AGENT_SESSION_DIR", ""))]
    for agent in _pi_agents(home):
        yield f"{agent}/sessions"
        chosen.append(_pi_setting(agent).folder)
    yield from (os.path.realpath(folder) for folder in chosen if os.path.isabs(folder))
    # Pi takes a relative folder from where it runs, and a project's own settings may name another.
    relative = [folder for folder in chosen if folder and not os.path.isabs(folder)]
    for project in filter(paths.is_local, projects):
        for name in filter(None, [*relative, _pi_setting(f"{project}/.pi").folder]):
            folder = os.path.realpath(os.path.join(project, name)) if "\0" not in name else ""
            # Anyone may have written a repository's settings, so they cannot open up the whole home.
            if os.path.isdir(folder) and not Path(home).is_relative_to(folder):
                yield folder


def pi_projects(folders: Iterable[str]) -> list[str]:
    """Those of these working directories in which Pi keeps sessions."""
    local = list(folders)
    usual = set(_pi_folders(home_folder(), ())) if finds_roots() else set()
    if not finds_roots() or usual.issuperset(_pi_folders(home_folder(), local)):
        return []
    return [folder for folder in local if not usual.issuperset(_pi_folders(home_folder(), [folder]))]


def _working_folder() -> list[str]:
    try:
        return [os.getcwd()]
    except FileNotFoundError:
        return []


def _omp_folders(home: str, data: str) -> Iterator[str]:
    base = os.path.normpath(os.path.join(home, os.environ.get("PI_CONFIG_DIR") or ".omp"))
    yield f"{base}/agent"
    # Every profile, since the one that OMP_PROFILE or PI_PROFILE chooses differs from run to run.
    chosen = filter(None, map(os.environ.get, ("OMP_PROFILE", "PI_PROFILE")))
    for profile in sorted({*chosen, *_folders_in(f"{base}/profiles")}):
        yield os.path.normpath(f"{base}/profiles/{profile}/agent")
    if "XDG_DATA_HOME" in os.environ or os.path.isdir(f"{data}/omp"):
        yield f"{data}/omp"
        yield from (f"{data}/omp/profiles/{profile}" for profile in _folders_in(f"{data}/omp/profiles"))
    if agent := _chosen("PI_CODING_AGENT_DIR"):
        yield agent


def _folders_in(folder: str) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(folder) if entry.is_dir())
    except OSError:
        return []


def add_root(store: Store, origin: str, folder: str) -> tuple[Root, bool]:
    """Allow a folder to be read, and show its archive again if it was hidden. True if that is a change."""
    if (root := _root_named(store, origin, folder)).automatic and os.path.realpath(
        root.folder
    ) != root.folder:
        return root, any([_set_hidden(store, each, False) for each in (root, *_guests(root))])  # noqa: C419
    root = Root(origin, root.folder)
    _check_root(store, root.folder)
    for other in readable_roots(Rules(store.history)):
        inner, outer = sorted((Path(other.folder), Path(root.folder)), key=lambda p: -len(p.parts))
        if other.origin == origin and inner != outer and inner.is_relative_to(outer) and inner.exists():
            raise UsageError(
                f"{root.folder} overlaps the {origin} root {other.folder}. Choose another folder."
            )
    shown = [_set_hidden(store, each, False) for each in (root, *_guests(root))]
    return root, _set_added(root, True) or any(shown)


def remove_root(store: Store, origin: str, folder: str) -> tuple[Root, bool]:
    """Stop reading a root and hide what came from it. Its archive is kept."""
    from memkit.projections.archive import Archive

    root = Root(*_root_named(store, origin, folder)[:2])
    roots = [r for r in (*added_roots(), *automatic_roots()) if r[:2] == root[:2]]
    if roots and (main := roots[-1].main_folder):
        raise UsageError(f"{root.folder} belongs to the root {main}. Remove that one instead.")
    folder = path_text(root.folder)
    held = {file.origin for file in store.shared(Archive).files() if folder in (file.root, file.main_root)}
    held |= {origin} if roots else set()
    hidden = [_set_hidden(store, each, True) for each in (root, *_guests(root)) if each.origin in held]
    return root, _set_added(root, False) or any(hidden)


def _root_named(store: Store, origin: str, folder: str) -> Root:
    """A client's folder that is behind a link may be named by either of its paths."""
    root = Root(_known_origin(origin), os.path.abspath(folder))
    if root in added_roots() or root.is_hidden(Rules(store.history)):
        own = (other for other in automatic_roots() if other[:2] == root[:2])
    else:
        target = os.path.realpath(root.folder)
        own = (r for r in automatic_roots() if r.origin == origin and os.path.realpath(r.folder) == target)
    return min(own, key=lambda other: other.folder != root.folder, default=root)


def _guests(root: Root) -> list[Root]:
    """The other origins whose files a root reads too, unless the folder is also a root of theirs."""
    listed = {other[:2] for other in (root, *added_roots(), *automatic_roots())}
    return [
        Root(origin, root.folder) for origin in kindred(root.origin) if (origin, root.folder) not in listed
    ]


def _known_origin(origin: str) -> str:
    if origin not in ORIGINS:
        raise UsageError(f"{origin!r} is not an origin. Choose one of: {', '.join(ORIGINS)}.")
    return origin


def _check_root(store: Store, folder: str) -> None:
    if not os.path.isdir(folder):
        advice = "Give the folder that holds it." if os.path.exists(folder) else "Check the path."
        raise UsageError(f"{folder} is not a folder. {advice}")
    if (real := os.path.realpath(folder)) != folder:
        raise UsageError(f"{folder} goes through a symbolic link, which memkit never follows. Add {real}.")
    store_folder = store.path.resolve()
    if store_folder.is_relative_to(folder) or Path(folder).is_relative_to(store_folder):
        raise UsageError(f"{folder} overlaps the store at {store.path}. Choose a narrower folder.")
    if any("\udc80" <= character <= "\udcff" for character in folder):
        raise UsageError(f"the name of {path_text(folder)} is not UTF-8. Rename the folder.")


def _set_added(root: Root, wanted: bool) -> bool:
    Disk().make_folders(settings.config_dir())
    with Disk().lock(settings.config_dir() / "lock"):
        before = {_Added(r.origin, r.folder) for r in added_roots()}
        item = _Added(root.origin, root.folder)
        after = before | {item} if wanted else before - {item}
        if after != before:
            settings.save(_SETTINGS, _Settings(sources=sorted(after)))
        return after != before


def _set_hidden(store: Store, root: Root, hidden: bool) -> bool:
    if root.is_hidden(Rules(store.history)) == hidden:
        return False
    folder = path_text(root.folder)
    with store.history.write(local_actor()) as writer:
        text = writer.put_json(RuleText(folder, origin=root.origin))
        writer.commit_rule(ROOT, [text], Rule(rule_key(root.origin, folder), hidden))
    return True
