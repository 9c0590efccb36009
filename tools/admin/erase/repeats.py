"""Applying erasures that were made elsewhere to records that the eraser never saw."""

from collections.abc import Container
from contextlib import suppress

from memkit.store import snapshot
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.erasure.masking import find_again
from memkit.store.erasure.records import is_erasure
from memkit.store.errors import Damaged
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.quotes import find_quotes


def find_repeats(findings: Findings, marks: list[Marks], seen: Container[str]) -> None:
    """`seen` holds the ids of the records that the eraser had. A damaged blob is passed over."""
    store, in_context = findings.store, AllMarks(marks)
    for version in findings.each_version("Looking for erased text") if in_context.masks_again else ():
        if version.id not in seen:
            with suppress(Damaged):
                for chunk, part in version.in_blobs(find_again(in_context, version.blocks(), version.key)):
                    findings.cut(store.history, chunk.blob, [part])
    # Outside a transcript, the context of a copied message means nothing.
    anywhere = AllMarks(Marks(holders=own.holders) for own in marks)
    for space in store.spaces() if anywhere.masks_again else ():
        unseen = (record for record in space.records() if record.id not in seen and not is_erasure(record))
        blobs = {b for r in unseen for b in (r.actor, *r.blobs[: 1 if r.kind == snapshot.KIND else None])}
        for blob in sorted(blobs):
            with suppress(Damaged):
                findings.cut(space, blob, find_again(anywhere, [space.read(blob)]))
    with suppress(Damaged):
        findings.mark_locators(keep_readable=False)
    findings.cited.update(locator for own in marks for locator in own.locators)
    find_quotes(findings, skip=seen)
