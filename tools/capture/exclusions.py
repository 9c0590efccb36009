"""Choosing what is never archived, and seeing beforehand what would be."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memkit.projections.archive import Archive
from memkit.projections.evidence.projects import ProjectName
from memkit.projections.rules import EXCLUSION, Rule, Rules, RuleText, rule_key
from memkit.store.errors import Unreadable, UsageError
from memkit.store.snapshot import Project, path_text
from memkit.store.store import Store
from memkit.tools.capture.accounts import Account, outside_the_roots, passed_over
from memkit.tools.capture.content import open_contents
from memkit.tools.capture.projects import Projects, folders_in, identity_in
from memkit.tools.capture.roots import readable_roots
from memkit.tools.capture.watch import Watch
from memkit.tools.common.paths import true_path
from memkit.tools.common.repository import find_repository, local_actor


class Surveyed(NamedTuple):
    # The project's folder; for an export, which has none, its root.
    folder: str
    files: int
    bytes: int
    excluded: bool


def survey(store: Store) -> list[Surveyed]:
    """The projects below the roots, largest first. Reads only the start of each file."""
    rules = Rules(store.history)
    projects = Projects(store, rules)
    files: Counter[tuple[str, bool]] = Counter()
    sizes: Counter[tuple[str, bool]] = Counter()
    for file in Watch(readable_roots(rules)).files():
        root = file.root
        with suppress(Unreadable), open_contents(root, file.path) as contents:
            heads = (content.head() for content in contents)
            named = [(list(folders_in(root.origin, [h])), identity_in(root.origin, h)) for h in heads]
            for own, identity in named:
                folders = [*projects.inherited(root, file.path), *own]
                name = projects.of(folders[0], identity).folder if folders else path_text(root.folder)
                key = (name, projects.is_excluded(root, file.path, folders, identity))
                files[key] += 1
                sizes[key] += file.size // len(named)
    return [Surveyed(key[0], files[key], size, key[1]) for key, size in sizes.most_common()]


def out_of_reach(store: Store) -> list[Account]:
    """What a capture would pass over, as far as that shows without reading a file."""
    rules = Rules(store.history)
    accounts = passed_over(store, rules, Watch(readable_roots(rules)), outside_the_roots(store))
    return [account for account in accounts if account.hides_text]


def exclude(store: Store, target: str) -> tuple[RuleText, bool]:
    """Never archive a folder, file or named project. True if it was not excluded already."""
    text = _resolve(store, target)
    if text in Rules(store.history).exclusions():
        return text, False
    _write(store, text, active=True)
    return text, True


def stop_excluding(store: Store, target: str) -> RuleText:
    path = _as_path(target)
    for text in Rules(store.history).exclusions():
        if text.path == path or ProjectName(Project(text.path, text.identity)).answers_to(target):
            _write(store, text, active=False)
            return text
    raise UsageError(f"{target} is not excluded. `memkit exclude` lists what is.")


def _as_path(target: str) -> str:
    return path_text(true_path(os.path.expanduser(target)))


def _resolve(store: Store, target: str) -> RuleText:
    if not target.strip():
        raise UsageError("name a folder, a file or a project to exclude.")
    if "/" not in target and target != "~" and not os.path.lexists(target):
        known = {Project(item.folder) for item in survey(store)}
        known |= set(store.shared(Archive).projects().values())
        folders = sorted({project.folder for project in known if ProjectName(project).answers_to(target)})
        if len(folders) != 1:
            cause = f"fits several projects: {', '.join(folders)}" if folders else "is no known project"
            raise UsageError(f"{target!r} {cause}. Give the folder's path instead.")
        target = folders[0]
    path = _as_path(target)
    repository = find_repository(Path(path))
    if repository and path_text(str(repository.worktree)) == path:
        return RuleText(path_text(str(repository.folder)), identity=repository.identity)
    return RuleText(path)


def _write(store: Store, text: RuleText, *, active: bool) -> None:
    rule = Rule(rule_key(text.path), active, rule_key(text.identity) if text.identity else None)
    with store.history.write(local_actor()) as writer:
        writer.commit_rule(EXCLUSION, [writer.put_json(text)], rule)
