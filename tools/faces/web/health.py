"""The store's health: what is archived, whether it is sound, and how far it is from its remotes."""

from starlette.responses import Response

from memkit.tools.admin.fsck.checkup import check_store
from memkit.tools.admin.status import is_problem, status
from memkit.tools.clients.status import registration_states
from memkit.tools.faces.web.visit import Visit
from memkit.tools.sync.status import sync_status

# A larger store is checked only when asked, since every byte of it is read.
_UNASKED_CHECK_BYTES_MAX = 20_000_000
_LISTED_MAX = 30


def health(visit: Visit) -> Response:
    store, report = visit.store, status(visit.store)
    is_wanted = bool(visit.text("check")) or report.status.state_bytes <= _UNASKED_CHECK_BYTES_MAX
    return visit.render(
        "health.html",
        store=store,
        status=report.status,
        error=report.error,
        problems=list(filter(is_problem, report.files)),
        checkup=check_store(store) if is_wanted and store.exists() else None,
        remotes=sync_status(store),
        clients=[c for c in registration_states(store).values() if c.state != "unavailable" or c.diagnosis],
        listed_max=_LISTED_MAX,
    )
