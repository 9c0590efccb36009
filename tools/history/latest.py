"""The conversation that last worked where someone is now."""

from pathlib import Path

from memkit.projections.evidence.listing import Selection, main_threads
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.store.snapshot import path_from_text
from memkit.tools.common.repository import find_repository
from memkit.tools.history.places import places_for


def latest_at(view: View, folder: Path, *, but: str = "", after_ms: int | None = None) -> Thread | None:
    """Of this project and branch. One that records no branch counts if it was held in this worktree."""
    repository, places = find_repository(folder), places_for(view, str(folder))
    top = repository.worktree if repository else folder
    folders = {place.id: Path(path_from_text(place.workdir)) for place in places}
    here = [place for place, held_in in folders.items() if held_in.is_relative_to(top)]
    if repository is None:
        # A folder outside git covers all below it, so the home folder would take in every project.
        wanted = Selection([place for place in here if folders[place] == folder])
    elif repository.branch:
        wanted = Selection(list(folders), branch=repository.branch, branchless_places=here)
    else:
        wanted = Selection(here)
    mains = map(view.thread, main_threads(view, wanted._replace(after_ms=after_ms)))
    # One without a turn was only opened, or only given a command such as /clear.
    return next((main for main in mains if main.session != but and main.turn), None)
