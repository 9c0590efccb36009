"""Which conversations edited a file, and which files a conversation edited."""

import os
import posixpath
from pathlib import Path

from memkit.projections.evidence.deeds import Deed, edits_below, edits_to
from memkit.projections.evidence.projects import normal_path
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.store.snapshot import path_from_text
from memkit.tools.common import paths
from memkit.tools.common.repository import find_repository
from memkit.tools.history.places import names_a_folder, places_for


def threads_that_edited(view: View, file: str) -> set[int]:
    """`file` is the end of a path, or a path on this machine, which is then meant in every clone.

    A folder stands for all that is in it.
    """
    is_folder = file.endswith("/") or os.path.isdir(os.path.expanduser(file))
    if not names_a_folder(file):
        return _with_path(view, "/" + posixpath.normpath(normal_path(file)), is_folder)
    whole = os.path.abspath(os.path.expanduser(file))
    real = os.path.realpath(whole)
    found = {thread for path in {whole, real} for thread in _with_path(view, path, is_folder)}
    if repository := find_repository(Path(real)):
        inside = os.path.relpath(real, repository.worktree)
        places = {place.id for place in places_for(view, str(repository.worktree))}
        for deed in _edits(view, "" if inside == "." else f"/{inside}", is_folder):
            if (thread := view.thread(deed.row.thread)).place in places:
                path = within(deed.row.name, tops_of(view, thread))
                if inside in (".", path) or path.startswith(f"{inside}/"):
                    found.add(thread.id)
    return found


def _with_path(view: View, end: str, is_folder: bool) -> set[int]:
    return {deed.row.thread for deed in _edits(view, end, is_folder)}


def _edits(view: View, end: str, is_folder: bool) -> list[Deed]:
    if is_folder:
        return edits_below(view, f"{end.rstrip('/')}/")
    return [d for d in edits_to(view, end.rpartition("/")[2]) if f"/{d.row.name}".endswith(end)]


def by_file(view: View, main: Thread, edits: list[Deed]) -> dict[str, list[Deed]]:
    """By path within the project, the most edited first. Files outside it come last. Not masked."""
    tops, files = tops_of(view, main), dict[str, list[Deed]]()
    for deed in edits:
        files.setdefault(within(deed.row.name, tops), []).append(deed)

    def rank(path: str) -> tuple[bool, int, str]:
        lines = sum((deed.row.value or 0) + deed.row.removed for deed in files[path])
        return path.startswith(("/", "~")), -lines, path

    return {path: files[path] for path in sorted(files, key=rank)}


def tops_of(view: View, thread: Thread) -> list[str]:
    """The folders that a thread's paths are given from, the best first."""
    if thread.place is None:
        return []
    place = view.place(thread.place)
    tops = [place.name.project.folder, place.workdir]
    is_elsewhere = place.workdir != tops[0] and paths.is_local(place.workdir)
    if is_elsewhere and (repository := find_repository(Path(path_from_text(place.workdir)))):
        tops.insert(0, str(repository.worktree))
    return [f"{normal_path(top)}/" for top in tops]


def within(path: str, tops: list[str]) -> str:
    return next((path.removeprefix(top) for top in tops if path.startswith(top)), path)
