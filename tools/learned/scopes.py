"""The project that a memory belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

from memkit.projections.evidence.projects import TOKEN, ProjectName, project_token
from memkit.projections.evidence.view import View
from memkit.store.snapshot import Project, path_text
from memkit.tools.common.repository import find_repository
from memkit.tools.history.places import places_for


class ProjectScope(NamedTuple):
    token: str
    # Every value that means this project: a repository has one for each of its addresses.
    tokens: frozenset[str]


def project_scope(view: View, name: str) -> ProjectScope:
    """By a result's `project` value, a name or a folder. The project need not have any history yet."""
    places = places_for(view, name)
    tokens = [place.name.token for place in places]
    # An imported memory whose project had no history yet has Mooncite's value, which is that of a folder.
    folders = {folder for place in places for folder in (place.workdir, place.name.project.folder)}
    imported = set(map(project_token, folders))
    if TOKEN.match(name):
        return ProjectScope(
            name if name in tokens or not tokens else tokens[-1], frozenset([name, *tokens, *imported])
        )
    folder = os.path.realpath(os.path.expanduser(name))
    if "/" in name or not tokens:
        repository = find_repository(Path(folder))
        identity = repository.identity if repository else None
        project = Project(path_text(str(repository.folder) if repository else folder), identity)
        others = [Project(project.folder, other) for other in repository.identities] if repository else []
        tokens += [ProjectName(spelled).token for spelled in (project, *others)]
        imported |= {project_token(path_text(folder)), project_token(project.folder)}
    return ProjectScope(tokens[0], frozenset([*tokens, *imported]))
