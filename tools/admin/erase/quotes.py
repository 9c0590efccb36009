"""Following erased messages to the pins that quote them."""

from collections.abc import Container
from contextlib import suppress

from memkit.store import event
from memkit.store.erasure.erasing import Cuts
from memkit.store.erasure.filler import FILLER
from memkit.store.errors import Damaged
from memkit.store.space import Space
from memkit.tools.admin.erase.findings import Findings


def find_quotes(findings: Findings, skip: Container[str] = ()) -> None:
    """`skip` holds the ids of records to leave alone."""
    store = findings.store
    erased = findings.cited.union(findings.cuts.get(store.history.name, Cuts()).marks.locators)
    for space in map(store.project, store.project_ids()) if erased else ():
        for record in space.records():
            with suppress(Damaged):
                cites = (
                    event.header_of(record).cites
                    if record.kind == event.KIND and record.id not in skip
                    else []
                )
                for locator, blob in zip(cites, record.blobs[1:], strict=False):
                    digest, part = locator.partition("#")[0].split(":")[2:]
                    if digest in erased or f"{digest}:{part}" in erased:
                        _take_pin(findings, space, blob, findings.remains.get(f"{digest}:{part}"))


def _take_pin(findings: Findings, space: Space, blob: str, remains: str | None) -> None:
    """Where only some of a message went, a pin stays unless it quotes a fragment of that."""
    if remains is not None:
        quoted = findings.read_after(space, blob, event.Pin).text
        if all(stretch in remains for stretch in quoted.split(FILLER)):
            return
    findings.take_whole(space, [blob])
