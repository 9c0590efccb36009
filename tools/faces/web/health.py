"""The store's health: what is archived, whether it is sound, and how far it is from its remotes."""

from starlette.responses import Response

from memkit.tools.admin.fsck import FsckRequest, check_store
from memkit.tools.admin.status import is_problem, owner_status
from memkit.tools.faces.web.visit import Visit

# A larger store is checked only when asked, since every byte of it is read.
_UNASKED_CHECK_BYTES_MAX = 20_000_000
_LISTED_MAX = 30


def health(visit: Visit) -> Response:
    store, report = visit.store, owner_status(visit.store)
    is_wanted = bool(visit.text("check")) or report.state_bytes <= _UNASKED_CHECK_BYTES_MAX
    return visit.render(
        "health.html",
        store=store,
        status=report,
        error=report.error,
        problems=list(filter(is_problem, report.files)),
        checkup=check_store(store, FsckRequest()) if is_wanted and store.exists() else None,
        remotes=report.remotes,
        clients=report.clients,
        listed_max=_LISTED_MAX,
    )
