"""The folders that memkit may read: the clients' own, and those that the owner added."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.registry import ORIGINS, is_candidate, kindred, recognise
from memkit.projections.rules import ROOT, Rule, Rules, RuleText, rule_key
from memkit.store.disk import Disk
from memkit.store.errors import MemkitError, Unreadable, UsageError
from memkit.store.snapshot import path_text, reader_path
from memkit.store.store import Store
from memkit.tools.common import paths, settings
from memkit.tools.common.repository import local_actor

_SETTINGS = "sources.json"
# The first release fails on any other origin in that file, and its servers outlive an upgrade.
_FIRST_ORIGINS = ("pi", "omp", "claude-code", "codex", "chatgpt", "claude-ai", "gemini", "opencode")
_LATER_SETTINGS = "more-sources.json"


class _Added(msgspec.Struct, frozen=True, order=True):
    origin: str
    root: str


class _Settings(msgspec.Struct):
    version: Literal[1] = 1
    sources: list[_Added] = []


def is_hidden(root: Root, rules: Rules) -> bool:
    return rules.hides(root.origin, path_text(root.main_folder or root.folder))


def may_be_transcript(root: Root, path: str) -> bool:
    return path == root.also or (root.covers(path) and is_candidate(root.origin, reader_path(path)))


def readable_roots(rules: Rules, projects: Iterable[str] = ()) -> list[Root]:
    """`projects` are folders that a client may have worked in, and so may keep sessions in."""
    added, automatic = added_roots(), automatic_roots(projects)
    # Where two name one folder, the automatic root stands, so that adding it changes nothing.
    roots = {(root.origin, root.folder): root for root in [*added, *automatic]}
    # A link is read only if no other root leads to the same folder, and none of them was removed.
    by_target: dict[tuple[str, str], list[Root]] = {}
    for root in roots.values():
        # Most clients are not installed, and this runs before every search.
        is_there = root.automatic and os.path.exists(root.folder)
        target = os.path.realpath(root.folder) if is_there else root.folder
        alike = by_target.setdefault((root.origin, target), [])
        alike.insert(0 if root.folder == target else len(alike), root)
    return [alike[0] for alike in by_target.values() if not any(is_hidden(root, rules) for root in alike)]


def added_roots() -> list[Root]:
    added = settings.load(_SETTINGS, _Settings).sources
    # An origin that is unknown here is left for the newer memkit that added it.
    later = (item for item in settings.load(_LATER_SETTINGS, _Settings).sources if item.origin in ORIGINS)
    return [_checked(item, _SETTINGS) for item in added] + [_checked(item, _LATER_SETTINGS) for item in later]


def _checked(item: _Added, name: str) -> Root:
    if item.origin not in ORIGINS or not os.path.isabs(item.root) or "\0" in item.root:
        raise MemkitError(
            f"{settings.config_dir() / name} lists {item.origin!r} at {item.root!r}. "
            f"A root needs an absolute path and one of these origins: {', '.join(ORIGINS)}."
        )
    return Root(item.origin, os.path.normpath(item.root))


def automatic_roots(projects: Iterable[str] = ()) -> list[Root]:
    """The clients' own folders. One may be behind a link, as dotfile managers make them."""
    if not finds_roots():
        return []
    home = this_home(projects)
    roots = (root._replace(automatic=True) for origin in ORIGINS.values() for root in origin.roots(home))
    return list(dict.fromkeys(roots))


def finds_roots() -> bool:
    return os.environ.get("MEMKIT_AUTO_SOURCES") != "0"


def this_home(projects: Iterable[str] = ()) -> Home:
    home = Home(settings.read_json, filter(paths.is_local, projects))
    with suppress(FileNotFoundError):
        home.projects.append(os.getcwd())
    return home


def folders_with_roots(folders: Collection[str]) -> list[str]:
    """Those of these working directories in which a client keeps sessions."""
    if (usual := set(automatic_roots())).issuperset(automatic_roots(folders)):
        return []
    return [folder for folder in folders if not usual.issuperset(automatic_roots([folder]))]


def add_root(store: Store, origin: str, folder: str) -> tuple[Root, bool]:
    """Allow a folder to be read, and show its archive again if it was hidden. True if that is a change."""
    if (root := _root_named(store, origin, folder)).automatic and os.path.realpath(
        root.folder
    ) != root.folder:
        return root, any([_set_hidden(store, each, False) for each in (root, *_guests(root))])  # noqa: C419
    root = Root(origin, root.folder)
    _check_root(store, root)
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
    if root in added_roots() or is_hidden(root, Rules(store.history)):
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


def _check_root(store: Store, root: Root) -> None:
    folder = root.folder
    is_export = ORIGINS[root.origin].is_export and root.is_file and os.path.isfile(folder)
    if not (is_export or os.path.isdir(folder)):
        advice = "Give the folder that holds it." if os.path.exists(folder) else "Check the path."
        wanted = "a folder, nor an export's zip" if ORIGINS[root.origin].is_export else "a folder"
        raise UsageError(f"{folder} is not {wanted}. {advice}")
    if (real := os.path.realpath(folder)) != folder:
        raise UsageError(f"{folder} goes through a symbolic link, which memkit never follows. Add {real}.")
    store_folder = store.path.resolve()
    if store_folder.is_relative_to(folder) or Path(folder).is_relative_to(store_folder):
        raise UsageError(f"{folder} overlaps the store at {store.path}. Choose a narrower folder.")
    if any("\udc80" <= character <= "\udcff" for character in folder):
        raise UsageError(f"the name of {path_text(folder)} is not UTF-8. Rename the folder.")
    if is_export:
        _check_export(root)


def _check_export(root: Root) -> None:
    from memkit.tools.capture.content import open_contents

    path = root.outer_file or ""
    try:
        with open_contents(root, path) as contents:
            if not any(recognise(root.origin, reader_path(path, c.member), c.head()) for c in contents):
                raise Unreadable("holds no conversations of ChatGPT or Claude.ai")
    except Unreadable as error:
        raise UsageError(f"{root.folder} {error}.") from None


def _set_added(root: Root, wanted: bool) -> bool:
    Disk().make_folders(settings.config_dir())
    with Disk().lock(settings.config_dir() / "lock"):
        if (Root(root.origin, root.folder) in added_roots()) == wanted:
            return False
        item, own = (
            _Added(root.origin, root.folder),
            _SETTINGS if root.origin in _FIRST_ORIGINS else _LATER_SETTINGS,
        )
        for name in (_SETTINGS, _LATER_SETTINGS):
            before = {
                _Added(a.origin, os.path.normpath(a.root)) for a in settings.load(name, _Settings).sources
            }
            if (after := before | {item} if wanted and name == own else before - {item}) != before:
                settings.save(name, _Settings(sources=sorted(after)))
        return True


def _set_hidden(store: Store, root: Root, hidden: bool) -> bool:
    if is_hidden(root, Rules(store.history)) == hidden:
        return False
    folder = path_text(root.folder)
    with store.history.write(local_actor()) as writer:
        text = writer.put_json(RuleText(folder, origin=root.origin))
        writer.commit_rule(ROOT, [text], Rule(rule_key(root.origin, folder), hidden))
    return True
