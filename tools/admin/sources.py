"""Choosing what is archived: the folders that are read, and what is excluded from them."""

import os

from msgspec import UNSET, Struct, UnsetType

from memkit.projections.formats.home import Root
from memkit.projections.rules import Rules, RuleText
from memkit.store.errors import UsageError
from memkit.store.snapshot import path_from_text, path_text
from memkit.store.store import Store
from memkit.tools.capture import exclusions, roots


class SourceRequest(Struct):
    origin: str
    folder: str


class ListedSource(Struct, omit_defaults=True):
    origin: str
    root: str
    discovery: str | None = None


class Sources(Struct):
    automatic: list[ListedSource]
    configured: list[ListedSource]
    sources: list[ListedSource]
    # For every root: removed, found or absent.
    states: dict[Root, str]
    not_in_json = ("states",)


class SourceAdded(Struct):
    added: bool
    source: ListedSource


class SourceRemoved(Struct):
    removed: bool
    origin: str
    root: str


class ExcludeRequest(Struct):
    # A folder, a file or a project. With none, the exclusions are only listed.
    target: str | None = None
    remove: bool = False


class Exclusions(Struct, rename="camel"):
    excluded: list[RuleText] = []
    archived_conversations: int | UnsetType = UNSET
    # The exclusion that the request named, whether the request changed it, and whether its path exists.
    rule: RuleText | None = None
    is_change: bool = True
    exists: bool = True
    not_in_json = ("rule", "is_change", "exists")


def list_sources(store: Store) -> Sources:
    rules, automatic, added = Rules(store.history), roots.automatic_roots(), roots.added_roots()
    states = {
        root: "removed"
        if roots.is_hidden(root, rules)
        else "found"
        if os.path.isdir(root.folder) or (root.is_file and os.path.isfile(root.folder))
        else "absent"
        for root in sorted({root[:2]: root for root in added + automatic}.values())
    }
    readable = roots.readable_roots(rules)
    return Sources([*map(_listed, automatic)], [*map(_listed, added)], [*map(_listed, readable)], states)


def add_source(store: Store, request: SourceRequest) -> SourceAdded:
    root, added = roots.add_root(store, request.origin, request.folder)
    return SourceAdded(added, _listed(root))


def remove_source(store: Store, request: SourceRequest) -> SourceRemoved:
    root, removed = roots.remove_root(store, request.origin, request.folder)
    return SourceRemoved(removed, root.origin, root.folder)


def _listed(root: Root) -> ListedSource:
    return ListedSource(root.origin, path_text(root.folder), "automatic" if root.automatic else None)


def exclude(store: Store, request: ExcludeRequest) -> Exclusions:
    result = Exclusions()
    if request.remove:
        if request.target is None:
            raise UsageError("--remove needs the folder, file or project to stop excluding.")
        result.rule = exclusions.stop_excluding(store, request.target)
    elif request.target is not None:
        from memkit.tools.admin.erase.targets import Excluded

        result.rule, result.is_change = exclusions.exclude(store, request.target)
        result.archived_conversations = Excluded(result.rule).conversations_in(store)
        result.exists = os.path.exists(path_from_text(result.rule.path))
    result.excluded = Rules(store.history).exclusions()
    return result
