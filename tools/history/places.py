"""Which places of the evidence a caller's `project` means."""

import os

from memkit.projections.evidence.catalogue import Place
from memkit.projections.evidence.projects import TOKEN, project_token
from memkit.projections.evidence.scope import InvalidScope
from memkit.projections.evidence.view import View
from memkit.store.snapshot import Project
from memkit.tools.common.area import Area


def places_for(view: View, project: str) -> list[Place]:
    """By a result's `project` value, a name, or a folder."""
    if not names_a_folder(project):
        named = _places_named(view, project)
        if named or project.startswith("project:"):
            return named
        if not os.path.isdir(project):
            raise InvalidScope(
                f"project {project!r} is not known. Copy it from a result, or give its folder."
            )
    return _within(view, _area(view).add_project_at(os.path.abspath(os.path.expanduser(project))))


def project_tokens(view: View) -> list[str]:
    """The `project` value of every project that has a visible conversation."""
    return sorted({place.name.token for place in _visible(view)}, key=str.casefold)


def origins_in_use(view: View) -> list[str]:
    return sorted({place.origin for place in _visible(view)})


def names_a_folder(project: str) -> bool:
    return project.startswith(("/", "~", "./", "../")) or project in (".", "..")


def _places_named(view: View, name: str) -> list[Place]:
    if name.startswith("project:") and not TOKEN.match(name):
        raise InvalidScope("project is malformed. Copy it from a result, or give a folder or a name.")
    named = [place for place in _visible(view) if place.name.answers_to(name)]
    if name.startswith("project:"):
        # Mooncite gave each working directory a value of its own.
        named = named or [p for p in _visible(view) if project_token(p.workdir)[-16:] == name[-16:]]
        return _of_projects(view, {place.name.project for place in named})
    # An export's conversations are named by their titles, and yield to real folders.
    named = [place for place in named if "/" in place.name.project.folder] or named
    # A repository is asked first, since it takes in the folders that it was before its first commit.
    first = max((place.name.project for place in named), key=lambda p: p.identity is not None, default=None)
    found = _of_projects(view, {first}) if first else []
    if not {place.id for place in named} <= {place.id for place in found}:
        choices = ", ".join(sorted({place.name.token for place in named})[:8])
        raise InvalidScope(f"project {name!r} fits several projects. Choose one: {choices}.")
    return found


def _of_projects(view: View, projects: set[Project]) -> list[Place]:
    return _within(view, _area(view).add_projects(projects)) if projects else []


def _area(view: View) -> Area:
    return Area(view.store, {place.workdir: place.name.project for place in view.places().values()})


def _within(view: View, area: Area) -> list[Place]:
    return [place for place in _visible(view) if area.holds(place.workdir, place.name.project)]


def _visible(view: View) -> list[Place]:
    return [place for place in view.places().values() if not view.rules.hides(place.origin, place.root)]
